"""Predict the target from the confounds, on the systems' own folds."""

from pathlib import Path

from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.data.views import GroundTruthView, LabelsView
from voxstate.evaluation.confounds import (
    ConfoundFits,
    FoldPredictions,
    build_quality_features,
    fit_confounds,
)
from voxstate.evaluation.predictions import GroundTruth
from voxstate.models.fold_data import get_training_labels
from voxstate.models.pools import FusedPredictions
from voxstate.storage import load, read_record


def run_step(
    ground_truth: Path,
    labels: list[Path],
    baseline: list[Path],
    scores: list[Path],
    analyses: list[Path],
    system_names: list[str],
    splits_by_batch: list[dict[str, str]],
) -> ConfoundFits:
    """Fit the confounds of `ground_truth` and the quality metrics of `analyses`.

    `labels` and `baseline` have a file per entry of `splits_by_batch`. `scores` has such a series
    for each of `system_names` in turn.
    """
    truth = GroundTruth.from_view(read_record(ground_truth, GroundTruthView))
    folds = []
    for index, splits in enumerate(splits_by_batch):
        view = read_record(labels[index], LabelsView)
        score_paths = dict(zip(system_names, scores[index :: len(splits_by_batch)], strict=True))
        for fold, split in splits.items():
            # The baseline validates on, and scores, every usable recording.
            usable = load(baseline[index], FusedPredictions, fold)
            training_labels = get_training_labels(view.folds[fold].train)
            folds.append(
                FoldPredictions(
                    split,
                    training_labels.select_ids(usable.validation_ids),
                    truth.get_rows(usable.ids),
                    {
                        name: load(path, FusedPredictions, fold)
                        for name, path in score_paths.items()
                    },
                )
            )
    shards = [load(path, ShardAnalysis, without=ShardAnalysis.LARGE) for path in analyses]
    return fit_confounds(truth, build_quality_features(shards) if shards else None, folds)
