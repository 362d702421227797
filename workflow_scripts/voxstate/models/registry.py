"""Estimators by name: the built-in ones, and those of other installed packages."""

from voxstate.core.plugins import ESTIMATOR_GROUP, Registry
from voxstate.models.base import Estimator

_BUILT_IN = {
    "dnn": "voxstate.models.dnn_estimator:DnnEstimator",
    "gpr": "voxstate.models.gpr:GprEstimator",
    "mean": "voxstate.models.mean:MeanEstimator",
    "multikernel": "voxstate.models.multikernel:MultikernelEstimator",
    "svm": "voxstate.models.svm:SvmEstimator",
}
_REGISTRY = Registry(Estimator, _BUILT_IN, ESTIMATOR_GROUP, "models")


def get_estimator_class(name: str) -> type[Estimator]:
    """Return the estimator that a system lists as `name` under `models`, or raise InputError."""
    return _REGISTRY.get_class(name)
