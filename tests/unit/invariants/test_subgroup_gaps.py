"""Equal subgroups give no gap, and an offset between subgroups is reported."""

from dataclasses import replace

import numpy as np
import pytest
import scipy

from helpers.training_sets import make_ground_truth
from voxstate.evaluation.bootstrap import SpeakerBootstrap
from voxstate.evaluation.predictions import Predictions
from voxstate.evaluation.results import Results
from voxstate.evaluation.subgroups import add_subgroup_results
from voxstate.report.limitations import describe_subgroup_gaps


def evaluate_generated_study(seed, is_classification, age_offset=0.0, speaker_count=None):
    """Return the subgroup results of a study whose older half scores `age_offset` higher."""
    rng = np.random.default_rng(seed)
    speaker_count = speaker_count or rng.integers(30, 150)
    speakers = np.arange(speaker_count).repeat(rng.integers(1, rng.integers(2, 5), speaker_count))
    ages, speaker_noise, labels = rng.normal(size=(3, speaker_count))[:, speakers]
    if is_classification:
        labels = (labels > rng.uniform(0, 0.8)).astype(float)
    sites = rng.choice(list("abcd")[: rng.integers(2, 5)], speaker_count)[speakers]
    ground_truth = make_ground_truth(labels, speakers, age=ages.tolist(), site=sites.tolist())
    noise = rng.uniform(0.2, 0.8) * (speaker_noise + rng.normal(0, 0.5, len(speakers)))
    values = (labels + noise + age_offset * (ages > np.median(ages)))[:, None]
    if is_classification:
        ground_truth = replace(ground_truth, classes=["healthy", "ill"], has_positive=True)
        values = scipy.special.expit(np.hstack([0.5 - values, values - 0.5]))
    rows = np.arange(len(speakers))
    predictions = Predictions(rows, np.full(len(rows), "test"), values, np.full(values.shape, 0.5))
    results = Results(["voice", "mean"], ground_truth.classes)
    bootstrap = SpeakerBootstrap(ground_truth, rows, 100, seed)
    add_subgroup_results(results, bootstrap, {"voice": predictions}, "test")
    return results


@pytest.mark.parametrize("is_classification", [False, True])
def test_equal_subgroups_rarely_have_gap(is_classification):
    studies = [evaluate_generated_study(seed, is_classification) for seed in range(60)]
    assert all(results.subgroup_gaps for results in studies)
    assert sum(bool(describe_subgroup_gaps(results, "voice", "test")) for results in studies) <= 6


@pytest.mark.parametrize(
    ("is_classification", "expected_text"),
    [(False, "Mean error differs by age"), (True, "Specificity differs by age")],
)
def test_offset_between_subgroups_is_gap(is_classification, expected_text):
    results = evaluate_generated_study(0, is_classification, age_offset=0.7, speaker_count=200)
    text = " ".join(describe_subgroup_gaps(results, "voice", "test"))
    assert expected_text in text
    assert "AUC" not in text
    assert "site" not in text
