import openpyxl
import pytest

from voxstate.core.errors import InputError
from voxstate.io import reading, table

HEADER = ["id", "path", "speaker", "score"]
ROWS = [[f"r{i}", f"audio/é {i}.wav", f"José{i // 2}", f"{i}.5"] for i in range(16)]
CLEAN_TABLE = [HEADER, *ROWS]


def format_table(rows, delimiter=",", line_end="\n"):
    return "".join(delimiter.join(row) + line_end for row in rows)


def set_column(column, *values):
    """Return CLEAN_TABLE with `values` at the top of `column`, or repeated in a new `column`."""
    if column not in HEADER:
        rows = [[*row, values[index % len(values)]] for index, row in enumerate(ROWS)]
        return [[*HEADER, column], *rows]
    rows = [list(row) for row in ROWS]
    for row, value in zip(rows, values, strict=False):
        row[HEADER.index(column)] = value
    return [HEADER, *rows]


def assert_studies_equal(actual, expected):
    def list_rows(study):
        return [
            (segment.id, segment.path, segment.speaker, study.labels.values[segment.id])
            for segment in study.recordings
        ]

    def list_test_ids(study):
        return [[segment.id for segment in fold.test] for fold in study.folds]

    assert not actual.manifest.errors
    assert not expected.manifest.errors
    assert list_rows(actual) == list_rows(expected)
    assert list_test_ids(actual) == list_test_ids(expected)


DECIMAL_COMMA_TABLE = [HEADER, *([*row[:3], row[3].replace(".", ",")] for row in ROWS)]
FILE_VARIANTS = {
    "semicolons and decimal commas": format_table(DECIMAL_COMMA_TABLE, ";"),
    "quoted decimal commas": format_table(
        [[f'"{cell}"' for cell in row] for row in DECIMAL_COMMA_TABLE]
    ),
    "tabs": format_table(CLEAN_TABLE, "\t"),
    "BOM and CRLF": format_table(CLEAN_TABLE, line_end="\r\n").encode("utf-8-sig"),
    "Windows-1252": format_table(DECIMAL_COMMA_TABLE, ";", "\r\n").encode("cp1252"),
    "UTF-16": format_table(CLEAN_TABLE, "\t", "\r\n").encode("utf-16"),
    "header case and spaces": format_table(
        [[f" {cell.upper()} " for cell in HEADER], *ROWS], " , "
    ),
    "blank rows": format_table([HEADER, [""], *ROWS[:4], [""] * 4, *ROWS[4:], [""]]),
    "title row": format_table([["Voices, March", "", "", ""], [""], *CLEAN_TABLE], ";"),
    "sep line": "sep=;\n" + format_table(DECIMAL_COMMA_TABLE, ";"),
    "backslashes": format_table(CLEAN_TABLE).replace("/", "\\"),
    "reversed rows": format_table([HEADER, *ROWS[::-1]]),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variant_matches_clean_csv(load_study, variant):
    assert_studies_equal(load_study(FILE_VARIANTS[variant]), load_study(CLEAN_TABLE))


def test_workbook_matches_clean_csv(load_study, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes only"])
    sheet = workbook.create_sheet()
    for row in [["A title"], [], HEADER, *([*row[:3], float(row[3])] for row in ROWS)]:
        sheet.append(row)
    workbook.save(tmp_path / "m.xlsx")
    assert_studies_equal(load_study(filename="m.xlsx"), load_study(CLEAN_TABLE))


def test_unicode_minus_as_only_non_ascii_character_is_read_as_utf8(load_study):
    rows = [[name, f"{name}.wav", name, f"\N{MINUS SIGN}{i}"] for i, name in enumerate("abcdefgh")]
    assert sorted(load_study([HEADER, *rows]).labels.values.values()) == list(range(-7, 1))


def test_numeric_looking_ids_stay_distinct_strings(load_study):
    ids = ["0001", "1", "NA", "1e5", "100000", "1.0"]
    assert set(ids) <= {segment.id for segment in load_study(set_column("id", *ids)).recordings}


def test_split_aliases_are_normalized(load_study):
    splits = ["Train"] * 10 + ["devel", "devel", "validation", "validation", "TEST", "TEST"]
    folds = load_study(set_column("split", *splits)).folds
    fold_sizes = [(fold.split, len(fold.train), len(fold.test)) for fold in folds]
    assert fold_sizes == [("dev", 10, 4), ("test", 14, 2)]


def test_unlabelled_rows_are_only_in_test_sets(load_study):
    study = load_study(set_column("score", "", "n/a"))
    assert not study.manifest.errors
    assert not study.labels.classes
    assert not {"r0", "r1"} & {segment.id for fold in study.folds for segment in fold.train}
    assert {"r0", "r1"} <= {segment.id for fold in study.folds for segment in fold.test}


def test_class_spellings_are_merged(load_study):
    rows = set_column("group", "PD", "pd ", "Pd", "PD", "HC", "hc", "HC", "HC")
    study = load_study(rows, target="group")
    assert study.labels.classes == ["HC", "PD"]
    assert sum(study.labels.values.values()) == 8


def test_two_distinct_labels_default_to_classification(load_study):
    rows = set_column("y", "0", "0", "1", "1")
    assert load_study(rows, target="y").labels.classes == ["0", "1"]
    assert load_study(rows, target="y", positive="0").labels.classes == ["1", "0"]
    assert load_study(rows, target="y", task="regression").labels.classes == []


def test_thresholds_binarize_scores(load_study):
    labels = load_study(CLEAN_TABLE, thresholds={"low": 5.5, "high": 10}).labels
    assert labels.classes == ["low", "high"]
    assert sum(map(labels.is_between_thresholds, labels.scores)) == 4
    assert sum(labels.values.values()) == 6


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (set_column("score", "1", "12*"), {}, "row 3: the label '12*' is not a number"),
        (set_column("score", '"1,234"'), {}, "row 2: '1,234' could be a decimal or thousands"),
        (set_column("score", "-999"), {}, "row 2: score is -999 in 1 row(s)"),
        (set_column("score", "1,5"), {}, "row 2: more cells than the header"),
        (set_column("y", "3"), {"target": "y"}, "the target is constant"),
        (set_column("y", *"aabbbbbbbbcccccc"), {"target": "y"}, "the class 'a' has 1 speaker"),
        ([HEADER, *ROWS[:8]], {}, "4 speakers cannot fill 5 folds"),
        (
            set_column("split", "train", "test"),
            {},
            "row 3: speaker 'José0' is in test here and in train",
        ),
        (set_column("split", "train", "train", "holdout"), {}, "row 4: the split is 'holdout'"),
        (set_column("id", "a", "a"), {}, "row 3: 'a' is also in row 2"),
        (set_column("speaker", "Ann", "ann"), {}, "differs only in case"),
        (set_column("speaker", "P01_pre", "P01 Post"), {}, "may be one person"),
        (set_column("speaker", "P01", "P01-visit2"), {}, "may be one person"),
        ([*CLEAN_TABLE, ["", "x", "Total:", "128"]], {}, "row 18: 'Total:' looks like a summary"),
        (set_column("speaker", ""), {}, "row 2: no speaker"),
        (set_column("end", "half past"), {}, "must be seconds"),
        (set_column("age", "50", "60", "7O"), {"confounds": ["age"]}, "row 4: age is '7O'"),
    ],
)
def test_read_study_reports_invalid_rows(load_study, rows, settings, message):
    assert message in "\n".join(load_study(rows, **settings).manifest.errors)


