from dataclasses import replace
from functools import partial

import numpy as np

from helpers.training_sets import EXACT_SOLVER_SETTINGS, make_training_data, replace_features
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.core.training_set import TrainingSet
from voxstate.models.gated_mixture import append_augmentations, fit_gated_mixture
from voxstate.models.multikernel import fit_multikernel


def test_gated_mixture_corrects_and_detects_covariate_shift(rng):
    """The shift affects the most informative columns, and some uninformative ones."""
    loadings = np.append(np.linspace(1, 0.3, 20), np.zeros(20))
    shift = np.zeros(40)
    shift[:8] = 2
    shift[-8:] = 2

    def simulate_speakers(count):
        labels = rng.normal(size=count)
        return labels, (labels[:, None] * loadings + rng.normal(size=(count, 40))).astype("f4")

    def apply_shift(matrix):
        return (matrix + shift * rng.uniform(0.7, 1.3, (len(matrix), 1))).astype("f4")

    train_labels, train_matrix = simulate_speakers(150)
    test_labels, test_matrix = simulate_speakers(400)
    speakers = np.arange(150)
    features = FeatureMatrix.from_matrix(speakers, train_matrix, "a")
    originals = TrainingSet(features, train_labels, 0, speakers, speakers % 5)
    augmented_set = replace_features(originals, matrix=apply_shift(train_matrix))
    combined_set, row_slices = append_augmentations(originals, [augmented_set])
    training_data = replace(make_training_data(originals), raw=combined_set)
    fit_estimator = partial(fit_multikernel, learn_rows=300, components=10, **EXACT_SOLVER_SETTINGS)
    mixture = fit_gated_mixture(fit_estimator, training_data, row_slices).predictor

    def transform_matrix(matrix):
        test_features = FeatureMatrix.from_matrix(np.arange(400), matrix, "a")
        return training_data.pipeline.transform(test_features).matrix

    def compute_rmse(predictor, matrix):
        scores = predictor.predict(transform_matrix(matrix))[0, :, 0]
        return np.sqrt(np.mean((scores - test_labels) ** 2))

    def compute_detection_rate(matrix):
        probabilities = mixture.detector.predict_probabilities(transform_matrix(matrix))
        return np.mean(probabilities > mixture.detector.threshold)

    clean_predictor = mixture.clean_predictor
    shifted_matrix = apply_shift(test_matrix)
    assert compute_rmse(mixture, test_matrix) < 1.05 * compute_rmse(clean_predictor, test_matrix)
    assert compute_rmse(mixture, shifted_matrix) < 0.6 * compute_rmse(
        clean_predictor, shifted_matrix
    )
    assert compute_detection_rate(test_matrix) < 0.08
    assert compute_detection_rate(shifted_matrix) > 0.9
