from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from helpers.training_sets import (
    EXACT_SOLVER_SETTINGS,
    make_training_data,
    make_training_set,
    replace_features,
)
from voxstate.models.multikernel import fit_multikernel, train_multikernel
from voxstate.models.ordinal import (
    FOLD_COUNT,
    MAX_THRESHOLD_COUNT,
    choose_thresholds,
    encode_ordinal_targets,
    fit_ordinal_regressor,
)


def compute_ordinal_and_direct_mse(rng, make_labels, **solver_overrides):
    training_set = make_training_set(rng, rows=400)
    test_matrix = rng.normal(size=(1000, 6)).astype("f4")
    training_set = replace(training_set, labels=make_labels(training_set.matrix))
    settings = {"learn_rows": 200, **EXACT_SOLVER_SETTINGS, **solver_overrides}
    ordinal_result = fit_multikernel(make_training_data(training_set), **settings)
    direct_result = train_multikernel(training_set, **settings)
    return [
        np.mean((result.predictor.predict(test_matrix)[0, :, 0] - make_labels(test_matrix)) ** 2)
        for result in (ordinal_result, direct_result)
    ]


def simulate_estimates(rng, speaker_count, rows_per_speaker=1):
    """Return the arguments of `fit_ordinal_regressor`: noisy estimates, equal within a speaker."""
    labels = np.clip(3 * rng.normal(size=speaker_count), 0, 4).round().repeat(rows_per_speaker)
    targets = encode_ordinal_targets(labels, choose_thresholds(labels))
    noise = rng.normal(0, 0.7, (speaker_count, 1)).repeat(rows_per_speaker, axis=0)
    estimates = targets + noise * targets.std(axis=0)
    speakers = np.arange(speaker_count).repeat(rows_per_speaker)
    return targets, np.arange(len(labels)), estimates, speakers


@pytest.mark.parametrize("solver_overrides", [{}, {"exact_rows": 300, "landmarks": 200}])
def test_ordinal_regression_reduces_error_on_bounded_scale(rng, solver_overrides):
    def make_ratings(matrix):
        return np.clip(4 * matrix[:, 0] + rng.normal(0, 0.3, len(matrix)), 0, 4).round()

    ordinal_mse, direct_mse = compute_ordinal_and_direct_mse(rng, make_ratings, **solver_overrides)
    assert ordinal_mse < 0.75 * direct_mse


def test_ordinal_regression_preserves_nearly_exact_estimate(rng):
    ordinal_mse, direct_mse = compute_ordinal_and_direct_mse(
        rng, lambda matrix: matrix[:, 0].astype(float)
    )
    assert ordinal_mse < 1.05 * direct_mse


def test_expected_label_matches_sklearn_with_many_speakers(rng):
    factors = rng.normal(size=(20000, 3))
    labels = np.digitize(factors.sum(axis=1) + rng.logistic(size=20000), [-1, 1]) ** 2
    targets = encode_ordinal_targets(labels, choose_thresholds(labels))
    rows = np.arange(20000)
    estimates = targets.mean(axis=0) + factors * [1, 0.3, 0.2]
    regressor, _ = fit_ordinal_regressor(targets, rows, estimates, rows)
    expected = 0
    for indicator_column, label_step in ((1, 1), (2, 3)):
        inputs = estimates[:, [0, indicator_column]]
        reference = LogisticRegression(alpha=1e-9, tol=1e-9).fit(
            inputs, targets[:, indicator_column]
        )
        expected += label_step * reference.predict_proba(inputs)[:, 1]
    scores = replace(regressor, mixing_weight=1.0).predict(estimates)
    np.testing.assert_allclose(scores[:, 0], expected, atol=0.005)


def test_speaker_labels_affect_their_validation_scores_only_through_mixing_weight(rng):
    targets, rows, estimates, speakers = simulate_estimates(rng, 40, 5)

    def compute_corrections(target_order):
        regressor, scores = fit_ordinal_regressor(targets[target_order], rows, estimates, speakers)
        return (scores[:, 0] - estimates[:, 0]) / regressor.mixing_weight

    # Permuting the labels among speakers 0, 5, 10... leaves the grade means unchanged.
    in_fold = speakers % FOLD_COUNT == 0
    permuted_rows = rows.copy()
    permuted_rows[in_fold] = np.roll(rows[in_fold], 5)
    corrections = compute_corrections(rows)
    permuted_corrections = compute_corrections(permuted_rows)
    np.testing.assert_allclose(corrections[in_fold], permuted_corrections[in_fold], atol=1e-6)
    assert abs(corrections - permuted_corrections)[~in_fold].max() > 0.05


