"""The child process that parses a workbook, under limits on its memory and CPU time.

python-calamine allocates the whole rectangle that a sheet's cells span, and aborts the process if
that fails. This file runs as a script and imports nothing from voxstate. It writes a pickle to
standard output: `read_grids`' result, or an error message to follow the file's name.
"""

import contextlib
import pickle
import resource
import sys
import zipfile
from typing import Any

MAX_UNPACKED_MEGABYTES = 500
MAX_CELLS = 10_000_000  # from A1 to each sheet's last cell, summed over the sheets
MAX_MEMORY_MEGABYTES = 2000
MAX_CPU_SECONDS = 60
SIZE_HINT = "Delete any stray cell far from the table (Ctrl+End finds it), or save it as CSV."

type Grid = list[list[Any]]  # typed cells by row, from A1
# ((top, left), (bottom, right)), 0-based and inclusive, as in python-calamine.
type _CellRange = tuple[tuple[int, int], tuple[int, int]]


class _LimitError(Exception):
    """The workbook exceeds a limit. The message follows the file's name."""


def read_grids(path: str) -> tuple[dict[str, Grid], set[str]]:
    """Return the sheets of the workbook at `path` by name, and the names of the hidden sheets."""
    import python_calamine as calamine

    grids = {}
    hidden_names = set()
    cell_count = 0
    with open(path, "rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
        for metadata in workbook.sheets_metadata:
            name = metadata.name
            if metadata.visible != calamine.SheetVisibleEnum.Visible:
                hidden_names.add(name)
            try:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
                merged_ranges = sheet.merged_cell_ranges
            except calamine.MergedCellsNotSupported:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                merged_ranges = _read_opendocument_merged_ranges(path, name)
            row_count, column_count = (index + 1 for index in sheet.end or (0, 0))
            cell_count += row_count * column_count
            if cell_count > MAX_CELLS:
                raise _LimitError(
                    f"has more cells than the limit of {MAX_CELLS:,}: the sheet {name!r} spans "
                    f"{row_count:,} rows and {column_count:,} columns. {SIZE_HINT}"
                )
            grids[name] = sheet.to_python(skip_empty_area=False)
            _fill_merged_ranges(grids[name], merged_ranges)
    return grids, hidden_names


def _check_unpacked_size(path: str) -> None:
    """Raise _LimitError if `path` is a ZIP archive that unpacks to more than the limit."""
    with open(path, "rb") as file:
        if file.read(2) != b"PK":
            return
    with zipfile.ZipFile(path) as archive:
        megabytes = sum(member.file_size for member in archive.infolist()) / 1e6
        if megabytes > MAX_UNPACKED_MEGABYTES:
            raise _LimitError(
                f"unpacks to {megabytes:,.0f} MB, more than the limit of {MAX_UNPACKED_MEGABYTES} "
                "MB. Save the table as CSV."
            )
        if member_name := archive.testzip():  # also fails if a declared size is too small
            raise zipfile.BadZipFile(f"{member_name} is damaged")


def _read_opendocument_merged_ranges(path: str, sheet_name: str) -> list[_CellRange]:
    """Return the merged ranges of a sheet, which python-calamine provides only for Excel files."""
    from xml.etree import ElementTree

    namespace = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    with zipfile.ZipFile(path) as archive:
        sheets = ElementTree.fromstring(archive.read("content.xml")).iter(f"{namespace}table")
    sheet = next(element for element in sheets if element.get(f"{namespace}name") == sheet_name)
    merged_ranges = []
    top = 0
    for row in sheet.iter(f"{namespace}table-row"):
        left = 0
        for cell in row:
            row_span = int(cell.get(f"{namespace}number-rows-spanned", 1))
            column_span = int(cell.get(f"{namespace}number-columns-spanned", 1))
            if row_span * column_span > 1:
                merged_ranges.append(((top, left), (top + row_span - 1, left + column_span - 1)))
            left += int(cell.get(f"{namespace}number-columns-repeated", 1))
        top += int(row.get(f"{namespace}number-rows-repeated", 1))
    return merged_ranges


def _fill_merged_ranges(grid: Grid, merged_ranges: list[_CellRange]) -> None:
    """Copy the value of each of `merged_ranges` to all its cells in `grid`, in place."""
    for (top, left), (bottom, right) in merged_ranges:
        if not grid or left >= len(grid[0]):
            continue
        for row in grid[top : bottom + 1]:
            row[left : right + 1] = [grid[top][left]] * len(row[left : right + 1])


def _limit_resources() -> None:
    limits = {
        resource.RLIMIT_AS: MAX_MEMORY_MEGABYTES * 10**6,
        resource.RLIMIT_CPU: MAX_CPU_SECONDS,
        resource.RLIMIT_CORE: 0,
    }
    for resource_id, limit in limits.items():
        with contextlib.suppress(ValueError):  # the inherited limit is lower, or macOS has none
            resource.setrlimit(resource_id, (limit, limit))


def main(path: str) -> None:
    """Write the pickled sheets of the workbook at `path`, or a message, to standard output."""
    import python_calamine as calamine

    _limit_resources()
    result: object
    try:
        _check_unpacked_size(path)
        result = read_grids(path)
    except _LimitError as error:
        result = str(error)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        hint = "Save it as XLSX or CSV, without a password."
        if "limit exceeded" in str(error):
            hint = SIZE_HINT
        result = f"cannot be opened as a workbook ({error}). {hint}"
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main(sys.argv[1])
