"""Collect the fitted stages of the final fold into the files of a saved model."""

from pathlib import Path
from typing import Any

from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.core.sharded import load_features, subsample_evenly
from voxstate.data.views import GroundTruthView
from voxstate.evaluation.predictions import GroundTruth, PredictionTable
from voxstate.evaluation.results import Evaluation
from voxstate.inference.building import MAX_SAMPLE_RECORDINGS, build_model
from voxstate.inference.extraction import load_feature_pipeline
from voxstate.inference.serialization import serialize_model
from voxstate.models.pools import FusedPredictions, Pool
from voxstate.report.card import render_model_card
from voxstate.storage import FileBundle, load, read_record
from voxstate.transforms.pipeline import FittedPreprocessing


def run_step(
    features: list[Path],
    transforms: Path,
    pools: list[Path],
    scores: Path,
    predictions: Path,
    ground_truth: Path,
    evaluation: Path,
    fitted: list[Path],
    analyses: list[Path],
    name: str,
    study_identity: str,
    target: str,
    thresholds: dict[str, float],
    pipeline: dict[str, Any],
    fitted_stages: list[str],
) -> FileBundle:
    """Return the model files of the system `name` for `target`, marked with `study_identity`.

    `features`, `transforms`, `pools`, `scores` and `fitted` (the state of each of `fitted_stages`)
    belong to the final fold. `pipeline` has the other fields of `FeaturePipeline`. The intervals
    come from `predictions` and `ground_truth`, and the training ranges from the shard `analyses`.
    The model card states `evaluation` and `thresholds`.
    """
    truth = GroundTruth.from_view(read_record(ground_truth, GroundTruthView))
    final_pools = [load(path, Pool) for path in pools]
    train_ids = final_pools[0].train_ids
    sample_ids = subsample_evenly(train_ids, MAX_SAMPLE_RECORDINGS).tolist()
    state_paths = dict(zip(fitted_stages, fitted, strict=True))
    is_table_model = pipeline["feature_types"] == ["table"]
    model = build_model(
        system=name,
        target=target,
        truth=truth,
        feature_pipeline=load_feature_pipeline(pipeline, state_paths),
        preprocessing=load(transforms, FittedPreprocessing),
        pools=final_pools,
        final_predictions=load(scores, FusedPredictions),
        test_predictions=load(predictions, PredictionTable).predictions,
        training_sample=load_features(features, "", sample_ids),
        analyses=[load(path, ShardAnalysis, without=["decoded"]) for path in analyses],
        training_table=load_features(features, "", train_ids.tolist()) if is_table_model else None,
    )
    speaker_count = len(set(truth.speakers[truth.get_rows(train_ids)].tolist()))
    results = load(evaluation, Evaluation).results
    card = render_model_card(model, results, len(train_ids), speaker_count, thresholds)
    return FileBundle(serialize_model(model, study_identity) | {"README.md": card.encode()})
