"""A study's result tables, from synthetic predictions."""

import numpy as np
import pytest
import scipy.stats

from helpers.training_sets import make_ground_truth, make_predictions
from voxstate.evaluation.confounds import ConfoundFits
from voxstate.evaluation.predictions import merge_fold_predictions
from voxstate.evaluation.results import Evaluation, find_record, format_result_files, select_records
from voxstate.evaluation.study import evaluate_study
from voxstate.report.summary import build_summary
from voxstate.storage import load, save


def evaluate_scores(ground_truth, resamples=200, **scores_by_system):
    """Evaluate `scores_by_system`, whose last entry is the baseline, without confound fits."""
    systems = {name: make_predictions(scores) for name, scores in scores_by_system.items()}
    transductive = dict.fromkeys(systems, False)
    return evaluate_study(ground_truth, systems, transductive, ConfoundFits([]), resamples, seed=0)


def test_merge_fold_predictions_averages_repeats():
    folds = [make_predictions(np.array([1.0, 2])), make_predictions(np.array([3.0, 6]))]
    assert merge_fold_predictions(folds).values.tolist() == [[2], [4]]


@pytest.mark.parametrize(("signal", "expected_verdict"), [(0, "not shown"), (1, "better")])
def test_better_offset_does_not_beat_baseline(rng, signal, expected_verdict):
    labels, noise = rng.normal(size=(2, 40))
    scores = signal * labels + noise / 3
    ground_truth = make_ground_truth(labels, np.arange(40))
    results = evaluate_scores(ground_truth, voice=scores, biased=scores + 5, mean=np.full(40, 2.0))

    def find_comparison(system, against):
        return find_record(results.comparisons, system=system, against=against, metric="rmse")

    assert find_comparison("voice", "mean").high < 0
    assert find_comparison("voice", "mean").verdict == expected_verdict
    assert find_comparison("voice", "biased").verdict == "better"
    assert find_comparison("biased", "mean").verdict == "worse"


@pytest.mark.parametrize(
    ("signal", "offset", "expected_text"),
    [
        (1, 0, "better than a blind guess."),
        (1, 5, "cancels its gain over a blind guess. The scores are on average 5.00 too high"),
        (0, -5, "predicts y in new speakers. The scores are on average 5.00 too low"),
    ],
)
def test_headline_reports_large_offset(rng, signal, offset, expected_text):
    labels, noise = scipy.stats.zscore(rng.normal(size=(2, 40)), axis=1)
    ground_truth = make_ground_truth(labels, np.arange(40))
    scores = signal * labels + noise / 3 + offset
    results = evaluate_scores(ground_truth, voice=scores, mean=np.zeros(40))
    headline = build_summary(results, "y").headline
    assert expected_text in headline
    assert ("on average" in headline) == bool(offset)


def test_within_speaker_correlation_ignores_speaker_offsets(rng):
    speakers = np.arange(20).repeat(4)
    changes, noise = rng.normal(size=(2, 80))
    label_offsets, score_offsets = rng.normal(0, 9, (2, 20))[:, speakers]
    scores = {"voice": score_offsets + changes + noise / 2, "mean": np.zeros(80)}

    def center_by_speaker(values):
        by_speaker = values.reshape(20, 4)
        return (by_speaker - by_speaker.mean(axis=1, keepdims=True)).ravel()

    expected = scipy.stats.pearsonr(
        center_by_speaker(changes), center_by_speaker(changes + noise / 2)
    ).statistic
    results = evaluate_scores(make_ground_truth(label_offsets + changes, speakers), **scores)
    record, baseline_record = select_records(results.metrics, metric="within_speaker")
    assert (record.value, baseline_record.value) == pytest.approx((expected, 0))
    assert record.low < expected < record.high
    assert f"correlation of {expected:.2f}" in build_summary(results, "y").performance[-1]

    constant_label_results = evaluate_scores(make_ground_truth(label_offsets, speakers), **scores)
    assert not select_records(constant_label_results.metrics, metric="within_speaker")


def test_summary_warns_of_nearly_constant_predictions(rng):
    labels = rng.normal(size=40)
    ground_truth = make_ground_truth(labels, np.arange(40))
    results = evaluate_scores(ground_truth, flat=labels / 1000, mean=np.zeros(40))
    assert "'flat' predicts nearly the same for everyone." in build_summary(results, "y").warnings


def test_groups_table_covers_every_subgroup(rng):
    labels = rng.normal(size=60)
    sites = [f"site {index % 12}" for index in range(60)]
    ground_truth = make_ground_truth(labels, np.arange(60), site=sites)
    results = evaluate_scores(ground_truth, resamples=100, voice=labels, mean=np.zeros(60))
    assert {record.group for record in results.groups} == set(sites)


def test_results_survive_storage_round_trip(rng, tmp_path):
    labels, noise = rng.normal(size=(2, 40))
    ground_truth = make_ground_truth(labels, np.arange(40), sex=["f", "m"] * 20)
    results = evaluate_scores(ground_truth, voice=labels + noise, mean=np.zeros(40))
    files = format_result_files(results)
    save(tmp_path / "evaluation.npz", Evaluation(results, "", files))
    loaded = load(tmp_path / "evaluation.npz", Evaluation).results
    assert [gap.metric for gap in loaded.subgroup_gaps] == ["rmse", "mean_error"]
    assert format_result_files(loaded) == files


def test_find_record_reports_filters_and_match_count():
    with pytest.raises(ValueError, match=r"matches \{'metric': 'auc'\}, got 0"):
        find_record([], metric="auc")
