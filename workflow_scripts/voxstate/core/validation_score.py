"""The criterion for selecting hyperparameters on validation speakers."""

import numpy as np


def compute_midranks(values: np.ndarray) -> np.ndarray:
    """Return the ranks of `values`, with ties averaged: `scipy.stats.rankdata` minus 0.5."""
    # Importing scipy.stats adds 0.4 s of CPU time to a job, which is more than many training jobs
    # take. rankdata is also 10 times slower for 100 values, and saves only 0.15 ms for 2,000.
    sorted_values = np.sort(values)
    smaller_counts = np.searchsorted(sorted_values, values)
    smaller_or_equal_counts = np.searchsorted(sorted_values, values, side="right")
    return (smaller_counts + smaller_or_equal_counts) / 2


def _compute_spearman(scores: np.ndarray, targets: np.ndarray) -> float:
    if not (np.ptp(scores) and np.ptp(targets)):
        return 0.0
    return float(np.corrcoef(compute_midranks(scores), compute_midranks(targets))[0, 1])


def compute_validation_score(scores: np.ndarray, targets: np.ndarray, choose_by: str) -> float:
    """Return how well `scores` predict `targets`, both (rows, K): 1 is perfect, 0 is chance.

    It is 1 - RMSE / standard deviation if `choose_by` is "rmse", and otherwise the mean of the
    columns' Spearman correlations.
    """
    if choose_by == "rmse":
        mean_squared_error = np.mean((scores - targets) ** 2)
        return float(1 - np.sqrt(mean_squared_error / (targets.var(0).mean() + 1e-12)))
    return float(np.mean(list(map(_compute_spearman, scores.T, targets.T, strict=True))))
