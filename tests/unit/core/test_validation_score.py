import numpy as np
import pytest
import scipy.stats

from voxstate.core.validation_score import compute_midranks, compute_validation_score


def test_compute_midranks_matches_scipy(rng):
    values = rng.integers(0, 10, 50).astype(float)
    np.testing.assert_array_equal(compute_midranks(values), scipy.stats.rankdata(values) - 0.5)


def test_validation_score_matches_scipy_spearman(rng):
    scores, targets = rng.integers(0, 10, (2, 50, 1)).astype(float)
    expected = scipy.stats.spearmanr(scores, targets).statistic
    assert compute_validation_score(scores, targets, "spearman") == pytest.approx(expected)
    assert compute_validation_score(np.zeros_like(scores), targets, "spearman") == 0
