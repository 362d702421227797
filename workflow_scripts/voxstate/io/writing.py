"""Serialization of user-supplied text: CSV without formula injection, and one-line YAML."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from numbers import Integral, Real

# Matches text that a spreadsheet would evaluate as a formula. Signed numbers do not match.
FORMULA_PATTERN = re.compile(r"(?![+-]?[\d.]+$)\s*[=+\-@]")
# Any character that some spreadsheet treats as a cell or row separator. The csv module would
# quote only its own delimiter.
_SEPARATOR_PATTERN = re.compile(r'[,;\t|"\r\n]')
# YAML scalars that need no quotes: integers, and identifiers other than booleans and null.
_UNQUOTED_YAML_PATTERN = re.compile(
    r"(?!(yes|no|on|off|true|false|null)$)[a-z_][\w.]*|-?(0|[1-9]\d*)", re.IGNORECASE
)


def format_cell(value: object) -> str:
    """Return `value` as the unquoted text of a CSV cell.

    Floats have 8 significant digits, None and NaN are empty, and text that a spreadsheet would
    evaluate as a formula is prefixed with an apostrophe.
    """
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        return "" if math.isnan(value) else f"{float(value):.8g}"
    text = "" if value is None else str(value)
    return f"'{text}" if FORMULA_PATTERN.match(text) else text


def _quote_cell(text: str) -> str:
    if not _SEPARATOR_PATTERN.search(text):
        return text
    return '"' + text.replace('"', '""') + '"'


def encode_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Return `header` and `rows` as UTF-8 CSV, with each cell formatted by `format_cell`."""
    lines = (",".join(_quote_cell(format_cell(cell)) for cell in row) for row in [header, *rows])
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def format_yaml_line(setting: str, value: object) -> str:
    """Return "`setting`: `value`" in YAML flow style, never wrapped, to paste in a study file."""
    return f"{setting}: {_format_yaml_value(value)}"


def _format_yaml_value(value: object) -> str:
    if isinstance(value, dict):
        items = (format_yaml_line(_format_yaml_value(key), item) for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_yaml_value, value))}]"
    text = str(value)
    if _UNQUOTED_YAML_PATTERN.fullmatch(text):
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return json.dumps(text)
