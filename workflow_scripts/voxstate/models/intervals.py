"""90% prediction intervals, from the errors on validation speakers.

Errors are usually heteroscedastic: a single width would be too narrow for the severe cases of a
rating, and too wide for the mild ones. So each error is normalized by those of similar scores.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from voxstate.core.feature_matrix import compute_group_means, factorize, get_group_indices
from voxstate.core.speaker_weights import compute_speaker_weights

COVERAGE = 0.9
JOINT_RECORDING_COUNTS = (1, 2, 4, 8, 16)
MIN_SPEAKERS = 10  # to calibrate the interval for a recording count above 1
MAX_LEVEL_COUNT = 5
PRIOR_SPEAKERS = 3  # a pseudo-count at each level, with the overall mean error
MIN_CORRELATION = 0.3  # of scores and labels, for more than one level


@dataclass(frozen=True)
class PredictionIntervals:
    """Half-widths in label units, which are interpolated linearly between the score `levels`."""

    type_tag: ClassVar[str] = "prediction_intervals"

    levels: list[float]  # ascending scores
    recording_half_widths: list[float]  # (levels,)
    recording_counts: list[int]  # the numbers of recordings for which joint scores are calibrated
    joint_half_widths: list[list[float]]  # (recording counts, levels) for a speaker's mean label
    is_nonnegative: bool  # whether all labels were, as on most clinical scales

    def compute_interval(
        self,
        score: float,
        joint_count: int = 0,
        interval_scale: float = 1.0,
        label_scale: list[float] | None = None,
    ) -> tuple[float, float]:
        """Return the lower and upper bound, which always contain `score`.

        The half-width for `joint_count` is multiplied by `interval_scale`. The bounds are within
        `label_scale`, the declared [minimum, maximum]; without one, `is_nonnegative` applies.
        """
        half_width = interval_scale * self.compute_half_width(score, joint_count)
        minimum, maximum = label_scale or (0.0 if self.is_nonnegative else -np.inf, np.inf)
        low = max(score - half_width, min(score, minimum))
        high = min(score + half_width, max(score, maximum))
        return low, high

    def compute_half_width(self, score: float, joint_count: int = 0) -> float:
        """Return the half-width at `score`.

        `joint_count` is the number of recordings in a speaker's joint score, or 0 for the score of
        one recording.
        """
        half_widths = self.recording_half_widths
        if joint_count:
            count_index = int(np.searchsorted(self.recording_counts, joint_count, "right")) - 1
            half_widths = self.joint_half_widths[count_index]
        return float(np.interp(score, self.levels, half_widths))


def clip_to_scale(scores: np.ndarray, scale: list[float] | None) -> np.ndarray:
    """Return `scores` within `scale`, which is [minimum, maximum], or unchanged if it is None."""
    return scores if scale is None else np.clip(scores, scale[0], scale[1])


def fit_intervals(
    predictions: np.ndarray, labels: np.ndarray, speakers: np.ndarray
) -> PredictionIntervals:
    """Fit split-conformal intervals to `predictions` of `labels`, both (recordings,).

    The predictions must be from models that were trained without their `speakers`.
    """
    speaker_codes = factorize(speakers)
    levels = _choose_levels(predictions, labels)
    speaker_labels = compute_group_means(labels, speaker_codes)
    speaker_sizes = np.bincount(speaker_codes)
    predictions_by_speaker = [predictions[rows] for rows in get_group_indices(speaker_codes)]
    recording_counts = [
        count
        for count in JOINT_RECORDING_COUNTS
        if count == 1 or np.sum(speaker_sizes >= count) >= MIN_SPEAKERS
    ]
    joint_half_widths = []
    for count in recording_counts:
        joint_scores = np.concatenate(
            [_average_disjoint_subsets(scores, count) for scores in predictions_by_speaker]
        )
        joint_speakers = np.repeat(np.arange(len(speaker_sizes)), speaker_sizes // count)
        joint_labels = speaker_labels[joint_speakers]
        joint_half_widths.append(
            _fit_half_widths(joint_scores, joint_labels, factorize(joint_speakers), levels)
        )
    return PredictionIntervals(
        levels=levels.tolist(),
        recording_half_widths=_fit_half_widths(predictions, labels, speaker_codes, levels),
        recording_counts=recording_counts,
        joint_half_widths=joint_half_widths,
        is_nonnegative=bool(labels.min() >= 0),
    )


def _average_disjoint_subsets(scores: np.ndarray, subset_size: int) -> np.ndarray:
    """Return the means of strided subsets of `scores`, of `subset_size`. A remainder is dropped."""
    used_count = len(scores) // subset_size * subset_size
    return scores[:used_count].reshape(subset_size, -1).mean(axis=0)


def _choose_levels(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    # Without signal, a cross-validated score is anticorrelated with the label that was left out.
    # Central scores would then appear to have small errors, and new recordings get those scores.
    covariance = np.mean((scores - scores.mean()) * (labels - labels.mean()))
    has_signal = covariance > MIN_CORRELATION * scores.std() * labels.std()
    level_count = MAX_LEVEL_COUNT if has_signal else 1
    return np.asarray(np.unique(np.quantile(scores, (np.arange(level_count) + 0.5) / level_count)))


def _fit_half_widths(
    scores: np.ndarray, labels: np.ndarray, speaker_codes: np.ndarray, levels: np.ndarray
) -> list[float]:
    """Return the error scale at each of `levels`, times the conformal quantile of scaled errors."""
    errors = abs(scores - labels)
    row_weights = compute_speaker_weights(speaker_codes)
    mean_error = np.average(errors, weights=row_weights) or 1.0
    interpolation_weights = np.stack(
        [np.interp(scores, levels, indicator) for indicator in np.eye(len(levels))], axis=1
    )
    speaker_weights = compute_group_means(interpolation_weights, speaker_codes)
    speaker_errors = compute_group_means(
        interpolation_weights * errors[:, None] / mean_error, speaker_codes
    )
    level_weights = speaker_weights.sum(axis=0) + PRIOR_SPEAKERS
    level_errors = speaker_errors.sum(axis=0) + PRIOR_SPEAKERS
    # A speaker's errors are normalized by scales that are estimated without that speaker.
    leave_one_out_scales = (level_errors - speaker_errors) / (level_weights - speaker_weights)
    row_scales = np.sum(interpolation_weights * leave_one_out_scales[speaker_codes], axis=1)
    scaled_errors = errors / row_scales
    sample_size = _estimate_effective_sample_size(scaled_errors, speaker_codes)
    coverage = min(COVERAGE * (sample_size + 1) / sample_size, 1.0)
    quantile = np.quantile(scaled_errors, coverage, weights=row_weights, method="inverted_cdf")
    return (quantile * level_errors / level_weights).tolist()


def _estimate_effective_sample_size(values: np.ndarray, speaker_codes: np.ndarray) -> float:
    """Return how many independent `values` give an equally precise mean: at least one a speaker."""
    speaker_means = compute_group_means(values, speaker_codes)
    variance = compute_group_means((values - speaker_means.mean()) ** 2, speaker_codes).mean()
    sample_size = len(speaker_means) * variance / (speaker_means.var() + 1e-12)
    return float(np.clip(sample_size, len(speaker_means), len(values)))
