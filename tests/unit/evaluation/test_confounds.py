"""Simulated confounds, and voice scores that depend on them, with and without further signal."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from helpers.training_sets import make_ground_truth, make_predictions
from voxstate.audio.background import BACKGROUND_BAND_COUNT
from voxstate.audio.source import AudioSource
from voxstate.evaluation import confound_model
from voxstate.evaluation.confounds import (
    ConfoundFit,
    ConfoundFits,
    FoldPredictions,
    build_quality_features,
    fit_confounds,
)
from voxstate.evaluation.predictions import Predictions, merge_fold_predictions
from voxstate.evaluation.results import find_record
from voxstate.evaluation.study import evaluate_study
from voxstate.models.pools import FusedPredictions, TrainingLabels
from voxstate.report.summary import build_summary


def select_training_labels(ground_truth, rows):
    return TrainingLabels(
        ground_truth.ids[rows],
        ground_truth.labels[rows],
        ground_truth.speakers[rows],
        len(ground_truth.classes),
    )


def fit_single_fold(ground_truth, voice_scores, test_count, quality_features=None):
    """Fit the confounds on one fold, whose test set is the first `test_count` recordings."""
    train_labels = select_training_labels(ground_truth, slice(test_count, None))
    fused = FusedPredictions(
        ids=ground_truth.ids[:test_count],
        scores=voice_scores[:test_count, None],
        validation_ids=train_labels.ids,
        validation_scores=voice_scores[test_count:, None],
        fusion=None,
        calibration=None,
        variance=None,
    )
    fold = FoldPredictions("test", train_labels, np.arange(test_count), {"voice": fused})
    return fit_confounds(ground_truth, quality_features, [fold])


def fit_cross_validated(ground_truth, fold_indices):
    """Fit the confounds without any system. `fold_indices` has each recording's test fold."""
    folds = []
    for fold_index in np.unique(fold_indices):
        is_test = fold_indices == fold_index
        train_labels = select_training_labels(ground_truth, ~is_test)
        folds.append(FoldPredictions("cv", train_labels, np.flatnonzero(is_test), {}))
    return fit_confounds(ground_truth, None, folds)


def evaluate_systems(ground_truth, systems, confound_fits, resamples=200):
    transductive = dict.fromkeys(systems, False)
    return evaluate_study(ground_truth, systems, transductive, confound_fits, resamples, seed=0)


def evaluate_voice(labels, voice_scores, quality_features=None, **confounds):
    """Evaluate `voice_scores` against `confounds`, with the first half as the test set."""
    test_count = len(labels) // 2
    ground_truth = make_ground_truth(labels, np.arange(len(labels)), **confounds)
    systems = {
        "voice": make_predictions(voice_scores[:test_count]),
        "mean": make_predictions(np.zeros(test_count)),
    }
    confound_fits = fit_single_fold(ground_truth, voice_scores, test_count, quality_features)
    return evaluate_systems(ground_truth, systems, confound_fits, resamples=300)


def has_added_value(results):
    return find_record(results.confounds, kind="voice adds", metric="rmse").verdict == "better"


def estimate_confound_auc(labels, speakers, confound, fold_indices):
    """Return the record of the cross-validated AUC of `confound` by itself."""
    ground_truth = make_ground_truth(labels, speakers, confound=confound.tolist())
    ground_truth = replace(ground_truth, classes=["control", "patient"])
    priors = np.full((len(labels), 2), 0.5)
    baseline = Predictions(
        np.arange(len(labels)), np.full(len(labels), "cv"), priors, priors, is_constant=True
    )
    confound_fits = fit_cross_validated(ground_truth, fold_indices)
    results = evaluate_systems(ground_truth, {"mean": baseline}, confound_fits)
    return find_record(results.confounds, declared=True, kind="alone", metric="auc")


