"""Build a saved model from the stages that a study fitted on all its labelled recordings."""

from collections import Counter
from dataclasses import replace

import numpy as np

from voxstate.audio.shard_analysis import ShardAnalysis, collect_speech_types
from voxstate.core.feature_matrix import FeatureMatrix, get_first_indices
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.inference.chunking import fit_chunking_rule
from voxstate.inference.extraction import FeaturePipeline
from voxstate.inference.model import Model
from voxstate.inference.out_of_distribution import (
    AudioMetrics,
    compute_audio_metrics,
    fit_distribution_check,
)
from voxstate.inference.training_digest import build_audio_digest, build_table_digest
from voxstate.io.missing_values import get_missing_codes
from voxstate.models.intervals import PredictionIntervals, clip_to_scale, fit_intervals
from voxstate.models.pools import FusedPredictions, Pool, group_by_estimator
from voxstate.transforms.pipeline import FittedPreprocessing

MIN_TASK_RECORDINGS = 5  # to estimate a task's error
MAX_SAMPLE_RECORDINGS = 2000  # to fit the out-of-distribution check


def build_model(
    *,
    system: str,
    target: str,
    truth: GroundTruth,
    feature_pipeline: FeaturePipeline,
    preprocessing: FittedPreprocessing,
    pools: list[Pool],
    final_predictions: FusedPredictions,
    test_predictions: Predictions,
    training_sample: FeatureMatrix,
    analyses: list[ShardAnalysis],
    training_table: FeatureMatrix | None = None,
) -> Model:
    """Return the model of `system` for `target`.

    `feature_pipeline`, `preprocessing`, `pools` and `final_predictions` belong to the final fold.
    The intervals are fitted on the errors against `truth` of that fold's validation scores and of
    `test_predictions`, which come from the evaluated folds. The out-of-distribution check is
    fitted on `training_sample`, a subset of the training features, and on the shard `analyses`.
    The training digest is of `training_table`, all the training rows of a model that reads only a
    feature table, or else of the audio in `analyses`.
    """
    train_ids = pools[0].train_ids
    task_pooling = preprocessing.task_pooling
    margin_seconds = feature_pipeline.margin_seconds
    audio_metrics = _collect_audio_metrics(analyses, set(train_ids.tolist()), margin_seconds)
    type_by_id = collect_speech_types(analyses)
    speech_types = [type_by_id[key] for key in train_ids.tolist() if key in type_by_id]
    intervals = None
    if not truth.classes:
        intervals = _fit_model_intervals(
            truth, final_predictions, test_predictions, by_visit=task_pooling is not None
        )
    chunking_rule = None
    if audio_metrics and margin_seconds is not None and task_pooling is None:
        durations = [metrics["duration"] for metrics in audio_metrics]
        chunking_rule = fit_chunking_rule(durations, preprocessing.ignores_length)
    if training_table is None:
        training_digest = build_audio_digest(analyses, set(train_ids.tolist()))
    else:
        speakers = truth.speakers[truth.get_rows(training_table.ids)]
        training_digest = build_table_digest(training_table.matrix, speakers)
    return Model(
        system=system,
        target=target,
        classes=truth.classes,
        feature_pipeline=_add_table_columns(feature_pipeline, training_sample),
        transform_pipeline=preprocessing.pipeline,
        predictor_groups=[
            [pool.predictor for pool in estimator_pools if pool.predictor]
            for estimator_pools in group_by_estimator(pools)
        ],
        fusion=final_predictions.fusion,
        calibration=final_predictions.calibration,
        intervals=intervals,
        distribution_check=fit_distribution_check(training_sample, audio_metrics, speech_types),
        task_pooling=task_pooling,
        task_error_ratios=_compute_task_error_ratios(truth, test_predictions),
        expected_tasks=_find_expected_tasks(truth, train_ids) if task_pooling else [],
        chunking_rule=chunking_rule,
        scale=truth.scale,
        has_positive=truth.has_positive,
        training_digest=training_digest,
    )


def _add_table_columns(pipeline: FeaturePipeline, features: FeatureMatrix) -> FeaturePipeline:
    """Return `pipeline` with the table columns of `features`, and their missing-value codes."""
    columns = features.names[features.blocks == "table"].tolist()
    missing_values = {
        column: codes
        for column in columns
        if (codes := get_missing_codes(column, pipeline.missing_values))
    }
    return replace(pipeline, table_columns=columns, missing_values=missing_values)


def _collect_audio_metrics(
    analyses: list[ShardAnalysis], ids: set[str], margin_seconds: float | None
) -> list[AudioMetrics]:
    audio_metrics = []
    for analysis in analyses:
        for row, source in enumerate(analysis.sources):
            if source.id not in ids:
                continue
            metrics = compute_audio_metrics(
                analysis.quality_metrics[row],
                analysis.endpoints[row],
                margin_seconds,
                analysis.rate,
            )
            audio_metrics.append(metrics | {"dropped": analysis.dropout_seconds[row]})
    return audio_metrics


def _fit_model_intervals(
    truth: GroundTruth,
    final_predictions: FusedPredictions,
    test_predictions: Predictions,
    by_visit: bool,
) -> PredictionIntervals:
    """Fit on every labelled recording that has a prediction from a model without its speaker."""
    predictions = np.full(len(truth.ids), np.nan)
    predictions[test_predictions.rows] = test_predictions.values[:, 0]
    validation_rows = truth.get_rows(final_predictions.validation_ids)
    predictions[validation_rows] = final_predictions.validation_scores[:, 0]
    predictions = clip_to_scale(predictions, truth.scale)
    rows = np.flatnonzero(np.isfinite(predictions + truth.labels))
    if by_visit:
        rows = rows[get_first_indices(truth.visit_codes[rows])]
    return fit_intervals(predictions[rows], truth.labels[rows], truth.speakers[rows])


def _compute_task_error_ratios(truth: GroundTruth, predictions: Predictions) -> dict[str, float]:
    """Return, by task, the RMSE from one recording divided by the RMSE from its whole visit."""
    if predictions.recording_scores is None or truth.classes:
        return {}
    labels = truth.labels[predictions.rows]
    tasks = truth.tasks[predictions.rows]
    visit_errors = (predictions.values[:, 0] - labels) ** 2
    recording_errors = (predictions.recording_scores[:, 0] - labels) ** 2
    ratios = {}
    for task in np.unique(tasks).tolist():
        mask = (tasks == task) & np.isfinite(labels)
        if mask.sum() >= MIN_TASK_RECORDINGS:
            ratio = recording_errors[mask].mean() / (visit_errors[mask].mean() + 1e-12)
            ratios[task] = float(np.sqrt(ratio))
    return ratios


def _find_expected_tasks(truth: GroundTruth, train_ids: np.ndarray) -> list[str]:
    """Return the tasks that more than half of the training visits have."""
    rows = truth.get_rows(train_ids)
    visits = truth.visit_codes[rows].tolist()
    task_visit_pairs = set(zip(truth.tasks[rows].tolist(), visits, strict=True))
    visit_counts = Counter(task for task, _ in task_visit_pairs)
    return sorted(task for task, count in visit_counts.items() if 2 * count > len(set(visits)))
