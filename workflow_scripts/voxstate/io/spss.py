"""Reader for SPSS data files."""

from pathlib import Path

from voxstate.core.errors import InputError
from voxstate.io.table import MAX_ROWS, Table, TableRow, convert_to_text


def read_spss_table(path: Path) -> Table:
    """Read the SPSS file at `path`.

    User-defined missing values become empty cells. The codes of a categorical variable are replaced
    by its value labels, if every code that occurs has one.
    """
    import pyreadstat

    try:
        columns, metadata = pyreadstat.read_sav(path, output_format="dict", row_limit=MAX_ROWS + 1)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name} cannot be opened ({error}). Save it as CSV.") from None
    text_columns = []
    for name, values in columns.items():
        value_labels = metadata.variable_value_labels.get(name, {})
        used_codes = {value for value in values if convert_to_text(value)}
        is_categorical = len(used_codes) <= 2 or metadata.variable_measure.get(name) == "nominal"
        if not (is_categorical and used_codes <= value_labels.keys()):
            value_labels = {}
        text_columns.append([convert_to_text(value_labels.get(value, value)) for value in values])
    rows = (
        TableRow(str(row_number), list(cells))
        for row_number, cells in enumerate(zip(*text_columns, strict=True), start=1)
    )
    return Table(path.name, list(columns), rows)
