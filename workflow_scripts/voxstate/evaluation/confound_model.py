"""A model that predicts the target from confounds only.

It must be flexible: any confound effect that it misses is attributed to the voice.
"""

import itertools
from collections import Counter

import numpy as np

from voxstate.core.feature_matrix import factorize, get_group_indices
from voxstate.core.kernels import compute_gaussian_kernel, compute_squared_distances
from voxstate.core.speaker_weights import compute_speaker_weights
from voxstate.models.lowrank import NystromApproximation
from voxstate.models.pools import TrainingLabels

HINGE_SCALE = 0.5  # the prior s.d. of a hinge's coefficient, relative to a linear term's
MAX_CATEGORY_COUNT = 50
FOLD_COUNT = 5
MIN_RELATIVE_LIKELIHOOD = 0.01  # cross-fitting skips less likely candidates
RIDGE_PENALTIES = (30.0, 2.0, 0.3)  # in units of one speaker's weight
# The prior variance of a smooth function of all confounds, relative to a linear term's.
KERNEL_VARIANCES = (0.0, 8.0)
KERNEL_WIDTH = 2.0  # in standard deviations
LANDMARK_COUNT = 100


def predict_from_confounds(
    columns: list[np.ndarray],
    train_rows: np.ndarray,
    train_labels: TrainingLabels,
    cross_fit: bool = False,
) -> np.ndarray:
    """Fit `train_labels` on `train_rows` of `columns`, and return (all rows, outputs) scores.

    The model averages ridge regressions, with and without a kernel term for nonlinearities and
    interactions, by their marginal likelihood. All speakers have equal weight. With `cross_fit`,
    the scores of `train_rows` are from fits that exclude their speakers.
    """
    features, is_kernel_feature = _build_features(columns, train_rows)
    weights = compute_speaker_weights(train_labels.speakers)
    train_features = features[train_rows]
    feature_means = np.average(train_features, axis=0, weights=weights)
    features -= feature_means
    target_mean = np.average(train_labels.targets, axis=0, weights=weights)
    targets = train_labels.targets - target_mean
    weighted_features = features[train_rows].T * weights
    gram = weighted_features @ features[train_rows]
    cross_products = weighted_features @ targets
    total_sum_of_squares = weights @ np.sum(targets**2, axis=1) + 1e-12
    identity = np.eye(len(gram))

    # One entry per candidate regression.
    prior_variances = []
    coefficients = []
    log_likelihoods = []
    for penalty, kernel_variance in itertools.product(RIDGE_PENALTIES, KERNEL_VARIANCES):
        prior_variance = np.where(is_kernel_feature, kernel_variance, 1)[:, None] / penalty
        system_matrix = identity + prior_variance * gram
        solution = np.linalg.solve(system_matrix, prior_variance * cross_products)
        residual_sum_of_squares = total_sum_of_squares - np.sum(solution * cross_products)
        deviance = weights.sum() * np.log(residual_sum_of_squares)
        log_determinant = np.linalg.slogdet(system_matrix).logabsdet
        prior_variances.append(prior_variance)
        coefficients.append(solution)
        log_likelihoods.append(-len(target_mean) / 2 * (deviance + log_determinant))
    likelihoods = np.exp(log_likelihoods - np.max(log_likelihoods))
    scores = features @ np.average(coefficients, axis=0, weights=likelihoods) + target_mean
    if not cross_fit:
        return np.asarray(scores)

    candidates = np.flatnonzero(likelihoods > MIN_RELATIVE_LIKELIHOOD)
    for indices in get_group_indices(factorize(train_labels.speakers) % FOLD_COUNT):
        rows = train_rows[indices]
        fold_gram = gram - weighted_features[:, indices] @ features[rows]
        fold_cross_products = cross_products - weighted_features[:, indices] @ targets[indices]
        fold_coefficients = [
            np.linalg.solve(
                identity + prior_variances[candidate] * fold_gram,
                prior_variances[candidate] * fold_cross_products,
            )
            for candidate in candidates
        ]
        mean_coefficients = np.average(fold_coefficients, axis=0, weights=likelihoods[candidates])
        scores[rows] = features[rows] @ mean_coefficients + target_mean
    return np.asarray(scores)


def _build_features(
    columns: list[np.ndarray], train_rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the kernel, linear and hinge features of `columns`, and a mask of the first kind."""
    encoded_columns = [_encode_column(column, train_rows) for column in columns]
    linear_features = np.hstack([linear for linear, _ in encoded_columns])
    hinge_features = np.hstack([hinges for _, hinges in encoded_columns])
    kernel_features = _compute_kernel_features(linear_features, train_rows)
    features = np.hstack([kernel_features, linear_features, hinge_features])
    return features, np.arange(features.shape[1]) < kernel_features.shape[1]


def _encode_column(column: np.ndarray, train_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear and the hinge features of `column`, each with a row per recording.

    Categories are one-hot encoded. A number gives its z-score and a missing-value indicator, and
    a hinge at each tertile.
    """
    no_hinges = np.zeros((len(column), 0))
    train_values = column[train_rows]
    if column.dtype.kind == "U":
        category_counts = Counter(train_values.tolist()).most_common(MAX_CATEGORY_COUNT)
        one_hot = np.column_stack([column == category for category, _ in category_counts])
        return one_hot.astype(float), no_hinges

    is_missing = np.isnan(column)
    train_values = train_values[np.isfinite(train_values)]
    if len(train_values) < 2 or not np.ptp(train_values):
        return is_missing[:, None].astype(float), no_hinges
    clipped = np.clip(column, train_values.min(), train_values.max())
    z_scores = np.nan_to_num((clipped - train_values.mean()) / train_values.std())
    knots = np.quantile(z_scores[train_rows], [1 / 3, 2 / 3])
    hinges = np.maximum(z_scores[:, None] - knots, 0)
    return np.column_stack([z_scores, is_missing]), HINGE_SCALE * hinges


def _compute_kernel_features(inputs: np.ndarray, train_rows: np.ndarray) -> np.ndarray:
    """Return (recordings, landmarks) Nyström features of a Gaussian kernel on `inputs`."""
    nystrom = NystromApproximation(np.unique(inputs[train_rows], axis=0), LANDMARK_COUNT, seed=0)
    squared_distances = compute_squared_distances(inputs, nystrom.landmarks)
    kernel = compute_gaussian_kernel(squared_distances, KERNEL_WIDTH)
    return np.asarray(kernel @ nystrom.compute_feature_map(KERNEL_WIDTH))
