"""Parser for Praat's TextGrid format, whose long and short forms have the same token sequence."""

import re
from collections.abc import Iterator

from voxstate.core.errors import InputError
from voxstate.io.turns.records import Turn
from voxstate.io.turns.tiers import Tiers

# Group 1 is a quoted string, and group 2 a free-standing number or flag. Everything else, such as
# "xmin =" and "[3]", is a comment. Newlines are matched to count lines.
_TOKEN_PATTERN = re.compile(
    r'"((?:[^"]|"")*)"|!.*|(?<![^\s=])(-?[\d.]+(?:[eE][+-]?\d+)?|<exists>)(?!\S)|\n'
)
_MAX_ITEM_COUNT = 1e9  # keeps a corrupt count, such as 9e999, convertible to int


class _Tokenizer:
    """Reads the strings and numbers of a TextGrid in order, and tracks the line number."""

    def __init__(self, file_name: str, text: str) -> None:
        self.file_name = file_name
        self.line_number = 1
        self._tokens = self._iter_tokens(text)

    def _iter_tokens(self, text: str) -> Iterator[tuple[bool, str]]:
        """Yield (is_string, value) for each token of `text`."""
        for match in _TOKEN_PATTERN.finditer(text):
            if match.lastindex:
                yield match.lastindex == 1, match[match.lastindex]
            self.line_number += match[0].count("\n")

    def _read_token(self, expect_string: bool) -> str:
        is_string, value = next(self._tokens, (None, ""))
        if is_string != expect_string:
            raise self._make_error("a quoted string" if expect_string else "a number")
        return value

    def _make_error(self, expected: str) -> InputError:
        return InputError(
            f"{self.file_name}, line {self.line_number}: invalid TextGrid, expected {expected}"
        )

    def read_string(self) -> str:
        return self._read_token(expect_string=True).replace('""', '"').strip()

    def read_number(self) -> float:
        try:
            return float(self._read_token(expect_string=False).replace("<exists>", "1"))
        except ValueError:
            raise self._make_error("a number") from None

    def read_count(self) -> int:
        return int(min(self.read_number(), _MAX_ITEM_COUNT))


def parse_textgrid(file_name: str, text: str) -> Tiers:
    """Return the labelled intervals of the TextGrid `text` by tier name.

    Points and intervals with an empty label are skipped. `file_name` is used in error messages.
    """
    tokenizer = _Tokenizer(file_name, re.sub(r"\r\n?", "\n", text))
    tokenizer.read_string()  # file type
    tokenizer.read_string()  # object class
    tokenizer.read_number()  # xmin
    tokenizer.read_number()  # xmax
    tokenizer.read_number()  # <exists>
    tiers: Tiers = {}
    for _ in range(tokenizer.read_count()):
        is_interval_tier = tokenizer.read_string() == "IntervalTier"
        intervals = tiers.setdefault(tokenizer.read_string(), [])
        tokenizer.read_number()  # xmin
        tokenizer.read_number()  # xmax
        for _ in range(tokenizer.read_count()):
            start = tokenizer.read_number()
            location = f"line {tokenizer.line_number}"
            end = tokenizer.read_number() if is_interval_tier else start
            label = tokenizer.read_string()
            if label and is_interval_tier:
                intervals.append(Turn(start, end, None, location, label))
    return tiers
