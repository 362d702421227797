"""Small synthetic training sets, labels and predictions."""

from dataclasses import replace

import numpy as np

from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.core.training_set import TrainingSet
from voxstate.evaluation.predictions import GroundTruth, build_fold_predictions
from voxstate.transforms.pipeline import fit_preprocessing
from voxstate.transforms.training_data import TrainingData

EXACT_SOLVER_SETTINGS = {"exact_rows": 10**6, "landmarks": 10, "seed": 0}


def make_training_set(rng, rows=200, columns=6, classes=0, noise=0.2):
    """Return `rows` by `columns` features from `rng`, whose labels depend on the first two columns.

    `noise` is the labels' standard deviation given the features, and `classes` is 0 for a
    regression. Each speaker has five rows, and every fifth speaker is in the validation split.
    """
    matrix = rng.normal(size=(rows, columns))
    speakers = np.arange(rows) // 5
    labels = np.sin(matrix[:, 0]) + matrix[:, 1] + rng.normal(0, noise, rows)
    if classes:
        labels = np.digitize(labels, np.quantile(labels, np.arange(1, classes) / classes))
    features = FeatureMatrix.from_matrix(np.arange(rows).astype(str), matrix, "all")
    return TrainingSet(features, labels, classes, speakers, np.where(speakers % 5, -1, 0))


def replace_features(training_set, **fields):
    """Return `training_set` with these `fields` of its feature matrix replaced."""
    return replace(training_set, features=replace(training_set.features, **fields))


def make_training_data(training_set, specs=()):
    """Return `training_set` with the transforms `specs` fitted to it."""
    preprocessing = fit_preprocessing(list(specs), training_set)
    return TrainingData(training_set, preprocessing.pipeline, preprocessing.validation_pipelines)


def make_ground_truth(labels, speakers, **confounds):
    """Return the ground truth of a regression with `labels`, `speakers` and `confounds`."""
    ids = np.arange(len(labels)).astype(str)
    return GroundTruth(ids, speakers.astype(str), np.full(len(ids), ""), labels, [], confounds)


def make_predictions(scores):
    """Return `scores` (recordings,) as the predictions of the test split."""
    return build_fold_predictions(np.arange(len(scores)), "test", scores[:, None], None)
