import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from voxstate.models.fusion import compute_borda_count, fit_fusion


def test_borda_count_with_ties_matches_known_values():
    scores = np.array([[5, 1, 5, 3], [0.1, 0.2, 0.3, 0.1]])
    assert compute_borda_count(scores[..., None])[:, 0].tolist() == [1, 1, 2.5, 0.5]


@given(arrays(float, (3, 8, 1), elements=st.integers(-3, 3)))
def test_borda_count_equals_minimum_rank_minus_one(scores):
    expected = scipy.stats.rankdata(scores, "min", axis=1).mean(axis=0) - 1
    np.testing.assert_allclose(compute_borda_count(scores), expected)


def test_average_fusion_weights_estimators_equally_regardless_of_member_count():
    scores_by_estimator = [np.full((9, 2, 1), 1.0), np.full((1, 2, 1), 3.0)]
    fusion = fit_fusion("average", scores_by_estimator, np.ones((2, 1)), np.ones(1))
    assert fusion.fuse_scores(scores_by_estimator).tolist() == [[2], [2]]


@pytest.mark.parametrize("method", ["borda", "borda_reference"])
def test_borda_fusion_maps_ranks_to_label_units(rng, method):
    validation_targets, test_targets = rng.uniform(20, 60, (2, 300, 1))
    validation_scores = np.stack([validation_targets**3, np.log(validation_targets)])
    fusion = fit_fusion(
        method, [validation_scores], validation_targets, validation_targets.mean(axis=0)
    )
    test_scores = np.stack([test_targets**3, np.log(test_targets)])
    fused = fusion.fuse_scores([test_scores])
    assert abs(fused - test_targets).mean() < 2
    is_batch_independent = np.allclose(fusion.fuse_scores([test_scores[:, :1]]), fused[:1])
    assert is_batch_independent == (method == "borda_reference")
