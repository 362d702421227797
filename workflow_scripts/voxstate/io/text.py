"""Decoding of text files, and parsing of delimited tables (CSV, TSV and similar)."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from bs4.dammit import UnicodeDammit

from voxstate.core.errors import InputError
from voxstate.io.table import HEADER_SEARCH_ROWS, Table, TableRow, build_table, score_header

FALLBACK_ENCODING = "windows-1252"
_DELIMITERS = ",;\t|"
# Four consecutive non-ASCII characters, other than punctuation, occur in no Western European word.
_MOJIBAKE_PATTERN = re.compile(r"[^\x00-\x7f\xa0‘’“”–—…]{4,}")
_ENCODING_HINT = (
    'save it as "CSV UTF-8", or name its encoding, as in `encoding: gbk` (or big5, '
    "shift_jis, euc-kr, windows-1251, windows-1250, windows-1252)."
)


def open_text(path: Path, encoding: str | None = None) -> tuple[io.TextIOWrapper, list[str]]:
    """Decode the file at `path`, and return a text stream and a list of warnings.

    `encoding` applies only to a file that is not Unicode. If it is None, such a file is decoded
    as Windows-1252, with a warning.
    """
    decoded = UnicodeDammit(
        path.read_bytes(), user_encodings=["utf-8", encoding or FALLBACK_ENCODING]
    )
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path.name} is no table: it has binary content. Save it as CSV or XLSX.")
    warnings = []
    if text and not encoding and not str(decoded.original_encoding).startswith("utf"):
        if mojibake := _MOJIBAKE_PATTERN.search(text):
            raise InputError(
                f"{path.name} is not UTF-8, and decoding it as Windows-1252 gives "
                f"'{mojibake[0][:12]}'; {_ENCODING_HINT}"
            )
        warnings.append(
            f"{path.name} was read as Windows-1252. If its accents are wrong, {_ENCODING_HINT}"
        )
    # StringIO would use four times the memory.
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=""), warnings


def parse_delimited_table(
    file_name: str, lines: Iterator[str], expected_columns: Collection[str]
) -> Table:
    """Parse `lines` as a delimited table. `file_name` is used in error messages.

    The delimiter and the header row are those that give the most `expected_columns`, which are
    normalized names.
    """
    first_lines = list(itertools.islice(lines, HEADER_SEARCH_ROWS))

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        rows = ([cell.strip('" \r\n') for cell in line.split(delimiter)] for line in first_lines)
        return max((score_header(cells, expected_columns) for cells in rows), default=(0, 0))

    delimiter = max(_DELIMITERS, key=score_delimiter)
    rows = _parse_rows(file_name, itertools.chain(first_lines, lines), delimiter)
    return build_table(file_name, rows, expected_columns, decimal_comma=delimiter == ";")


def _parse_rows(file_name: str, lines: Iterator[str], delimiter: str) -> Iterator[TableRow]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for cells in reader:
            yield TableRow(str(line_number), cells)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{file_name}, row {line_number}: {error}. Check for an unmatched quote (").'
        ) from None
