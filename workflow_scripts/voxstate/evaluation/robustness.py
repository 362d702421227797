"""Robustness of a system to augmented test audio and to recording duration."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from voxstate.core.augmentation_ids import AUGMENTATION_TYPES
from voxstate.evaluation.bootstrap import SpeakerBootstrap, compute_estimates
from voxstate.evaluation.predictions import Predictions
from voxstate.evaluation.results import RobustnessRecord


def evaluate_robustness(
    bootstrap: SpeakerBootstrap, predictions: Predictions, system: str, split: str
) -> Iterator[RobustnessRecord]:
    """Yield the metrics of `predictions` on the augmented recordings and on their originals.

    `bootstrap` covers the evaluated rows, and `system` and `split` label the records. Not every
    recording has every augmentation, so each type is paired with its own set of originals.
    """
    if predictions.augmented_scores is None:
        return
    for augmentation_type, scores in zip(
        AUGMENTATION_TYPES, predictions.augmented_scores, strict=True
    ):
        rows = np.intersect1d(bootstrap.rows, predictions.rows[np.isfinite(scores[:, 0])])
        if not len(rows):
            continue
        subset = bootstrap.select_rows(rows)
        variants = {"original": predictions, "copy": replace(predictions, values=scores)}
        for audio, variant in variants.items():
            for metric, estimate in compute_estimates(subset.compute_metrics(variant)).items():
                yield RobustnessRecord(
                    system=system,
                    split=split,
                    change=augmentation_type,
                    audio=audio,
                    metric=metric,
                    n_speakers=subset.speaker_count,
                    **asdict(estimate),
                )


def compute_duration_r_squared(log_durations: np.ndarray, scores: np.ndarray) -> float:
    """Return R² of a linear regression of `scores` (recordings, outputs) on `log_durations`."""
    log_durations = log_durations - log_durations.mean()
    scores = scores - scores.mean(axis=0)
    squared_covariance = np.sum((log_durations @ scores) ** 2)
    return float(squared_covariance / (log_durations @ log_durations * np.sum(scores**2) + 1e-20))
