"""Gather one system's predictions from all folds, in label units."""

from pathlib import Path

from voxstate.data.views import GroundTruthView
from voxstate.evaluation.predictions import (
    GroundTruth,
    PredictionTable,
    format_prediction_files,
    gather_predictions,
)
from voxstate.models.pools import FusedPredictions
from voxstate.storage import load, read_record


def run_step(
    scores: list[Path],
    ground_truth: Path,
    splits_by_batch: list[dict[str, str]],
    label_ranges: dict[str, list[float]],
    is_constant: bool,
) -> PredictionTable:
    """Return `scores`, one file per entry of `splits_by_batch`, in the order of `ground_truth`.

    `label_ranges` undo the rescaling by corpus. `is_constant` marks the baseline.
    """
    truth = GroundTruth.from_view(read_record(ground_truth, GroundTruthView))
    fold_predictions = (
        (split, load(path, FusedPredictions, fold))
        for path, splits in zip(scores, splits_by_batch, strict=True)
        for fold, split in splits.items()
    )
    predictions = gather_predictions(fold_predictions, truth, label_ranges, is_constant)
    return PredictionTable(predictions, format_prediction_files(predictions, truth))
