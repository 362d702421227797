"""Read a turn file in any supported format, detected from the content and not the suffix."""

import math
import re
from pathlib import Path

from voxstate.core.errors import InputError
from voxstate.io.reading import TableOptions, read_text
from voxstate.io.table import MAX_ROWS
from voxstate.io.turns.audacity import parse_audacity_labels
from voxstate.io.turns.chat import parse_chat
from voxstate.io.turns.elan import read_elan_tiers
from voxstate.io.turns.json_segments import parse_json_segments
from voxstate.io.turns.records import Turn, TurnQuery
from voxstate.io.turns.rttm import parse_rttm
from voxstate.io.turns.subtitles import parse_subtitles
from voxstate.io.turns.tables import read_turn_table
from voxstate.io.turns.textgrid import parse_textgrid
from voxstate.io.turns.tiers import convert_tiers_to_turns

_RTTM_PATTERN = re.compile(r"^ *(SPEAKER|SPKR-INFO)\s+\S+\s+\S+\s+(\d|.*<NA>)", re.MULTILINE)
_SRT_PATTERN = re.compile(r"(\d+\s+)?\d+:[\d:.,]+\s*-->")
_AUDACITY_PATTERN = re.compile(r"-?\d[\d.,]*\t-?\d[\d.,]*(?![^\t\r\n])")


def read_turns(path: Path, query: TurnQuery, options: TableOptions) -> list[Turn]:
    """Return the turns of all speakers at `path` for the recording of `query`.

    The file is decoded according to `options`. No error message quotes the text of a turn.
    """
    turns = _parse_turns(path, query, options)
    if len(turns) > MAX_ROWS:
        raise InputError(f"{path.name} has more turns than the limit of {MAX_ROWS:,}")
    for turn in turns:
        if not 0 <= turn.start <= turn.end < math.inf:
            raise InputError(
                f"{path.name}, {turn.location}: a turn needs numeric times with 0 <= start <= end, "
                f"got start={turn.start}, end={turn.end}"
            )
    return turns


def _parse_turns(path: Path, query: TurnQuery, options: TableOptions) -> list[Turn]:
    """Detect the format of `path`, and dispatch to its parser."""
    text = read_text(path, options)
    prefix = text[:2000].lstrip()
    if prefix.startswith('File type = "ooTextFile'):
        return convert_tiers_to_turns(parse_textgrid(path.name, text), query)
    if prefix.startswith("<") and "<ANNOTATION_DOCUMENT" in prefix:
        return convert_tiers_to_turns(read_elan_tiers(path, query), query)
    if prefix.startswith(("@UTF8", "@Begin", "@Font")):
        return parse_chat(text)
    if prefix.startswith("WEBVTT") or _SRT_PATTERN.match(prefix):
        return parse_subtitles(path.name, text, query)
    if prefix.startswith(("{", "[")):
        return parse_json_segments(path.name, text, query)
    if _RTTM_PATTERN.search(prefix):
        return parse_rttm(path.name, text, query)
    if _AUDACITY_PATTERN.match(prefix):
        return parse_audacity_labels(text)
    return read_turn_table(path, text, query, options)
