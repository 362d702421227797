"""Parser for Audacity's label files: start, end and label, separated by tabs, with no header."""

from voxstate.io.turns.labels import MAX_NAME_WORDS, split_speaker_prefix
from voxstate.io.turns.records import Turn, iter_lines
from voxstate.io.turns.time_units import parse_time


def parse_audacity_labels(text: str) -> list[Turn]:
    """Return a turn for each region label in `text`. Point labels are skipped.

    A label is a speaker, or "speaker: words". In a file with longer labels, a bare one is text.
    """
    records = []
    for location, line in iter_lines(text):
        if not line.strip() or line.startswith("\\"):  # A backslash starts a frequency range.
            continue
        start, end, label, words = [*map(str.strip, line.split("\t", 3)), "", "", ""][:4]
        speaker, remainder = split_speaker_prefix(label)
        if parse_time(start) != parse_time(end):
            records.append((start, end, location, speaker, remainder, words))
    is_transcript = any(len(record[4].split()) > MAX_NAME_WORDS for record in records)
    turns = []
    for start, end, location, speaker, remainder, words in records:
        if speaker or is_transcript:
            words = f"{remainder} {words}".strip()
        else:
            speaker = remainder or None
        turns.append(Turn(parse_time(start), parse_time(end), speaker, location, words))
    return turns
