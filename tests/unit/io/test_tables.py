"""Reading tables in each supported file format."""

import datetime

import openpyxl
import pandas
import pyreadstat
import pytest
import xlwt
import yaml
from odf import opendocument, table, text

from voxstate.core.errors import InputError
from voxstate.io.numbers import parse_number, parse_seconds
from voxstate.io.reading import TableOptions, read_table

HEADER = ["path", "speaker", "score"]
# Two rows per speaker, with equal scores.
ROWS = [[f"{index}.wav", f"p{index // 2}", index // 2 + 0.5] for index in range(16)]
SCORE_COLUMN = HEADER.index("score")
EXPECTED_CELLS = [list(map(str, row)) for row in [HEADER, *ROWS]]


def read_cells(path, **options):
    parsed_table = read_table(path, HEADER, HEADER, TableOptions(**options))
    return [parsed_table.header, *(row.cells for row in parsed_table.iter_rows())]


def write_workbook(path, hidden_sheets=(), **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden_sheets else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return workbook


def write_xlsx_with_merged_scores(path):
    workbook = write_workbook(path, only=[HEADER, *ROWS])
    for row_number in range(2, 18, 2):
        workbook.active.merge_cells(f"C{row_number}:C{row_number + 1}")
    workbook.save(path)


def write_xls_with_merged_scores(path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("only")
    for index, (audio_path, speaker, score) in enumerate([HEADER, *ROWS]):
        sheet.write(index, 0, audio_path)
        sheet.write(index, 1, speaker)
        if index == 0:
            sheet.write(index, SCORE_COLUMN, score)
        elif index % 2:
            sheet.write_merge(index, index + 1, SCORE_COLUMN, SCORE_COLUMN, score)
    workbook.save(str(path))


def write_ods_with_merged_scores(path):
    workbook = opendocument.OpenDocumentSpreadsheet()
    sheet = table.Table(name="only")
    workbook.spreadsheet.addElement(sheet)
    for row_index, row in enumerate([HEADER, *ROWS]):
        row_element = table.TableRow()
        sheet.addElement(row_element)
        for column_index, value in enumerate(row):
            is_merged = column_index == SCORE_COLUMN and row_index > 0
            if is_merged and row_index % 2 == 0:
                cell = table.CoveredTableCell()
            else:
                cell = table.TableCell(valuetype="string", numberrowsspanned=2 if is_merged else 1)
                cell.addElement(text.P(text=str(value)))
            row_element.addElement(cell)
    workbook.save(str(path))


@pytest.mark.parametrize(
    "write_file",
    [write_xlsx_with_merged_scores, write_xls_with_merged_scores, write_ods_with_merged_scores],
    ids=["xlsx", "xls", "ods"],
)
def test_read_table_fills_merged_cells_and_ignores_suffix(tmp_path, write_file):
    path = tmp_path / "m.csv"
    write_file(path)
    assert read_cells(path) == EXPECTED_CELLS


def test_read_table_requires_sheets_setting_for_ambiguous_workbook(tmp_path):
    path = tmp_path / "m.xlsx"
    reversed_columns = [row[::-1] for row in [HEADER, *ROWS[8:]]]
    write_workbook(path, Patients=[HEADER, *ROWS[:8]], Controls=reversed_columns)
    with pytest.raises(InputError, match="sheets: ") as error_info:
        read_cells(path)
    suggested_options = yaml.safe_load(str(error_info.value).splitlines()[-1])
    assert read_cells(path, **suggested_options) == EXPECTED_CELLS
    with pytest.raises(InputError, match="no table on a sheet 'Other'"):
        read_cells(path, sheets={"m.xlsx": ["Other"]})


def test_read_table_selects_matching_visible_sheet_and_reports_others(tmp_path):
    path = tmp_path / "m.xlsx"
    wide_rows = [["speaker", *"abcdefg"], *([f"p{index}", *range(7)] for index in range(8))]
    write_workbook(path, ["Old"], Wide=wide_rows, Old=[HEADER, ROWS[0]], New=[HEADER, *ROWS])
    assert read_cells(path) == EXPECTED_CELLS
    (note,) = read_table(path, HEADER, HEADER, TableOptions()).notes
    assert "'New' is read, and not 'Wide', 'Old' (hidden)" in note


def test_read_table_applies_spss_missing_values_and_value_labels(tmp_path):
    frame = pandas.DataFrame({"speaker": list("abc"), "score": [1, 99, 2.5], "group": [1, 2, 1]})
    labels = {"group": {1: "control", 2: "patient"}, "score": {1: "slight"}}
    path = tmp_path / "m.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"score": [99]})
    assert read_cells(path)[1:] == [
        ["a", "1", "control"],
        ["b", "", "patient"],
        ["c", "2.5", "control"],
    ]


def test_read_table_follows_arff_specification(tmp_path):
    (tmp_path / "f.csv").write_text(
        "% a comment\n@RELATION r\n@attribute 'the name' string\n@attribute\t\"b c\"\tnumeric\n"
        "@attribute kind {low,high}\n@DATA\n"
        "'it\\'s, one',1,low\n\"two\"\t2\thigh % remark\n% skipped\nthree , ? , 'high' {0.5}\n"
        "{0 four, 1 4}\n'C:\\new\\a.wav',5,low\n"
    )
    assert read_cells(tmp_path / "f.csv") == [
        ["the name", "b c", "kind"],
        ["it's, one", "1", "low"],
        ["two", "2", "high"],
        ["three", "?", "high"],
        ["four", "4", "low"],
        ["C:\\new\\a.wav", "5", "low"],
    ]


@pytest.mark.parametrize(("encoding", "word"), [("gbk", "健康"), ("cp1251", "здоров")])
def test_read_table_requires_encoding_setting_for_non_western_text(tmp_path, encoding, word):
    path = tmp_path / "m.csv"
    path.write_bytes(f"speaker,score\na,{word}\n".encode(encoding))
    with pytest.raises(InputError, match="not UTF-8.*Windows-1252.*encoding: gbk"):
        read_cells(path)
    assert read_cells(path, encoding=encoding)[1] == ["a", word]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1,0.5,3\n2,0.7,4\n", "has no header"),
        (b"%PDF\0\1\2\3", "is no table"),
        (b"PK\x03\x04broken", "cannot be opened as a workbook"),
        (b"$FL2broken", "cannot be opened"),
        (b"", "is empty"),
    ],
)
def test_read_table_rejects_invalid_content(tmp_path, content, message):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_cells(tmp_path / "m.csv")


def test_parse_seconds_accepts_text_and_workbook_time_cells(tmp_path):
    text_values = ["62.5", "1:02.5", "0:01:02,5", "0 days 00:01:02.500000"]
    time_values = [datetime.time(0, 1, 2, 500000), datetime.timedelta(seconds=62.5)]
    path = tmp_path / "m.xlsx"
    write_workbook(path, only=[["score"], *([value] for value in text_values + time_values)])
    assert [parse_seconds(cell) for (cell,) in read_cells(path)[1:]] == [62.5] * 6
    assert [parse_seconds(cell) for cell in ("0 days", "1:75", "75:10")] == [0, None, 4510]


def test_parse_number_recognizes_missing_value_markers():
    markers = ["--undefined--", "#N/A", "#DIV/0!", "#NULL!", "#NV", "<NA>", ".a", "-nan", "\\N"]
    assert all(str(parse_number(marker)) == "nan" for marker in markers)
    assert [parse_number(word) for word in ("none", "#3", "a")] == [None] * 3


@pytest.mark.parametrize("sheet_names", [[], ["features", "patients"]])
def test_manifest_rejects_sheets_with_other_columns_of_same_speakers(
    tmp_path, load_study, sheet_names
):
    write_workbook(
        tmp_path / "m.xlsx",
        patients=[["speaker", "score", "height"], *([f"p{i}", i, 170] for i in range(8))],
        features=[["speaker", "score", "f1", "f2"], *([f"p{i}", i, 1, 2] for i in range(8))],
    )
    with pytest.raises(InputError, match="cannot be concatenated") as error_info:
        load_study(filename="m.xlsx", sheets={"m.xlsx": sheet_names})
    pasted_settings = yaml.safe_load(str(error_info.value).splitlines()[-1])
    assert len(load_study(filename="m.xlsx", **pasted_settings).recordings) == 8


def test_manifest_concatenates_sheets_of_different_visits(tmp_path, load_study):
    write_workbook(
        tmp_path / "m.xlsx",
        first=[["speaker", "visit", "score", "age"], *([f"p{i}", 1, i, 60] for i in range(8))],
        second=[["speaker", "visit", "score"], *([f"p{i}", 2, i] for i in range(8))],
    )
    study = load_study(filename="m.xlsx", sheets={"m.xlsx": ["first", "second"]})
    assert len(study.recordings) == 16
