"""Reader for Excel and OpenDocument workbooks."""

import itertools
import pickle
import subprocess
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from voxstate.core.errors import InputError
from voxstate.io import workbook_process
from voxstate.io.table import (
    Table,
    TableRow,
    build_table,
    convert_to_text,
    normalize_text,
)
from voxstate.io.writing import format_yaml_line


def read_workbook_table(
    path: Path,
    expected_columns: Collection[str],
    required_columns: Collection[str],
    sheet_names: list[str],
    key_columns: Collection[str] = (),
) -> Table:
    """Read the sheets `sheet_names` of the workbook at `path` as one table.

    If `sheet_names` is empty, read the visible sheet with the most `required_columns`; the caller
    reports those that are missing. `expected_columns` locate each sheet's header row. Both hold
    normalized names. Sheets that hold different columns for the same values of `key_columns` are
    refused, since concatenating them would list each recording twice.
    """
    sheets, hidden_names = _read_sheets(path, expected_columns)
    if unknown_names := [name for name in sheet_names if name not in sheets]:
        raise InputError(
            f"{path.name} has no table on a sheet '{unknown_names[0]}', only on: "
            f"{', '.join(sheets)}."
        )
    selected_names = sheet_names or _select_sheets(sheets, hidden_names, required_columns)
    selected_sheets = {name: sheets[name] for name in selected_names}
    _check_concatenation(path.name, selected_sheets, key_columns)
    if sheet_names:
        return _concatenate_sheets(path.name, selected_sheets)
    if len(selected_names) != 1:
        raise InputError(
            f"{path.name} has {len(selected_names)} visible sheets with the required columns. List "
            "the sheets to read; their rows are concatenated:\n"
            + format_yaml_line("sheets", {path.name: selected_names or list(sheets)})
        )
    (selected_name,) = selected_names
    table = sheets[selected_name]
    skipped_sheets = [
        f"'{name}' (hidden)" if name in hidden_names else f"'{name}'"
        for name in sheets
        if name != selected_name
    ]
    if skipped_sheets:
        table.notes.append(
            f"Of {path.name}, the sheet '{selected_name}' is read, and not "
            f"{', '.join(skipped_sheets)}. `sheets` names others."
        )
    return table


def _select_sheets(
    sheets: dict[str, Table], hidden_names: set[str], required_columns: Collection[str]
) -> list[str]:
    """Return the visible sheets with the most `required_columns`; the first if none has any."""
    match_counts = {
        name: len({normalize_text(cell) for cell in table.header}.intersection(required_columns))
        for name, table in sheets.items()
        if name not in hidden_names
    }
    max_match_count = max(match_counts.values(), default=0)
    candidates = [name for name, count in match_counts.items() if count == max_match_count]
    return candidates if max_match_count else candidates[:1]


def _check_concatenation(
    file_name: str, sheets: dict[str, Table], key_columns: Collection[str]
) -> None:
    """Raise InputError if two of `sheets` differ in columns, and share values of `key_columns`."""
    headers = {
        name: {normalize_text(cell) for cell in table.header} - {""}
        for name, table in sheets.items()
    }
    for pair in itertools.combinations(sheets, 2):
        first_header, second_header = (headers[name] for name in pair)
        shared_columns = [
            name for name in key_columns if normalize_text(name) in first_header & second_header
        ]
        if first_header == second_header or not shared_columns:
            continue
        first_keys, second_keys = (_read_keys(sheets[name], shared_columns) for name in pair)
        if not first_keys.isdisjoint(second_keys):
            widest_name = max(sheets, key=lambda name: len(headers[name]))
            raise InputError(
                f"{file_name}: the sheets '{pair[0]}' and '{pair[1]}' have different columns for "
                f"the same {', '.join(shared_columns)}, so their rows cannot be concatenated. Name "
                "the sheet that lists the recordings; the other can be saved as a file for "
                "`participants`:\n" + format_yaml_line("sheets", {file_name: [widest_name]})
            )


def _read_keys(table: Table, column_names: list[str]) -> set[tuple[str, ...]]:
    """Return the distinct cells of `column_names` in `table`, without consuming its body."""
    table.body = list(table.body)
    indices = [index for name in column_names if (index := table.find_column(name)) is not None]
    return {
        tuple(normalize_text(cells[index]).lstrip("0") for index in indices)
        for _, cells in table.iter_rows()
    }


def _read_sheets(
    path: Path, expected_columns: Collection[str]
) -> tuple[dict[str, Table], set[str]]:
    """Return the sheets that contain a table, by name, and the names of the hidden sheets."""
    grids, hidden_names = _read_grids(path)
    sheets = {}
    sheet_errors = []
    for name, grid in grids.items():
        rows = (
            TableRow(str(row_number), list(map(convert_to_text, row)))
            for row_number, row in enumerate(grid, start=1)
        )
        try:
            sheets[name] = build_table(path.name, rows, expected_columns, decimal_comma=True)
        except InputError as error:
            sheet_errors.append(error)
    if not sheets:
        raise sheet_errors[0] if sheet_errors else InputError(f"{path.name} is empty.")
    return sheets, hidden_names


def _read_grids(path: Path) -> tuple[dict[str, workbook_process.Grid], set[str]]:
    """Return `workbook_process.read_grids(path)`, computed in a child process."""
    # -P keeps this package's numbers.py from shadowing the standard library's.
    command = [sys.executable, "-P", workbook_process.__file__, str(path)]
    process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if process.returncode < 0 or b"MemoryError" in process.stderr:
        raise InputError(
            f"{path.name} cannot be read within the limits of "
            f"{workbook_process.MAX_MEMORY_MEGABYTES:,} MB of memory and "
            f"{workbook_process.MAX_CPU_SECONDS} s. {workbook_process.SIZE_HINT}"
        )
    if process.returncode:
        reason = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"{path.name} cannot be opened as a workbook ({reason}).")
    result = pickle.loads(process.stdout)
    if isinstance(result, str):
        raise InputError(f"{path.name} {result}")
    return result


def _concatenate_sheets(file_name: str, sheets: dict[str, Table]) -> Table:
    """Concatenate the rows of `sheets`, aligning columns by name. Absent columns are empty."""
    if len(sheets) == 1:
        return next(iter(sheets.values()))
    combined = Table(file_name, header=[], body=[], decimal_comma=True)
    for table in sheets.values():
        combined.header += [
            name for name in table.header if name and combined.find_column(name) is None
        ]

    def iter_aligned_rows(sheet_name: str, table: Table) -> Iterator[TableRow]:
        column_indices = [table.find_column(name) for name in combined.header]
        for row in table.iter_rows():
            cells = ["" if index is None else row.cells[index] for index in column_indices]
            yield TableRow(f"{row.number} of '{sheet_name}'", cells)

    combined.body = itertools.chain.from_iterable(
        itertools.starmap(iter_aligned_rows, sheets.items())
    )
    return combined
