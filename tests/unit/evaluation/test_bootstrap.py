"""Intervals and paired tests from the speaker bootstrap."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from helpers.training_sets import make_ground_truth, make_predictions
from voxstate.evaluation.bootstrap import (
    SpeakerBootstrap,
    compute_estimate,
    compute_paired_difference,
)
from voxstate.evaluation.predictions import Predictions


def make_binary_predictions(probabilities):
    """Return predictions with `probabilities` for the second class, and equal priors."""
    values = np.column_stack([1 - probabilities, probabilities])
    return Predictions(np.arange(len(values)), None, values, np.ones_like(values))


def test_duplicated_recordings_do_not_narrow_interval(rng):
    labels, errors = rng.normal(size=(2, 30))

    def estimate_pearson(repeat_count):
        speakers = np.repeat(np.arange(30), repeat_count)
        ground_truth = make_ground_truth(labels[speakers], speakers)
        bootstrap = SpeakerBootstrap(ground_truth, np.arange(len(speakers)), 300, seed=0)
        metrics = bootstrap.compute_metrics(make_predictions((labels + errors)[speakers]))
        return compute_estimate(metrics["pearson"])

    estimate = estimate_pearson(1)
    assert asdict(estimate_pearson(20)) == pytest.approx(asdict(estimate))
    assert estimate.high - estimate.low > 0.15


@pytest.mark.parametrize("speaker_count", [2, 3, 4])
def test_interval_requires_four_speakers(rng, speaker_count):
    labels = rng.normal(size=10 * speaker_count)
    ground_truth = make_ground_truth(labels, np.repeat(np.arange(speaker_count), 10))
    bootstrap = SpeakerBootstrap(ground_truth, np.arange(len(labels)), 200, seed=0)
    estimate = compute_estimate(bootstrap.compute_metrics(make_predictions(labels + 1))["rmse"])
    assert estimate.value == pytest.approx(1)
    assert np.isnan([estimate.low, estimate.high]).tolist() == [speaker_count < 4] * 2


def test_interval_contains_point_estimate():
    estimate = compute_estimate(np.array([0.99, *np.linspace(0.88, 0.98, 100)]))
    assert estimate.low < estimate.value == estimate.high


@pytest.mark.parametrize("patient_count", [0, 1, 2, 4, 10])
def test_paired_difference_controls_false_positives_with_small_class(rng, patient_count):
    rows = np.arange(20)
    labels = (rows < patient_count).astype(float)
    ground_truth = replace(make_ground_truth(labels, rows), classes=["HC", "PD"])
    bootstrap = SpeakerBootstrap(ground_truth, rows, 200, seed=0)
    false_positive_count = 0
    for probabilities in rng.random((200, 20)):
        metrics = bootstrap.compute_metrics(make_binary_predictions(probabilities))
        difference = compute_paired_difference(
            metrics["auc"], 0.5, "auc", bootstrap, is_cross_validated=False, test_count=1
        )
        false_positive_count += difference.verdict == "better"
    assert false_positive_count <= 10
    assert np.isnan(metrics["uar"][0]) == (patient_count == 0)


def test_speaker_level_does_not_pool_recordings_by_label(rng):
    speakers = np.arange(10).repeat(40)
    labels = np.arange(400) % 2.0
    probabilities = 1 / (1 + np.exp(-(labels - 0.5) / 2 - rng.normal(size=400)))
    ground_truth = replace(make_ground_truth(labels, speakers), classes=["a", "b"])
    bootstrap = SpeakerBootstrap(ground_truth, np.arange(400), 100, seed=0)
    metrics = bootstrap.compute_metrics(make_binary_predictions(probabilities), "speaker")
    assert metrics["uar"][0] == pytest.approx(balanced_accuracy_score(labels, probabilities > 0.5))
    assert metrics["recall_b"][0] == pytest.approx(np.mean(probabilities[labels == 1] > 0.5))
    assert "sensitivity" not in metrics
