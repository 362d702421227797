"""A table of text cells, independent of the file format, and detection of its header row."""

import datetime
import itertools
import math
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from voxstate.core.errors import InputError
from voxstate.io.numbers import parse_number

MAX_ROWS = 500_000
HEADER_SEARCH_ROWS = 30


class TableRow(NamedTuple):
    """One row of a table."""

    number: str  # as an editor shows it: "7", or "7 of 'Controls'" in concatenated sheets
    cells: list[str]


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFKC, case-folded, and with whitespace stripped and collapsed."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def convert_to_text(value: object) -> str:
    """Return the typed `value` of a workbook or SPSS cell as text. None and NaN are empty."""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, datetime.timedelta):
        return str(value) if value.days else f"0 days {value}"
    return "" if value is None else str(value)


@dataclass
class Table:
    """A header and a single-pass stream of rows."""

    name: str  # for error messages
    header: list[str]
    body: Iterable[TableRow]
    decimal_comma: bool = False  # whether the default decimal separator is the comma
    notes: list[str] = field(default_factory=list)  # warnings about how the file was read
    # The numbers of the rows read so far that had too few cells.
    truncated_rows: set[str] = field(default_factory=set)

    def find_column(self, name: str) -> int | None:
        """Return the index of the column `name`, or None. Raise InputError if it is duplicated.

        An exact match takes precedence over a normalized one, which distinguishes F1 from f1.
        """
        matches = [index for index, cell in enumerate(self.header) if cell == name]
        if not matches:
            normalized_name = normalize_text(name)
            matches = [
                index
                for index, cell in enumerate(self.header)
                if normalize_text(cell) == normalized_name
            ]
        if len(matches) > 1:
            raise InputError(f"{self.name}: two columns are called '{name}'. Rename one.")
        return matches[0] if matches else None

    def iter_rows(self) -> Iterator[TableRow]:
        """Consume the body, and yield its rows with stripped cells.

        Rows are padded to the header's length, and are longer if they have non-empty extra cells.
        Blank rows are skipped, as are the repeated headers of concatenated files.
        """
        row_count = 0
        column_count = len(self.header)
        min_cell_count = max(
            (index + 1 for index, name in enumerate(self.header) if name), default=0
        )
        for row_number, raw_cells in self.body:
            cells = [cell.strip() for cell in raw_cells]
            if not any(cells) or cells == self.header:
                continue
            row_count += 1
            if row_count > MAX_ROWS:
                raise InputError(f"{self.name} has more rows than the limit of {MAX_ROWS:,}.")
            while len(cells) > column_count and not cells[-1]:
                cells.pop()
            if len(cells) < min_cell_count:
                self.truncated_rows.add(row_number)
            yield TableRow(row_number, cells + [""] * (column_count - len(cells)))


def score_header(cells: list[str], expected_columns: Collection[str]) -> tuple[int, int]:
    """Return how many of the normalized `expected_columns` are in `cells`, and a tie-breaker.

    The tie-breaker is the number of distinct non-empty cells.
    """
    names = {normalize_text(cell) for cell in cells} - {""}
    return len(names.intersection(expected_columns)), len(names)


def build_table(
    name: str, rows: Iterator[TableRow], expected_columns: Collection[str], decimal_comma: bool
) -> Table:
    """Detect the header among the first `rows`, and return the Table `name` of the rows below it.

    The header is the row with the most `expected_columns`, which are normalized names.
    `decimal_comma` is passed to the Table.
    """
    first_rows = list(itertools.islice(rows, HEADER_SEARCH_ROWS))
    scores = [score_header(row.cells, expected_columns) for row in first_rows]
    if not any(distinct_count for _, distinct_count in scores):
        raise InputError(f"{name} is empty.")
    header_index = scores.index(max(scores))
    match_count, _ = scores[header_index]
    header = [cell.strip() for cell in first_rows[header_index].cells]
    non_empty_cells = [cell for cell in header if cell]
    numeric_count = sum(parse_number(cell) is not None for cell in non_empty_cells)
    if not match_count and 2 * numeric_count > len(non_empty_cells):
        raise InputError(f"{name} has no header. Add a first row with a name for each column.")
    return Table(name, header, itertools.chain(first_rows[header_index + 1 :], rows), decimal_comma)
