"""Predictions of the target from the confounds only, and stacked with each system's scores."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from voxstate.audio.background import BACKGROUND_BAND_COUNT
from voxstate.audio.quality import QUALITY_METRIC_NAMES
from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.core.speaker_weights import compute_speaker_mean, compute_speaker_weights
from voxstate.evaluation.confound_folds import (
    ConfoundFold,
    build_confound_folds,
    is_hidden_by_folds,
)
from voxstate.evaluation.confound_folds import FoldPredictions as FoldPredictions
from voxstate.evaluation.confound_model import predict_from_confounds
from voxstate.evaluation.design_confounds import build_design_confounds
from voxstate.evaluation.predictions import GroundTruth, Predictions, build_fold_predictions
from voxstate.io.table import normalize_text
from voxstate.models.calibration import Calibration, fit_calibration
from voxstate.models.pools import FusedPredictions, TrainingLabels

# Values of the column `confound` in confounds.csv.
ALL_DECLARED_CONFOUNDS = "the declared confounds"
ALL_RECORDING_CONFOUNDS = "the recording conditions"
BACKGROUND_CONFOUND = "the silence"  # the spectrum of the quietest frames: room and microphone
QUALITY_CONFOUND_LABELS = {
    "duration": "duration",
    "level": "level",
    "noise_floor": "noise floor",
    "rate": "source rate",
}
# The background spectrum is tested only if this fraction of the recordings has one.
MIN_BACKGROUND_FRACTION = 0.5
BACKGROUND_FEATURE_GROUP = "room"
# With few speakers, the stacking weights of a confound and a system need a prior. Two independent
# predictors would each get weight 1, and two identical ones 0.5. The prior mean lies between.
STACK_PRIOR_WEIGHT = 0.75
STACK_PRIOR_SPEAKERS = 10  # the prior's strength, as a number of speakers

# By confound name: its columns, each with one entry per row of the ground truth.
type ConfoundColumns = dict[str, list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class ConfoundFit:
    """The predictions of one confound, or of a set of confounds, for each fold."""

    name: str
    declared: bool  # False for recording conditions
    # The ground truth's rows without a missing value. Entirely empty columns are ignored.
    complete_rows: np.ndarray
    confound_only: list[Predictions]
    with_voice: dict[str, list[Predictions]]  # stacked, by system; only for a whole set
    # In a regression: each stack without its system's term, so only the confounds rescaled.
    without_voice: dict[str, list[Predictions]] = field(default_factory=dict)


@dataclass(frozen=True)
class ConfoundFits:
    """All confound fits of a study. The optional fields are None without audio."""

    fits: list[ConfoundFit]
    background_fraction: float | None = None  # of recordings with a background spectrum
    log_durations: np.ndarray | None = None  # log seconds, for each row of the ground truth


@dataclass(frozen=True)
class _StackedScores:
    validation_scores: np.ndarray  # (validation recordings, outputs)
    test_scores: np.ndarray  # (test recordings, outputs)
    system_terms: np.ndarray  # the system's part of `test_scores`


def build_quality_features(analyses: list[ShardAnalysis]) -> FeatureMatrix:
    """Return the quality metrics and background spectrum of each valid recording of `analyses`."""
    features_by_id = {
        source.id: [*quality_metrics, *spectrum]
        for analysis in analyses
        for source, quality_metrics, spectrum in zip(
            analysis.sources, analysis.quality_metrics, analysis.background_spectrum, strict=True
        )
    }
    feature_groups = ["conditions"] * len(QUALITY_METRIC_NAMES)
    feature_groups += [BACKGROUND_FEATURE_GROUP] * BACKGROUND_BAND_COUNT
    names = [*QUALITY_METRIC_NAMES, *[""] * BACKGROUND_BAND_COUNT]
    return FeatureMatrix.from_rows(features_by_id, feature_groups, names)


def fit_confounds(
    ground_truth: GroundTruth, quality_features: FeatureMatrix | None, folds: list[FoldPredictions]
) -> ConfoundFits:
    """Fit the declared confounds of `ground_truth` and the recording conditions in all `folds`.

    `quality_features` is from `build_quality_features`, or None without audio. The recording
    conditions include the counts, the set of tasks and a fold column that is not declared.
    """
    if not folds:
        return ConfoundFits([])
    declared_confounds = {
        name: [_to_column(cells)] for name, cells in ground_truth.confounds.items()
    }
    recording_confounds: ConfoundColumns = {}
    background_fraction = None
    log_durations = None
    if quality_features:
        recording_confounds, background_fraction = _build_recording_confounds(
            ground_truth, quality_features
        )
        log_durations = recording_confounds["duration"][0]
    usable_rows = [ground_truth.get_rows(fold.train_labels.ids) for fold in folds]
    usable_rows += [fold.test_rows for fold in folds]
    rows = np.unique(np.concatenate(usable_rows))
    recording_confounds |= build_design_confounds(ground_truth, rows)

    # The fold column is a category, even if it is declared and its values are numbers.
    declared_names = {normalize_text(name): name for name in declared_confounds}
    for name, cells in ground_truth.groups.items():
        column = np.array(cells, str)
        if declared_name := declared_names.get(normalize_text(name)):
            declared_confounds[declared_name] = [column]
        elif is_hidden_by_folds(ground_truth, column, folds):
            recording_confounds[name] = [column]

    categorical_columns = [
        column
        for column, *_ in [*declared_confounds.values(), *recording_confounds.values()]
        if column.dtype.kind == "U"
    ]
    confound_folds = build_confound_folds(ground_truth, folds, categorical_columns)
    fits = _fit_confound_set(ground_truth, declared_confounds, confound_folds, is_declared=True)
    fits += _fit_confound_set(ground_truth, recording_confounds, confound_folds, is_declared=False)
    return ConfoundFits(fits, background_fraction, log_durations)


def _to_column(cells: list[float | str | None]) -> np.ndarray:
    """Return `cells` as strings with "" for missing values, or as floats with NaN."""
    if any(isinstance(cell, str) for cell in cells):
        return np.array([cell or "" for cell in cells], str)
    return np.array(cells, float)


def _build_recording_confounds(
    ground_truth: GroundTruth, quality_features: FeatureMatrix
) -> tuple[ConfoundColumns, float]:
    """Return the recording conditions, and the fraction of recordings with a background."""
    matrix = np.full((len(ground_truth.ids), len(quality_features.names)), np.nan)
    matrix[ground_truth.get_rows(quality_features.ids)] = quality_features.matrix
    columns = dict(zip(quality_features.names.tolist(), matrix.T, strict=True))
    columns["duration"] = np.log(columns["duration"])
    confounds = {label: [columns[name]] for name, label in QUALITY_CONFOUND_LABELS.items()}

    is_background = quality_features.blocks == BACKGROUND_FEATURE_GROUP
    has_background = np.isfinite(quality_features.matrix[:, is_background]).all(axis=1)
    background_fraction = float(has_background.mean())
    if background_fraction >= MIN_BACKGROUND_FRACTION:
        confounds[BACKGROUND_CONFOUND] = list(matrix[:, is_background].T)
    return confounds, background_fraction


def _fit_confound_set(
    ground_truth: GroundTruth,
    confounds: ConfoundColumns,
    folds: list[ConfoundFold],
    is_declared: bool,
) -> list[ConfoundFit]:
    """Fit each of `confounds`, and all together. Only the whole set is stacked with systems."""
    all_columns = [column for columns in confounds.values() for column in columns]
    if len(confounds) > 1:
        set_name = ALL_DECLARED_CONFOUNDS if is_declared else ALL_RECORDING_CONFOUNDS
        confounds = confounds | {set_name: all_columns}
    fits = []
    for name, columns in confounds.items():
        fit = ConfoundFit(name, is_declared, _find_complete_rows(columns), [], {})
        is_whole_set = len(columns) == len(all_columns)
        for fold in folds:
            _append_fold(fit, ground_truth, columns, fold, stack_systems=is_whole_set)
        fits.append(fit)
    return fits


def _find_complete_rows(columns: list[np.ndarray]) -> np.ndarray:
    """Return the rows that have a value in all `columns`, ignoring entirely empty columns."""
    is_complete = np.ones(len(columns[0]), bool)
    for column in columns:
        is_missing = column == "" if column.dtype.kind == "U" else np.isnan(column)
        if not is_missing.all():
            is_complete &= ~is_missing
    return np.flatnonzero(is_complete)


def _append_fold(
    fit: ConfoundFit,
    ground_truth: GroundTruth,
    columns: list[np.ndarray],
    fold: ConfoundFold,
    stack_systems: bool,
) -> None:
    """Append to `fit` the predictions of `fold` from `columns` only, and stacked with systems."""
    systems = fold.system_predictions if stack_systems else {}
    train_rows = ground_truth.get_rows(fold.train_labels.ids)
    # Stacked with a system's validation scores, in-sample scores would get too much weight.
    scores = predict_from_confounds(columns, train_rows, fold.train_labels, cross_fit=bool(systems))
    calibration = _fit_fold_calibration(fold, scores[train_rows], fold.train_labels)
    predictions = build_fold_predictions(
        fold.test_rows, fold.split, scores[fold.test_rows], calibration
    )
    is_constant = bool(np.ptp(scores, axis=0).max() <= 1e-9)
    fit.confound_only.append(replace(predictions, is_constant=is_constant))

    for system, parts in systems.items():
        stacks = [_stack_scores(ground_truth, fold, scores, fused) for fused in parts]
        # All parts share the first one's calibration, which keeps their scores in order.
        validation_labels = fold.train_labels.select_ids(parts[0].validation_ids)
        calibration = _fit_fold_calibration(fold, stacks[0].validation_scores, validation_labels)
        rows = np.concatenate([ground_truth.get_rows(fused.ids) for fused in parts])
        test_scores = np.concatenate([stack.test_scores for stack in stacks])
        stacked = build_fold_predictions(rows, fold.split, test_scores, calibration)
        fit.with_voice.setdefault(system, []).append(stacked)
        if not calibration:
            system_terms = np.concatenate([stack.system_terms for stack in stacks])
            ablated = replace(stacked, values=test_scores - system_terms)
            fit.without_voice.setdefault(system, []).append(ablated)


def _stack_scores(
    ground_truth: GroundTruth,
    fold: ConfoundFold,
    confound_scores: np.ndarray,
    fused: FusedPredictions,
) -> _StackedScores:
    """Return the scores of a linear stack of `confound_scores` and a system's `fused` scores.

    The two weights are fitted on the system's validation recordings.
    """
    validation_rows = ground_truth.get_rows(fused.validation_ids)
    test_rows = ground_truth.get_rows(fused.ids)
    # (recordings, outputs, 2)
    validation_inputs = np.stack([confound_scores[validation_rows], fused.validation_scores], -1)
    test_inputs = np.stack([confound_scores[test_rows], fused.scores], -1)
    validation_labels = fold.train_labels.select_ids(fused.validation_ids)
    speakers = validation_labels.speakers

    target_mean = compute_speaker_mean(validation_labels.targets, speakers)
    input_mean = compute_speaker_mean(validation_inputs, speakers)
    weights = _fit_stacking_weights(
        validation_inputs - input_mean, validation_labels.targets - target_mean, speakers
    )
    validation_scores = (validation_inputs - input_mean) @ weights + target_mean
    test_scores = (test_inputs - input_mean) @ weights + target_mean
    system_terms = (test_inputs - input_mean)[..., 1] * weights[1]
    return _StackedScores(validation_scores, test_scores, system_terms)


def _fit_stacking_weights(
    inputs: np.ndarray, targets: np.ndarray, speakers: np.ndarray
) -> np.ndarray:
    """Return the 2 weights of centred `inputs` for centred `targets`, shrunk towards the prior."""
    sqrt_weights = np.sqrt(compute_speaker_weights(speakers))[:, None]
    design = (inputs * sqrt_weights[..., None]).reshape(-1, 2)
    speaker_count = len(set(speakers.tolist()))
    prior_scales = np.linalg.norm(design, axis=0) * np.sqrt(STACK_PRIOR_SPEAKERS / speaker_count)
    # Non-negative, so that a system that is worse than chance adds nothing.
    weights, _ = scipy.optimize.nnls(
        np.vstack([design, np.diag(prior_scales)]),
        np.append(targets * sqrt_weights, STACK_PRIOR_WEIGHT * prior_scales),
    )
    return weights


def _fit_fold_calibration(
    fold: ConfoundFold, scores: np.ndarray, labels: TrainingLabels
) -> Calibration | None:
    """Return the calibration of `scores` to `labels`, with `fold`'s prior; None in a regression."""
    if not labels.class_count:
        return None
    return fit_calibration(scores, labels.labels, labels.speakers, fold.train_labels.prior)
