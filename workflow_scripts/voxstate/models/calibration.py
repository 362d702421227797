"""Conversion of scores to class probabilities, calibrated on validation speakers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from voxstate.core.feature_matrix import factorize
from voxstate.core.speaker_weights import compute_effective_weights

PRIOR_LOG_SLOPE_SD = 0.7
PRIOR_CENTER_SD = 0.5  # in standard deviations of the scores


@dataclass(frozen=True)
class Calibration:
    """softmax(log prior + slope × (score - center)), so a score at the center gives the prior."""

    type_tag: ClassVar[str] = "calibration"

    prior: np.ndarray  # (classes,) fractions of the training speakers
    center: np.ndarray  # (classes,)
    slope: float

    def predict_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return the probabilities (recordings, classes) for `scores` (recordings, outputs)."""
        logits = np.log(self.prior) + self.slope * (_expand_binary_scores(scores) - self.center)
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True))


def _expand_binary_scores(scores: np.ndarray) -> np.ndarray:
    """Return `scores` with one column for each class."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def predict_classes(probabilities: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return for each row the class of highest `probabilities` / `prior`, which maximizes UAR.

    A tie goes to the most frequent class.
    """
    return np.asarray(np.argmax(probabilities / prior + 1e-6 * prior, axis=1))


def fit_calibration(
    scores: np.ndarray, labels: np.ndarray, speakers: np.ndarray, prior: np.ndarray
) -> Calibration:
    """Fit a calibration to validation `scores` (recordings, outputs) and class indices `labels`.

    Recordings are weighted by their `speakers`, and classes by their fractions `prior`. Gaussian
    priors on the log slope and the centers regularize a fit to few speakers.
    """
    class_scores = _expand_binary_scores(scores)
    if class_scores.std(axis=0).max() < 1e-12:
        return Calibration(prior, class_scores[0], 0.0)
    labels = labels.astype(int)
    # The class weights must equal `prior`, or `predict_classes` would favor the heavier class.
    weights = compute_effective_weights(factorize(speakers))
    weights *= weights.sum() * prior[labels] / np.bincount(labels, weights)[labels]
    score_means = np.average(class_scores, axis=0, weights=weights)
    score_variances = np.average((class_scores - score_means) ** 2, axis=0, weights=weights)
    score_std = float(np.sqrt(score_variances.mean()))
    prior_slope = max(1.0, 0.15 / score_std)  # 1 suits scores that estimate the ±1 targets
    is_true_class = labels[:, None] == np.arange(len(prior))
    precisions = np.append(PRIOR_LOG_SLOPE_SD**-2, np.full(len(prior), PRIOR_CENTER_SD**-2))

    def build_calibration(parameters: np.ndarray) -> Calibration:
        center = score_means + score_std * parameters[1:]
        return Calibration(prior, center, float(prior_slope * np.exp(parameters[0])))

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        calibration = build_calibration(parameters)
        probabilities = calibration.predict_probabilities(scores)
        # The addend bounds the loss of an outlier, which would otherwise flatten the slope.
        likelihoods = probabilities[is_true_class] + 1e-12
        row_factors = weights * (1 - 1e-12 / likelihoods)
        score_gradient = calibration.slope * row_factors[:, None] * (probabilities - is_true_class)
        gradient = np.append(
            np.sum(score_gradient * (class_scores - calibration.center)),
            -score_std * score_gradient.sum(axis=0),
        )
        prior_gradient = precisions * parameters
        loss = parameters @ prior_gradient / 2 - weights @ np.log(likelihoods)
        return float(loss), prior_gradient + gradient

    solution = scipy.optimize.minimize(compute_loss, np.zeros(len(prior) + 1), jac=True)
    return build_calibration(solution.x)
