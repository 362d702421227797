"""Train one estimator, or one member of its ensemble, on each fold."""

from pathlib import Path
from typing import Any

from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.data.views import LabelsView
from voxstate.inference.unseen_recordings import exclude_unseen_recordings, load_speech_types
from voxstate.models.pools import Pool
from voxstate.models.registry import get_estimator_class
from voxstate.models.training import FoldInputs, train_fold
from voxstate.storage import ByFold, load, read_record
from voxstate.transforms.pipeline import FittedPreprocessing


def run_step(
    features: list[Path],
    labels: Path,
    transforms: Path,
    chunk_features: list[Path],
    analyses: list[Path],
    folds: list[str],
    estimator: str,
    settings: dict[str, Any],
    has_augmentations: bool,
) -> ByFold:
    """Return the `Pool` of `estimator` with `settings` for each of `folds`.

    It is trained on `features` after `transforms`, with the view `labels`, and on augmented
    recordings too if `has_augmentations`. `chunk_features` is empty, or has the file with the
    chunks of the long test recordings. The shard `analyses` give each recording's speech type.
    """
    labels_view = read_record(labels, LabelsView)
    type_by_id = load_speech_types(analyses)
    estimator_instance = get_estimator_class(estimator)(**settings)

    def train_on_fold(fold: str) -> Pool:
        inputs = FoldInputs(
            name=fold,
            view=exclude_unseen_recordings(labels_view.folds[fold], type_by_id),
            feature_paths=features,
            preprocessing=load(transforms, FittedPreprocessing, fold),
            chunk_features=load(chunk_features[0], FeatureMatrix, fold) if chunk_features else None,
            has_augmentations=has_augmentations,
        )
        return train_fold(estimator, estimator_instance, inputs)

    return ByFold(folds, map(train_on_fold, folds))
