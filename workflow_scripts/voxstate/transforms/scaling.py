"""Column scalers. A constant column is mapped to zero."""

import numpy as np

from voxstate.transforms.fitted import Scaling

COLUMNS_PER_CHUNK = 256
MINMAX_CLIP = 2.0


def compute_column_moments(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard deviation of each column of `matrix`, ignoring NaN.

    Both are 0 for a column that is all NaN.
    """
    means, stds = np.zeros((2, matrix.shape[1]), np.float32)
    for start in range(0, matrix.shape[1], COLUMNS_PER_CHUNK):
        columns = slice(start, start + COLUMNS_PER_CHUNK)
        chunk = matrix[:, columns].astype(np.float64)
        is_missing = np.isnan(chunk)
        value_counts = np.maximum(len(chunk) - is_missing.sum(axis=0), 1)
        chunk[is_missing] = 0
        chunk_means = chunk.sum(axis=0) / value_counts
        chunk -= chunk_means
        chunk[is_missing] = 0
        means[columns] = chunk_means
        stds[columns] = np.sqrt(np.einsum("ij,ij->j", chunk, chunk) / value_counts)
    return means, stds


def _invert_scales(scales: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return 1 / `scales`, and 0 where a scale is within the rounding error of its offset."""
    is_variable = scales > 1e-6 * abs(offsets) + 1e-20
    return np.asarray(is_variable / np.where(is_variable, scales, 1), np.float32)


def fit_standardize(matrix: np.ndarray, clip: float | None) -> Scaling:
    """Return the scaling of `matrix` to z-scores, limited to ±`clip` unless that is None."""
    means, stds = compute_column_moments(matrix)
    return Scaling(means, _invert_scales(stds, means), clip)


def fit_minmax(matrix: np.ndarray) -> Scaling:
    """Return the scaling of `matrix` to [0, 1]. Other rows are limited to ±MINMAX_CLIP."""
    minima = matrix.min(axis=0)
    return Scaling(minima, _invert_scales(matrix.max(axis=0) - minima, minima), MINMAX_CLIP)


def fit_balance(matrix: np.ndarray, feature_groups: np.ndarray) -> Scaling:
    """Return the scaling of `matrix` that gives all feature groups the same total variance.

    `feature_groups` names the group of each column. The mean column variance becomes 1.
    """
    means, stds = compute_column_moments(matrix)
    column_count = len(feature_groups)
    group_names, group_codes = np.unique(feature_groups, return_inverse=True)
    group_scales = np.sqrt(np.bincount(group_codes, stds**2) * len(group_names) / column_count)
    return Scaling(means, _invert_scales(group_scales[group_codes], np.zeros(column_count)))


def standardize_per_corpus(matrix: np.ndarray, corpora: np.ndarray) -> np.ndarray:
    """Return `matrix` as z-scores within each of the rows' `corpora`. Transductive on test rows."""
    standardized = np.empty_like(matrix)
    for corpus in np.unique(corpora):
        in_corpus = corpora == corpus
        corpus_matrix = matrix[in_corpus]
        standardized[in_corpus] = fit_standardize(corpus_matrix, None).transform(corpus_matrix)
    return standardized