@pytest.mark.parametrize(
    ("signal", "expected_text"), [(0, "does not clearly add"), (1, "The voice adds to age")]
)
def test_voice_adds_to_age_only_with_independent_signal(rng, signal, expected_text):
    age, severity, noise = rng.normal(size=(3, 200))
    labels = age + severity
    results = evaluate_voice(labels, age + signal * severity + 0.3 * noise, age=age.tolist())
    age_record = find_record(results.confounds, kind="alone", metric="pearson")
    assert age_record.value == pytest.approx(np.corrcoef(age[:100], labels[:100])[0, 1], abs=0.03)
    summary = build_summary(results, "severity")
    assert expected_text in summary.confounds[0]
    assert summary.tone == ("good" if signal else "doubtful")


@pytest.mark.parametrize("age_effect", ["interaction", "quadratic", "partly missing"])
@pytest.mark.parametrize("signal", [0, 1])
def test_added_value_with_nonlinear_or_missing_age(rng, age_effect, signal):
    significant_count = 0
    for _ in range(10):
        age = rng.uniform(-1.7, 1.7, 400)
        is_male = rng.random(400) < 0.5
        effect = {"interaction": 2 * age * is_male, "quadratic": age**2}.get(age_effect, age)
        severity, noise = rng.normal(0, 0.5, (2, 400))
        is_missing = (rng.random(400) < 0.3) & (age_effect == "partly missing")
        results = evaluate_voice(
            effect + severity,
            effect + signal * severity + noise / 2,
            age=np.where(is_missing, None, age).tolist(),
            sex=np.where(is_male, "m", "f").tolist(),
        )
        significant_count += has_added_value(results)
    assert significant_count >= 9 if signal else significant_count <= 1


def test_confound_model_with_one_linear_candidate_matches_sklearn_ridge(rng, monkeypatch):
    monkeypatch.setattr(confound_model, "RIDGE_PENALTIES", [2.0])
    monkeypatch.setattr(confound_model, "KERNEL_VARIANCES", [0.0])
    speakers = rng.integers(12, size=40)
    sites = rng.integers(3, size=50)
    train_labels = TrainingLabels(np.arange(40), sites[:40] + rng.normal(size=40), speakers, 0)
    one_hot = np.eye(3)[sites]
    sample_weights = 1 / np.bincount(speakers)[speakers]
    expected = Ridge(2.0).fit(one_hot[:40], train_labels.labels, sample_weights).predict(one_hot)
    scores = confound_model.predict_from_confounds([sites.astype(str)], np.arange(40), train_labels)
    np.testing.assert_allclose(scores[:, 0], expected, atol=1e-9)


def test_duplicated_recordings_do_not_shift_confound_predictions(rng):
    age, residuals, voice_scores = rng.normal(size=(3, 40))

    def predict_test_rows(rows):
        ground_truth = make_ground_truth((age + residuals)[rows], rows, age=age[rows].tolist())
        fit = fit_single_fold(ground_truth, voice_scores[rows], test_count=10).fits[0]
        return np.hstack([fit.confound_only[0].values, fit.with_voice["voice"][0].values])

    outlier_row = 10 + residuals[10:].argmax()
    duplicated_rows = np.append(np.arange(40), [outlier_row] * 30)
    shifts = predict_test_rows(duplicated_rows) - predict_test_rows(np.arange(40))
    assert abs(shifts.mean(axis=0)).max() < 0.1 * residuals[outlier_row]


@pytest.mark.parametrize(("has_doses", "complete_count"), [(False, 70), (True, 0)])
def test_complete_cases_account_for_every_nonempty_confound(rng, has_doses, complete_count):
    age, noise = rng.normal(size=(2, 200))
    is_age_missing = np.arange(200) % 10 < 3
    results = evaluate_voice(
        age + noise / 9,
        age,
        age=np.where(is_age_missing, None, age).tolist(),
        dose=np.where(is_age_missing & has_doses, noise, None).tolist(),
    )
    assert not has_added_value(results)
    assert f"rests on the {complete_count} speaker(s)" in build_summary(results, "y").confounds[0]


