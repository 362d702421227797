"""Conversion of the time columns of a turn file to seconds, each by its own unit."""

import math
from dataclasses import dataclass

from voxstate.io.numbers import parse_seconds

# Values above this multiple of the audio's duration are neither seconds nor centiseconds.
MILLISECOND_RATIO = 101


@dataclass(frozen=True)
class TimeColumn:
    """The cells of one time column."""

    cells: list[str]
    units_per_second: float | None = None  # None if the column's name declares no unit


def parse_time(cell: str) -> float:
    """Return the number or clock time `cell` as a float, or NaN if it is neither."""
    value = parse_seconds(cell)
    return math.nan if value is None else value


def convert_to_seconds(columns: list[TimeColumn], audio_seconds: float) -> list[list[float]]:
    """Return the values of each of `columns` in seconds. A clock time needs no unit.

    A column without a declared unit is in milliseconds if its values far exceed `audio_seconds`.
    Beside a column in milliseconds, so is one of integers, or one that exceeds `audio_seconds`.
    """
    numbers_by_column = [
        [parse_time(cell) for cell in column.cells if ":" not in cell] for column in columns
    ]
    maxima = [max(numbers, default=0) for numbers in numbers_by_column]
    units = [
        column.units_per_second or (1000 if maximum > MILLISECOND_RATIO * audio_seconds else None)
        for column, maximum in zip(columns, maxima, strict=True)
    ]
    seconds_by_column = []
    for column, numbers, unit in zip(columns, numbers_by_column, units, strict=True):
        if unit is None:
            are_integers = all(number.is_integer() for number in numbers)
            exceeds_audio = any(number > 2 * audio_seconds for number in numbers)
            unit = 1000 if 1000 in units and (are_integers or exceeds_audio) else 1
        seconds_by_column.append(
            [parse_time(cell) / (1 if ":" in cell else unit) for cell in column.cells]
        )
    return seconds_by_column
