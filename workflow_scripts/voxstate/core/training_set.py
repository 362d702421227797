"""The labelled rows that every estimator is trained on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.core.visit_recordings import VisitRecordings

MIN_TRAIN_SPEAKERS = 4


def encode_targets(labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return `labels` as (rows, K) regression targets.

    If `class_count` is 0, that is the label itself. Otherwise it is ±1 for each class, or for
    only the second of two classes.
    """
    if not class_count:
        return labels[:, None].astype(float)
    signs = np.where(labels[:, None] == np.arange(class_count), 1.0, -1.0)
    return signs[:, 1:] if class_count == 2 else signs


@dataclass(frozen=True)
class TrainingSet:
    """A fold's training set. Each array has one entry per row of `features`."""

    features: FeatureMatrix
    labels: np.ndarray  # continuous values, or class indices
    class_count: int  # 0 in a regression
    speakers: np.ndarray
    validation_splits: np.ndarray  # the inner split that holds the row out, or -1
    recordings: VisitRecordings | None = None  # only where a row is a visit

    @property
    def matrix(self) -> np.ndarray:
        """The (rows, columns) feature values."""
        return self.features.matrix

    @property
    def targets(self) -> np.ndarray:
        """The labels as (rows, K) regression targets."""
        return encode_targets(self.labels, self.class_count)

    @property
    def validation_indices(self) -> np.ndarray:
        """The validation rows of all inner splits, in the order of `iter_splits`."""
        return np.concatenate([indices for _, indices in self.iter_splits()])

    def select_rows(self, index: np.ndarray | slice) -> TrainingSet:
        """Return the rows at `index`: indices, a boolean mask or a slice."""
        return TrainingSet(
            features=self.features.select_rows(index),
            labels=self.labels[index],
            class_count=self.class_count,
            speakers=self.speakers[index],
            validation_splits=self.validation_splits[index],
            recordings=self.recordings.select_visits(index) if self.recordings else None,
        )

    def iter_splits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each inner split's training and validation indices, which share no speaker."""
        for split in np.unique(self.validation_splits[self.validation_splits >= 0]):
            is_validation = self.validation_splits == split
            yield np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