def test_cross_validation_does_not_lower_site_auc(rng):
    sites = np.arange(100) % 2
    labels = (rng.random(100) < 0.2 + 0.6 * sites).astype(float)
    fold_indices = np.argsort(np.argsort(labels + rng.random(100) / 2)) % 5
    auc = estimate_confound_auc(labels, np.arange(100), sites.astype(str), fold_indices)
    test_masks = np.arange(5)[:, None] == fold_indices
    fold_aucs = [roc_auc_score(labels[is_test], sites[is_test]) for is_test in test_masks]
    pair_counts = [labels[is_test].sum() * (1 - labels[is_test]).sum() for is_test in test_masks]
    assert auc.value == pytest.approx(np.average(fold_aucs, weights=pair_counts))
    assert (auc.low + auc.high) / 2 == pytest.approx(roc_auc_score(labels, sites), abs=0.02)


def test_leave_one_speaker_out_auc_is_pooled(rng):
    speakers = np.append(np.arange(40), 0)
    labels = np.append(np.arange(40) % 2, 1.0)
    age = (2 * labels + rng.normal(size=41))[speakers]
    auc = estimate_confound_auc(labels, speakers, age, fold_indices=speakers)
    assert auc.value == pytest.approx(roc_auc_score(labels, age), abs=0.06)


def test_uninformative_confound_is_reported_at_chance_level(rng):
    labels = np.repeat(rng.normal(size=30), 2)
    ground_truth = make_ground_truth(labels, np.arange(60), sex=["f", "m"] * 30)
    confound_fits = fit_cross_validated(ground_truth, rng.permutation(60) % 5)
    scores = merge_fold_predictions(confound_fits.fits[0].confound_only).values[:, 0]
    assert np.corrcoef(scores, labels)[0, 1] < -0.2

    baseline = replace(make_predictions(np.zeros(60)), splits=np.full(60, "cv"))
    results = evaluate_systems(ground_truth, {"mean": baseline}, confound_fits)
    assert find_record(results.confounds, kind="alone", metric="spearman").value == 0
    assert "sex alone does no better than chance" in build_summary(results, "y").confounds[0]


def test_added_value_is_tested_against_strongest_confound(rng):
    labels, noise = rng.normal(size=(2, 200))
    strong, weak, stacked = (make_predictions(labels + scale * noise) for scale in (0.3, 0.9, 0.5))
    rows = np.arange(200)
    fits = [
        ConfoundFit("duration", False, rows, [strong], {}),
        ConfoundFit("all", False, rows, [weak], {"voice": [stacked]}),
    ]
    systems = {"voice": stacked, "mean": make_predictions(np.zeros(200))}
    results = evaluate_systems(make_ground_truth(labels, rows), systems, ConfoundFits(fits))
    record = find_record(results.confounds, kind="voice adds", metric="rmse")
    assert (record.against, record.verdict) == ("duration", "worse")


@pytest.mark.parametrize(
    ("background", "expected_text"),
    [
        ("informative", "The silence in the recordings explains the result"),
        ("uninformative", "The voice adds to the recording conditions"),
        ("missing", "100% of the recordings have no silence"),
    ],
)
def test_background_spectrum_is_tested_without_being_declared(rng, background, expected_text):
    labels = rng.normal(size=200)
    spectra = rng.normal(size=(200, BACKGROUND_BAND_COUNT))
    offsets = {"informative": 9 * labels[:, None], "uninformative": 0, "missing": np.nan}
    spectra[:, 3:9] += offsets[background]
    analysis = SimpleNamespace(
        sources=[AudioSource(str(index), f"{index}.wav") for index in range(200)],
        quality_metrics=1 + rng.random((200, 8)),
        background_spectrum=spectra,
    )
    voice_scores = labels + rng.normal(0, 0.5, 200)
    results = evaluate_voice(labels, voice_scores, build_quality_features([analysis]))
    summary = build_summary(results, "y")
    assert expected_text in " ".join([summary.headline, *summary.confounds])
    assert (summary.tone == "good") == (background != "informative")
