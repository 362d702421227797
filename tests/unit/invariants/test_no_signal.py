"""Invariant 2: no signal, no finding. benchmarks/null_studies.py runs the full sample."""

from dataclasses import replace

import numpy as np
import pytest

from helpers.generated_studies import (
    Design,
    StudyRunner,
    draw_design,
    generate_study,
    get_claims,
    run_generated_study,
)
from voxstate.evaluation.design_confounds import RECORDING_COUNT_CONFOUND, TASK_SET_CONFOUND
from voxstate.evaluation.results import find_record
from voxstate.report.summary import build_summary

SITE_DESIGN = Design(
    signal="confound",
    speaker_count=120,
    tasks="no_column",
    sites="by_label",
    confound="site",
    splitter="site",
)


def get_confound_auc(results, confound):
    return find_record(results.confounds, confound=confound, kind="alone", metric="auc").value


@pytest.mark.parametrize("signal", ["noise", "confound"])
def test_generated_studies_without_signal_make_no_claim(tmp_path, signal):
    outcomes = [run_generated_study(draw_design(signal, seed), seed, tmp_path) for seed in range(5)]
    if signal == "noise":
        assert not any(claims.predicts or claims.adds for claims in outcomes)
    assert not any(claims.adds_to_declared for claims in outcomes)


def test_rescaled_confound_is_not_credited_to_voice(tmp_path):
    """In this study, the stack beats the site's model only by its weight for the site."""
    assert not run_generated_study(draw_design("noise", 62), 62, tmp_path).adds


def test_planted_effect_is_found_where_counts_follow_label(tmp_path):
    design = Design(signal="planted", takes="by_label", tasks="by_label")
    assert run_generated_study(design, 0, tmp_path).predicts


@pytest.mark.parametrize(
    ("field", "confound"), [("takes", RECORDING_COUNT_CONFOUND), ("tasks", TASK_SET_CONFOUND)]
)
def test_counts_that_follow_label_are_a_confound_and_no_finding(tmp_path, field, confound):
    design = replace(Design(), **{field: "by_label"})
    results = StudyRunner(design, *generate_study(design, 0), tmp_path).evaluate_systems()
    assert not get_claims(results).predicts
    assert get_confound_auc(results, confound) > 0.75
    assert f"{confound} alone reaches AUC" in build_summary(results, "label").confounds[0]


@pytest.mark.parametrize("variant", ["declared", "undeclared", "numeric", "test_set"])
def test_site_is_judged_on_folds_where_it_can_show(tmp_path, variant):
    design = SITE_DESIGN
    rows, matrix = generate_study(design, 0)
    if variant == "undeclared":
        design = replace(design, confound="none")
    elif variant == "numeric":
        rows = [row | {"site": "2143"[int(row["site"][-1])]} for row in rows]
    elif variant == "test_set":
        design = replace(design, splitter="test_set")
        rows = [row | {"split": "test" if row["site"][-1] in "03" else "train"} for row in rows]
    results = StudyRunner(design, rows, matrix, tmp_path).evaluate_systems()
    assert get_confound_auc(results, "site") > 0.75
    assert not get_claims(results).adds
    assert build_summary(results, "label").tone != "good"


@pytest.mark.parametrize("model", ["multikernel", "gpr", "svm"])
def test_expected_score_is_independent_of_takes_and_tasks(tmp_path, rng, model):
    """Training labels follow the takes and the tasks. New visits differ only in those."""
    design = Design(splitter="test_set")
    all_tasks = ["vowel", "reading"]
    patterns = [all_tasks, 3 * all_tasks, ["vowel"], 3 * ["vowel"]]
    visits = [("train", "control", patterns[0]), ("train", "patient", patterns[3])] * 40
    visits += [("test", "control", tasks) for tasks in patterns for _ in range(150)]
    rows = [
        {"id": f"{speaker}_{take}", "speaker": f"P{speaker}", "split": split, "label": label}
        | {"task": task, "f0": 0}
        for speaker, (split, label, tasks) in enumerate(visits)
        for take, task in enumerate(tasks)
    ]
    runner = StudyRunner(design, rows, rng.exponential(size=(len(rows), 30)), tmp_path, model)
    system = runner.systems["default"]
    (view,) = runner.build_views(system)
    fused = runner.predict_fold(system, view)
    score_by_id = dict(zip(fused.ids.tolist(), fused.scores[:, 0], strict=True))
    scores = np.array([score_by_id[f"{speaker}_0"] for speaker in range(80, len(visits))])
    assert np.ptp(scores.reshape(len(patterns), -1).mean(axis=1)) < 0.4 * scores.std()
