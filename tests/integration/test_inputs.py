"""Invalid and irregular inputs, through the real workflow."""

import re

import numpy as np
import pytest
import soundfile
import soxr
import yaml

from helpers.audio_files import write_audio
from helpers.browser import open_report
from helpers.studies import VOXSTATE, Study, read_rows, run_command, write_rows
from voxstate import InputError, load_model

pytestmark = pytest.mark.slow

SPECIAL_CHARACTER_NAMES = ["a b", "é", 'it\'s "x"', "$HOME", "a;b", "a{b}", "=1+1"]
FEATURE_NAMES = list("abcde")


def create_table_study(directory, rng, labels, signal):
    """Return a study in `directory` with no audio: 30 speakers with `labels`, and 4 rows each.

    Each speaker's first feature is centred on `signal`, and the other four on draws from `rng`.
    """
    speaker_means = np.column_stack([signal, rng.normal(size=(30, 4))])
    rows = []
    for index in np.repeat(np.arange(30), 4):
        features = dict(zip(FEATURE_NAMES, rng.normal(speaker_means[index], 0.1), strict=True))
        rows.append({"speaker": f"s{index}", "y": labels[index], **features})
    study = Study(
        directory,
        target="y",
        evaluation={"folds": 3, "repeats": 1},
        features={"columns": FEATURE_NAMES},
        manifest="table.csv",
    )
    study.rows = rows
    return study


def test_check_reports_all_errors_before_feature_extraction(study):
    audio_directory = study.directory / "audio"
    (audio_directory / "s00/0.wav").unlink()
    (audio_directory / "s00/1.wav").write_text("not audio")
    soundfile.write(audio_directory / "s00/2.wav", np.zeros(16000), 16000)
    write_audio(study.directory / "copy.mp3", *soundfile.read(audio_directory / "s02/0.wav"))
    rows = study.rows
    rows[4]["path"] = "copy.mp3"
    rows[13]["split"] = "test"
    rows[17]["severity"] = "12*"
    study.rows = rows
    output = study.run(ok=False)
    for message in (
        "row 2: audio/s00/0.wav: the file is missing",
        "row 3: audio/s00/1.wav: not readable as audio",
        "row 4: audio/s00/2.wav: digital silence",
        "row 10: audio/s02/0.wav: the same audio as row 6",
        "row 15: speaker 's03' is in test here",
        "row 19: the label '12*' is not a number",
    ):
        assert message in output
    assert sum(bool(row["problem"]) for row in study.read_table("check.csv")) == 4
    assert study.find_artifacts("analysis")
    assert not study.find_artifacts("mfcc")


