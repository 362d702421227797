"""The types and helpers that the turn file parsers share."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from voxstate.core.errors import InputError
from voxstate.io.table import normalize_text


@dataclass(frozen=True, slots=True)
class Turn:
    """One speaker turn. `read_turns` guarantees 0 <= start <= end."""

    start: float  # seconds; NaN if it could not be parsed
    end: float
    speaker: str | None  # None if the turn has no speaker label
    location: str  # for error messages, such as "line 7"
    text: str = field(default="", repr=False)  # personal data: never put it in a message
    is_tier: bool = False  # whether `speaker` is a tier name, which need not denote a person


@dataclass(frozen=True)
class TurnQuery:
    """The recording and the participant for which a turn file is read."""

    audio_path: PurePath  # selects the turns in a file of several recordings
    participant_names: Collection[str] = ()  # normalized; they locate the speaker labels
    audio_seconds: float = math.inf  # resolves the unit of times that declare none

    def is_participant(self, label: str | None) -> bool:
        """Return whether `label` is one of `participant_names`."""
        return bool(label) and normalize_text(label or "") in self.participant_names

    def match_recording(self, recording_names: Collection[str]) -> set[str]:
        """Return those of `recording_names` that match the most trailing parts of `audio_path`."""
        audio_parts = [normalize_text(part) for part in self.audio_path.with_suffix("").parts]

        def count_matching_parts(name: str) -> int:
            parts = re.split(r"[/\\]", normalize_text(name))
            if parts[-1] != audio_parts[-1]:
                parts[-1] = re.sub(r"\.\w{2,4}$", "", parts[-1])
            pairs = zip(reversed(parts), reversed(audio_parts), strict=False)
            matches = [part == audio_part for part, audio_part in pairs]
            return [*matches, False].index(False)

        part_counts = {name: count_matching_parts(name) for name in recording_names}
        max_count = max(part_counts.values(), default=0)
        return {name for name, count in part_counts.items() if count == max_count > 0}

    def build_recording_error(self, file_name: str) -> InputError:
        """Return the error for `file_name`, in which no recording matches `audio_path`."""
        return InputError(
            f"{file_name} has turns of several recordings, and none of '{self.audio_path.stem}'"
        )


def split_lines(text: str) -> list[str]:
    """Split `text` at CR, LF and CRLF only, unlike `str.splitlines`."""
    return re.split(r"\r\n|\r|\n", text)


def iter_lines(text: str) -> Iterator[tuple[str, str]]:
    """Yield (location, line) for each line of `text`."""
    for line_number, line in enumerate(split_lines(text), start=1):
        yield f"line {line_number}", line
