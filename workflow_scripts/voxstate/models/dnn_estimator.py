"""The DNN estimator. Planning imports this module, so it defers the import of torch."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from voxstate.models.base import Estimator
from voxstate.models.predictors import FitResult
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only
from voxstate.transforms.training_data import TrainingData

if TYPE_CHECKING:
    from voxstate.config.schema import System


class DnnEstimator(Estimator):
    """An ensemble of rectifier networks."""

    def fit(self, training_data: TrainingData, test_matrix: np.ndarray) -> FitResult:
        """Train one network on `training_data`. `test_matrix` is not used."""
        from voxstate.models.dnn import fit_dnn

        return fit_dnn(training_data, **self.settings)

    @classmethod
    def get_job_settings(cls, system: System, is_final: bool) -> dict[str, dict[str, Any]]:
        """Return one job for each network of `system`, so that a larger ensemble reuses them.

        If `is_final`, `dnn.test_members` overrides the number of networks.
        """
        dnn = system.dnn
        shared_settings = dnn.model_dump(exclude={"members", "test_members", "heldout_members"})
        shared_settings |= {"seed": system.seed, "device": system.device}
        member_count = dnn.test_members if is_final and dnn.test_members else dnn.members
        architecture = f"{len(dnn.layers)}x{dnn.layers[0]}"
        job_settings = {}
        for member in range(member_count):
            member_settings = {"member": member, "with_heldout": member < dnn.heldout_members}
            job_settings[f"{architecture}-member{member + 1}"] = shared_settings | member_settings
        return job_settings

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text, with the ensemble size and the layer sizes of `system`."""
        dnn = system.dnn
        test_note = f" ({dnn.test_members} for test)" if dnn.test_members else ""
        layer_sizes = ", ".join(map(str, dnn.layers))
        return f"{dnn.members} rectifier networks{test_note} with layers of {layer_sizes} units"

    @classmethod
    @planning_only
    def estimate_resources(
        cls, system: System, row_count: float, column_count: int
    ) -> resources.ResourceEstimate:
        """Return the needs of one network of `system` for `row_count` by `column_count` features.

        It gets one thread, as training amplifies the rounding differences between thread counts.
        """
        dnn = system.dnn
        weight_count = sum(
            fan_in * fan_out for fan_in, fan_out in itertools.pairwise([column_count, *dnn.layers])
        )
        example_count = max(row_count * dnn.epochs, dnn.min_steps * dnn.batch)
        operation_count = 2 * 8 * weight_count * example_count
        training = resources.ResourceEstimate(
            megabytes=300 + 3e-5 * weight_count, seconds=operation_count / resources.FLOPS
        )
        return resources.estimate_matrix_pass(row_count, column_count, copy_count=4) + training