def test_missing_recording_fails_previously_valid_study(study):
    assert "96 recordings of 24 speakers; 96 have a label (scores from" in study.run("check")
    output = run_command(VOXSTATE, "run", "study.yaml", "reprot", cwd=study.directory, ok=False)
    assert "Did you mean 'report'" in output
    (study.directory / "audio/s00/0.wav").unlink()
    assert "bad_audio: skip" in study.run("--keep-going", ok=False)
    assert study.find_artifacts("analysis")
    assert not study.find_artifacts("mfcc")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("manifest: m.csv\ntarget: y\nseeed: 1", "Did you mean 'seed'"),
        ("a: [", "not valid YAML"),
        ("seed: 1\nseed: 2", "sets 'seed' twice"),
        ("", "must hold settings"),
    ],
)
def test_invalid_study_file_is_reported(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    assert message in run_command(VOXSTATE, "run", "study.yaml", cwd=tmp_path, ok=False)


@pytest.mark.parametrize("out", [".", "audio/.."])
def test_output_never_overwrites_manifest(study, out):
    manifest_path = (study.directory / "synthetic.csv").rename(study.directory / "groups.csv")
    original_content = manifest_path.read_bytes()
    assert "groups.csv is an input" in study.run(manifest="groups.csv", out=out, ok=False)
    assert manifest_path.read_bytes() == original_content


def test_classification_escapes_special_characters_in_paths_and_cells(study):
    rows = study.merge_test_into_dev().rows
    tag = "<script>alert(1)</script>"
    for row, name in zip(rows, SPECIAL_CHARACTER_NAMES, strict=False):
        (study.directory / row["path"]).rename(study.directory / f"{name}.wav")
        row["path"] = f"{name}.wav"
    for index, row in enumerate(rows):
        if row["group"] == "PD":  # another sample rate, which is a perfect confound
            audio_path = study.directory / row["path"]
            samples, sample_rate = soundfile.read(audio_path)
            soundfile.write(audio_path, soxr.resample(samples, sample_rate, 22050), 22050)
            row["group"] = f"={tag}"
        row["id"] = f"=cmd({index})"
        row["speaker"] = f"$\\x{{{row['speaker']}$"
    rows.append(rows[0] | {"id": f"{study.directory}/{tag[:8]}.wav", "path": "missing.wav"})
    study.rows = rows
    study.run(target="group", bad_audio="skip", out="my results")
    study.output_directory = study.directory / "my results"

    predictions = study.read_table("predictions/default.csv")
    assert {row["label"] for row in predictions} == {"HC", f"'={tag}"}
    assert all(row["id"].startswith("'=cmd") for row in predictions)
    assert sum(float(predictions[0][f"p_{name}"]) for name in ("HC", f"={tag}")) == pytest.approx(1)
    assert study.read_metric("default", "auc", "dev") > 0.9
    first_screen, page_text, _ = open_report(study.output_directory / "report.html")
    assert tag in first_screen
    assert "source rate alone reaches AUC 1.00" in first_screen
    assert "…/<script>.wav\tthe file is missing" in page_text
    assert str(study.directory) not in page_text


def test_feature_table_with_three_classes_trains_and_predicts(tmp_path, rng):
    class_indices = np.arange(30) % 3
    labels = np.array(["mild", "none", "severe"])[class_indices]
    study = create_table_study(tmp_path, rng, labels, 3 * class_indices)
    study.rows = [row | {"visit": f"v{index}"} for index, row in enumerate(study.rows)]
    study.run(columns={"id": "visit"})
    assert study.read_metric("default", "uar", "cv") > 0.8
    assert len(study.read_table("predictions/default.csv", split="cv")) == 120
    write_rows(tmp_path / "new.csv", [{"visit": "x", "e": 0, "d": 0, "c": 0, "b": 0, "a": 6}])
    output = run_command(VOXSTATE, "predict", "results/models/default", "new.csv", cwd=tmp_path)
    (tmp_path / "out.csv").write_text(output)
    (score,) = read_rows(tmp_path / "out.csv")
    assert (score["id"], score["prediction"]) == ("x", "severe")


def test_thresholded_target_is_described_in_report_and_model_card(tmp_path, rng):
    study = create_table_study(tmp_path, rng, np.arange(30.0) ** 3, rng.normal(size=30))
    study.rows = [{"total updrs": row.pop("y")} | row for row in study.rows]
    output = study.run(target="total updrs", thresholds={"low": 1000, "high": 2000})
    assert "8 recording(s) lie between the thresholds" in output
    for name in ("report.html", "models/default/README.md"):
        assert "total updrs up to 1000" in (study.output_directory / name).read_text()

    new_rows = [dict.fromkeys(FEATURE_NAMES, 0) | {"c": value} for value in (1, -999)]
    write_rows(tmp_path / "new.csv", new_rows)
    scorer = load_model(study.output_directory / "models/default")
    inlier_score, outlier_score = scorer.predict(tmp_path / "new.csv")
    assert not inlier_score.note
    assert outlier_score.note.startswith("far outside the training values: c")
    with pytest.raises(InputError, match=r"a\.wav is no table"):
        scorer.predict(write_audio(tmp_path / "a.wav", rng.normal(size=9000) / 9, 16000))


def test_shuffled_labels_are_not_significant(tmp_path, rng):
    signal = rng.normal(size=30)
    verdicts = []
    for labels in [signal, *(rng.permutation(signal) for _ in range(4))]:
        study = create_table_study(tmp_path, rng, labels, signal)
        study.run("metrics")
        verdicts.append(study.read_table("comparisons.csv", metric="rmse")[0]["verdict"])
    assert verdicts[0] == "better"
    assert "better" not in verdicts[1:]


def test_feature_table_without_labels_is_rejected(tmp_path, rng):
    study = create_table_study(tmp_path, rng, [""] * 30, rng.normal(size=30))
    assert "No recording has a label in 'y'" in study.run(ok=False)


def test_duplicate_feature_row_across_speakers_is_rejected(tmp_path, rng):
    study = create_table_study(tmp_path, rng, *rng.normal(size=(2, 30)))
    study.rows = [*study.rows, study.rows[0] | {"speaker": "s1"}]
    assert "row 122: 121: the same features as row 2" in study.run(ok=False)


def test_per_corpus_label_range_does_not_beat_baseline(tmp_path, rng):
    labels = rng.random(30) * np.tile([5, 100], 15)
    study = create_table_study(tmp_path, rng, labels, rng.normal(size=30))
    study.rows = [row | {"corpus": "ab"[index // 4 % 2]} for index, row in enumerate(study.rows)]
    study.run("metrics", recipe={"per_corpus": True}, label_ranges={"a": [0, 5], "b": [0, 100]})
    assert study.read_table("comparisons.csv", metric="rmse")[0]["verdict"] != "better"
    assert study.read_metric("mean", "pearson", "cv") > 0.5
    confound_row = study.read_table("confounds.csv", confound="corpus", metric="spearman")[0]
    assert float(confound_row["value"]) > 0.3


def test_skipping_bad_audio_must_not_empty_class_or_split(study):
    rows = study.rows
    for row in rows:
        if row["group"] == "PD" or row["split"] == "test":
            row["path"] += "x"
    study.rows = rows
    output = study.run(ok=False, target="group", bad_audio="skip")
    assert "fewer than 2 training speakers of the class 'PD'" in output
    assert "no labelled recording in test" in output


def test_settings_suggested_by_check_make_study_valid(tmp_path, rng):
    study = create_table_study(tmp_path, rng, np.arange(30.0), np.arange(30) / 9)
    rows = study.rows
    rows[0]["a"] = -999
    for index, row in enumerate(rows):
        row["speaker"] += "_b" if index % 2 else "_a"
        row["stage"] = index // 30
    study.rows = rows
    output = study.run(ok=False, features={})
    lines = re.findall(r"^(?:features|missing_values|person_pattern): .*", output, re.MULTILINE)
    suggested_settings = {}
    for line in reversed(lines):  # the first suggestion for each setting wins
        suggested_settings |= yaml.safe_load(line)
    assert suggested_settings["features"] == {"columns": FEATURE_NAMES}
    assert "120 recordings of 30 speakers" in study.run("models", **suggested_settings)

    write_rows(tmp_path / "new.csv", [dict.fromkeys(FEATURE_NAMES, 0) | {"a": -999}])
    (score,) = load_model(study.output_directory / "models/default").predict(tmp_path / "new.csv")
    assert score.note == "1 empty feature(s)"
    assert "no column 'agee'" in study.run(ok=False, missing_values={"agee": [9], "a": []})


def test_model_of_different_study_is_backed_up(tmp_path, rng):
    study = create_table_study(tmp_path, rng, *rng.normal(size=(2, 30)))
    study.rows = [row | {"z": -float(row["y"])} for row in study.rows]
    study.run("models")
    study.run("models", seed=1)
    model_directory = study.output_directory / "models/default"
    original_arrays = (model_directory / "arrays.npz").read_bytes()
    assert "It is kept as" in study.run("models", target="z")
    (backup_directory,) = study.output_directory.glob("models/default.*")
    assert (backup_directory / "arrays.npz").read_bytes() == original_arrays
    assert load_model(backup_directory).model.target == "y"
    assert load_model(model_directory).model.target == "z"


def test_ambiguous_channel_fails_even_when_skipping_bad_audio(study):
    participant, sample_rate = soundfile.read(study.directory / "audio/s00/0.wav")
    interviewer, _ = soundfile.read(study.directory / "audio/s01/0.wav")
    stereo = np.column_stack([np.resize(interviewer[::-1], len(participant)), participant / 3])
    soundfile.write(study.directory / "audio/s00/0.wav", stereo, sample_rate)
    assert "\nchannel: 1" in study.run("check", ok=False, bad_audio="skip")
    study.rows = [row | {"channel": "" if index else 2} for index, row in enumerate(study.rows)]
    study.run("check")
    levels = [float(row["level"]) for row in study.read_table("check.csv")]
    assert levels[0] == pytest.approx(levels[1] - 9.5, abs=2)
