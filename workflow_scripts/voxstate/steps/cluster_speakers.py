"""Cluster each fold's test recordings by speaker."""

from pathlib import Path
from typing import Any

import numpy as np

from voxstate.clustering.averaging import ClusterAssignment
from voxstate.clustering.speaker_clusters import find_clusters
from voxstate.core.feature_matrix import get_row_indices
from voxstate.core.sharded import load_features
from voxstate.data.views import SpeakersView
from voxstate.storage import ByFold, read_record


def run_step(
    features: list[Path], speakers: Path, folds: list[str], method: str, settings: dict[str, Any]
) -> ByFold:
    """Cluster `features` by `method` with `settings` in `folds`, given the view `speakers`."""
    view = read_record(speakers, SpeakersView)

    def cluster_fold(fold: str) -> ClusterAssignment:
        fold_view = view.folds[fold]
        if method == "speakers":
            test_ids = np.array(fold_view.test_ids, str)
            return ClusterAssignment(test_ids, np.array(fold_view.test_speakers, int))
        train_features = load_features(features, fold, fold_view.train_ids)
        indices = get_row_indices(np.array(fold_view.train_ids, str), train_features.ids.tolist())
        return find_clusters(
            train_features.matrix,
            np.array(fold_view.train_speakers)[indices],
            load_features(features, fold, fold_view.test_ids),
            fold_view.test_speaker_count,
            **settings,
        )

    return ByFold(folds, map(cluster_fold, folds))
