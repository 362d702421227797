"""Feature selection by Pearson correlation with the target (Grósz et al., section 4)."""

import math
from collections.abc import Iterable

import numpy as np

from voxstate.core.validation_score import compute_validation_score
from voxstate.transforms.scaling import compute_column_moments

MAX_SWEEP_ROWS = 6000  # the Gram matrix grows with its square


def _standardize_targets(targets: np.ndarray) -> np.ndarray:
    return (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-12)


def rank_columns(matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the column indices of `matrix` by descending |r| with `targets` (rows, outputs).

    With several outputs, a column's largest |r| is used.
    """
    means, stds = compute_column_moments(matrix)
    standardized_targets = _standardize_targets(targets).astype(np.float32)
    covariances = abs((matrix - means).T @ standardized_targets).max(axis=1)
    return np.argsort(-covariances / np.where(stds > 0, stds, np.inf), kind="stable")


def score_feature_counts(
    matrix: np.ndarray,
    targets: np.ndarray,
    splits: Iterable[tuple[np.ndarray, np.ndarray]],
    counts: list[int],
    c: float,
    choose_by: str,
) -> list[float]:
    """Return, for each of `counts`, the validation score of a linear nu-SVR on so many columns.

    The columns of `matrix` are ranked against `targets` (rows, outputs) within each of the
    (training indices, validation indices) `splits`. `c` is the SVR's regularization parameter,
    and `choose_by` names the metric.
    """
    from sklearn.svm import NuSVR

    standardized_targets = _standardize_targets(targets)
    targets_by_split = []
    predictions_by_split = []
    for train_indices, validation_indices in splits:
        train_indices = train_indices[:: math.ceil(len(train_indices) / MAX_SWEEP_ROWS)]
        ranking = rank_columns(matrix[train_indices], targets[train_indices])
        predictions_by_count = []
        for count in counts:
            columns = ranking[:count]
            train_index = np.ix_(train_indices, columns)
            validation_index = np.ix_(validation_indices, columns)
            train_matrix = matrix[train_index]
            validation_matrix = matrix[validation_index]
            gram = train_matrix @ train_matrix.T
            validation_kernel = validation_matrix @ train_matrix.T
            predictions_by_output = [
                NuSVR(kernel="precomputed", C=c).fit(gram, output).predict(validation_kernel)
                for output in standardized_targets[train_indices].T
            ]
            predictions_by_count.append(np.column_stack(predictions_by_output))
        targets_by_split.append(standardized_targets[validation_indices])
        predictions_by_split.append(predictions_by_count)
    validation_targets = np.vstack(targets_by_split)
    return [
        compute_validation_score(predictions, validation_targets, choose_by)
        for predictions in np.concatenate(predictions_by_split, axis=1)
    ]
