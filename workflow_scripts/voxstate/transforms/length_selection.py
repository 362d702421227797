"""Decide whether a model can do without the features that grow with a recording's length.

With them, two joined sentences score as one slow sentence. But length can be real signal, as where
a learner's halting reading takes longer, so cross-validation within the training set decides.
"""

import numpy as np
import scipy

from voxstate.core.feature_matrix import compute_group_means, factorize
from voxstate.core.sharded import subsample_evenly
from voxstate.core.training_set import TrainingSet
from voxstate.features.acoustic.length_features import find_length_features
from voxstate.transforms.scaling import fit_standardize

# With fewer speakers, the test below misses a real gain, and every feature adds accuracy. The
# features then stay, and only the lower limit for splitting a recording applies.
MIN_SPEAKERS_TO_DROP = 100
MAX_ROWS = 1500
FOLD_COUNT = 5
Z_SCORE_CLIP = 3
RIDGE = 0.5  # added to a linear kernel whose diagonal is about 1
MIN_ERROR_REDUCTION = 0.02  # of the mean squared error
MIN_T_STATISTIC = 2


def can_ignore_length(training_set: TrainingSet) -> bool:
    """Return whether `training_set` has length features, and they do not clearly help."""
    names = training_set.features.names
    is_named = names != ""
    is_length_feature = find_length_features(names[is_named])
    if not is_length_feature.any():
        return False
    rows = subsample_evenly(np.arange(len(training_set.labels)), MAX_ROWS)
    index = np.ix_(rows, is_named)
    matrix = training_set.matrix[index]
    z_scores = np.nan_to_num(fit_standardize(matrix, Z_SCORE_CLIP).transform(matrix))
    z_scores /= np.sqrt(is_named.sum())
    other_z_scores = z_scores[:, ~is_length_feature]
    speakers = factorize(training_set.speakers[rows])
    targets = training_set.targets[rows]
    errors_with = _compute_speaker_errors(z_scores @ z_scores.T, targets, speakers)
    errors_without = _compute_speaker_errors(other_z_scores @ other_z_scores.T, targets, speakers)
    reductions = errors_without - errors_with
    standard_error = reductions.std(ddof=1) / np.sqrt(len(reductions))
    threshold = max(MIN_T_STATISTIC * standard_error, MIN_ERROR_REDUCTION * errors_without.mean())
    return bool(reductions.mean() <= threshold)


def _compute_speaker_errors(
    kernel: np.ndarray, targets: np.ndarray, speakers: np.ndarray
) -> np.ndarray:
    """Return each speaker's mean squared error from cross-validated kernel ridge regression."""
    errors = np.zeros(len(targets))
    folds = speakers % FOLD_COUNT
    for fold in np.unique(folds):
        is_train = folds != fold
        offset = targets[is_train].mean(axis=0)
        covariance = kernel[np.ix_(is_train, is_train)] + RIDGE * np.eye(is_train.sum())
        coefficients = scipy.linalg.solve(covariance, targets[is_train] - offset, assume_a="pos")
        predictions = kernel[np.ix_(~is_train, is_train)] @ coefficients + offset
        errors[~is_train] = np.sum((predictions - targets[~is_train]) ** 2, axis=1)
    return compute_group_means(errors, speakers)
