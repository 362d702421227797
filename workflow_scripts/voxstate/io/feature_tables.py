"""Parsing of user-supplied feature tables, from openSMILE or any other tool."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from voxstate.core.errors import InputError, format_suggestion
from voxstate.io.missing_values import get_missing_codes, is_missing_code
from voxstate.io.numbers import DecimalSeparatorValidator, is_number_like, parse_number
from voxstate.io.table import Table, normalize_text

KEY_COLUMNS = ("id", "name", "file", "filename", "path")
METADATA_COLUMNS = {
    *KEY_COLUMNS,
    *("", "unnamed: 0", "index", "class", "label", "frametime", "frameindex"),
}
MAX_ABSOLUTE_VALUE = 1e18  # its square still fits in float32


class _InvalidCell(NamedTuple):
    """A cell that is not a number, or whose magnitude reaches MAX_ABSOLUTE_VALUE."""

    row_number: str
    text: str


@dataclass(frozen=True)
class FeatureTable:
    """The numeric columns of a table, with the errors and warnings from parsing them."""

    row_numbers: list[str]  # as an editor shows them
    keys: list[str]  # each row's identifier; empty strings if the table has no key column
    names: list[str]
    matrix: np.ndarray  # (rows, columns) float32
    errors: list[str]
    notes: list[str]


def read_features(
    table: Table,
    column_indices: list[int],
    key_columns: Collection[str],
    missing_values: dict[str, list[str]],
    drop_text_columns: bool = False,
) -> FeatureTable:
    """Parse the columns of `table` at `column_indices` as features.

    The first of `key_columns` that the table has identifies the rows. The codes declared in
    `missing_values` become NaN. Invalid cells are reported as errors, except that a column of
    mostly text is dropped with a warning if `drop_text_columns` is true.
    """
    key_indices = (table.find_column(name) for name in key_columns)
    key_index = next((index for index in key_indices if index is not None), None)
    names = [table.header[index] for index in column_indices]
    if len(set(names)) < len(names):
        table.find_column(max(names, key=names.count))  # raises InputError for the duplicate name
    row_numbers = []
    keys = []
    rows = []
    row_errors = []
    validator = DecimalSeparatorValidator(table.decimal_comma)
    invalid_cells: list[list[_InvalidCell]] = [[] for _ in names]
    for row_number, cells in table.iter_rows():
        if len(cells) > len(table.header):
            row_errors.append((row_number, "more cells than the header has"))
        elif row_number in table.truncated_rows:
            row_errors.append((row_number, "fewer cells than the header has; it may be truncated"))
        row_numbers.append(row_number)
        keys.append("" if key_index is None else cells[key_index].strip("'\""))
        feature_cells = [cells[index] for index in column_indices]
        rows.append(_parse_row(row_number, feature_cells, validator, invalid_cells))
    matrix = np.array(rows, np.float32).reshape(len(rows), len(column_indices))
    if missing_values:
        _apply_missing_codes(matrix, invalid_cells, names, missing_values)
    if drop_text_columns:
        is_feature = _find_numeric_columns(matrix, invalid_cells)
    else:
        is_feature = np.ones(len(names), bool)
    row_errors += validator.get_errors()
    row_errors += [
        (row_number, f"{names[index]} is '{text}', not a plain number; correct or empty it")
        for index in np.flatnonzero(is_feature).tolist()
        for row_number, text in invalid_cells[index]
    ]
    name_array = np.array(names, str)
    dropped_column_notes = [
        f"The column '{name}' is no feature: it holds no numbers."
        for name in name_array[~is_feature].tolist()
    ]
    return FeatureTable(
        row_numbers=row_numbers,
        keys=keys,
        names=name_array[is_feature].tolist(),
        matrix=matrix[:, is_feature],
        errors=[f"{table.name}, row {row_number}: {message}" for row_number, message in row_errors],
        notes=table.notes + dropped_column_notes,
    )


def _parse_row(
    row_number: str,
    cells: list[str],
    validator: DecimalSeparatorValidator,
    invalid_cells: list[list[_InvalidCell]],
) -> np.ndarray:
    """Return `cells` as float32. An invalid cell is NaN, and is appended to `invalid_cells`."""
    if "." in validator.confirmed_separators:  # Fast path: NumPy parses the row in one call.
        try:
            values = np.array(cells, np.float64)
            if (abs(values) < MAX_ABSOLUTE_VALUE).all():
                return values.astype(np.float32)
        except ValueError:
            pass
    values = np.full(len(cells), np.nan, np.float32)
    for index, cell in enumerate(cells):
        validator.add_cell(row_number, cell)
        value = parse_number(cell)
        if value is None or abs(value) >= MAX_ABSOLUTE_VALUE:
            invalid_cells[index].append(_InvalidCell(row_number, cell))
        else:
            values[index] = value
    return values


def _apply_missing_codes(
    matrix: np.ndarray,
    invalid_cells: list[list[_InvalidCell]],
    names: list[str],
    missing_values: dict[str, list[str]],
) -> None:
    """Set the declared codes to NaN in `matrix`, and remove them from `invalid_cells`, in place."""
    for index, name in enumerate(names):
        if codes := get_missing_codes(name, missing_values):
            numeric_codes = np.array([parse_number(code) for code in codes], np.float32)
            matrix[np.isin(matrix[:, index], numeric_codes), index] = np.nan
            invalid_cells[index] = [
                cell for cell in invalid_cells[index] if not is_missing_code(cell.text, codes)
            ]


def _find_numeric_columns(
    matrix: np.ndarray, invalid_cells: list[list[_InvalidCell]]
) -> np.ndarray:
    """Return a mask of the columns with more numeric or number-like cells than text cells."""
    invalid_cell_votes = [
        sum(1 if is_number_like(cell.text) else -1 for cell in cells) for cells in invalid_cells
    ]
    return np.isfinite(matrix).sum(axis=0) + invalid_cell_votes > 0


def resolve_column_indices(table: Table, column_specs: list[str]) -> list[int]:
    """Return the unique column indices in `table` of `column_specs`.

    Each spec is a column name, or an inclusive range of adjacent columns such as `first..last`.
    """
    # `Table.find_column` takes linear time, and there may be thousands of specs.
    index_by_name = {name: index for index, name in enumerate(table.header)}
    if len(index_by_name) < len(table.header):
        index_by_name = {
            name: index for name, index in index_by_name.items() if table.header.count(name) == 1
        }

    def require_column(name: str) -> int:
        index = index_by_name[name] if name in index_by_name else table.find_column(name)
        if index is None:
            raise InputError(
                f"{table.name} has no column '{name}'. {format_suggestion(name, table.header)}"
            )
        return index

    indices: list[int] = []
    for spec in column_specs:
        is_column_name = spec in index_by_name or table.find_column(spec) is not None
        endpoint_names = [spec] if is_column_name else spec.split("..", 1)
        endpoints = [require_column(name) for name in endpoint_names]
        indices += range(min(endpoints), max(endpoints) + 1)
    return list(dict.fromkeys(indices))


def get_range_endpoints(column_specs: list[str]) -> list[str]:
    """Return the column names in `column_specs`, including both endpoints of each `first..last`."""
    return [name for spec in column_specs for name in spec.split("..", 1)]


def compress_to_ranges(
    header: list[str], names: Collection[str], max_name_count: int = 30
) -> list[str]:
    """Return `names` as specs for `features.columns`.

    Up to `max_name_count` names are listed individually, so that the user reviews each. Beyond
    that, columns that are adjacent in `header` are merged into `first..last` ranges.
    """
    if len(names) <= max_name_count:
        return list(names)
    is_selected = np.isin(header, list(names))
    runs = np.flatnonzero(np.diff(is_selected, prepend=False, append=False)).reshape(-1, 2)
    return [
        header[start] if stop == start + 1 else f"{header[start]}..{header[stop - 1]}"
        for start, stop in runs
    ]


def is_metadata_column(name: str) -> bool:
    """Return whether the column `name` is an identifier, index or label rather than a feature."""
    return normalize_text(name) in METADATA_COLUMNS


def match_rows(keys: list[str], aliases: list[list[str]]) -> list[int | None]:
    """Return the index in `keys` of each recording's row, or None without a one-to-one match.

    `aliases` has the names (id, path) of each recording. They are compared with `keys` in full,
    then by file name, then by stem.
    """
    key_functions = (
        lambda name: name.replace("\\", "/"),
        lambda name: PurePosixPath(name.replace("\\", "/")).name,
        lambda name: PurePosixPath(name.replace("\\", "/")).stem,
    )
    row_indices: list[int | None] = [None] * len(aliases)
    for key_function in key_functions:
        rows_by_key = defaultdict(list)
        for row_index, key in enumerate(keys):
            rows_by_key[key_function(key)].append(row_index)
        recordings_by_key = defaultdict(set)
        for recording_index, names in enumerate(aliases):
            for name in filter(None, names):
                recordings_by_key[key_function(name)].add(recording_index)
        assigned_rows = set(row_indices)
        for key, (recording_index, *other_recordings) in recordings_by_key.items():
            candidate_rows = rows_by_key[key]
            if len(candidate_rows) != 1 or other_recordings:
                continue
            if candidate_rows[0] not in assigned_rows and row_indices[recording_index] is None:
                row_indices[recording_index] = candidate_rows[0]
    return row_indices
