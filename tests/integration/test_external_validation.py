"""`voxstate evaluate`, the declared scale and the model card, on a study of a feature table."""

import json
import shutil

import numpy as np
import pytest
import yaml

import voxstate
from helpers.studies import Study, read_rows, write_rows
from voxstate.commands import evaluate
from voxstate.core.errors import InputError

pytestmark = pytest.mark.slow

SETTINGS = {"features": {"columns": ["f0..f5"]}, "evaluation": {"resamples": 100, "repeats": 1}}


def generate_rows(seed, row_count, label_offset=0):
    """Return people whose `score` has a floor and a ceiling, and whose `group` follows age."""
    rng = np.random.default_rng(seed)
    rows = []
    for index in range(row_count):
        severity = rng.normal()
        age = rng.normal(50, 10)
        features = rng.normal(size=6) / 3 + [severity, severity, age / 15, 0, 0, 0]
        rows.append(
            {
                "speaker": f"{seed}-{index}",
                "score": np.clip(50 + 40 * severity + label_offset, 0, 100),
                "group": "b" if age > 50 else "a",
                "age": age,
            }
            | {f"f{column}": value for column, value in enumerate(features)}
        )
    return rows


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("study"), manifest="rows.csv", **SETTINGS)
    study.rows = generate_rows(0, 80)
    study.run(
        "models",
        "predictions",
        target=["score", "group"],
        scale={"score": [0, 100]},
        confounds=["age"],
    )
    return study


@pytest.fixture
def evaluate_rows(study, tmp_path, monkeypatch):
    """A function that evaluates a model of `study` on rows, with `tmp_path` as the directory."""
    monkeypatch.chdir(tmp_path)
    # The lock lasts until the process ends, and the figures take most of the time.
    monkeypatch.setattr(evaluate, "acquire_output_lock", lambda _: None)
    monkeypatch.setattr(evaluate, "select_figure_names", lambda *_: [])

    def run_evaluation(rows, target="score", model_directory=None, **settings):
        settings = SETTINGS | {"manifest": "cohort.csv", "target": target} | settings
        write_rows(tmp_path / settings["manifest"], rows)
        (tmp_path / "cohort.yaml").write_text(yaml.safe_dump(settings))
        model_directory = model_directory or study.output_directory / target / "models/default"
        return evaluate.evaluate_model(model_directory, tmp_path / "cohort.yaml")

    return run_evaluation


def test_scores_and_intervals_stay_within_scale(study, tmp_path):
    rows = study.read_table("score/predictions/default.csv")
    assert all(0 <= float(row["prediction"]) <= 100 for row in rows)
    write_rows(tmp_path / "new.csv", generate_rows(1, 200))
    scorer = voxstate.load_model(study.output_directory / "score/models/default")
    scores = scorer.predict(tmp_path / "new.csv", speaker="all")
    assert all(0 <= score.low <= score.prediction <= score.high <= 100 for score in scores)
    assert max(score.high for score in scores) == 100


def test_model_card_names_stronger_confound_and_digest(study):
    group_card, score_card = (
        (study.output_directory / target / "models/default/README.md").read_text()
        for target in ("group", "score")
    )
    assert "A confound beats the voice.** With no voice, a model of age" in group_card
    assert "A confound beats the voice" not in score_card
    assert "can tell whether it was in the training set" in score_card


def test_one_training_row_is_refused_before_any_output(study, evaluate_rows, tmp_path):
    renamed_row = dict(reversed((study.rows[3] | {"speaker": "renamed"}).items()))
    with pytest.raises(InputError, match=r"1 of the cohort's 21 .* training data"):
        evaluate_rows([renamed_row, *generate_rows(1, 20)])
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("subdirectory", ["", "score"])
def test_results_of_study_are_not_overwritten(study, evaluate_rows, subdirectory):
    def get_mtimes():
        return {path: path.stat().st_mtime_ns for path in study.output_directory.rglob("*")}

    expected = get_mtimes()
    with pytest.raises(InputError, match="holds the results of a study"):
        evaluate_rows(generate_rows(1, 20), out=str(study.output_directory / subdirectory))
    assert get_mtimes() == expected


def test_model_without_digest_is_checked_by_study_identity(study, evaluate_rows, tmp_path):
    model_directory = shutil.copytree(
        study.output_directory / "score/models/default", tmp_path / "model"
    )
    header = json.loads((model_directory / "model.json").read_text())
    del header["model"]["fields"]["training_digest"]
    (model_directory / "model.json").write_text(json.dumps(header))
    settings = {"model_directory": model_directory, "manifest": "rows.csv"}
    with pytest.raises(InputError, match="own training data"):
        evaluate_rows(study.rows, **settings)
    evaluate_rows(generate_rows(1, 20), **settings)  # another clinic's file of the same name
    assert "overlap was not ruled out" in (tmp_path / "results/report.html").read_text()


def test_report_has_coverage_of_model_intervals_and_offset(study, evaluate_rows, tmp_path):
    assert "too low" not in evaluate_rows(generate_rows(1, 40))
    rows = generate_rows(2, 40, label_offset=40)
    assert "too low here" in evaluate_rows(rows)  # into the same `out`
    scorer = voxstate.load_model(study.output_directory / "score/models/default")
    scores = scorer.predict(tmp_path / "cohort.csv")
    expected = np.mean(
        [score.low <= row["score"] <= score.high for score, row in zip(scores, rows, strict=True)]
    )
    assert expected < 0.7
    metric_rows = read_rows(tmp_path / "results/metrics.csv")
    coverages = [float(row["value"]) for row in metric_rows if row["metric"] == "coverage"]
    assert coverages == pytest.approx([expected] * 3)
    html = (tmp_path / "results/report.html").read_text()
    assert f"hold {expected:.0%} of the labels.</h1>" in html
    assert f"intervals, by recording</td><td>{expected:.2f} (" in html


def test_cohort_labels_outside_model_scale_are_refused(evaluate_rows):
    rows = generate_rows(1, 20)
    rows[0]["score"] = 104
    with pytest.raises(InputError, match="outside the scale of score"):
        evaluate_rows(rows)


def test_predictive_values_follow_cohort_positive_class(evaluate_rows, tmp_path):
    rows = generate_rows(1, 40)
    evaluate_rows(rows, "group")
    assert "Positive predictive value" not in (tmp_path / "results/report.html").read_text()
    expected = read_rows(tmp_path / "results/predictions/default.csv")
    for positive in "ab":
        evaluate_rows(rows, "group", positive=positive)
        assert read_rows(tmp_path / "results/predictions/default.csv") == expected
        ppv = np.mean(
            [row["label"] == positive for row in expected if row["prediction"] == positive]
        )
        html = (tmp_path / "results/report.html").read_text()
        assert f"Positive predictive value</td><td>{ppv:.2f} (" in html
