"""Fit an extractor, without labels, on each fold's training set."""

from pathlib import Path
from typing import Any

from voxstate.data.views import TrainIdsView
from voxstate.features.artifact_inputs import fit_on_artifacts
from voxstate.features.base import TrainingIds
from voxstate.storage import ByFold, read_record


def run_step(
    train_ids: Path,
    folds: list[str],
    seed: int,
    extractor: str,
    settings: dict[str, Any],
    **inputs: list[Path],
) -> ByFold:
    """Fit `extractor` with `settings` and `seed` on the `train_ids` of `inputs`, in `folds`."""
    view = read_record(train_ids, TrainIdsView)

    def fit_fold(fold: str) -> Any:
        training_ids = TrainingIds(view.ids_by_fold[fold], view.smallest_fold_ids, seed)
        return fit_on_artifacts(extractor, settings, inputs, fold, training_ids)

    return ByFold(folds, map(fit_fold, folds))
