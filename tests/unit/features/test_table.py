"""Reading user-supplied feature tables."""

import numpy as np
import pytest
import yaml

from voxstate.data.views import FeatureTableView
from voxstate.features.table import load_table_features
from voxstate.io.reading import TableOptions

RECORDINGS = {
    "ids": ["a", "b", "c", "d"],
    "paths": ["x/a.wav", "x/b.wav", "y/c.wav", "y/d.wav"],
    "rows": ["2", "3", "4", "5"],
    "speakers": ["s", "s", "t", "t"],
    "labels": [1, 2, 4, 3],
}
EXPECTED_MATRIX = [[0.5, 10], [1.5, -2], [0.25, 30], [7, 4]]
ARFF_HEADER = """@relation openSMILE_features

@attribute name string
@attribute F0_mean numeric
@attribute mfcc[1]_sd numeric
@attribute class numeric

@data
"""


@pytest.fixture
def load_tables(tmp_path):
    """A function that writes each of its arguments to a file, and loads them as feature tables."""

    def write_and_load(*contents, columns=(), is_manifest=False, recordings=RECORDINGS, **options):
        paths = [tmp_path / f"{index}.csv" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        view = FeatureTableView(
            files=list(map(str, paths)),
            file_signatures=[""] * len(paths),
            is_manifest=is_manifest,
            requested_columns=list(columns),
            id_column="id",
            reserved_columns=["id", "speaker", "split", "updrs"],
            manifest_header=["dose"],
            manifest_required_columns=[],
            table_options=TableOptions(**options),
            **recordings,
        )
        return load_table_features(view, bad_audio_ids=set())

    return write_and_load


def test_load_concatenates_arff_train_and_test_files(load_tables):
    train_table = ARFF_HEADER + "'b.wav',1.5e+00,-2,2\n'a.wav',5e-01,10,1\n"
    test_table = ARFF_HEADER + "'c.wav',.25,30,?\n'd.wav',7,4,?\n"
    features = load_tables(train_table, test_table)
    assert features.names.tolist() == ["F0_mean", "mfcc[1]_sd"]
    assert features.problems == []
    np.testing.assert_array_equal(features.matrix, EXPECTED_MATRIX)


def test_load_aligns_opensmile_csv_with_reordered_columns(load_tables):
    opensmile_table = "name;frameTime;f;dose;g\n'a';0.0;0.5;1;10\n'b';0.0;1.5;2;-2\n"
    reordered_table = "file,g,f\ny/c.wav,30,0.25\ny/d.wav,4,7\n"
    features = load_tables(opensmile_table, reordered_table)
    np.testing.assert_array_equal(features.matrix, EXPECTED_MATRIX)


def test_load_requires_declared_columns_for_manifest(load_tables):
    table = (
        "id,speaker,updrs,stage,F1,f1,note\n"
        "1,1,1,1,0.5,10.5,ok\n2,1,2,1,1.5,-2,ok\n3,2,4,3,0.25,30,\n4,2,3,2,7,4,hoarse\n"
    )
    (problem,) = load_tables(table, is_manifest=True).problems
    assert "only integers: stage" in problem

    suggested_columns = yaml.safe_load(problem.splitlines()[-1])["features"]["columns"]
    features = load_tables(table, is_manifest=True, columns=suggested_columns)
    assert features.names.tolist() == ["F1", "f1"]
    assert features.problems == []
    assert features.matrix[0].tolist() == [0.5, 10.5]

    features = load_tables(table, is_manifest=True, columns=["id..f1"])
    assert features.names.tolist() == ["stage", "F1", "f1"]


def test_load_reports_suspicious_columns_of_separate_table(load_tables, rng):
    speakers = np.arange(20).repeat(2)
    labels, jitter = rng.normal(size=(2, 40))
    suspicious_columns = {
        "No": np.arange(40),
        "motor": 2 * labels,
        "height": speakers * 1.5,
        "Age": jitter * 9,
    }
    ids = [f"r{index}" for index in range(40)]
    rows = zip(ids, *suspicious_columns.values(), jitter, strict=True)
    lines = ["id,No,motor,height,Age,jitter", *(",".join(map(str, row)) for row in rows)]
    table = "\n".join(lines) + "\n"
    recordings = {"ids": ids, "paths": ids, "rows": ids, "speakers": speakers, "labels": labels}
    (problem,) = load_tables(table, recordings=recordings).problems
    assert all(f"'{name}'" in problem for name in suspicious_columns)
    assert "columns: [jitter]}" in problem
    assert not load_tables(table, recordings=recordings, columns=["jitter", "height"]).problems


def test_load_reports_missing_value_codes_unless_declared(load_tables):
    table = "id,HNR,F1\na,20,900\nb,-999,999\nc,25,700\nd,none,1100\n"
    assert load_tables(table).suspected_codes == {"HNR": [-999]}
    features = load_tables(table, missing_values={"hnr": ["-999", "none"]})
    assert not features.problems
    np.testing.assert_array_equal(features.matrix[:, 0], [20, np.nan, 25, np.nan])


@pytest.mark.parametrize(
    ("table", "expected_message"),
    [
        ("id,f\na,1\nb,2*\nc,3\nd,4\n", "row 3: f is '2*', not a plain number"),
        ("id,f,g\na,1,2\nb,2\nc,3,4\nd,4,5\n", "row 3: fewer cells than the header"),
        ("id,wav\na,a.wav\n", "no feature columns"),
        ("name,f\n'unknown',1\n'unknown',2\n", "-instname"),
        ("f,g\n1,2\n3,4\n", "no column names the recordings"),
        ("id,f,f\na,1,2\n", "two columns are called 'f'"),
    ],
)
def test_load_reports_malformed_table(load_tables, table, expected_message):
    (problem,) = load_tables(table).problems
    assert expected_message in problem


def test_load_lists_recordings_without_row(load_tables):
    assert load_tables("id,f\na,1\nb,2\nc,3\nx,4\n").unmatched_ids == ["d"]


@pytest.mark.parametrize("cell", ['"1,234.5"', "(0.5)", "0.5-", "1 234"])
def test_load_rejects_formatted_numbers_and_notes_date_column(load_tables, cell):
    rows = "".join(f"{recording_id},1,{cell},2026-03-01\n" for recording_id in "abcd")
    features = load_tables("id,f,g,visit\n" + rows)
    assert len(features.problems) == 4
    assert "row 2: g is" in features.problems[0]
    assert "'visit' is no feature" in features.notes[0]
