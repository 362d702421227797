"""Missing-value codes such as 999. Labels, confounds and features share these rules."""

from collections.abc import Mapping

import numpy as np

from voxstate.io.numbers import is_missing, parse_number
from voxstate.io.table import normalize_text
from voxstate.io.writing import format_yaml_line

WILDCARD_COLUMN = "*"
ALL_NINES_CODES = [10**digit_count - 1 for digit_count in range(2, 8)]
OTHER_CODES = [9, 77, 88, 97, 98, 777, 888, 997, 998, 7777, 8888, 9997, 9998]
NEGATIVE_CODES = [-1, -7, -8, *(-code for code in ALL_NINES_CODES + OTHER_CODES)]
COMMON_MISSING_CODES = np.array(ALL_NINES_CODES + OTHER_CODES + NEGATIVE_CODES, float)
# The distance from a column's other values above which a code is suspected, as a multiple of
# their range: (if the code occurs once, if it is repeated).
ALL_NINES_MIN_DISTANCE = (0.5, 0.1)
OTHER_MIN_DISTANCE = (2.0, 1.0)


def get_missing_codes(column: str, missing_values: Mapping[str, list[str]]) -> list[str] | None:
    """Return the codes that the setting `missing_values` declares for `column`.

    An exact name takes precedence over a normalized name, and that over the wildcard. The result
    is None if no entry applies, whereas [] declares that the column has no codes.
    """
    if column in missing_values:
        return missing_values[column]
    for name, codes in missing_values.items():
        if normalize_text(name) == normalize_text(column):
            return codes
    return missing_values.get(WILDCARD_COLUMN)


def is_missing_code(cell: str, codes: list[str] | None) -> bool:
    """Return whether `cell` equals one of `codes`, as a number (999.0) or as normalized text."""
    if not codes:
        return False
    value = parse_number(cell)
    if value is None:
        return any(normalize_text(cell) == normalize_text(code) for code in codes)
    return any(value == parse_number(code) for code in codes)


def clear_missing_cell(cell: str, column: str, missing_values: Mapping[str, list[str]]) -> str:
    """Return `cell`, or "" if it is a standard marker or a `missing_values` code of `column`."""
    if is_missing(cell) or is_missing_code(cell, get_missing_codes(column, missing_values)):
        return ""
    return cell


def find_suspected_codes(values: np.ndarray) -> list[float]:
    """Return the common missing-value codes that are outliers in `values`. NaN is ignored."""
    is_code = np.isin(values, COMMON_MISSING_CODES)
    regular_values = values[~is_code & np.isfinite(values)]
    if not len(regular_values) or not np.ptp(regular_values):
        return []
    minimum = regular_values.min()
    maximum = regular_values.max()
    suspected_codes = []
    for code, count in zip(*np.unique(values[is_code], return_counts=True), strict=True):
        if_single, if_repeated = (
            ALL_NINES_MIN_DISTANCE if abs(code) in ALL_NINES_CODES else OTHER_MIN_DISTANCE
        )
        min_distance = (if_repeated if count > 1 else if_single) * (maximum - minimum)
        distance = code - maximum if code > 0 else minimum - code
        if code < 0 <= minimum or distance > min_distance:
            suspected_codes.append(float(code))
    return suspected_codes


def describe_suspected_codes(column: str, codes: list[float], values: np.ndarray) -> str:
    """Return the validation error for the suspected `codes` among the `values` of `column`."""
    is_code = np.isin(values, codes)
    regular_values = values[~is_code & np.isfinite(values)]
    code_list = " and ".join(f"{code:.0f}" for code in codes)
    return (
        f"{column} is {code_list} in {is_code.sum()} row(s), and otherwise from "
        f"{regular_values.min():g} to {regular_values.max():g}, which looks like a code for a "
        "missing value"
    )


def format_missing_values_hint(
    suspected_codes: Mapping[str, list[float]], missing_values: Mapping[str, list[str]]
) -> str:
    """Return a hint whose YAML line adds `suspected_codes` to the setting `missing_values`."""
    new_entries = {
        column: [int(code) for code in codes] for column, codes in suspected_codes.items()
    }
    yaml_line = format_yaml_line("missing_values", {**missing_values, **new_entries})
    return (
        "If those values are missing-value codes, add this line to the study file. For a column in "
        f"which they are valid values, use an empty list:\n{yaml_line}"
    )