def test_missing_speaker_column_requires_one_recording_per_speaker(load_study):
    rows = [[path, score] for _, path, _, score in CLEAN_TABLE]
    with pytest.raises(InputError, match="one_recording_per_speaker: true"):
        load_study(rows)
    study = load_study(rows, one_recording_per_speaker=True)
    assert len({segment.speaker for segment in study.recordings}) == 16


def test_missing_column_error_suggests_nearest_name(load_study):
    with pytest.raises(InputError, match="no column 'scores'. Did you mean 'score'"):
        load_study(CLEAN_TABLE, target="scores")


def test_manifest_above_size_or_row_limit_is_rejected(load_study, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(reading.MAX_MEGABYTES * 10**6 + 1)
    with pytest.raises(InputError, match="limit of 1000 MB"):
        load_study(filename="huge.csv")
    monkeypatch.setattr(table, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="more rows than the limit"):
        load_study(CLEAN_TABLE)


def test_kaldi_directory_is_read_without_running_pipes(load_study, tmp_path):
    kaldi_files = {
        "wav.scp": "tape long take.wav\n",
        "segments": "".join(f"u{i} tape {i} {i + 0.5} {i % 2}\n" for i in range(12)),
        "utt2spk": "".join(f"u{i} s{i // 2}\n" for i in range(12)),
        "spk2score": "".join(f"s{i} {i}\n" for i in range(6)),
    }
    (tmp_path / "data").mkdir()
    for filename, content in kaldi_files.items():
        (tmp_path / "data" / filename).write_text(content)
    study = load_study(filename="data", several_speakers_per_file=True)
    segment = next(segment for segment in study.recordings if segment.id == "u11")
    assert (segment.speaker, segment.start, segment.end) == ("s5", 11, 11.5)
    assert study.labels.values["u11"] == 5
    assert segment.channel == 2
    assert segment.path.endswith("long take.wav")

    (tmp_path / "data" / "wav.scp").write_text(f"tape touch {tmp_path}/ran |\n")
    with pytest.raises(InputError, match="never run"):
        load_study(filename="data")
    assert not (tmp_path / "ran").exists()
