"""Fit scaling, feature selection and compensation on each fold."""

from pathlib import Path

from voxstate.data.views import LabelsView
from voxstate.models.fold_data import fit_fold_preprocessing, load_training_set
from voxstate.storage import ByFold, read_record
from voxstate.transforms.pipeline import FittedPreprocessing, TransformSpec


def run_step(
    features: list[Path], labels: Path, folds: list[str], specs: list[TransformSpec]
) -> ByFold:
    """Return the transforms `specs` of each of `folds`, fitted on `features` and `labels`."""
    labels_view = read_record(labels, LabelsView)

    def fit_fold(fold: str) -> FittedPreprocessing:
        view = labels_view.folds[fold].train
        return fit_fold_preprocessing(specs, load_training_set(features, fold, view), view)

    return ByFold(folds, map(fit_fold, folds))
