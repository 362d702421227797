"""Load one fold's features together with what its manifest view says about each row."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from voxstate.core.augmentation_ids import make_augmented_id
from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import (
    FeatureMatrix,
    factorize,
    get_first_indices,
    get_row_indices,
)
from voxstate.core.sharded import load_features
from voxstate.core.training_set import TrainingSet
from voxstate.data.views import LabelledRecordingsView, RecordingsView
from voxstate.models.pools import TrainingLabels
from voxstate.transforms.pipeline import FittedPreprocessing, TransformSpec, fit_preprocessing
from voxstate.transforms.scaling import standardize_per_corpus
from voxstate.transforms.task_pooling import TaskPooling, fit_task_pooling


def _get_view_indices(view: RecordingsView, row_ids: np.ndarray) -> np.ndarray:
    return get_row_indices(np.array(view.ids, str), row_ids.tolist())


def load_view_features(
    feature_paths: list[Path], fold: str, view: RecordingsView
) -> tuple[FeatureMatrix, np.ndarray]:
    """Return the features of `view` in `feature_paths` for `fold`, and each row's index in it."""
    features = load_features(feature_paths, fold, view.ids)
    indices = _get_view_indices(view, features.ids)
    if view.corpora:
        corpora = np.array(view.corpora)[indices]
        features = replace(features, matrix=standardize_per_corpus(features.matrix, corpora))
    return features, indices


def build_augmented_view[View: RecordingsView](
    view: View, augmentation_type: str, valid_ids: np.ndarray
) -> View:
    """Return `view` with each id replaced by that of its `augmentation_type` augmentation.

    Labels, speakers and validation splits are unchanged. Ids not in `valid_ids` become "",
    because added noise can make a recording without speech pass speech detection.
    """
    valid_id_set = set(valid_ids.tolist())
    augmented_ids = [
        make_augmented_id(recording_id, augmentation_type) if recording_id in valid_id_set else ""
        for recording_id in view.ids
    ]
    return replace(view, ids=augmented_ids)


def load_labelled_features(
    feature_paths: list[Path], fold: str, view: LabelledRecordingsView
) -> TrainingSet:
    """Return the features in `feature_paths` for `fold`, labelled by `view`. It may be empty."""
    features, indices = load_view_features(feature_paths, fold, view)
    return TrainingSet(
        features=features,
        labels=np.array(view.labels)[indices],
        class_count=view.class_count,
        speakers=np.array(view.speakers)[indices],
        validation_splits=np.array(view.validation_groups)[indices],
    )


def load_training_set(
    feature_paths: list[Path], fold: str, view: LabelledRecordingsView
) -> TrainingSet:
    """Return the features in `feature_paths` for `fold`, labelled by `view`.

    Raises InputError if too few speakers are usable, or if there is no feature.
    """
    training_set = load_labelled_features(feature_paths, fold, view)
    speaker_count = len(set(training_set.speakers.tolist()))
    validation_count = np.count_nonzero(training_set.validation_splits >= 0)
    if speaker_count < 2 or (max(view.validation_groups) >= 0 and not validation_count):
        raise InputError(
            f"Too few usable recordings are left to train fold '{fold}': {speaker_count} "
            f"speaker(s), and {validation_count} row(s) for validation. See check.csv."
        )
    if not training_set.matrix.shape[1]:
        raise InputError(
            "A training set has less audio than units.min_minutes, so `vectors: [units]` is "
            "empty. Add another feature type to `vectors`, or lower that setting."
        )
    return training_set


def get_training_labels(view: LabelledRecordingsView) -> TrainingLabels:
    """Return the ids, labels and speakers of `view` as arrays."""
    return TrainingLabels(
        ids=np.array(view.ids),
        labels=np.array(view.labels),
        speakers=np.array(view.speakers),
        class_count=view.class_count,
    )


def get_tasks_and_visits(view: RecordingsView, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the task and the visit code that `view` has for each of `ids`."""
    indices = _get_view_indices(view, ids)
    return np.array(view.tasks, str)[indices], np.array(view.visits, int)[indices]


def pool_training_visits(
    training_set: TrainingSet, task_pooling: TaskPooling | None, view: RecordingsView
) -> TrainingSet:
    """Return `training_set` with one row per visit of `view`; unchanged without `task_pooling`."""
    if task_pooling is None:
        return training_set
    tasks, visits = get_tasks_and_visits(view, training_set.features.ids)
    return replace(
        training_set.select_rows(get_first_indices(factorize(visits))),
        features=task_pooling.transform(training_set.features, tasks, visits),
        recordings=task_pooling.standardize_recordings(training_set.matrix, tasks, visits),
    )


def fit_fold_preprocessing(
    specs: list[TransformSpec], training_set: TrainingSet, view: RecordingsView
) -> FittedPreprocessing:
    """Fit the transforms `specs` on `training_set`, after task pooling if `view` has tasks."""
    task_pooling = None
    if view.tasks is not None:
        tasks, visits = get_tasks_and_visits(view, training_set.features.ids)
        task_pooling = fit_task_pooling(training_set.matrix, tasks, visits)
    pooled = pool_training_visits(training_set, task_pooling, view)
    preprocessing = fit_preprocessing(specs, replace(pooled, recordings=None))
    return replace(preprocessing, task_pooling=task_pooling)
