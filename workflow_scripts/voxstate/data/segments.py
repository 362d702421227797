"""The records of a parsed manifest."""

from dataclasses import dataclass, field

from voxstate.audio.source import AudioSource, Interview
from voxstate.data.shuffling import strip_leading_zeros


@dataclass(slots=True)
class Segment:
    """One manifest row: a recording and its metadata."""

    row: str  # the row number that an editor shows, for messages
    row_index: int  # among the data rows, from 0
    id: str
    path: str  # relative to the working directory; empty in a study without audio
    channel: int | None  # from 1
    start: float  # seconds
    end: float | None  # None: the end of the file
    interview: Interview | None  # if set, only its spans are used
    speaker: str
    cv_group: str  # the speaker, or a similar speaker id whose folds this one shares
    visit: str  # empty without a visit column
    task: str  # empty without a task column
    cells: dict[str, str]  # raw text of the metadata columns, by name; empty if missing
    split: str = ""  # train, dev or test; empty without a split column
    corpus: str = ""

    @property
    def audio_source(self) -> AudioSource:
        """The location of this segment's audio, without a file signature."""
        return AudioSource(
            id=self.id,
            path=self.path,
            channel=self.channel,
            start=self.start,
            end=self.end,
            interview=self.interview,
        )


@dataclass
class Manifest:
    """The segments of a manifest, with the errors and notes collected while reading it."""

    name: str
    file_signature: str  # taken before the file was read
    header: list[str]  # includes the headers of the participant sheets
    roles: set[str]  # the keys of the setting `columns` whose column is present
    decimal_comma: bool
    notes: list[str]
    recordings: list[Segment] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    # Values that look like missing-value codes, by column.
    suspected_codes: dict[str, list[float]] = field(default_factory=dict)
    # File and row of each cell that came from a participant sheet, by (segment id, column).
    cell_locations: dict[tuple[str, str], str] = field(default_factory=dict)

    @property
    def has_audio(self) -> bool:
        """Whether the manifest has a path column."""
        return "path" in self.roles

    @property
    def has_visits(self) -> bool:
        """Whether the manifest has a visit column."""
        return "visit" in self.roles

    def format_location(self, row: str) -> str:
        """Return the file name and `row` number, as messages show them."""
        return f"{self.name}, row {row}"

    def add_row_error(self, row: str, message: str) -> None:
        """Record the error `message` for the manifest's `row`."""
        self.errors.append(f"{self.format_location(row)}: {message}")

    def add_cell_error(self, segment: Segment, column: str, message: str) -> None:
        """Record the error `message` at the file and row that supplied `column` of `segment`."""
        location = self.cell_locations.get((segment.id, column), self.format_location(segment.row))
        error = f"{location}: {message}"
        if error not in self.errors[-1:]:  # one row of a participant sheet fills several segments
            self.errors.append(error)


def sort_by_id(segments: list[Segment]) -> list[Segment]:
    """Return `segments` sorted by id, so that results do not depend on the order of the rows."""
    return sorted(segments, key=lambda segment: (strip_leading_zeros(segment.id), segment.id))


def factorize_visits(segments: list[Segment]) -> list[int]:
    """Return a code for the (speaker, visit) of each of `segments`, from 0 by first appearance.

    Without a visit column, each speaker has one visit.
    """
    codes: dict[tuple[str, str], int] = {}
    return [codes.setdefault((segment.speaker, segment.visit), len(codes)) for segment in segments]
