"""Ordinal regression: a score as the expected label, from the probabilities P(label > threshold).

The features that separate mild from moderate need not separate moderate from severe, and a scale
has a floor and a ceiling. So a model also estimates the indicator of each threshold, and logistic
regressions, fitted on validation speakers, convert those estimates to probabilities. A grade is
the range of labels between two adjacent thresholds.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import scipy

from voxstate.core.feature_matrix import compute_group_means, factorize
from voxstate.core.speaker_weights import compute_effective_weights

MAX_THRESHOLD_COUNT = 10
FOLD_COUNT = 5
PRIOR_SLOPE = 1.0  # in logits per standard deviation of a target
PRIOR_SD = np.array([1.0, 1.5, 1.5])  # of a logistic regression's intercept and two slopes
HALF_WEIGHT_SPEAKER_COUNT = 20  # validation speakers at which the mixing weight can reach 0.5
PRIOR_SD_MIXING_WEIGHT = 0.25


@dataclass(frozen=True)
class OrdinalRegressor:
    """A map from estimates of the label and of the threshold indicators to one score."""

    type_tag: ClassVar[str] = "ordinal_regressor"

    # (thresholds, 3): the intercept, and the slopes of the label's and the indicator's estimate
    coefficients: np.ndarray
    grade_means: np.ndarray  # (thresholds + 1,) the mean label of each grade
    mixing_weight: float = 1.0  # of the expected label, against the direct estimate

    def predict(self, estimates: np.ndarray) -> np.ndarray:
        """Return scores (..., 1) in label units for `estimates` of `encode_ordinal_targets`."""
        direct_scores = estimates[..., :1]
        intercepts, label_slopes, indicator_slopes = self.coefficients.T
        logits = intercepts + label_slopes * direct_scores + indicator_slopes * estimates[..., 1:]
        probabilities = (1 + np.tanh(logits / 2)) / 2
        expected_labels = self.grade_means[0] + probabilities @ np.diff(self.grade_means)[:, None]
        return np.asarray(direct_scores + self.mixing_weight * (expected_labels - direct_scores))


def choose_thresholds(labels: np.ndarray) -> np.ndarray:
    """Return up to MAX_THRESHOLD_COUNT ascending values that split `labels` near even quantiles."""
    values, counts = np.unique(labels, return_counts=True)
    if len(values) < 2:
        return values[:0]
    cumulative_fractions = np.cumsum(counts)[:-1] / len(labels)
    quantiles = (np.arange(MAX_THRESHOLD_COUNT) + 0.5) / MAX_THRESHOLD_COUNT
    nearest_indices = abs(cumulative_fractions - quantiles[:, None]).argmin(axis=1)
    return np.asarray(values[np.unique(nearest_indices)])


def encode_ordinal_targets(labels: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return (rows, 1 + thresholds): `labels`, then the indicators of exceeding `thresholds`."""
    return np.column_stack([labels, labels[:, None] > thresholds]).astype(float)


def fit_ordinal_regressor(
    targets: np.ndarray, validation_rows: np.ndarray, estimates: np.ndarray, speakers: np.ndarray
) -> tuple[OrdinalRegressor, np.ndarray]:
    """Fit an ordinal regressor to `estimates` of the `validation_rows` of ordinal `targets`.

    The estimates must be from models that were trained without their `speakers`. Also return the
    (validation rows, 1) scores, for which the logistic regressions are cross-validated too.
    """
    grades = targets[:, 1:].sum(axis=1).astype(int)
    grade_means = compute_group_means(targets[:, 0], grades)
    target_means = targets.mean(axis=0)
    target_stds = targets.std(axis=0)
    speaker_codes = factorize(speakers)
    row_weights = compute_effective_weights(speaker_codes)

    def fit_weighted_regressor(weights: np.ndarray) -> OrdinalRegressor:
        coefficients = []
        for indicator_column in range(1, len(grade_means)):
            columns = [0, indicator_column]
            coefficients.append(
                _fit_logistic_regression(
                    inputs=estimates[:, columns],
                    is_above=targets[validation_rows, indicator_column],
                    weights=weights,
                    means=target_means[columns],
                    stds=target_stds[columns],
                )
            )
        return OrdinalRegressor(np.array(coefficients), grade_means)

    direct_scores = estimates[:, 0]
    corrections = np.empty(len(validation_rows))
    for fold in range(FOLD_COUNT):
        in_fold = speaker_codes % FOLD_COUNT == fold
        fold_scores = fit_weighted_regressor(row_weights * ~in_fold).predict(estimates[in_fold])
        corrections[in_fold] = fold_scores[:, 0] - direct_scores[in_fold]
    residuals = targets[validation_rows, 0] - direct_scores
    speaker_count = speaker_codes.max() + 1
    mixing_weight = _fit_mixing_weight(corrections, residuals, row_weights, speaker_count)
    regressor = replace(fit_weighted_regressor(row_weights), mixing_weight=mixing_weight)
    return regressor, (direct_scores + mixing_weight * corrections)[:, None]


def _fit_mixing_weight(
    corrections: np.ndarray, residuals: np.ndarray, row_weights: np.ndarray, speaker_count: int
) -> float:
    """Return the ridge slope of `residuals` on `corrections`, capped by `speaker_count`.

    If the direct estimate is nearly exact, the grades are too coarse, and the slope is small.
    """
    max_weight = 1 - HALF_WEIGHT_SPEAKER_COUNT / (speaker_count + HALF_WEIGHT_SPEAKER_COUNT)
    penalty = np.mean(residuals**2) / PRIOR_SD_MIXING_WEIGHT**2
    numerator = row_weights @ (corrections * residuals) + penalty * max_weight
    denominator = row_weights @ corrections**2 + penalty
    return float(np.clip(numerator / denominator, 0, max_weight))


def _fit_logistic_regression(
    inputs: np.ndarray,
    is_above: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    stds: np.ndarray,
) -> np.ndarray:
    """Return the intercept and slopes of a logistic regression of `is_above` on (rows, 2) `inputs`.

    The prior is scaled by the `means` and `stds` of all targets, as a few validation speakers can
    be very similar. The slopes are nonnegative, because cross-validated estimates without signal
    are anticorrelated with the labels. scikit-learn supports neither the prior mean nor the bounds.
    """
    design_matrix = np.column_stack([np.ones(len(inputs)), (inputs - means) / stds])
    prior_mean = np.array([scipy.special.logit(means[1]), PRIOR_SLOPE, PRIOR_SLOPE])

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design_matrix @ coefficients
        prior_gradient = (coefficients - prior_mean) / PRIOR_SD**2
        penalty = prior_gradient @ (coefficients - prior_mean) / 2
        loss = weights @ (np.logaddexp(0, logits) - is_above * logits) + penalty
        gradient = design_matrix.T @ (weights * (scipy.special.expit(logits) - is_above))
        return loss, gradient + prior_gradient

    bounds = [(None, None), (0, None), (0, None)]
    solution = scipy.optimize.minimize(compute_loss, prior_mean, jac=True, bounds=bounds, tol=1e-12)
    slopes = solution.x[1:] / stds
    return np.array([solution.x[0] - slopes @ means, *slopes])
