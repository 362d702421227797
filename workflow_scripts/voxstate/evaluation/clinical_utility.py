"""Clinical utility metrics: calibration, predictive values, net benefit and agreement.

`weights` is always (1 + resamples, n): the bootstrap weight of each of n items.
"""

import numpy as np
import scipy

from voxstate.core.feature_matrix import factorize
from voxstate.core.speaker_weights import compute_speaker_weights
from voxstate.evaluation.bootstrap import Estimate, SpeakerBootstrap, compute_estimates
from voxstate.models.intervals import fit_intervals

COVERAGE_FOLD_COUNT = 5
DECISION_THRESHOLDS = np.linspace(0.02, 0.9, 45)
NEWTON_ITERATIONS = 12
MAX_INTERCEPT_STEP = 2  # in log odds; an undamped Newton step diverges for a large intercept


@np.errstate(divide="ignore", invalid="ignore")
def compute_binary_metrics(
    probabilities: np.ndarray,
    predicted_positive: np.ndarray,
    is_positive: np.ndarray,
    weights: np.ndarray,
    prevalence: float | None,
) -> dict[str, Estimate]:
    """Return the Brier score, calibration intercept and slope, F1, PPV and NPV under `weights`.

    `probabilities` of the positive class and the masks `predicted_positive` and `is_positive`
    are (n,). The predictive values assume `prevalence`, or if it is None, that of the sample.
    """

    def compute_mean(values: np.ndarray) -> np.ndarray:
        return weights @ values / weights.sum(axis=1)

    sample_prevalence = compute_mean(is_positive)
    sample_true_positives = compute_mean(predicted_positive & is_positive)
    sensitivity = sample_true_positives / sample_prevalence
    specificity = compute_mean(~predicted_positive & ~is_positive) / (1 - sample_prevalence)
    # As fractions of a population with the assumed prevalence.
    positives = sample_prevalence if prevalence is None else prevalence
    true_positives = sensitivity * positives
    true_negatives = specificity * (1 - positives)
    metrics = {
        "brier": compute_mean((probabilities - is_positive) ** 2),
        "intercept": compute_calibration_intercept(probabilities, is_positive, weights),
        "slope": compute_calibration_slope(probabilities, is_positive, weights),
        "f1": 2 * sample_true_positives / (compute_mean(predicted_positive) + sample_prevalence),
        "ppv": true_positives / (true_positives + 1 - positives - true_negatives),
        "npv": true_negatives / (true_negatives + positives - true_positives),
    }
    return compute_estimates(metrics)


def compute_multiclass_metrics(
    probabilities: np.ndarray,
    predicted_classes: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
) -> dict[str, Estimate]:
    """Return the multiclass Brier score and the macro F1 under the bootstrap `weights`.

    `probabilities` is (n, classes). `predicted_classes` and `labels` are (n,) class indices.
    """
    class_indices = np.arange(probabilities.shape[1])
    is_true = labels[:, None] == class_indices
    is_predicted = predicted_classes[:, None] == class_indices
    brier = weights @ np.sum((probabilities - is_true) ** 2, axis=1) / weights.sum(axis=1)
    true_positives = weights @ (is_true & is_predicted)
    denominators = weights @ is_true + weights @ is_predicted
    f1 = np.nanmean(2 * true_positives / np.where(denominators > 0, denominators, np.nan), axis=1)
    return compute_estimates({"brier": brier, "f1": f1})


