"""Fuse each fold's pools into one score per recording."""

from pathlib import Path

from voxstate.data.views import LabelsView
from voxstate.models.fold_data import get_training_labels
from voxstate.models.pools import FusedPredictions, Pool, fuse_pools
from voxstate.storage import ByFold, load, read_record


def run_step(pools: list[Path], labels: Path, folds: list[str], method: str) -> ByFold:
    """Fuse `pools` by `method` in each of `folds`, calibrated with the training `labels`."""
    view = read_record(labels, LabelsView)

    def fuse_fold(fold: str) -> FusedPredictions:
        fold_pools = [load(path, Pool, fold, without=["predictor"]) for path in pools]
        return fuse_pools(fold_pools, get_training_labels(view.folds[fold].train), method)

    return ByFold(folds, map(fuse_fold, folds))
