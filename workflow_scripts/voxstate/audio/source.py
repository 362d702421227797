"""Where a recording's samples come from."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Interview:
    """The participant's part of a dialogue, from its turn file."""

    spans: list[tuple[float, float]]  # the participant's speech, in seconds of the file
    measures: dict[str, float | None]  # turn lengths, response delays and talk share
    last_turn_end: float  # seconds
    last_turn_location: str  # its file and line, for error messages


@dataclass(frozen=True)
class Augmentation:
    """The parameters that turn a recording into one of its augmentations."""

    augmentation_type: str
    seed: int


@dataclass(frozen=True)
class AudioSource:
    """A recording: one channel and time range of an audio file."""

    id: str
    path: str
    channel: int | None = None  # from 1; None if the user has declared none
    start: float = 0  # seconds
    end: float | None = None  # None: the end of the file
    interview: Interview | None = None  # if set, only its spans are used
    augmentation: Augmentation | None = None
    # The file's size and mtime when the run was planned. None skips the check for changes.
    file_signature: str | None = field(default=None, kw_only=True)

    @property
    def turn_measures(self) -> dict[str, float | None]:
        """The measures of the interview's turns, or {} if the recording is not an interview."""
        return self.interview.measures if self.interview else {}
