"""The baseline estimator, which ignores the features."""

import numpy as np

from voxstate.core.speaker_weights import compute_speaker_mean
from voxstate.models.base import Estimator
from voxstate.models.predictors import FitResult, LinearPredictor
from voxstate.transforms.training_data import TrainingData


class MeanEstimator(Estimator):
    """Predicts the mean target over the training speakers. For classes, that encodes the prior."""

    description = "the mean of the training speakers' labels"

    def fit(self, training_data: TrainingData, test_matrix: np.ndarray) -> FitResult:
        """Return a constant predictor for `training_data`, with the columns of `test_matrix`."""
        targets = training_data.raw.targets
        mean = compute_speaker_mean(targets, training_data.raw.speakers)
        return FitResult(
            predictor=LinearPredictor(np.zeros((test_matrix.shape[1], len(mean))), mean),
            validation_rows=np.arange(len(targets)),
            validation_scores=np.tile(mean, (1, len(targets), 1)),
        )
