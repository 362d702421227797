"""LDA, WCCN and NAP: linear transforms that suppress the variation within groups of rows."""

import numpy as np

from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import compute_group_means, factorize
from voxstate.transforms.fitted import Projection, SubspaceRemoval

EIGENVALUE_FLOOR = 1e-2  # relative to the mean within-group variance


def _normalize_signs(axes: np.ndarray) -> np.ndarray:
    """Make each column's largest entry positive, since LAPACK's eigenvector signs are arbitrary."""
    largest_entries = axes[abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return axes * np.sign(largest_entries)


def _compute_principal_axes(matrix: np.ndarray) -> np.ndarray:
    """Return eigenvectors of matrixᵀ matrix as columns, by descending nonzero eigenvalue."""
    is_wide = matrix.shape[1] > len(matrix)
    eigenvalues, eigenvectors = np.linalg.eigh(matrix @ matrix.T if is_wide else matrix.T @ matrix)
    nonzero_indices = np.flatnonzero(eigenvalues > 1e-10 * eigenvalues[-1])[::-1]
    axes = eigenvectors[:, nonzero_indices]
    if is_wide:
        axes = matrix.T @ axes / np.sqrt(eigenvalues[nonzero_indices])
    return _normalize_signs(axes)


def _subtract_group_means(matrix: np.ndarray, group_codes: np.ndarray, method: str) -> np.ndarray:
    """Return the within-group deviations. If there are none, raise InputError naming `method`."""
    group_count = group_codes.max() + 1
    if len(matrix) == group_count:
        raise InputError(
            f"{method} needs groups with more than one vector each, got {len(matrix)} vectors in "
            f"{group_count} groups. Set windows.seconds below the recordings' duration, or choose "
            "another grouping."
        )
    deviations = matrix - compute_group_means(matrix, group_codes)[group_codes]
    if abs(deviations).max() <= 1e-6 * np.ptp(matrix, axis=0).max():
        raise InputError(
            f"{method} needs vectors that vary within a group, but they are identical within each "
            f"of the {group_count} groups. Choose another grouping, or remove {method.lower()} "
            "from transforms."
        )
    return np.asarray(deviations)


def _compute_whitening_matrix(matrix: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Return the (columns, rank) map that whitens `deviations`, highest-variance axes first."""
    span_basis = None
    if matrix.shape[1] >= len(matrix):  # the covariance is unknown outside the data's span
        span_basis = _compute_principal_axes(matrix - matrix.mean(axis=0, dtype=np.float64))
        deviations = deviations @ span_basis
    eigenvalues, axes = np.linalg.eigh(deviations.T @ deviations)
    eigenvalues = np.maximum(eigenvalues, EIGENVALUE_FLOOR * eigenvalues.mean() + 1e-20)
    whitening = (_normalize_signs(axes) / np.sqrt(eigenvalues))[:, ::-1]
    return np.asarray(whitening if span_basis is None else span_basis @ whitening)


def fit_wccn(matrix: np.ndarray, groups: np.ndarray) -> Projection:
    """Fit within-class covariance normalization to `matrix`, with one of `groups` for each row.

    The within-group covariance, averaged over the groups, becomes the identity.
    """
    group_codes = factorize(groups)
    group_sizes = np.bincount(group_codes)
    row_weights = 1 / np.sqrt(group_sizes[group_codes] * len(group_sizes))
    deviations = _subtract_group_means(matrix, group_codes, "WCCN") * row_weights[:, None]
    return Projection(matrix.mean(axis=0), _compute_whitening_matrix(matrix, deviations))


def fit_lda(matrix: np.ndarray, groups: np.ndarray, dimensions: int) -> Projection:
    """Whiten `matrix` within `groups`, and keep the `dimensions` most discriminant directions.

    G groups give only G - 1 discriminant directions, which is scikit-learn's limit. Further ones
    are the axes of largest within-group variance, orthogonalized against the preceding ones.
    """
    group_codes = factorize(groups)
    mean = matrix.mean(axis=0, dtype=np.float64)
    deviations = _subtract_group_means(matrix, group_codes, "LDA") / np.sqrt(len(matrix))
    whitening = _compute_whitening_matrix(matrix, deviations)
    max_dimensions = whitening.shape[1]
    if dimensions > max_dimensions:
        raise InputError(
            f"lda.dimensions is {dimensions}, but {len(matrix)} vectors of {matrix.shape[1]} "
            f"dimensions allow at most {max_dimensions}."
        )
    group_offsets = compute_group_means(matrix, group_codes) - mean
    weighted_offsets = group_offsets * np.sqrt(np.bincount(group_codes))[:, None]
    discriminant_axes = _compute_principal_axes(weighted_offsets @ whitening)
    basis = np.linalg.qr(np.hstack([discriminant_axes, np.eye(max_dimensions, dimensions)])).Q
    return Projection(mean.astype(np.float32), whitening @ basis[:, :dimensions])


def fit_nap(matrix: np.ndarray, recording_ids: np.ndarray, dimensions: int) -> SubspaceRemoval:
    """Fit nuisance attribute projection to `matrix`, whose rows are windows of `recording_ids`.

    It removes the `dimensions` directions of largest variance within a recording.
    """
    axes = _compute_principal_axes(_subtract_group_means(matrix, factorize(recording_ids), "NAP"))
    max_dimensions = min(axes.shape[1], matrix.shape[1] - 1)
    if dimensions > max_dimensions:
        raise InputError(
            f"nap.dimensions is {dimensions}, but these windows allow at most {max_dimensions}."
        )
    return SubspaceRemoval(axes[:, :dimensions].astype(np.float32))
