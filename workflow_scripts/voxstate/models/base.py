"""The base class of estimators: how a type of model is trained, planned and described."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from voxstate.core.visit_recordings import VisitRecordings
from voxstate.models.predictors import FitResult
from voxstate.models.visit_averaging import fit_on_recordings
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only
from voxstate.transforms.training_data import TrainingData

if TYPE_CHECKING:
    from voxstate.config.schema import System


class Estimator:
    """A type of model, which a system lists under `models`."""

    description: ClassVar[str] = ""  # for the methods text: "It fitted ..."

    def __init__(self, **settings: Any) -> None:
        self.settings = settings

    def fit(self, training_data: TrainingData, test_matrix: np.ndarray) -> FitResult:
        """Train on `training_data`.

        `test_matrix` (rows, columns) is what will be predicted, for a predictive variance there.
        """
        raise NotImplementedError

    def fit_visits(
        self, training_data: TrainingData, test_recordings: VisitRecordings
    ) -> FitResult:
        """Train on `training_data`, whose rows are visits, to predict those of `test_recordings`.

        A visit's expected score must not depend on its numbers of takes or its set of tasks. By
        default, `fit` gets the single recordings, and their centered scores are averaged.
        """
        return fit_on_recordings(self.fit, training_data, test_recordings)

    @classmethod
    def get_job_settings(cls, system: System, is_final: bool) -> dict[str, dict[str, Any]]:
        """Return the constructor's keyword arguments for each job of `system`, as JSON values.

        A job's key follows the estimator's name in its path. `is_final` marks training for the
        test split or for a saved model.
        """
        return {"": {}}

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text for this estimator under the settings of `system`."""
        return cls.description

    @classmethod
    @planning_only
    def estimate_resources(
        cls, system: System, row_count: float, column_count: int
    ) -> resources.ResourceEstimate:
        """Return what one job of `system` needs for a fold of `row_count` by `column_count`."""
        return resources.estimate_matrix_pass(row_count, column_count)
