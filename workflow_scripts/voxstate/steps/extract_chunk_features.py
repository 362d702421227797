"""Extract the features of long test recordings in chunks, as `voxstate predict` does."""

from pathlib import Path
from typing import Any

from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.data.views import LabelsView
from voxstate.inference.chunking import (
    extract_chunk_features,
    find_long_recordings,
    fit_fold_chunking_rule,
)
from voxstate.inference.extraction import load_feature_pipeline
from voxstate.storage import ByFold, load, load_field, read_record


def run_step(
    analyses: list[Path],
    labels: Path,
    transforms: Path,
    fitted: list[Path],
    fitted_stages: list[str],
    pipeline: dict[str, Any],
    folds: list[str],
) -> ByFold:
    """Return, for each of `folds`, a row per chunk of each long test recording in `labels`.

    `analyses` are the shards, and `pipeline` the fields of `FeaturePipeline`. `fitted` has the
    state of each of `fitted_stages`, and is read only for a fold that has a long test recording.
    `transforms` says whether the fold's model ignores length.
    """
    labels_view = read_record(labels, LabelsView)
    margin_seconds = pipeline["margin_seconds"]
    shards = {path: load(path, ShardAnalysis, without=ShardAnalysis.LARGE) for path in analyses}

    def extract_fold(fold: str) -> FeatureMatrix:
        view = labels_view.folds[fold]
        ignores_length = load_field(transforms, "ignores_length", fold)
        rule = fit_fold_chunking_rule(
            shards.values(), view.train.ids, margin_seconds, ignores_length
        )
        long_ids_by_shard = find_long_recordings(rule, shards, view.test.ids, margin_seconds)
        if not long_ids_by_shard:
            return FeatureMatrix.from_rows({}, [])
        state_paths = dict(zip(fitted_stages, fitted, strict=True))
        feature_pipeline = load_feature_pipeline(pipeline, state_paths, fold)
        return extract_chunk_features(feature_pipeline, rule, long_ids_by_shard)

    return ByFold(folds, map(extract_fold, folds))
