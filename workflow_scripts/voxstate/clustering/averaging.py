"""Shrinkage of each score toward the mean of its cluster."""

from dataclasses import dataclass, field

import numpy as np

from voxstate.core.feature_matrix import compute_group_means, factorize


@dataclass(frozen=True)
class ClusterAssignment:
    """The speaker cluster of each recording."""

    ids: np.ndarray  # (recordings,)
    clusters: np.ndarray  # (recordings,) integer codes
    features: list[str] = field(default_factory=list)  # selected by the greedy search, if it ran


def shrink_to_cluster_mean(
    scores: np.ndarray, clusters: np.ndarray, shrinkage: float
) -> np.ndarray:
    """Return `scores` (recordings, outputs) moved toward the means of their `clusters`.

    A `shrinkage` of 0 leaves them unchanged, and 1 gives every recording its cluster's mean.
    """
    cluster_codes = factorize(clusters)
    cluster_means = compute_group_means(scores, cluster_codes)[cluster_codes]
    return np.asarray((1 - shrinkage) * scores + shrinkage * cluster_means)


def fit_shrinkage(scores: np.ndarray, targets: np.ndarray, speakers: np.ndarray) -> float:
    """Return the least-squares shrinkage of validation `scores` within `speakers`, in [0, 1].

    It is 1 if `targets` are constant within each speaker.
    """
    score_deviations = scores - shrink_to_cluster_mean(scores, speakers, 1.0)
    target_deviations = targets - shrink_to_cluster_mean(targets, speakers, 1.0)
    slope = np.sum(score_deviations * target_deviations) / (np.sum(score_deviations**2) + 1e-12)
    return float(np.clip(round(1 - slope, 6), 0, 1))
