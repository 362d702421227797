import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from helpers.training_sets import EXACT_SOLVER_SETTINGS, make_training_data, make_training_set
from voxstate.models.gpr import draw_hyperparameters, fit_gpr, train_gpr_ensemble


def train_exact_ensemble(training_set, hyperparameters, variance_at):
    return train_gpr_ensemble(
        training_set.matrix,
        training_set.targets,
        hyperparameters,
        variance_at=variance_at,
        **EXACT_SOLVER_SETTINGS,
    )


def test_gpr_means_and_variances_match_sklearn(rng):
    training_set = make_training_set(rng)
    test_matrix = rng.normal(size=(20, 6)).astype("f4")
    hyperparameters = draw_hyperparameters(
        training_set.matrix, training_set.targets, 5, "relative", seed=0
    )
    ensemble, variances = train_exact_ensemble(training_set, hyperparameters, test_matrix)
    label_mean = training_set.labels.mean()
    for (amplitude, width, noise), scores, variance in zip(
        hyperparameters, ensemble.predict(test_matrix), variances, strict=True
    ):
        reference = GaussianProcessRegressor(
            amplitude**2 * RBF(width / 2**0.5), alpha=noise**2, optimizer=None
        )
        reference.fit(training_set.matrix, training_set.labels - label_mean)
        expected_mean, expected_std = reference.predict(test_matrix, return_std=True)
        np.testing.assert_allclose(scores[:, 0], expected_mean + label_mean, atol=1e-4)
        np.testing.assert_allclose(variance, expected_std**2, atol=1e-4)


@pytest.mark.parametrize("range_type", ["relative", "absolute"])
def test_mixed_precision_solver_matches_float64_solver(rng, range_type):
    training_set = make_training_set(rng, classes=3).select_rows(np.arange(220) % 200)
    matrix = training_set.matrix
    hyperparameters = draw_hyperparameters(matrix, training_set.targets, 40, range_type, seed=0)
    mixed_precision, _ = train_exact_ensemble(training_set, hyperparameters, variance_at=None)
    float64, _ = train_exact_ensemble(training_set, hyperparameters, variance_at=matrix[:1])
    scores = mixed_precision.predict(matrix)
    expected = float64.predict(matrix)
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert not np.array_equal(scores, expected)


def test_fit_gpr_drops_poor_members_and_tolerates_duplicate_rows(rng):
    training_set = make_training_set(rng)
    result = fit_gpr(
        make_training_data(training_set.select_rows(np.tile(np.arange(200), 2))),
        training_set.matrix[:5],
        members=40,
        hyperparameters="absolute",
        margin=0.05,
        choose_by="rmse",
        **EXACT_SOLVER_SETTINGS,
    )
    metrics = result.selected_hyperparameters["validation"]
    selected_members = result.selected_hyperparameters["survivors"]
    assert 0 < len(selected_members) < 40
    assert metrics[selected_members].min() > np.delete(metrics, selected_members).max()
    assert np.isfinite(metrics).all()
    assert np.isfinite(result.variances).all()
