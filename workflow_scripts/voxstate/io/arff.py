"""Parser for Weka's ARFF format.

SciPy's reader does not support string attributes, which openSMILE uses for its row names.
"""

import itertools
import re
from collections.abc import Iterator

from voxstate.core.errors import InputError
from voxstate.io.table import Table, TableRow

_QUOTED_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE_PATTERN = re.compile(
    rf"\s*@attribute\s+({_QUOTED_STRING}|[^\s{{]+)\s*(.*)", re.IGNORECASE
)
_TOKEN_PATTERN = re.compile(rf"""{_QUOTED_STRING}|%.*|[,{{}}]|[^\s,{{}}%]+""")
_SPECIAL_CHARACTER_PATTERN = re.compile(r"""['"%{\s]""")


def is_arff(first_lines: list[str]) -> bool:
    """Return whether a file's `first_lines` start with an ARFF declaration, after any comments."""
    for line in map(str.strip, first_lines):
        if line and not line.startswith("%"):
            return line.lower().startswith(("@relation", "@attribute"))
    return False


def parse_arff_table(file_name: str, lines: Iterator[str]) -> Table:
    """Parse `lines` as dense or sparse ARFF. `file_name` is used in error messages."""
    numbered_lines = enumerate(lines, start=1)
    header = []
    sparse_defaults = []
    for _, line in numbered_lines:
        if attribute := _ATTRIBUTE_PATTERN.match(line):
            header.append(_unquote_token(attribute[1]))
            # A value that a sparse row omits is 0, or the first value of a nominal attribute.
            type_tokens = _TOKEN_PATTERN.findall(attribute[2])
            is_nominal = len(type_tokens) > 1 and type_tokens[0] == "{"
            sparse_defaults.append(_unquote_token(type_tokens[1]) if is_nominal else "0")
        elif line.strip().lower().startswith("@data"):
            return Table(file_name, header, _parse_rows(file_name, numbered_lines, sparse_defaults))
    raise InputError(f"{file_name} has no @data line.")


def _unquote_token(token: str) -> str:
    if not re.fullmatch(_QUOTED_STRING, token):
        return token
    # Other backslashes are literal, because openSMILE does not escape Windows paths.
    return re.sub(r"""\\([\\'"%])""", r"\1", token[1:-1])


def _parse_rows(
    file_name: str, numbered_lines: Iterator[tuple[int, str]], sparse_defaults: list[str]
) -> Iterator[TableRow]:
    for line_number, line in numbered_lines:
        first_cell, _, remainder = line.strip().partition(",")
        if (
            re.fullmatch(_QUOTED_STRING, first_cell)
            and remainder
            and not _SPECIAL_CHARACTER_PATTERN.search(remainder)
        ):
            # Fast path for openSMILE's rows: a quoted name, then thousands of numbers.
            yield TableRow(str(line_number), [_unquote_token(first_cell), *remainder.split(",")])
            continue
        tokens = [token for token in _TOKEN_PATTERN.findall(line) if token[0] != "%"]
        if tokens[:1] == ["{"]:
            cells = _parse_sparse_row(f"{file_name}, row {line_number}", tokens, sparse_defaults)
        else:
            cells = _parse_dense_row(tokens)
        yield TableRow(str(line_number), cells)


def _parse_dense_row(tokens: list[str]) -> list[str]:
    """Parse values separated by commas or whitespace. Consecutive commas give an empty cell."""
    if "{" in tokens:  # Discard the instance weight.
        tokens = tokens[: tokens.index("{")]
    cells = []
    for previous_token, token in itertools.pairwise([",", *tokens]):
        if token != ",":
            cells.append(_unquote_token(token))
        elif previous_token == ",":
            cells.append("")
    return cells


def _parse_sparse_row(location: str, tokens: list[str], sparse_defaults: list[str]) -> list[str]:
    cells = list(sparse_defaults)
    try:
        fields = [token for token in tokens[1 : tokens.index("}")] if token != ","]
        for index, value in itertools.batched(fields, 2, strict=True):
            cells[int(index)] = _unquote_token(value)
    except ValueError, IndexError:
        raise InputError(f"{location}: a sparse row must be {{INDEX VALUE, ...}}.") from None
    return cells