@np.errstate(all="ignore")
def compute_calibration_intercept(
    probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the calibration-in-the-large of `probabilities` for each row of `weights`.

    It is the intercept of a logistic regression of `is_positive` with their logit as the offset:
    negative where they are too high. It is NaN for a resample with one class.
    """
    logits = scipy.special.logit(probabilities.clip(1e-9, 1 - 1e-9))
    intercept = np.zeros(len(weights))
    for _ in range(NEWTON_ITERATIONS):
        fitted = scipy.special.expit(intercept[:, None] + logits)
        gradient = np.sum(weights * (is_positive - fitted), axis=1)
        step = gradient / np.sum(weights * fitted * (1 - fitted), axis=1)
        intercept += step.clip(-MAX_INTERCEPT_STEP, MAX_INTERCEPT_STEP)
    return np.where(abs(step) < 1e-3, intercept, np.nan)


@np.errstate(all="ignore")
def compute_calibration_slope(
    probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the slope of a logistic regression of `is_positive` on the logit of `probabilities`.

    Newton's method fits all rows of `weights` at once. The slope is NaN where it does not
    converge, which happens if the classes are perfectly separated.
    """
    logits = scipy.special.logit(probabilities.clip(1e-9, 1 - 1e-9))
    logits = logits - logits.mean()
    intercept = np.zeros((len(weights), 1))
    slope = np.zeros((len(weights), 1))
    for _ in range(NEWTON_ITERATIONS):
        fitted = scipy.special.expit(intercept + slope * logits)
        residuals = weights * (is_positive - fitted)
        curvatures = weights * fitted * (1 - fitted)
        # Index 0 is the intercept, and index 1 the slope.
        gradient_0 = np.sum(residuals, axis=1, keepdims=True)
        gradient_1 = np.sum(residuals * logits, axis=1, keepdims=True)
        hessian_00 = np.sum(curvatures, axis=1, keepdims=True)
        hessian_01 = np.sum(curvatures * logits, axis=1, keepdims=True)
        hessian_11 = np.sum(curvatures * logits**2, axis=1, keepdims=True)
        determinant = hessian_00 * hessian_11 - hessian_01 * hessian_01
        slope_step = (hessian_00 * gradient_1 - hessian_01 * gradient_0) / determinant
        intercept += (gradient_0 - hessian_01 * slope_step) / hessian_00
        slope += slope_step
    return np.where(abs(slope_step) < 1e-3, slope, np.nan)[:, 0]


def shift_probabilities(
    probabilities: np.ndarray, training_prevalence: np.ndarray | float, prevalence: float
) -> np.ndarray:
    """Move `probabilities` from `training_prevalence` to `prevalence`, by Bayes' rule."""
    logit_shift = scipy.special.logit(prevalence) - scipy.special.logit(training_prevalence)
    logits = scipy.special.logit(probabilities)
    return np.asarray(scipy.special.expit(logits + logit_shift))


def compute_net_benefit(
    probabilities: np.ndarray,
    is_positive: np.ndarray,
    training_prevalence: np.ndarray | float,
    prevalence: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the net benefit of the model and of treating everyone, at DECISION_THRESHOLDS.

    `probabilities` assume `training_prevalence`, a scalar or (n,). They are first shifted to
    `prevalence`, or if that is None, to the prevalence of the mask `is_positive`.
    """
    positives = float(is_positive.mean()) if prevalence is None else prevalence
    shifted = shift_probabilities(probabilities, training_prevalence, positives)
    is_treated = shifted[:, None] >= DECISION_THRESHOLDS
    true_positive_rates = is_treated[is_positive].mean(axis=0)
    false_positive_rates = is_treated[~is_positive].mean(axis=0)
    costs = (1 - positives) * DECISION_THRESHOLDS / (1 - DECISION_THRESHOLDS)
    return positives * true_positive_rates - costs * false_positive_rates, positives - costs


def compute_agreement_metrics(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> dict[str, Estimate]:
    """Return the Bland-Altman bias and limits of `scores` against `labels`, under `weights`."""
    errors = scores - labels
    count = len(errors)
    normalized_weights = weights / weights.sum(axis=1, keepdims=True)
    bias = normalized_weights @ errors
    variance = np.maximum(normalized_weights @ errors**2 - bias**2, 0) * count / max(count - 1, 1)
    half_width = 1.96 * np.sqrt(variance)
    return compute_estimates({"bias": bias, "lower": bias - half_width, "upper": bias + half_width})


def compute_cross_validated_coverage(
    scores: np.ndarray, labels: np.ndarray, speaker_codes: np.ndarray, weights: np.ndarray
) -> dict[str, Estimate]:
    """Return as "coverage" the fraction of `labels` within 90% intervals around `scores`.

    The intervals are cross-validated over `speaker_codes`. The result is empty with too few.
    """
    if speaker_codes.max() + 1 < 2 * COVERAGE_FOLD_COUNT:
        return {}
    is_covered = np.empty(len(scores))
    for fold in range(COVERAGE_FOLD_COUNT):
        is_test = speaker_codes % COVERAGE_FOLD_COUNT == fold
        intervals = fit_intervals(scores[~is_test], labels[~is_test], speaker_codes[~is_test])
        half_widths = [intervals.compute_half_width(score) for score in scores[is_test]]
        is_covered[is_test] = abs(scores - labels)[is_test] <= half_widths
    return compute_estimates({"coverage": weights @ is_covered / weights.sum(axis=1)})


def compute_interval_coverage(
    bootstrap: SpeakerBootstrap, bounds: np.ndarray, level: str
) -> np.ndarray:
    """Return the bootstrapped fraction of the labels of `bootstrap` within `bounds` (rows, 2).

    Each unit of `level`, which is "recording", "visit" or "speaker", has equal weight.
    """
    unit_codes = {
        "recording": bootstrap.rows,
        "visit": bootstrap.ground_truth.visit_codes[bootstrap.rows],
        "speaker": bootstrap.speaker_codes,
    }[level]
    row_weights = compute_speaker_weights(factorize(unit_codes))
    is_covered = (bounds[:, 0] <= bootstrap.labels) & (bootstrap.labels <= bounds[:, 1])
    covered_weights = np.bincount(bootstrap.speaker_codes, row_weights * is_covered)
    total_weights = np.bincount(bootstrap.speaker_codes, row_weights)
    counts = bootstrap.resample_counts
    return np.asarray((counts @ covered_weights) / (counts @ total_weights))
