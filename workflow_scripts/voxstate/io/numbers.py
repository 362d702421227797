"""Parsing of numbers and durations, with a point or a comma as the decimal separator."""

import math
import re

# Missing-value markers of manual entry, R, pandas, SQL, SAS, Stata, Praat, C and localized
# spreadsheets.
_MISSING_PATTERN = re.compile(
    r"|n/?a|n\.a\.|<na>|[+-]?nan(\(ind\))?|nat|null|\\n|[?\-–—]|\.[a-z]?|(--)?undefined(--)?"
    r"|#n/?[a-z]|#¡?[^\W\d][\w/]*[!?]",
    re.IGNORECASE,
)
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_AMBIGUOUS_SEPARATOR_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DURATION_PATTERN = re.compile(
    r"(?:(\d+) days?,? )?(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)", re.ASCII
)


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty or a standard missing-value marker, such as NA or #N/A."""
    return bool(_MISSING_PATTERN.fullmatch(cell))


def is_number_like(cell: str) -> bool:
    """Return whether `cell` is a formatted number (1,234.5, (3), 12%), not a word, date or time."""
    if not re.fullmatch(r"[\W_]*\d[\W\d_]*", cell):
        return False
    is_date_or_time = re.search(r"\d([-/.])\d+\1\d{2}|\d:\d", cell)
    return not is_date_or_time


def parse_number(cell: str) -> float | None:
    """Return `cell` as a finite float, NaN if it is a missing value, and None otherwise."""
    normalized = cell.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    if not _NUMBER_PATTERN.fullmatch(normalized):
        return math.nan if is_missing(cell) else None
    value = float(normalized.replace(",", "."))
    return value if math.isfinite(value) else None


def parse_seconds(cell: str) -> float | None:
    """Parse `cell` like `parse_number`; also accept 1:02.5, 0:01:02.5 and 0 days 00:01:02.5."""
    match = _DURATION_PATTERN.fullmatch(re.sub(r"(?<=\d) days?$", " days 0:00", cell))
    if not match:
        return parse_number(cell)
    days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


class DecimalSeparatorValidator:
    """Detects numbers such as 1,234, whose separator could be a decimal or a thousands separator.

    Such a number is valid if other cells confirm that its separator is decimal. If no cell confirms
    any separator, `decimal_comma` selects the comma instead of the point.
    """

    def __init__(self, decimal_comma: bool) -> None:
        self.default_separator = "," if decimal_comma else "."
        self.confirmed_separators: set[str] = set()
        self.ambiguous_cells: dict[str, tuple[str, str]] = {}  # separator -> first (row, cell)

    def add_cell(self, row_number: str, cell: str) -> None:
        """Record the separator of `cell`, which is in the row `row_number`."""
        for separator in ".,":
            if separator in cell and _NUMBER_PATTERN.fullmatch(cell):
                if _AMBIGUOUS_SEPARATOR_PATTERN.fullmatch(cell):
                    self.ambiguous_cells.setdefault(separator, (row_number, cell))
                else:
                    self.confirmed_separators.add(separator)

    def get_errors(self) -> list[tuple[str, str]]:
        """Return (row number, message) for the first ambiguous cell of each invalid separator."""
        decimal_separators = self.confirmed_separators or {self.default_separator}
        hint = "use one decimal separator and no digit grouping"
        return [
            (row_number, f"'{cell}' could be a decimal or thousands; {hint}")
            for separator, (row_number, cell) in self.ambiguous_cells.items()
            if separator not in decimal_separators
        ]
