"""Fusion of ensemble members' scores: first within each estimator, then across estimators."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

MIN_RANK_CORRELATION = 0.05  # keeps the map to label units increasing if validation scores are poor


def compute_borda_count(scores: np.ndarray) -> np.ndarray:
    """Return the number of recordings that score strictly lower, averaged over the members.

    `scores` is (members, recordings, outputs), and the result is (recordings, outputs).
    """
    # scipy.stats.rankdata is no faster, takes 0.4 s to import, and cannot rank against references.
    return _count_lower_scores(scores, np.sort(scores, axis=1))


def _count_lower_scores(scores: np.ndarray, sorted_references: np.ndarray) -> np.ndarray:
    """Return the mean count of lower reference scores. Members cycle over `sorted_references`."""
    total_counts = np.zeros(scores.shape[1:])
    for member, member_scores in enumerate(scores):
        for output in range(member_scores.shape[1]):
            reference = sorted_references[member % len(sorted_references), :, output]
            total_counts[:, output] += np.searchsorted(reference, member_scores[:, output])
    return total_counts / len(scores)


def _compute_batch_quantiles(scores_by_estimator: list[np.ndarray]) -> np.ndarray:
    """Return each recording's quantile within the batch, averaged over the estimators."""
    quantiles = [
        (compute_borda_count(scores) + 0.5) / max(scores.shape[1], 1)
        for scores in scores_by_estimator
    ]
    return np.asarray(np.mean(quantiles, axis=0))


@dataclass(frozen=True)
class Fusion:
    """A fitted map from the scores of all ensemble members to one score for each recording."""

    type_tag: ClassVar[str] = "fusion"

    method: str  # average, borda or borda_reference
    reference_scores: list[np.ndarray]  # borda_reference: each estimator's sorted validation scores
    slope: np.ndarray  # (outputs,) from quantiles to target units
    offset: np.ndarray  # (outputs,) the score at the median
    bounds: list[float] | None = None  # the minimum and maximum of a fused score

    def fuse_scores(self, scores_by_estimator: list[np.ndarray]) -> np.ndarray:
        """Fuse `scores_by_estimator`, each (members, recordings, outputs), over the members."""
        if self.method == "average":
            fused = np.mean([scores.mean(axis=0) for scores in scores_by_estimator], axis=0)
        else:
            fused = self.offset + self.slope * (self._compute_quantiles(scores_by_estimator) - 0.5)
        return np.clip(fused, self.bounds[0], self.bounds[1]) if self.bounds else fused

    def _compute_quantiles(self, scores_by_estimator: list[np.ndarray]) -> np.ndarray:
        if self.method == "borda":
            return _compute_batch_quantiles(scores_by_estimator)
        quantiles = [
            _count_lower_scores(scores, references) / references.shape[1]
            for scores, references in zip(scores_by_estimator, self.reference_scores, strict=True)
        ]
        return np.mean(quantiles, axis=0)


def fit_fusion(
    method: str,
    validation_scores: list[np.ndarray],
    validation_targets: np.ndarray,
    target_mean: np.ndarray,
) -> Fusion:
    """Fit a fusion by `method` to each estimator's `validation_scores` and `validation_targets`.

    Quantiles map to target units along a line through `target_mean` (outputs,), so that the fused
    scores have the same correlations as the Borda count.
    """
    centered_quantiles = _compute_batch_quantiles(validation_scores) - 0.5
    centered_targets = validation_targets - validation_targets.mean(axis=0)
    covariance = (centered_quantiles * centered_targets).mean(axis=0)
    # Quantiles are uniform, with a standard deviation of 1 / √12.
    min_slope = MIN_RANK_CORRELATION * (validation_targets.std(axis=0) + 1e-6) * np.sqrt(12)
    slope = np.maximum(covariance / (centered_quantiles.var(axis=0) + 1e-3), min_slope)
    reference_scores = []
    if method == "borda_reference":
        reference_scores = [np.sort(scores, axis=1) for scores in validation_scores]
    return Fusion(method, reference_scores, slope, target_mean)
