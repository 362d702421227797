"""Tabulate the score of each of a system's models in each fold."""

import itertools
from pathlib import Path

from voxstate.data.views import GroundTruthView
from voxstate.evaluation.members import build_fold_columns, format_members_csv
from voxstate.evaluation.predictions import GroundTruth
from voxstate.models.pools import FusedPredictions, Pool
from voxstate.storage import FileBundle, load, read_record


def run_step(
    pools: list[Path],
    fusions: list[Path],
    scores: list[Path],
    ground_truth: Path,
    splits_by_batch: list[dict[str, str]],
    pool_counts: list[int],
    label_ranges: dict[str, list[float]],
) -> FileBundle:
    """Return the table for the recordings of `ground_truth`, rescaled by `label_ranges`.

    Each entry of `splits_by_batch` has one of `fusions` and `scores`, and `pool_counts` `pools`.
    """
    truth = GroundTruth.from_view(read_record(ground_truth, GroundTruthView))
    remaining_pools = iter(pools)
    tables = []
    for index, splits in enumerate(splits_by_batch):
        pool_paths = list(itertools.islice(remaining_pools, pool_counts[index]))
        for fold, split in splits.items():
            fold_pools = [load(path, Pool, fold, without=["predictor"]) for path in pool_paths]
            fused = load(fusions[index], FusedPredictions, fold)
            final = load(scores[index], FusedPredictions, fold)
            tables.append(
                build_fold_columns(truth, fold, split, fold_pools, fused, final, label_ranges)
            )
    return FileBundle({"members": format_members_csv(tables)})
