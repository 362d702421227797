"""Escaping of user-supplied text in CSV and YAML output."""

import csv
import io

import yaml
from hypothesis import given
from hypothesis import strategies as st

from voxstate.io.writing import encode_csv, format_cell, format_yaml_line


@given(st.lists(st.text(st.sampled_from('=+-@;,\t\r\n" x1')), min_size=2, max_size=2))
def test_encode_csv_escapes_formulas_and_separators(cells):
    content = encode_csv(["a", "b"], [cells]).decode()
    assert list(csv.reader(io.StringIO(content, newline="")))[1:] == [list(map(format_cell, cells))]
    for cell in cells:
        assert not format_cell(cell).lstrip().startswith(("=", "@"))
        assert format_cell(cell) in (cell, f"'{cell}")


def test_encode_csv_leaves_numbers_unescaped_and_quotes_other_delimiters():
    row = [-1.5, "-2", "-2+A1", "x;=1+1", "x\r=1+1"]
    assert encode_csv([], [row]) == b"""\n-1.5,-2,'-2+A1,"x;=1+1","x\r=1+1"\n"""


@given(st.text(st.characters(max_codepoint=0x2FFF)) | st.sampled_from(["No", "1e3", "007", "null"]))
def test_format_yaml_line_round_trips(name):
    assert str(yaml.safe_load(format_yaml_line("sheets", {"a": [name]}))["sheets"]["a"][0]) == name
