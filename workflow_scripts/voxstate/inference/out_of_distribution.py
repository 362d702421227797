"""Warnings for an input that is unlike the training data, for which the intervals do not hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from voxstate.audio.endpointing import SpeechEndpoints
from voxstate.audio.quality import QUALITY_METRIC_NAMES
from voxstate.audio.speech_types import find_unseen_types
from voxstate.core.feature_matrix import FeatureMatrix, factorize
from voxstate.transforms.fitted import Scaling
from voxstate.transforms.scaling import fit_standardize

TAIL_FRACTION = 0.005  # of the training data lies outside the training range, on each side
# A few long files, or a few whose noise is detected as speech, would widen these ranges too much.
TAIL_FRACTION_OVERRIDES = {"duration": 0.05, "silence": 0.05, "bandwidth": 0.05}

# How far outside its training range a metric must lie to cause a warning.
LENGTH_FACTOR = 1.5
BANDWIDTH_FACTOR = 1.25
DISTANCE_FACTOR = 1.15
NOISE_DB = 5.0
SILENCE_SECONDS = 0.25
PAUSE_FRACTION = 0.1
CLIPPED_FRACTION = 0.005
DROPOUT_SECONDS = 0.25

MAX_Z_SCORE = 6
# The limit for one column of a table. It grows with the column count, because some of thousands
# of columns have heavy tails.
OUTLIER_Z_SCORE = 10
OUTLIER_Z_SCORE_PER_SQRT_COLUMNS = 2.5
MAX_LISTED_COLUMNS = 3

type AudioMetrics = dict[str, float]  # the keys are part of the saved format


@dataclass(frozen=True)
class OutOfDistributionCheck:
    """The ranges of the training data, against which a new input is checked."""

    type_tag: ClassVar[str] = "out_of_distribution_check"

    training_ranges: dict[str, list[float]]  # [low, high] of each audio metric, and of "distance"
    scaling: Scaling
    unseen_speech_types: list[str] = field(default_factory=list)  # these get no score

    @property
    def max_duration_seconds(self) -> float:
        """The trimmed duration above which a recording is far longer than in training."""
        return compute_duration_limit(self.training_ranges["duration"])

    def get_warnings(self, features: FeatureMatrix, metrics: AudioMetrics) -> list[str]:
        """Return the warnings for one input's `features` and `metrics` (empty for a table row)."""
        warnings = list(self._iter_audio_warnings(metrics)) if metrics else []
        distance = np.median(_compute_distances(features, self.scaling))
        if distance > self.training_ranges["distance"][1] * DISTANCE_FACTOR:
            warnings.append("far from the training data")
        return warnings

    def get_dropout_warnings(self, dropout_seconds: float) -> list[str]:
        """Return a warning if `dropout_seconds` of digital silence exceed those in training."""
        training_seconds = self.training_ranges.get("dropped", [0.0])[-1]
        if dropout_seconds > training_seconds + DROPOUT_SECONDS:
            return [f"{dropout_seconds:.1f} s of digital silence cut out"]
        return []

    def get_column_warnings(self, names: list[str], values: np.ndarray) -> list[str]:
        """Return a warning with the `names` of the outliers among one table row's `values`.

        One typing error or missing-value code barely changes the distance of the whole row.
        """
        limit = max(OUTLIER_Z_SCORE, OUTLIER_Z_SCORE_PER_SQRT_COLUMNS * len(names) ** 0.5)
        z_scores = abs(replace(self.scaling, clip=None).transform(values))
        outlier_names = [names[index] for index in np.flatnonzero(z_scores > limit)]
        if not outlier_names:
            return []
        if len(outlier_names) > MAX_LISTED_COLUMNS:
            outlier_names = [*outlier_names[:MAX_LISTED_COLUMNS], "…"]
        return [f"far outside the training values: {', '.join(outlier_names)}"]

    def _iter_audio_warnings(self, metrics: AudioMetrics) -> Iterator[str]:
        ranges = self.training_ranges
        low, high = ranges["duration"]
        duration = metrics["duration"]
        if duration < low / LENGTH_FACTOR or duration > self.max_duration_seconds:
            yield f"length {duration:.1f} s, against {low:.1f} to {high:.1f} s in training"
        low, high = ranges["silence"]
        if not low - SILENCE_SECONDS <= metrics["silence"] <= high + SILENCE_SECONDS:
            amount = "less" if metrics["silence"] < low else "more"
            yield f"{amount} silence around the speech than in training"
        if metrics["pauses"] > ranges["pauses"][1] + PAUSE_FRACTION:
            yield "more pauses than in training"
        low, high = ranges["bandwidth"]
        bandwidth = metrics["bandwidth"]
        if not low / BANDWIDTH_FACTOR <= bandwidth <= high * BANDWIDTH_FACTOR:
            yield f"bandwidth {bandwidth:.0f} Hz, against {low:.0f} to {high:.0f} Hz in training"
        if metrics["contrast"] < ranges["contrast"][0] - NOISE_DB:
            yield "more noise than in training"
        if metrics["clipping"] > ranges["clipping"][1] + CLIPPED_FRACTION:
            yield "more clipping than in training"


