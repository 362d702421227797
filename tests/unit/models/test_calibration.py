import numpy as np
import pytest
import scipy.special

from voxstate.models.calibration import fit_calibration
from voxstate.models.pools import TrainingLabels


def test_calibration_recovers_true_probabilities(rng):
    scores = rng.normal(size=(4000, 1))
    expected = scipy.special.expit(3 * scores[:, 0] - 1)
    labels = rng.random(4000) < expected
    calibration = fit_calibration(scores, labels, np.arange(4000), np.bincount(labels) / 4000)
    assert abs(calibration.predict_probabilities(scores)[:, 1] - expected).mean() < 0.02


@pytest.mark.parametrize("recording_counts", [(1, 1), (1, 8), (8, 1)])
def test_calibration_is_independent_of_recordings_per_speaker_in_each_class(rng, recording_counts):
    speaker_classes = np.arange(5000) % 5 // 3
    speakers = np.arange(5000).repeat(np.array(recording_counts)[speaker_classes])
    labels = speaker_classes[speakers]
    prior = TrainingLabels(speakers, labels, speakers, 2).prior
    scores = (labels - 0.5 + rng.normal(size=len(speakers)))[:, None]
    calibration = fit_calibration(scores, labels, speakers, prior)
    assert prior == pytest.approx([0.6, 0.4])
    test_scores = np.linspace(-2, 2, 9)
    expected = 1 / (1 + 0.6 / 0.4 * np.exp(-test_scores))
    probabilities = calibration.predict_probabilities(test_scores[:, None])
    np.testing.assert_allclose(probabilities[:, 1], expected, atol=0.04)


def test_calibration_slope_is_robust_to_one_outlier(rng):
    labels = np.arange(200) % 2
    speakers = np.arange(200)
    prior = np.ones(2) / 2
    scores = (1.4 * labels - 0.7 + rng.normal(0, 0.3, 200))[:, None]
    without_outlier = fit_calibration(scores, labels, speakers, prior)
    with_outlier = fit_calibration(np.vstack([[20], scores[1:]]), labels, speakers, prior)
    assert with_outlier.slope > 0.8 * without_outlier.slope
