"""Shrink each fold's scores toward the mean of their speaker cluster."""

from pathlib import Path

from voxstate.clustering.averaging import ClusterAssignment
from voxstate.core.feature_matrix import get_row_indices
from voxstate.data.views import LabelsView
from voxstate.models.fold_data import get_training_labels
from voxstate.models.pools import FusedPredictions, apply_cluster_averaging
from voxstate.storage import ByFold, load, read_record


def run_step(fusion: Path, clusters: Path, labels: Path, folds: list[str]) -> ByFold:
    """Average `fusion` over `clusters` in `folds`, as far as helps on the training `labels`."""
    view = read_record(labels, LabelsView)

    def average_fold(fold: str) -> FusedPredictions:
        predictions = load(fusion, FusedPredictions, fold)
        assignment = load(clusters, ClusterAssignment, fold)
        indices = get_row_indices(assignment.ids, predictions.ids.tolist())
        training_labels = get_training_labels(view.folds[fold].train)
        return apply_cluster_averaging(predictions, assignment.clusters[indices], training_labels)

    return ByFold(folds, map(average_fold, folds))
