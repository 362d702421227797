"""Reader for turn tables: a row per turn, with start, end or duration, speaker and text."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from voxstate.core.errors import InputError
from voxstate.io.numbers import is_missing
from voxstate.io.reading import TableOptions, read_table
from voxstate.io.table import HEADER_SEARCH_ROWS, Table, TableRow, normalize_text
from voxstate.io.text import parse_delimited_table
from voxstate.io.turns.labels import SPEAKER_FIELD_NAMES, has_person_labels
from voxstate.io.turns.records import Turn, TurnQuery, split_lines
from voxstate.io.turns.tiers import Tiers, convert_tiers_to_turns, find_speaker_tiers
from voxstate.io.turns.time_units import TimeColumn, convert_to_seconds, parse_time

# By priority. A header matches whatever its case, separators and unit suffix.
COLUMN_ALIASES = {
    "start": ["start", "start_time", "begin", "begin_time", "onset", "tmin", "xmin"],
    "end": ["end", "end_time", "stop", "stop_time", "offset", "tmax", "xmax"],
    "duration": ["duration", "dur"],
    "speaker": [*SPEAKER_FIELD_NAMES, "tier"],
    "text": [
        "text",
        "value",
        "transcript",
        "transcription",
        "utterance",
        "content",
        "words",
        "word",
        "annotation",
    ],
    "recording": [
        "file",
        "file_name",
        "file_id",
        "recording",
        "recording_id",
        "audio",
        "audio_file",
        "path",
        "wav",
        "uri",
    ],
}
_UNITS_PER_SECOND = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "ss.msec", "hh:mm:ss.ms"], 1),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], 1000),
    **dict.fromkeys(["min", "mins", "minutes"], 1 / 60),
}
_HEADER_PATTERN = re.compile(
    rf"(.+?)(?:(?:[\W_]+in)?[\W_]+({'|'.join(map(re.escape, _UNITS_PER_SECOND))})\W*)?", re.DOTALL
)
_EXPECTED_COLUMNS = [
    alias.replace("_", separator) + suffix
    for alias in itertools.chain(*COLUMN_ALIASES.values())
    for separator in "_ "
    for suffix in ("", "_s", "_ms", " (s)", " (ms)")
]
_SWALLOWED_ROW_PATTERN = re.compile(r"[\r\n].*\d[,;\t|] ?\d+[\d.:]*([,;\t|]|$)", re.MULTILINE)
MAX_SELF_OVERLAP_SHARE = 0.2


def read_turn_table(path: Path, text: str, query: TurnQuery, options: TableOptions) -> list[Turn]:
    """Return the turns of the recording of `query`. `text` is "" unless `path` is a text file."""
    table = _open_table(path, text, options)
    columns = {role: _find_columns(table.header, role) for role in COLUMN_ALIASES}
    time_indices = columns["start"][:1] + (columns["end"] or columns["duration"])[:1]
    if len(time_indices) < 2:
        raise InputError(
            f"{path.name}, line 1: a turn table needs the columns start and end (or duration)"
        )
    rows = list(table.iter_rows())
    for row in rows:
        has_extra_cells = len(row.cells) > len(table.header)
        is_shifted = has_extra_cells and len(table.header) - 1 not in columns["text"]
        if is_shifted or any(map(_SWALLOWED_ROW_PATTERN.search, row.cells)):
            raise InputError(
                f"{path.name}, line {row.number}: the cells do not match the header. Check for an "
                'unmatched quote (") or an unquoted delimiter'
            )
    reserved_indices = {*columns["start"], *columns["end"], *columns["duration"], *columns["text"]}
    other_indices = [index for index in range(len(table.header)) if index not in reserved_indices]
    rows = _select_recording(path.name, rows, columns, other_indices, query)
    speaker_index = _find_speaker_column(table.header, rows, columns, other_indices, query)
    is_tier = speaker_index is not None and _parse_header(table.header[speaker_index])[0] == "tier"

    time_columns = [
        TimeColumn([row.cells[index] for row in rows], _parse_header(table.header[index])[1])
        for index in time_indices
    ]
    starts, ends = convert_to_seconds(time_columns, query.audio_seconds)
    turns = []
    for row, start, end in zip(rows, starts, ends, strict=True):
        label = "" if speaker_index is None else row.cells[speaker_index]
        speaker = None if is_missing(label) and not query.is_participant(label) else label
        words = [row.cells[index] for index in columns["text"][:1]] + row.cells[len(table.header) :]
        end = end if columns["end"] else start + end
        turns.append(Turn(start, end, speaker, f"line {row.number}", ", ".join(words), is_tier))
    if is_tier and columns["text"]:
        tiers: Tiers = defaultdict(list)
        for turn in turns:
            if turn.text:
                tiers[turn.speaker or ""].append(replace(turn, is_tier=False))
        turns = convert_tiers_to_turns(tiers, query)
    elif speaker_index is None:  # The text may hold the speakers, as in "Name: words".
        turns = find_speaker_tiers({"text": turns}, query).get("text", turns)
    _reject_mixed_recordings(path.name, turns)
    return turns


def _open_table(path: Path, text: str, options: TableOptions) -> Table:
    lines = split_lines(text)
    for line in lines[:HEADER_SEARCH_ROWS]:
        if "\t" in line and _find_columns(line.split("\t"), "start"):
            return parse_delimited_table(path.name, _escape_quotes(lines), _EXPECTED_COLUMNS)
    return read_table(path, _EXPECTED_COLUMNS, [], options)


def _escape_quotes(lines: list[str]) -> Iterator[str]:
    """Yield the TSV `lines` with CSV quoting. Most writers of TSV leave quotes unescaped."""
    is_row = [
        "\t" in line and not all(math.isnan(parse_time(cell)) for cell in line.split("\t"))
        for line in lines
    ]
    is_continued = False  # inside a quoted cell with line breaks, as spreadsheets write it
    for index, line in enumerate(lines):
        if is_continued:
            is_continued = line.count('"') % 2 == 0
        elif line.count('"') % 2 and _has_continuation(lines, is_row, index):
            is_continued = True
        else:
            line = "\t".join(
                '"' + cell.replace('"', '""') + '"'
                if '"' in cell and not re.fullmatch(r' *"([^"]|"")*"', cell)
                else cell
                for cell in line.split("\t")
            )
        yield f"{line}\n"


def _has_continuation(lines: list[str], is_row: list[bool], index: int) -> bool:
    """Return whether the quote that is open in `lines[index]` closes before the next row."""
    for next_index in range(index + 1, len(lines)):
        if is_row[next_index]:
            break
        if lines[next_index].count('"') % 2:
            return True
    return False


def _parse_header(cell: str) -> tuple[str, float | None]:
    """Return the name in `cell` without separators, and its units per second if it has a unit."""
    spaced_cell = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell[:200])  # as in startMs
    if not (match := _HEADER_PATTERN.fullmatch(normalize_text(spaced_cell))):
        return "", None
    return re.sub(r'[\s_.\-"]', "", match[1]), _UNITS_PER_SECOND.get(match[2])


def _find_columns(header: list[str], role: str) -> list[int]:
    """Return the indices of the columns of `header` that are aliases of `role`, by priority."""
    names = [_parse_header(cell)[0] for cell in header]
    return [
        index
        for alias in COLUMN_ALIASES[role]
        for index, name in enumerate(names)
        if name == alias.replace("_", "")
    ]


def _select_recording(
    file_name: str,
    rows: list[TableRow],
    columns: dict[str, list[int]],
    other_indices: list[int],
    query: TurnQuery,
) -> list[TableRow]:
    """Return the `rows` of the recording of `query`, if one of `other_indices` lists several."""
    is_unmatched = False
    for index in dict.fromkeys(columns["recording"] + other_indices):
        names = {row.cells[index] for row in rows} - {""}
        if len(names) < 2 or index in columns["speaker"][:1]:
            continue
        matches = query.match_recording(names)
        if index in columns["recording"]:
            is_unmatched |= len(names) < len(rows)  # Unique values name a clip for each turn.
        elif query.audio_path.stem.isdigit() or any(map(query.is_participant, matches)):
            continue  # The match may be a turn number or a speaker.
        if matches:
            if blank_rows := [row.number for row in rows if not row.cells[index]]:
                raise InputError(f"{file_name}, line {blank_rows[0]}: the recording is missing")
            return [row for row in rows if row.cells[index] in matches]
    if is_unmatched:
        raise query.build_recording_error(file_name)
    return rows


def _find_speaker_column(
    header: list[str],
    rows: list[TableRow],
    columns: dict[str, list[int]],
    other_indices: list[int],
    query: TurnQuery,
) -> int | None:
    """Return the index of the speaker column, by its values and its header, or None."""
    named_indices = columns["speaker"]
    ranks = {}
    for index in dict.fromkeys(named_indices + other_indices):
        labels = {row.cells[index] for row in rows} - {""}
        is_named = index in named_indices
        has_participant = any(
            query.is_participant(label) and (is_named or not label.isdigit()) for label in labels
        )
        has_people = has_person_labels(header[index], [row.cells[index] for row in rows])
        # A constant column, such as the participant's id, does not tell the speakers apart.
        is_varying = len(labels) > 1
        if is_named or has_people or (has_participant and is_varying):
            ranks[index] = (is_varying, has_participant, is_named)
    return max(ranks, key=ranks.__getitem__, default=None)


def _reject_mixed_recordings(file_name: str, turns: list[Turn]) -> None:
    """Raise InputError if speakers overlap themselves, as in `turns` of several recordings."""
    end_by_speaker: dict[str, float] = defaultdict(float)
    overlap_seconds = 0.0
    total_seconds = 0.0
    spans = {(turn.start, turn.end, turn.speaker) for turn in turns if turn.speaker}
    for start, end, speaker in sorted(span for span in spans if span[1] > span[0] >= 0):
        overlap_seconds += max(min(end, end_by_speaker[speaker]) - start, 0)
        total_seconds += end - start
        end_by_speaker[speaker] = max(end, end_by_speaker[speaker])
    if overlap_seconds > MAX_SELF_OVERLAP_SHARE * total_seconds:
        raise InputError(
            f"{file_name}, {turns[0].location} on: turns of the same speaker overlap for "
            f"{overlap_seconds:.1f} s. If it holds several recordings, give each row the name of "
            "its audio file in a column `file`"
        )
