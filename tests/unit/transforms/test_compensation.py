import numpy as np
import pytest
import scipy.linalg
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from voxstate.core.errors import InputError
from voxstate.transforms.compensation import fit_lda, fit_nap, fit_wccn


def make_grouped_matrix(rng, group_count, group_size, column_count):
    groups = np.repeat(np.arange(group_count), group_size)
    mixing = np.eye(column_count) + 0.2 * rng.normal(size=(column_count, column_count))
    group_means = 2 * rng.normal(size=(group_count, column_count))
    matrix = group_means[groups] + rng.normal(size=(len(groups), column_count)) @ mixing
    return matrix.astype("f4"), groups


def compute_within_covariance(matrix, groups):
    return np.mean([np.cov(matrix[groups == group].T, bias=True) for group in set(groups)], axis=0)


def test_wccn_whitens_mean_within_group_covariance(rng):
    matrix, groups = make_grouped_matrix(rng, 5, 40, 6)
    matrix = matrix[25:]  # unequal group sizes
    groups = groups[25:]
    transformed = fit_wccn(matrix, groups).transform(matrix)
    np.testing.assert_allclose(compute_within_covariance(transformed, groups), np.eye(6), atol=1e-3)


def test_lda_subspace_matches_sklearn(rng):
    matrix, groups = make_grouped_matrix(rng, 4, 50, 8)
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(matrix, groups).scalings_
    for dimensions in (1, 3):
        directions = fit_lda(matrix, groups, dimensions).directions
        assert scipy.linalg.subspace_angles(directions, expected[:, :dimensions]).max() < 1e-3


def test_two_class_lda_gives_several_whitened_dimensions(rng):
    matrix, groups = make_grouped_matrix(rng, 2, 100, 8)
    transformed = fit_lda(matrix, groups, 5).transform(matrix)
    np.testing.assert_allclose(compute_within_covariance(transformed, groups), np.eye(5), atol=1e-3)
    np.testing.assert_allclose(transformed[groups == 0, 1:].mean(axis=0), 0, atol=1e-3)


def test_nap_removes_principal_within_recording_directions(rng):
    matrix, recording_ids = make_grouped_matrix(rng, 10, 20, 7)
    deviations = matrix - np.repeat(matrix.reshape(10, 20, 7).mean(axis=1), 20, axis=0)
    axes = PCA(2).fit(deviations).components_
    expected = matrix - matrix @ axes.T @ axes
    transformed = fit_nap(matrix, recording_ids, 2).transform(matrix)
    np.testing.assert_allclose(transformed, expected, atol=1e-3)


def test_compensation_handles_fewer_rows_than_columns(rng):
    matrix, groups = make_grouped_matrix(rng, 4, 3, 50)
    test_matrix = rng.normal(size=(5, 50)).astype("f4")
    for projection in (fit_lda(matrix, groups, 3), fit_wccn(matrix, groups)):
        assert abs(projection.transform(test_matrix)).max() < 100
    with pytest.raises(InputError, match="allow at most 11"):
        fit_lda(matrix, groups, 40)
    with pytest.raises(InputError, match="more than one vector"):
        fit_nap(matrix, np.arange(12), 2)


def test_lda_rejects_groups_without_variance(rng):
    speakers = np.arange(6).repeat(2)
    with pytest.raises(InputError, match="LDA needs vectors that vary within a group"):
        fit_lda(rng.normal(size=(6, 4))[speakers], speakers, 2)
