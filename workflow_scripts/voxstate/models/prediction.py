"""From extracted features to one score per recording, for the workflow and for saved models.

A recording may have several rows: its windows, or the chunks of a long recording. Without task
pooling, its score is the median over those rows. With it, all rows of a visit give one score,
which each of the visit's recordings gets.
"""

from dataclasses import dataclass, replace

import numpy as np

from voxstate.core.feature_matrix import FeatureMatrix, factorize, get_first_indices
from voxstate.core.visit_recordings import VisitRecordings
from voxstate.models.predictors import Predictor, compute_window_medians
from voxstate.transforms.fitted import TransformPipeline
from voxstate.transforms.task_pooling import TaskPooling


@dataclass(frozen=True)
class PredictorInput:
    """The rows that a predictor is applied to, and how they map to recordings."""

    features: FeatureMatrix  # transformed; a row per window, chunk or visit
    recording_ids: np.ndarray  # (recordings,)
    visit_indices: np.ndarray | None  # (recordings,) each one's row, with task pooling
    visit_recordings: VisitRecordings | None = None  # with task pooling

    def aggregate_rows(self, row_values: np.ndarray) -> np.ndarray:
        """Return `row_values` (members, rows, ...) as (members, recordings, ...)."""
        if self.visit_indices is not None:
            return row_values[:, self.visit_indices]
        return compute_window_medians(self.features.ids, row_values)[1]

    def predict_recordings(self, predictor: Predictor) -> np.ndarray:
        """Return the (members, recordings, K) scores of `predictor`."""
        scores = predictor.predict_rows(self.features.matrix, self.visit_recordings)
        return self.aggregate_rows(scores)


def prepare_predictor_input(
    features: FeatureMatrix,
    pipeline: TransformPipeline,
    task_pooling: TaskPooling | None = None,
    tasks: np.ndarray | None = None,
    visits: np.ndarray | None = None,
) -> PredictorInput:
    """Return `features` after `task_pooling`, if there is any, and the transforms of `pipeline`.

    Task pooling needs `tasks` and `visits`, with an entry per row. Without `visits`, each
    recording is scored as a visit of its own.
    """
    first_rows = get_first_indices(factorize(features.ids))
    recording_ids = features.ids[first_rows]
    if task_pooling is None:
        return PredictorInput(pipeline.transform(features), recording_ids, visit_indices=None)
    assert tasks is not None
    visit_codes = factorize(features.ids if visits is None else visits)
    visit_features = task_pooling.transform(features, tasks, visit_codes)
    recordings = task_pooling.standardize_recordings(features.matrix, tasks, visit_codes)
    return PredictorInput(
        features=pipeline.transform(visit_features),
        recording_ids=recording_ids,
        visit_indices=visit_codes[first_rows],
        visit_recordings=replace(recordings, transform=pipeline.transform_matrix),
    )
