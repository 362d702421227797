"""Fitting a system's transforms, on the training set and again for each validation split."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.core.training_set import TrainingSet
from voxstate.features.acoustic.length_features import find_length_features
from voxstate.transforms import compensation, scaling, selection
from voxstate.transforms.fitted import (
    ColumnSelection,
    FittedTransform,
    LengthNorm,
    TransformPipeline,
    apply_transform,
)
from voxstate.transforms.length_selection import MIN_SPEAKERS_TO_DROP, can_ignore_length
from voxstate.transforms.task_pooling import TaskPooling

type TransformSpec = dict[str, Any]  # {"name": "lda", "dimensions": 40, ...}
SUPERVISED_TRANSFORMS = {"select", "lda", "wccn"}


@dataclass(frozen=True)
class FittedPreprocessing:
    """Everything that is fitted between a fold's features and its estimators."""

    pipeline: TransformPipeline
    validation_pipelines: list[TransformPipeline]  # per validation split; empty if unsupervised
    selected_hyperparameters: dict[str, Any]
    task_pooling: TaskPooling | None = None  # applied before the pipeline
    ignores_length: bool = False  # `drop_length` found no clear signal in a recording's length


def fit_pipeline(
    specs: list[TransformSpec], training_set: TrainingSet
) -> tuple[TransformPipeline, dict[str, Any]]:
    """Fit the transforms `specs` to `training_set`, each to the output of the previous one.

    Return the pipeline, and the result of the search over feature counts (empty without one).
    """
    column_means, _ = scaling.compute_column_moments(training_set.matrix)
    pipeline = TransformPipeline(fill_values=column_means, transforms=[])
    features = pipeline.transform(training_set.features)
    selected_hyperparameters: dict[str, Any] = {}
    for index, spec in enumerate(specs):
        if spec["name"] == "select" and len(spec["counts"]) > 1:
            selected_hyperparameters = _search_feature_counts(spec, features.matrix, training_set)
            spec = spec | {"counts": [selected_hyperparameters["count"]]}
        transform = _fit_transform(spec, features, training_set)
        pipeline.transforms.append(transform)
        if index < len(specs) - 1:
            features = apply_transform(transform, features)
    return pipeline, selected_hyperparameters


def _search_feature_counts(
    spec: TransformSpec, matrix: np.ndarray, training_set: TrainingSet
) -> dict[str, Any]:
    """Return the candidate feature counts of `spec`, their validation scores and the best count."""
    counts = sorted({min(count, matrix.shape[1]) for count in spec["counts"]})
    validation_metrics = selection.score_feature_counts(
        matrix, training_set.targets, training_set.iter_splits(), counts, spec["c"], spec["by"]
    )
    best_count = counts[int(np.argmax(validation_metrics))]
    return {"counts": counts, "validation": validation_metrics, "count": best_count}


def _fit_transform(
    spec: TransformSpec, features: FeatureMatrix, training_set: TrainingSet
) -> FittedTransform:
    matrix = features.matrix
    groups = {"class": training_set.labels, "speaker": training_set.speakers, "file": features.ids}
    match spec["name"]:
        case "drop_length":
            return ColumnSelection(np.flatnonzero(~find_length_features(features.names)))
        case "standardize":
            return scaling.fit_standardize(matrix, spec["clip"])
        case "balance":
            return scaling.fit_balance(matrix, features.blocks)
        case "minmax":
            return scaling.fit_minmax(matrix)
        case "length_norm":
            return LengthNorm(matrix.mean(axis=0))
        case "select":
            ranking = selection.rank_columns(matrix, training_set.targets)
            return ColumnSelection(ranking[: spec["counts"][0]])
        case "lda":
            return compensation.fit_lda(matrix, groups[spec["by"]], spec["dimensions"])
        case "wccn":
            return compensation.fit_wccn(matrix, groups[spec["by"]])
        case "nap":
            return compensation.fit_nap(matrix, features.ids, spec["dimensions"])
        case name:
            raise ValueError(f"Unknown transform name: {name!r}.")


def fit_preprocessing(specs: list[TransformSpec], training_set: TrainingSet) -> FittedPreprocessing:
    """Fit `specs` to `training_set` and, if any is supervised, without each validation split."""
    names = [spec["name"] for spec in specs]
    ignores_length = "drop_length" in names and can_ignore_length(training_set)
    if not ignores_length or len(np.unique(training_set.speakers)) < MIN_SPEAKERS_TO_DROP:
        specs = [spec for spec in specs if spec["name"] != "drop_length"]
    pipeline, selected_hyperparameters = fit_pipeline(specs, training_set)
    preprocessing = FittedPreprocessing(
        pipeline, [], selected_hyperparameters, ignores_length=ignores_length
    )
    # `drop_length` makes one binary choice, too little to bias the validation scores.
    if SUPERVISED_TRANSFORMS.isdisjoint(names):
        return preprocessing
    if selected_hyperparameters:
        specs = [spec | {"counts": [selected_hyperparameters["count"]]} for spec in specs]
    validation_pipelines = [
        fit_pipeline(specs, training_set.select_rows(train_indices))[0]
        for train_indices, _ in training_set.iter_splits()
    ]
    return replace(preprocessing, validation_pipelines=validation_pipelines)
