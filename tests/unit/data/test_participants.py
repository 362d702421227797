"""Joining participant sheets to a manifest."""

import pytest

from helpers.studies import write_rows
from voxstate.config.loading import load_settings
from voxstate.core.errors import InputError
from voxstate.data.sheet_keys import match_visits
from voxstate.data.study import read_study

ROWS = [{"speaker": f"{i:03}", "visit": visit} for i in range(1, 9) for visit in ("pre", "post")]


def join_sheet(directory, sheet_rows):
    """Return the study of a manifest of ROWS with a participant sheet of `sheet_rows`."""
    manifest_path = directory / "rows.csv"
    sheet_path = directory / "sheet.csv"
    write_rows(manifest_path, [row | {"feature": index} for index, row in enumerate(ROWS)])
    write_rows(sheet_path, sheet_rows)
    settings, _ = load_settings(
        {"manifest": str(manifest_path), "participants": str(sheet_path), "target": "y"}
    )
    return read_study(settings)


def test_join_notes_unmatched_and_zero_padded_ids(tmp_path):
    study = join_sheet(tmp_path, [{"Code": i, "y": i * 1.5} for i in range(2, 11)])
    assert not study.manifest.errors
    notes = "\n".join(study.manifest.notes)
    assert "no row with the target: 001 at pre, 001 at post." in notes
    assert "but no recording: 9, 10." in notes
    assert "without leading zeros, and are joined: 2 (as 002)" in notes
    labels = {segment.speaker: study.labels.values.get(segment.id) for segment in study.recordings}
    assert labels == {"001": None} | {f"{i:03}": i * 1.5 for i in range(2, 9)}


def test_join_matches_rows_by_speaker_and_visit(tmp_path):
    sheet_rows = [row | {"y": index + 0.5} for index, row in enumerate(ROWS)]
    study = join_sheet(tmp_path, sheet_rows[::-1])
    labels = {
        (segment.speaker, segment.visit): study.labels.values[segment.id]
        for segment in study.recordings
    }
    assert labels == {(row["speaker"], row["visit"]): row["y"] for row in sheet_rows}


def test_join_reports_both_conflicting_rows(tmp_path):
    sheet_rows = [{"speaker": f"{i:03}", "y": i + 0.5} for i in range(1, 9)]
    sheet_rows += [{"speaker": "002", "y": "2.50"}, {"speaker": "003", "y": 7}]
    (error,) = join_sheet(tmp_path, sheet_rows).manifest.errors
    assert "sheet.csv, row 11: y of '003' is '7', but '3.5' in sheet.csv, row 4" in error


def join_labels(directory, sheet_rows, speakers=range(1, 9), **settings):
    """Return the labels, by speaker, of a manifest of `speakers` joined to `sheet_rows`."""
    write_rows(directory / "rows.csv", [{"speaker": speaker, "f": 0} for speaker in speakers])
    write_rows(directory / "sheet.csv", sheet_rows)
    paths = {"manifest": str(directory / "rows.csv"), "participants": str(directory / "sheet.csv")}
    study = read_study(load_settings({**paths, "target": "y", **settings})[0])
    return {segment.speaker: study.labels.values.get(segment.id) for segment in study.recordings}


@pytest.mark.parametrize(
    "make_row",
    [
        lambda i: {"No.": i, "id": i},
        lambda i: {"id": i, "name": "abcdefghi"[i], "stage": 1 + i % 5, "age": 60 + i},
        lambda i: {"subject": i, "hospital_id": 83700 + 7 * i},
        lambda i: {"speaker": i, "No.": 9 - i},
    ],
)
def test_join_asks_nothing_if_id_column_is_plain(tmp_path, make_row):
    labels = join_labels(tmp_path, [make_row(i) | {"y": 9 - i} for i in range(1, 9)])
    assert labels == {str(i): 9 - i for i in range(1, 9)}


def test_join_prefers_exact_codes_to_row_numbers(tmp_path):
    sheet_rows = [{"id": 9 - i, "code": f"P{i}", "y": i} for i in range(1, 9)]
    labels = join_labels(tmp_path, sheet_rows, [f"P{i}" for i in range(1, 9)])
    assert labels == {f"P{i}": i for i in range(1, 9)}


@pytest.mark.parametrize(
    "make_row",
    [
        lambda i: {"No.": i, "Kürzel": f"PD{500 - i}"},
        lambda i: {"id": i, "participant": f"{'PD' if i % 2 else 'HC'}{(10 - i) // 2}"},
        lambda i: {"No.": i, "study_no": 14 - i},
        lambda i: {"No.": i, "id": i, "Kürzel": f"PD{500 - i}"},
        lambda i: {"speaker": i + 3, "study_no": 9 - i},
    ],
)
def test_join_asks_if_id_column_may_match_by_chance(tmp_path, make_row):
    with pytest.raises(InputError, match="\nparticipant_columns: "):
        join_labels(tmp_path, [make_row(i) | {"y": i} for i in range(1, 9)])


def test_join_rejects_declared_column_that_no_sheet_has(tmp_path):
    sheet_rows = [{"Code": i, "y": i} for i in range(1, 9)]
    with pytest.raises(InputError, match="no sheet has a column 'Cdoe'"):
        join_labels(tmp_path, sheet_rows, participant_columns={"speaker": "Cdoe"})


def test_join_finds_visit_column_by_its_values(tmp_path):
    sheet_rows = [{"Code": i, "timepoint": "Pre", "y": i} for i in range(1, 9)]
    study = join_sheet(tmp_path, sheet_rows)
    assert {item.visit for item in study.recordings if item.id in study.labels.values} == {"pre"}


def test_join_asks_if_visit_columns_disagree(tmp_path):
    sheet_rows = [{"Code": i, "session": "pre", "visit_id": "post", "y": i} for i in range(1, 9)]
    with pytest.raises(InputError, match="\nparticipant_columns: {visit: visit_id}"):
        join_sheet(tmp_path, sheet_rows)


def test_visit_numbers_match_names_only_with_equal_numbers():
    assert match_visits(["1", "02"], ["V1", "V2"], None) == {"1": "V1", "02": "V2"}
    assert not match_visits(["1", "2", "3"], ["T0", "T1", "T2"], None)


def test_date_serials_match_dates():
    assert match_visits(["44197", "44198"], ["2021-01-01"], None) == {"44197": "2021-01-01"}


def test_join_reports_error_if_no_visit_matches(tmp_path):
    study = join_sheet(tmp_path, [{"Code": i, "visit": "T1", "y": i} for i in range(1, 9)])
    (error,) = study.manifest.errors
    assert "sheet.csv, row 2: no visit with y, such as 'T1'" in error
