"""The table of each ensemble member's scores, with the fused scores beside them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from voxstate.evaluation.predictions import GroundTruth, get_label_scales
from voxstate.io.writing import encode_csv
from voxstate.models.fusion import compute_borda_count
from voxstate.models.pools import FusedPredictions, Pool, group_by_estimator

type Columns = dict[str, Sequence[Any] | np.ndarray]

TRAILING_COLUMN_PREFIXES = ("average", "borda", "fused", "cluster")


def build_fold_columns(
    ground_truth: GroundTruth,
    fold: str,
    split: str,
    pools: list[Pool],
    fused: FusedPredictions,
    final: FusedPredictions,
    label_ranges: dict[str, list[float]],
) -> Columns:
    """Return the table's columns for the test recordings of `fold`, which belong to `split`.

    `pools` has the members' scores, `fused` their fusion, and `final` the result of cluster
    averaging. Scores are mapped to the label units of `ground_truth` by `label_ranges`. Class
    scores estimate ±1; with two classes, +1 is the second.
    """
    rows = ground_truth.get_rows(fused.ids)
    offset, scale = get_label_scales(ground_truth, rows, label_ranges)
    columns: Columns = {
        "id": fused.ids,
        "speaker": ground_truth.speakers[rows],
        "fold": [fold] * len(rows),
        "split": [split] * len(rows),
    }

    def add_columns(prefix: str, scores: np.ndarray) -> None:
        names = [prefix]
        if scores.shape[1] > 1:
            names = [f"{prefix}_{class_name}" for class_name in ground_truth.classes]
        columns.update(zip(names, scores.T, strict=True))

    estimator_scores = []
    for estimator_pools in group_by_estimator(pools):
        first_pool = estimator_pools[0]
        member_scores = np.concatenate([pool.scores for pool in estimator_pools])
        estimator_scores.append(member_scores)
        member_indices = first_pool.selected_hyperparameters.get(
            "survivors", range(len(member_scores))
        )
        for index, scores in zip(member_indices, member_scores, strict=True):
            add_columns(f"{first_pool.estimator_name}_{index + 1}", offset + scale * scores)

    if fused.fusion.method == "borda":
        borda_counts = [compute_borda_count(scores) for scores in estimator_scores]
        add_columns("borda", np.mean(borda_counts, axis=0))
    fused_name = "average" if fused.fusion.method == "average" else "fused"
    add_columns(fused_name, offset + scale * fused.scores)
    if final.clusters is not None:
        columns["cluster"] = final.clusters
        add_columns("cluster_average", offset + scale * final.scores)
    return columns


def format_members_csv(folds: list[Columns]) -> bytes:
    """Return the columns of all `folds` as one CSV file.

    A member that a fold does not have, such as a discarded GPR, has empty cells in that fold.
    """
    names = dict.fromkeys(name for columns in folds for name in columns)
    header = sorted(names, key=lambda name: name.startswith(TRAILING_COLUMN_PREFIXES))

    def iter_rows() -> Iterator[tuple[Any, ...]]:
        for columns in folds:
            empty_column = [None] * len(columns["id"])
            yield from zip(*(columns.get(name, empty_column) for name in header), strict=True)

    return encode_csv(header, iter_rows())