def compute_trimmed_duration(
    endpoints: SpeechEndpoints, margin_seconds: float | None, sample_rate: int
) -> float:
    """Return the seconds between `endpoints` (in samples at `sample_rate`) and `margin_seconds`."""
    trimmed = endpoints.get_slice(margin_seconds, sample_rate)
    return float((trimmed.stop - trimmed.start) / sample_rate)


def compute_audio_metrics(
    quality_metrics: np.ndarray,
    endpoints: SpeechEndpoints,
    margin_seconds: float | None,
    sample_rate: int,
) -> AudioMetrics:
    """Return the checked metrics of a recording, from its `quality_metrics` and `endpoints`.

    Durations are in seconds at `sample_rate`, after trimming to `margin_seconds` around the speech.
    """
    quality = dict(zip(QUALITY_METRIC_NAMES, quality_metrics.tolist(), strict=True))
    trimmed = endpoints.get_slice(margin_seconds, sample_rate)
    silent_sample_count = (endpoints.start - trimmed.start) + (trimmed.stop - endpoints.stop)
    return {
        "duration": compute_trimmed_duration(endpoints, margin_seconds, sample_rate),
        "silence": silent_sample_count / sample_rate,
        "pauses": endpoints.pause_fraction,
        "bandwidth": quality["bandwidth"],
        "contrast": quality["level"] - quality["noise_floor"],
        "clipping": quality["clipping"],
    }


def compute_training_range(metric_name: str, values: np.ndarray | list[float]) -> list[float]:
    """Return the low and high quantile of the training `values` of the metric `metric_name`."""
    tail_fraction = TAIL_FRACTION_OVERRIDES.get(metric_name, TAIL_FRACTION)
    return list(np.quantile(values, [tail_fraction, 1 - tail_fraction]).tolist())


def compute_duration_limit(duration_range: list[float]) -> float:
    """Return the seconds above which a recording is far beyond the training `duration_range`."""
    return duration_range[1] * LENGTH_FACTOR


def _compute_distances(features: FeatureMatrix, scaling: Scaling) -> np.ndarray:
    """Return each row's root mean square z-score, with equal weight for each feature group."""
    group_codes = factorize(features.blocks)
    weights = 1 / np.bincount(group_codes)[group_codes] / (group_codes.max() + 1)
    z_scores = np.nan_to_num(scaling.transform(features.matrix))
    return np.asarray(np.sqrt(z_scores**2 @ weights))


def fit_distribution_check(
    features: FeatureMatrix, audio_metrics: list[AudioMetrics], speech_types: Sequence[str] = ()
) -> OutOfDistributionCheck:
    """Return the check for training `features`, `audio_metrics` and `speech_types`.

    The last two have an entry per recording, and are empty for a feature table.
    """
    scaling = fit_standardize(features.matrix, MAX_Z_SCORE)
    ranges = {"distance": compute_training_range("distance", _compute_distances(features, scaling))}
    for name in audio_metrics[0] if audio_metrics else ():
        ranges[name] = compute_training_range(name, [metrics[name] for metrics in audio_metrics])
    return OutOfDistributionCheck(ranges, scaling, find_unseen_types(speech_types))
