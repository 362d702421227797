"""Parser for CHAT transcripts, whose utterances end in `\\x15START_END\\x15` in milliseconds."""

import math
import re

from voxstate.io.turns.records import Turn, iter_lines

_TIMESTAMP_DELIMITER = "\x15"


def parse_chat(text: str) -> list[Turn]:
    """Return a turn for each timestamp in `text`. Utterances without one are skipped."""
    turns = []
    speaker = ""
    words: list[str] = []
    for location, line in iter_lines(text):
        if not line.startswith(("\t", " ")):  # Indentation continues the previous line.
            speaker, _, line = line[1:].partition(":") if line.startswith("*") else ("", "", "")
            words = []
        if not speaker:
            continue
        for index, part in enumerate(line.split(_TIMESTAMP_DELIMITER)):
            if index % 2 == 0:
                words += part.split()
                continue
            match = re.search(r"(?<!\d)(\d+)_(\d+)$", part)
            start, end = map(float, match.groups()) if match else (math.nan, math.nan)
            turns.append(Turn(start / 1000, end / 1000, speaker, location, " ".join(words)))
            words = []
    return turns