def test_validation_error_matches_test_error(rng):
    targets, rows, estimates, speakers = simulate_estimates(rng, 4000)
    regressor, validation_scores = fit_ordinal_regressor(
        targets, rows[:2000], estimates[:2000], speakers[:2000]
    )
    validation_mse = np.mean((validation_scores - targets[:2000, :1]) ** 2)
    test_mse = np.mean((regressor.predict(estimates[2000:]) - targets[2000:, :1]) ** 2)
    assert validation_mse == pytest.approx(test_mse, rel=0.15)
    assert test_mse < 0.7 * np.mean((estimates - targets)[2000:, 0] ** 2)


def test_nine_recordings_of_one_speaker_have_weight_of_three_speakers(rng):
    targets, rows, estimates, speakers = simulate_estimates(rng, 10)
    ninefold_rows = rows.repeat(9)
    threefold_rows = rows.repeat(3)
    regressor, _ = fit_ordinal_regressor(
        targets, ninefold_rows, estimates[ninefold_rows], speakers[ninefold_rows]
    )
    expected, _ = fit_ordinal_regressor(
        targets, threefold_rows, estimates[threefold_rows], np.arange(30)
    )
    np.testing.assert_allclose(regressor.coefficients, expected.coefficients, atol=1e-4)


def test_anticorrelated_estimates_get_zero_slopes(rng):
    targets, rows, _, speakers = simulate_estimates(rng, 300)
    estimates = 2 * targets.mean(axis=0) - targets
    regressor, _ = fit_ordinal_regressor(targets, rows, estimates, speakers)
    assert np.all(regressor.coefficients[:, 1:] == 0)


def test_error_stays_bounded_with_few_homogeneous_validation_speakers(rng):
    labels = np.maximum(rng.normal(size=400) - 1, 0)
    targets = encode_ordinal_targets(labels, choose_thresholds(labels))
    estimates = targets + rng.normal(0, 0.2, (400, 1)) * targets.std(axis=0)
    rows = np.flatnonzero(labels == 0)[:5].repeat(200)
    estimates[rows] *= 0.05
    regressor, _ = fit_ordinal_regressor(targets, rows, estimates[rows], rows)
    scores = regressor.predict(estimates)[:, 0]
    assert np.mean((scores - labels) ** 2) < 1.5 * np.mean((estimates[:, 0] - labels) ** 2)


@pytest.mark.parametrize("specs", [[], [{"name": "select", "counts": [3]}]])
def test_scores_are_equivariant_to_affine_label_changes(rng, specs):
    training_set = make_training_set(rng, rows=60)

    def predict_training_rows(labels):
        training_data = make_training_data(replace(training_set, labels=labels), specs)
        result = fit_multikernel(training_data, learn_rows=60, **EXACT_SOLVER_SETTINGS)
        return result.predictor.predict(training_data.transform_all().matrix)

    scores = predict_training_rows(training_set.labels)
    rescaled_scores = predict_training_rows(1000 * training_set.labels + 70)
    np.testing.assert_allclose((rescaled_scores - 70) / 1000, scores, atol=1e-3)


@pytest.mark.parametrize("value_count", [1, 2, 3, 40])
def test_choose_thresholds_leaves_no_grade_empty_with_tied_labels(rng, value_count):
    for _ in range(20):
        labels = rng.choice(value_count, 30, p=rng.dirichlet(np.full(value_count, 0.3))) / 4
        thresholds = choose_thresholds(labels)
        grades = encode_ordinal_targets(labels, thresholds)[:, 1:].sum(axis=1)
        assert set(grades) == set(range(len(thresholds) + 1))
        assert (np.ptp(labels) > 0) <= len(thresholds) <= MAX_THRESHOLD_COUNT


def test_constant_features_give_scores_near_mean_label(rng):
    training_set = replace_features(make_training_set(rng, rows=60), matrix=np.zeros((60, 6), "f4"))
    labels = training_set.labels
    result = fit_multikernel(
        make_training_data(training_set), learn_rows=60, **EXACT_SOLVER_SETTINGS
    )
    scores = result.predictor.predict(training_set.matrix)
    np.testing.assert_allclose(scores, labels.mean(), atol=0.1 * labels.std())
