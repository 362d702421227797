"""Train one estimator on one fold, and score the fold's test recordings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxstate.core.augmentation_ids import AUGMENTATION_TYPES, get_original_id
from voxstate.core.feature_matrix import (
    FeatureMatrix,
    get_row_indices,
    get_unique_ids,
    replace_recordings,
)
from voxstate.core.training_set import TrainingSet
from voxstate.data.views import FoldView, RecordingsView
from voxstate.models.base import Estimator
from voxstate.models.fold_data import (
    build_augmented_view,
    get_tasks_and_visits,
    load_labelled_features,
    load_training_set,
    load_view_features,
    pool_training_visits,
)
from voxstate.models.gated_mixture import append_augmentations, fit_gated_mixture
from voxstate.models.pools import Pool
from voxstate.models.prediction import PredictorInput, prepare_predictor_input
from voxstate.models.predictors import FitResult, Predictor, compute_window_medians
from voxstate.transforms.pipeline import FittedPreprocessing
from voxstate.transforms.training_data import TrainingData


@dataclass(frozen=True)
class FoldInputs:
    """What one fold is trained on and tested on. Features are loaded when they are needed."""

    name: str
    view: FoldView
    feature_paths: list[Path]
    preprocessing: FittedPreprocessing
    chunk_features: FeatureMatrix | None  # these replace the rows of long test recordings
    has_augmentations: bool

    def load_test_input(self, view: RecordingsView, pool_visits: bool = True) -> PredictorInput:
        """Return the recordings of `view`. Without `pool_visits`, each is a visit of its own."""
        features, _ = load_view_features(self.feature_paths, self.name, view)
        if self.chunk_features is not None:
            features = replace_recordings(features, self.chunk_features)
        pipeline = self.preprocessing.pipeline
        task_pooling = self.preprocessing.task_pooling
        if task_pooling is None:
            return prepare_predictor_input(features, pipeline)
        tasks, visits = get_tasks_and_visits(view, features.ids)
        return prepare_predictor_input(
            features, pipeline, task_pooling, tasks, visits if pool_visits else None
        )


def train_fold(estimator_name: str, estimator: Estimator, fold: FoldInputs) -> Pool:
    """Fit `estimator` on `fold`, and return its scores as a pool named `estimator_name`.

    The predictor is kept only for a fold without test recordings, which becomes a saved model.
    """
    task_pooling = fold.preprocessing.task_pooling
    training_set = load_training_set(fold.feature_paths, fold.name, fold.view.train)
    train_ids = get_unique_ids(training_set.features.ids)
    training_set = pool_training_visits(training_set, task_pooling, fold.view.train)
    train_row_ids = training_set.features.ids
    test_input = fold.load_test_input(fold.view.test)

    def fit_estimator(training_data: TrainingData) -> FitResult:
        if test_input.visit_recordings:
            return estimator.fit_visits(training_data, test_input.visit_recordings)
        return estimator.fit(training_data, test_input.features.matrix)

    pipelines = (fold.preprocessing.pipeline, fold.preprocessing.validation_pipelines)
    if fold.has_augmentations:
        training_set, set_slices = append_augmentations(
            training_set, _load_augmented_sets(fold, train_ids)
        )
        fit = fit_gated_mixture(fit_estimator, TrainingData(training_set, *pipelines), set_slices)
    else:
        fit = fit_estimator(TrainingData(training_set, *pipelines))
    del training_set  # the largest array of the job

    scores = test_input.predict_recordings(fit.predictor)
    variance = None
    if fit.variances is not None:
        variance = test_input.aggregate_rows(fit.variances).mean(axis=0)
    recording_scores = None
    if task_pooling:
        separate_recordings = fold.load_test_input(fold.view.test, pool_visits=False)
        recording_scores = separate_recordings.predict_recordings(fit.predictor)
    augmented_scores = None
    if fold.has_augmentations and len(test_input.recording_ids):
        augmented_scores = _score_augmentations(
            fold, fit.predictor, test_input.recording_ids, scores.shape
        )
    validation_ids, validation_scores = compute_window_medians(
        train_row_ids[fit.validation_rows], fit.validation_scores
    )
    return Pool(
        estimator_name=estimator_name,
        ids=test_input.recording_ids,
        scores=scores,
        variance=variance,
        train_ids=train_ids,
        validation_ids=validation_ids,
        validation_scores=validation_scores,
        selected_hyperparameters=fit.selected_hyperparameters,
        predictor=None if fold.view.test.ids else fit.predictor,
        recording_scores=recording_scores,
        augmented_scores=augmented_scores,
    )


def _load_augmented_sets(fold: FoldInputs, train_ids: np.ndarray) -> list[TrainingSet]:
    """Return the augmentations of `train_ids`, as one set for each augmentation type."""
    augmented_sets = []
    for augmentation_type in AUGMENTATION_TYPES:
        view = build_augmented_view(fold.view.train, augmentation_type, train_ids)
        recordings = load_labelled_features(fold.feature_paths, fold.name, view)
        augmented_sets.append(
            pool_training_visits(recordings, fold.preprocessing.task_pooling, view)
        )
    return augmented_sets


def _score_augmentations(
    fold: FoldInputs, predictor: Predictor, test_ids: np.ndarray, score_shape: tuple[int, ...]
) -> np.ndarray:
    """Return (augmentation types, *`score_shape`) scores; NaN where a recording has no such one."""
    augmented_scores = np.full((len(AUGMENTATION_TYPES), *score_shape), np.nan)
    for scores, augmentation_type in zip(augmented_scores, AUGMENTATION_TYPES, strict=True):
        view = build_augmented_view(fold.view.test, augmentation_type, test_ids)
        test_input = fold.load_test_input(view)
        original_ids = map(get_original_id, test_input.recording_ids.tolist())
        scores[:, get_row_indices(test_ids, original_ids)] = test_input.predict_recordings(
            predictor
        )
    return augmented_scores
