from dataclasses import replace

import numpy as np
import pytest
import scipy.optimize
from sklearn.gaussian_process.kernels import RBF

from helpers.training_sets import (
    EXACT_SOLVER_SETTINGS,
    make_training_data,
    make_training_set,
    replace_features,
)
from voxstate.core.kernels import compute_squared_distances
from voxstate.models.kernel_weights import SpeakerBlocks, compute_validation_loss
from voxstate.models.mean import MeanEstimator
from voxstate.models.multikernel import fit_multikernel, train_multikernel


def make_two_source_set(rng):
    return replace_features(make_training_set(rng, rows=60), blocks=np.repeat(["a_x", "b_x"], 3))


def train_exact_model(training_set, learn_rows=60):
    return train_multikernel(training_set, learn_rows=learn_rows, **EXACT_SOLVER_SETTINGS)


def test_closed_form_validation_scores_match_refitting(rng):
    training_set = make_two_source_set(rng)
    result = train_exact_model(training_set)
    hyperparameters = result.selected_hyperparameters
    weights = np.array(list(hyperparameters["weights"].values()))
    kernel = np.zeros((60, 60))
    for weight, matrix in zip(
        weights, np.hsplit(training_set.matrix.astype(float), 2), strict=True
    ):
        length_scale = (matrix.var(axis=0).sum() / weights.sum()) ** 0.5
        kernel += weight / weights.sum() * RBF(length_scale)(matrix)
    is_same_speaker = training_set.speakers[:, None] == training_set.speakers
    covariance = kernel + hyperparameters["noise"] * np.eye(60)
    covariance += hyperparameters["speaker"] * is_same_speaker
    offset = training_set.labels.mean()
    centered_labels = training_set.labels - offset
    for is_validation in is_same_speaker[::5]:
        is_train = ~is_validation
        dual = np.linalg.solve(covariance[is_train][:, is_train], centered_labels[is_train])
        expected = kernel[is_validation][:, is_train] @ dual + offset
        scores = result.validation_scores[0, is_validation, 0]
        np.testing.assert_allclose(scores, expected, atol=1e-5)
    expected = kernel @ np.linalg.solve(covariance, centered_labels) + offset
    scores = result.predictor.predict(training_set.matrix)[0, :, 0]
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_validation_loss_gradient_matches_finite_differences(rng):
    training_set = make_training_set(rng, rows=40)
    group_matrices = np.hsplit(training_set.matrix, 2)
    distances = np.stack(
        [compute_squared_distances(matrix, matrix) / 6 for matrix in group_matrices]
    )
    speaker_blocks = SpeakerBlocks(np.minimum(training_set.speakers, 5))

    def compute_loss(log_parameters):
        return compute_validation_loss(
            log_parameters, distances, training_set.targets, speaker_blocks
        )

    log_parameters = rng.normal(-1, 0.3, 4)
    expected = scipy.optimize.approx_fprime(log_parameters, lambda point: compute_loss(point)[0])
    _, gradient = compute_loss(log_parameters)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)


@pytest.mark.parametrize("model_type", ["mean", "exact", "nystrom"])
def test_speaker_with_most_recordings_does_not_dominate_predictions(rng, model_type):
    speakers = np.repeat(np.arange(30), [120] + [2] * 29)
    labels = np.append(60, rng.normal(20, 5, 29))[speakers]
    training_set = make_training_set(rng, rows=len(speakers), columns=30)
    training_data = make_training_data(replace(training_set, labels=labels, speakers=speakers))
    if model_type == "mean":
        result = MeanEstimator().fit(training_data, training_set.matrix)
    elif model_type == "exact":
        result = fit_multikernel(training_data, learn_rows=500, **EXACT_SOLVER_SETTINGS)
    else:
        result = fit_multikernel(
            training_data, learn_rows=500, exact_rows=100, landmarks=100, seed=0
        )
    # The mean label is 47 over recordings, and 21 over speakers.
    assert 18 < result.predictor.predict(rng.normal(size=(300, 30))).mean() < 26


def test_informative_feature_group_gets_higher_weight(rng):
    feature_groups = np.repeat(["signal", "noise"], [2, 38])
    training_set = replace_features(make_training_set(rng, columns=40), blocks=feature_groups)
    weights = train_exact_model(training_set, learn_rows=200).selected_hyperparameters["weights"]
    assert weights["signal"] > 3 * weights["noise"]


def test_feature_groups_of_one_source_have_correlated_weights(rng):
    training_set = make_training_set(rng, columns=42)

    def compute_noise_weight_fraction(noise_source):
        noise_groups = [f"{noise_source}_{column % 20}" for column in range(40)]
        feature_groups = np.array(["voice_a", "voice_b", *noise_groups])
        result = train_exact_model(replace_features(training_set, blocks=feature_groups))
        weights = list(result.selected_hyperparameters["weights"].values())
        return sum(weights[2:]) / sum(weights)

    assert compute_noise_weight_fraction("noise") < 0.8 * compute_noise_weight_fraction("voice")


@pytest.mark.parametrize("column_index", [0, 3, 6])
def test_constant_feature_group_does_not_change_model(rng, column_index):
    training_set = make_two_source_set(rng)
    test_matrix = rng.normal(size=(9, 7)).astype("f4")
    padded_set = replace_features(
        training_set,
        matrix=np.insert(training_set.matrix, column_index, 1.5, axis=1),
        blocks=np.insert(training_set.features.blocks, column_index, "c_x"),
        names=np.insert(training_set.features.names, column_index, ""),
    )
    unpadded = train_exact_model(training_set)
    padded = train_exact_model(padded_set)
    expected_weights = unpadded.selected_hyperparameters["weights"]
    assert padded.selected_hyperparameters["weights"] == pytest.approx(expected_weights)
    expected = unpadded.predictor.predict(np.delete(test_matrix, column_index, axis=1))
    np.testing.assert_allclose(padded.predictor.predict(test_matrix), expected, atol=1e-6)


def test_constant_features_predict_mean_label(rng):
    training_set = make_two_source_set(rng)
    training_set.matrix[:] = 0
    scores = train_exact_model(training_set).predictor.predict(training_set.matrix + 1)
    np.testing.assert_allclose(scores, training_set.labels.mean(), atol=1e-6)


def test_feature_selection_does_not_leak_into_validation_scores(rng):
    training_set = make_training_set(rng, columns=2000)
    labels = rng.normal(size=200)
    training_set = replace(training_set, labels=labels, validation_splits=training_set.speakers % 5)
    training_data = make_training_data(training_set, [{"name": "select", "counts": [20]}])
    result = fit_multikernel(training_data, learn_rows=200, **EXACT_SOLVER_SETTINGS)
    assert (
        np.corrcoef(result.validation_scores[0, :, 0], labels[result.validation_rows])[0, 1] < 0.2
    )
