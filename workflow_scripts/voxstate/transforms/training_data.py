"""The input of an estimator: a training set with its fitted transforms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from voxstate.core.training_set import TrainingSet
from voxstate.transforms.fitted import TransformPipeline


def transform_training_set(training_set: TrainingSet, pipeline: TransformPipeline) -> TrainingSet:
    """Return `training_set` with its features transformed by `pipeline`."""
    features = pipeline.transform(training_set.features)
    recordings = training_set.recordings
    if recordings:
        recordings = replace(recordings, transform=pipeline.transform_matrix)
    return replace(training_set, features=features, recordings=recordings)


@dataclass(frozen=True)
class TrainingData:
    """An untransformed training set, and the pipelines that were fitted to it."""

    raw: TrainingSet
    pipeline: TransformPipeline
    # One for each validation split. Empty if `pipeline` is unsupervised, and so serves them all.
    validation_pipelines: list[TransformPipeline]

    def transform_all(self) -> TrainingSet:
        """Return the whole training set, transformed. The result is not cached."""
        return transform_training_set(self.raw, self.pipeline)

    def iter_validation_splits(self) -> Iterator[tuple[TrainingSet, np.ndarray]]:
        """Yield the transformed training set and validation matrix of each validation split."""
        for training_set, validation_set in self.iter_validation_sets():
            yield training_set, validation_set.matrix

    def iter_validation_sets(self) -> Iterator[tuple[TrainingSet, TrainingSet]]:
        """Yield the transformed training set and validation set of each validation split."""
        for index, (train_indices, validation_indices) in enumerate(self.raw.iter_splits()):
            pipeline = (
                self.validation_pipelines[index] if self.validation_pipelines else self.pipeline
            )
            yield (
                transform_training_set(self.raw.select_rows(train_indices), pipeline),
                transform_training_set(self.raw.select_rows(validation_indices), pipeline),
            )

    @property
    def validation_targets(self) -> np.ndarray:
        """The targets (validation rows, outputs), in the order of `iter_validation_splits`."""
        return np.asarray(self.raw.targets[self.raw.validation_indices])
