"""Whether the change in a speaker's score since the first visit tracks the change in the label."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from voxstate.core.feature_matrix import (
    compute_group_means,
    factorize,
    get_first_indices,
    get_group_indices,
)
from voxstate.data.shuffling import strip_leading_zeros
from voxstate.data.visits import VisitTimeline, build_timeline
from voxstate.evaluation.bootstrap import (
    MIN_SPEAKERS_FOR_INTERVAL,
    SpeakerBootstrap,
    compute_estimate,
)
from voxstate.evaluation.comparison import PairedComparison
from voxstate.evaluation.predictions import GroundTruth, Predictions, build_fold_predictions
from voxstate.evaluation.results import LongitudinalRecord, Results

VOICE_PREDICTOR = "voice"
NO_CHANGE_PREDICTOR = "no change"
ELAPSED_TIME_PREDICTOR = "elapsed time"


@dataclass(frozen=True)
class Trajectory:
    """One speaker's visits in time order. Each array has one entry per visit."""

    speaker: str
    times: np.ndarray
    labels: np.ndarray
    scores: np.ndarray


def get_visit_timeline(ground_truth: GroundTruth) -> VisitTimeline:
    """Return the timeline of `ground_truth`, or else the one that its visit names give."""
    return ground_truth.visit_timeline or build_timeline(ground_truth.visits.tolist())


def build_trajectories(
    ground_truth: GroundTruth, rows: np.ndarray, predictions: Predictions
) -> list[Trajectory]:
    """Return the trajectory of each speaker with two or more visits in `rows` of `ground_truth`.

    Scores are visit means of `predictions`; with two classes, of the second's probability. The
    result is sorted by speaker. It is empty without a visit column, or with over two classes.
    """
    if not len(ground_truth.visits) or len(ground_truth.classes) > 2:
        return []
    time_by_visit = get_visit_timeline(ground_truth).times
    times = [time_by_visit[visit] for visit in ground_truth.visits[rows]]
    scores = predictions.values[predictions.get_indices(rows), -1]
    visit_codes = factorize(ground_truth.visit_codes[rows])
    visit_times, visit_labels, visit_scores = compute_group_means(
        np.column_stack([times, ground_truth.labels[rows], scores]), visit_codes
    ).T
    visit_speakers = ground_truth.speakers[rows][get_first_indices(visit_codes)]

    trajectories = []
    for indices in get_group_indices(factorize(visit_speakers)):
        if len(indices) > 1:
            order = indices[np.argsort(visit_times[indices], kind="stable")]
            speaker = str(visit_speakers[indices[0]])
            trajectories.append(
                Trajectory(speaker, visit_times[order], visit_labels[order], visit_scores[order])
            )
    return sorted(trajectories, key=lambda item: (strip_leading_zeros(item.speaker), item.speaker))


def evaluate_longitudinal_change(
    comparison: PairedComparison, predictions: Predictions, system: str
) -> Iterator[LongitudinalRecord]:
    """Yield how well the `predictions` of `system` give label changes since the first visit.

    They are compared with predicting no change, and with a linear trend in elapsed time if the
    visits' distances are known. `comparison` gives the split and its rows. Yields nothing if the
    visits' order is unknown, or if too few speakers' labels change.
    """
    study_bootstrap = comparison.bootstrap
    trajectories = build_trajectories(
        study_bootstrap.ground_truth, study_bootstrap.rows, predictions
    )
    varying_count = sum(np.ptp(trajectory.labels) > 0 for trajectory in trajectories)
    timeline = get_visit_timeline(study_bootstrap.ground_truth)
    if varying_count < MIN_SPEAKERS_FOR_INTERVAL or not timeline.supports_changes:
        return

    # One entry per follow-up visit.
    elapsed_times = _subtract_first_visit([trajectory.times for trajectory in trajectories])
    label_changes = _subtract_first_visit([trajectory.labels for trajectory in trajectories])
    score_changes = _subtract_first_visit([trajectory.scores for trajectory in trajectories])
    follow_up_counts = [len(trajectory.times) - 1 for trajectory in trajectories]
    speaker_codes = np.repeat(np.arange(len(trajectories)), follow_up_counts)
    baseline_changes = {NO_CHANGE_PREDICTOR: np.zeros_like(score_changes)}
    if timeline.supports_elapsed_time:
        baseline_changes[ELAPSED_TIME_PREDICTOR] = _predict_linear_trend(
            elapsed_times, label_changes, speaker_codes
        )
    predicted_changes = {VOICE_PREDICTOR: score_changes, **baseline_changes}

    # The changes are evaluated as a regression, even if the study has classes.
    rows = np.arange(len(speaker_codes))
    change_truth = GroundTruth(
        ids=rows.astype(str),
        speakers=speaker_codes.astype(str),
        corpora=np.full(len(rows), ""),
        labels=label_changes,
        classes=[],
        confounds={},
    )
    bootstrap = SpeakerBootstrap(
        change_truth, rows, study_bootstrap.resamples, study_bootstrap.seed
    )
    metrics_by_predictor = {
        predictor: bootstrap.compute_metrics(
            build_fold_predictions(rows, "", changes[:, None], None)
        )
        for predictor, changes in predicted_changes.items()
    }
    for predictor, metrics in metrics_by_predictor.items():
        for metric in ("rmse", "pearson", "spearman"):
            yield LongitudinalRecord(
                system=system,
                split=comparison.split,
                predictor=predictor,
                metric=metric,
                n_speakers=len(trajectories),
                **asdict(compute_estimate(metrics[metric])),
            )

    change_comparison = PairedComparison(
        Results(comparison.results.systems, classes=[]), bootstrap, comparison.split
    )
    for against in baseline_changes:
        differences = change_comparison.compare_metrics(
            metrics_by_predictor[VOICE_PREDICTOR],
            metrics_by_predictor[against],
            comparison.system_count,
        )
        for metric, difference in differences.items():
            yield LongitudinalRecord(
                system=system,
                split=comparison.split,
                predictor=VOICE_PREDICTOR,
                against=against,
                metric=metric,
                n_speakers=len(trajectories),
                **asdict(difference),
            )


def _subtract_first_visit(series: list[np.ndarray]) -> np.ndarray:
    """Return each speaker's follow-up values minus the first value, concatenated."""
    return np.concatenate([values[1:] - values[0] for values in series])


def _predict_linear_trend(
    elapsed_times: np.ndarray, label_changes: np.ndarray, speaker_codes: np.ndarray
) -> np.ndarray:
    """Return the leave-one-speaker-out predictions of a regression through the origin."""
    products = compute_group_means(elapsed_times * label_changes, speaker_codes)
    squares = compute_group_means(elapsed_times * elapsed_times, speaker_codes)
    slopes = (products.sum() - products) / (squares.sum() - squares + 1e-12)
    return slopes[speaker_codes] * elapsed_times
