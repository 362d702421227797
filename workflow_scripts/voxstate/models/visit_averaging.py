"""Scores of visits from any estimator: it is trained on recordings, whose scores are averaged."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from voxstate.core.sharded import subsample_evenly
from voxstate.core.speaker_weights import compute_speaker_mean
from voxstate.core.visit_recordings import VisitRecordings
from voxstate.models.predictors import FitResult, Predictor, VisitPredictor
from voxstate.transforms.training_data import TrainingData

MAX_SOURCE_ROWS = 500  # that a synthetic recording is mixed from


def fit_on_recordings(
    fit_estimator: Callable[[TrainingData, np.ndarray], FitResult],
    training_data: TrainingData,
    test_recordings: VisitRecordings,
) -> FitResult:
    """Call `fit_estimator` on the recordings of `training_data`, and return a result by visit.

    A visit's score is the mean over its task groups of its recordings' scores, each relative to
    the mean score of its task. Variances are returned for the visits of `test_recordings`.
    """
    visits = training_data.raw
    recordings = visits.recordings
    assert recordings is not None
    rows = replace(visits, recordings=None).select_rows(recordings.visit_indices)
    rows = replace(rows, features=replace(rows.features, matrix=recordings.build_matrix()))
    result = fit_estimator(replace(training_data, raw=rows), test_recordings.build_matrix())

    # The validation rows are whole visits, since a split holds out whole speakers.
    validation_visits = np.unique(recordings.visit_indices[result.validation_rows])
    validation_recordings = recordings.select_visits(validation_visits)
    validation_scores = result.validation_scores[:, np.argsort(result.validation_rows)]
    transformed = replace(recordings, transform=training_data.pipeline.transform_matrix)
    predictor = VisitPredictor(
        recording_predictor=result.predictor,
        task_means=_estimate_task_means(result.predictor, transformed),
        offset=compute_speaker_mean(visits.targets, visits.speakers),
        is_additive=False,
    )
    validation_predictor = predictor
    if validation_scores.size:
        validation_means = _compute_task_means(validation_recordings, validation_scores)
        validation_predictor = replace(predictor, task_means=validation_means)
    variances = None
    if result.variances is not None:
        group_variances = test_recordings.average_by_group(result.variances[..., None])
        present_counts = np.count_nonzero(test_recordings.counts_by_group, axis=1)
        variances = group_variances.sum(axis=(2, 3)) / present_counts
    return replace(
        result,
        predictor=predictor,
        validation_rows=validation_visits,
        validation_scores=validation_predictor.combine_scores(
            validation_scores, validation_recordings
        ),
        variances=variances,
    )


def _estimate_task_means(predictor: Predictor, recordings: VisitRecordings) -> np.ndarray:
    """Return the (tasks, outputs) mean scores of `predictor` for new recordings like `recordings`.

    In-sample scores would carry over how the labels differ between the tasks, and validation
    scores are from other models. So each recording is replaced by two opposite synthetic ones,
    with its task group's mean and covariance and with its own distance from that mean.
    """
    rng = np.random.default_rng(0)
    means = np.empty_like(recordings.z_scores)
    deviations = np.empty_like(recordings.z_scores)
    for group in np.unique(recordings.group_codes):
        in_group = recordings.group_codes == group
        means[in_group] = recordings.z_scores[in_group].mean(axis=0)
        centered = recordings.z_scores[in_group] - means[in_group]
        sources = subsample_evenly(centered, MAX_SOURCE_ROWS)
        mixtures = rng.standard_normal((len(centered), len(sources)), np.float32) @ sources
        scales = np.linalg.norm(centered, axis=1) / (np.linalg.norm(mixtures, axis=1) + 1e-12)
        deviations[in_group] = scales[:, None] * mixtures
    scores = [
        predictor.predict_each_recording(replace(recordings, z_scores=means + sign * deviations))
        for sign in (1, -1)
    ]
    return _compute_task_means(recordings, np.concatenate(scores))


def _compute_task_means(recordings: VisitRecordings, scores: np.ndarray) -> np.ndarray:
    """Return the (tasks, outputs) means of `scores` (members, `recordings`, outputs)."""
    task_count = len(recordings.task_group_codes)
    task_operator = recordings.build_sum_operator(recordings.task_codes, task_count)
    return recordings.compute_task_means(task_operator @ scores.mean(axis=0))
