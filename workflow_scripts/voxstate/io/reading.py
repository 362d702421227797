"""Reading of tables in any supported format, detected from the content and not the suffix."""

import glob
import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from voxstate.core.errors import InputError
from voxstate.io.arff import is_arff, parse_arff_table
from voxstate.io.spss import read_spss_table
from voxstate.io.table import Table, normalize_text
from voxstate.io.text import open_text, parse_delimited_table
from voxstate.io.workbooks import read_workbook_table

MAX_MEGABYTES = 1000
MAX_WORKBOOK_MEGABYTES = 50
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # ZIP (XLSX, ODS) and OLE2 (XLS)
SPSS_SIGNATURES = (b"$FL2", b"$FL3")
ARFF_COMMENT_LINES = 1000  # how many lines are searched for an ARFF declaration


@dataclass(frozen=True)
class TableOptions:
    """The study's settings for reading tables. Each field is the setting of the same name."""

    encoding: str | None = None
    sheets: dict[str, list[str]] = field(default_factory=dict)
    missing_values: dict[str, list[str]] = field(default_factory=dict)


def expand_path_patterns(patterns: Iterable[str]) -> list[str]:
    """Replace each of `patterns` that contains `*` with its sorted matches, if it has any."""
    paths = []
    for pattern in patterns:
        matches = sorted(glob.glob(pattern)) if "*" in pattern else []
        paths += matches or [pattern]
    return paths


def read_table(
    path: Path,
    expected_columns: Collection[str],
    required_columns: Collection[str],
    options: TableOptions,
    key_columns: Collection[str] = (),
) -> Table:
    """Read the workbook, SPSS, ARFF or delimited text file at `path`.

    `expected_columns` and `required_columns` locate the header row. `required_columns` also select
    a workbook's sheet, unless `options` names the sheets. `key_columns` identify a row, which two
    sheets with different columns must not share.
    """
    signature = _read_signature(path)
    header_names = {normalize_text(name) for name in (*expected_columns, *required_columns)}
    if signature in WORKBOOK_SIGNATURES:
        sheet_names = options.sheets.get(str(path), options.sheets.get(path.name, []))
        required_names = {normalize_text(name) for name in required_columns}
        return read_workbook_table(path, header_names, required_names, sheet_names, key_columns)
    if signature in SPSS_SIGNATURES:
        return read_spss_table(path)
    stream, warnings = open_text(path, options.encoding)
    first_lines = list(itertools.islice(stream, ARFF_COMMENT_LINES))
    lines = itertools.chain(first_lines, stream)
    if is_arff(first_lines):
        table = parse_arff_table(path.name, lines)
    else:
        table = parse_delimited_table(path.name, lines, header_names)
    table.notes += warnings
    return table


def read_text(path: Path, options: TableOptions) -> str:
    """Return the text at `path`, decoded according to `options`; "" for a workbook or SPSS file."""
    if _read_signature(path) in WORKBOOK_SIGNATURES + SPSS_SIGNATURES:
        return ""
    stream, _ = open_text(path, options.encoding)
    return stream.read()


def _read_signature(path: Path) -> bytes:
    """Return the first four bytes of `path`; raise if it is missing or exceeds the size limit."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Paths are relative to the working directory.")
    with path.open("rb") as file:
        signature = file.read(4)
    max_megabytes = MAX_WORKBOOK_MEGABYTES if signature in WORKBOOK_SIGNATURES else MAX_MEGABYTES
    if path.stat().st_size > max_megabytes * 1e6:
        raise InputError(f"{path.name} is larger than the limit of {max_megabytes} MB.")
    return signature
