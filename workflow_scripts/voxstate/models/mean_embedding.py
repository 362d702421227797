"""A visit as the mean of its recordings' centered kernel features, summed over the task groups.

The inner product of two such embeddings is the mean of centered kernels between the visits'
recordings. The expected embedding is 0 for any number of takes and any set of tasks.
"""

from dataclasses import dataclass, replace

import numpy as np

from voxstate.core.chunks import iter_chunks
from voxstate.core.visit_recordings import VisitRecordings
from voxstate.models.polynomial import KernelExpansion
from voxstate.models.predictors import PolynomialPredictor, VisitPredictor

ROWS_PER_CHUNK = 256
# The kernel is learned on the visits' mean vectors. Single recordings are noisier and so longer,
# and the Gaussian envelope would damp them too much.
RECORDING_ENVELOPE_RATE = 0.25


@dataclass(frozen=True)
class MeanEmbedding:
    """The embedded visits of a training set."""

    expansion: KernelExpansion
    matrix: np.ndarray  # (visits, kernel features + 1); the last column is 1, for the intercept
    task_means: np.ndarray  # (tasks, kernel features)

    def build_predictor(self, weights: np.ndarray, offset: np.ndarray) -> VisitPredictor:
        """Return the predictor of a visit's embedding @ `weights` + `offset`."""
        return VisitPredictor(
            recording_predictor=PolynomialPredictor.from_primal(self.expansion, weights[:-1]),
            task_means=self.task_means @ weights[:-1],
            offset=offset + weights[-1],
            is_additive=True,
        )


def embed_visits(expansion: KernelExpansion, recordings: VisitRecordings) -> MeanEmbedding:
    """Return the visits of `recordings`, embedded by the kernel features of `expansion`."""
    expansion = replace(expansion, envelope_rate=RECORDING_ENVELOPE_RATE)
    weights = recordings.weights
    visit_operator = recordings.build_sum_operator(recordings.visit_indices, recordings.visit_count)
    visit_operator = visit_operator.multiply(weights.astype(np.float32)).tocsc()
    task_count = len(recordings.task_group_codes)
    task_operator = recordings.build_sum_operator(recordings.task_codes, task_count)

    matrix = np.zeros((recordings.visit_count, expansion.feature_count + 1), np.float32)
    task_sums = np.zeros((task_count, expansion.feature_count), np.float32)
    for rows in iter_chunks(len(weights), ROWS_PER_CHUNK):
        features = expansion.compute_features(recordings.build_matrix(rows))
        visits = np.unique(recordings.visit_indices[rows])
        matrix[visits, :-1] += visit_operator[:, rows][visits] @ features
        task_sums += task_operator[:, rows] @ features
    task_means = recordings.compute_task_means(task_sums)
    matrix[:, :-1] -= (visit_operator @ task_operator.T) @ task_means
    matrix[:, -1] = 1

    visits, imputed, opposite = recordings.build_imputed_matrices()
    for rows in iter_chunks(len(visits), ROWS_PER_CHUNK):
        features = expansion.compute_features(imputed[rows])
        features -= expansion.compute_features(opposite[rows])
        matrix[visits[rows], :-1] += features / 2
    return MeanEmbedding(expansion, matrix, task_means)
