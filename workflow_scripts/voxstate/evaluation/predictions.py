"""The ground truth, and one system's predictions merged over all folds."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from voxstate.core.feature_matrix import (
    compute_group_means,
    factorize,
    get_first_indices,
    get_group_indices,
    get_row_indices,
)
from voxstate.data.views import GroundTruthView
from voxstate.data.visits import VisitTimeline
from voxstate.io.writing import encode_csv
from voxstate.models.calibration import Calibration, predict_classes
from voxstate.models.intervals import clip_to_scale
from voxstate.models.pools import FusedPredictions

# In order of priority: the first split that a study has gives its headline metrics.
EVALUATION_SPLITS = ("external", "test", "cv", "dev")


@dataclass(frozen=True)
class GroundTruth:
    """Labels and metadata, with one entry per recording of the manifest.

    Throughout this package, a "row" is an index into these arrays.
    """

    ids: np.ndarray
    speakers: np.ndarray
    corpora: np.ndarray
    labels: np.ndarray  # continuous values or class indices; NaN if unlabelled
    classes: list[str]  # empty in a regression
    confounds: dict[str, list[float | str | None]]
    has_positive: bool = False  # of two classes, the second is known to be the positive one
    # `visits` and `tasks` are empty if the manifest has no such column.
    visits: np.ndarray = field(default_factory=lambda: np.zeros(0, str))
    tasks: np.ndarray = field(default_factory=lambda: np.zeros(0, str))
    visit_timeline: VisitTimeline | None = None  # None: derived from the names in `visits`
    # Columns that define subgroups in addition to the confounds.
    groups: dict[str, list[float | str | None]] = field(default_factory=dict)
    level: str = "recording"  # or "visit": the unit of significance tests and headline metrics
    shared_speakers: bool = False  # a speaker may be in both the training and the test set
    scale: list[float] | None = None  # the declared minimum and maximum label of a regression

    @classmethod
    def from_view(cls, view: GroundTruthView) -> GroundTruth:
        """Return `view` with its per-recording lists as arrays."""
        return cls(
            ids=np.array(view.ids, str),
            speakers=np.array(view.speakers, str),
            corpora=np.array(view.corpora, str),
            labels=np.array(view.labels, float),
            classes=view.classes,
            confounds=view.confounds,
            has_positive=view.has_positive,
            visits=np.array(view.visits, str),
            visit_timeline=view.visit_timeline,
            tasks=np.array(view.tasks, str),
            groups=view.groups,
            level=view.level,
            shared_speakers=view.shared_speakers,
            scale=view.scale,
        )

    @functools.cached_property
    def visit_codes(self) -> np.ndarray:
        """A code for each (speaker, visit) pair. Without a visit column, one per speaker."""
        speaker_codes = factorize(self.speakers)
        if not len(self.visits):
            return speaker_codes
        return factorize(speaker_codes * len(speaker_codes) + factorize(self.visits))

    def get_rows(self, ids: np.ndarray) -> np.ndarray:
        """Return the row of each of `ids`."""
        return get_row_indices(self.ids, ids.tolist())


@dataclass(frozen=True)
class Predictions:
    """One system's predictions, with one entry per test recording."""

    rows: np.ndarray  # of the ground truth, ascending
    splits: np.ndarray
    values: np.ndarray  # (recordings, 1) in label units, or (recordings, classes) probabilities
    priors: np.ndarray  # shaped like `values`: the training set's class fractions, or ones
    is_constant: bool = False  # the baseline, which varies only by fold
    clusters: np.ndarray | None = None
    gpr_sd: np.ndarray | None = None
    # Where `values` are per visit: the prediction from each recording by itself.
    recording_scores: np.ndarray | None = None
    # `values` for each of AUGMENTATION_TYPES; NaN where a recording has no such augmentation.
    augmented_scores: np.ndarray | None = None
    # (recordings, 2): the bounds of a saved model's 90% prediction intervals on another cohort.
    intervals: np.ndarray | None = None

    def get_indices(self, rows: np.ndarray) -> np.ndarray:
        """Return the index in these predictions of each of the ground truth's `rows`."""
        return np.searchsorted(self.rows, rows)


@dataclass(frozen=True)
class PredictionTable:
    """The artifact of the predictions step: the predictions, and their CSV files."""

    predictions: Predictions
    files: dict[str, bytes]


def build_fold_predictions(
    rows: np.ndarray, split: str, scores: np.ndarray, calibration: Calibration | None
) -> Predictions:
    """Return `scores` for `rows` of `split`, as probabilities if there is a `calibration`."""
    values = _calibrate_scores(scores, calibration)
    priors = np.broadcast_to(calibration.prior if calibration else 1.0, values.shape)
    return Predictions(rows, np.full(len(rows), split), values, priors)


def _calibrate_scores(scores: np.ndarray, calibration: Calibration | None) -> np.ndarray:
    return calibration.predict_probabilities(scores) if calibration else scores


def merge_fold_predictions(folds: list[Predictions]) -> Predictions:
    """Return the predictions of all `folds` together.

    Repeats of cross-validation are averaged, except for clusters, which are the first repeat's.
    """
    rows, first_indices, row_codes = np.unique(
        np.concatenate([fold.rows for fold in folds]), return_index=True, return_inverse=True
    )
    repeat_counts = np.bincount(row_codes)

    def average_repeats(arrays: Iterable[np.ndarray]) -> np.ndarray:
        columns = np.concatenate(list(arrays)).T
        sums = [np.bincount(row_codes, column) for column in columns]
        return np.column_stack(sums) / repeat_counts[:, None]

    # Renumbered, so that no two folds share a cluster.
    clusters = [
        fold.clusters * len(folds) + fold_index
        for fold_index, fold in enumerate(folds)
        if fold.clusters is not None
    ]
    gpr_sds = [fold.gpr_sd[:, None] for fold in folds if fold.gpr_sd is not None]
    recording_scores = [
        fold.recording_scores for fold in folds if fold.recording_scores is not None
    ]
    fold_augmented_scores = [
        fold.augmented_scores for fold in folds if fold.augmented_scores is not None
    ]
    augmented_scores = None
    if len(fold_augmented_scores) == len(folds):
        scores_by_type = zip(*fold_augmented_scores, strict=True)
        augmented_scores = np.stack([average_repeats(scores) for scores in scores_by_type])
    return Predictions(
        rows=rows,
        splits=np.concatenate([fold.splits for fold in folds])[first_indices],
        values=average_repeats(fold.values for fold in folds),
        priors=average_repeats(fold.priors for fold in folds),
        is_constant=all(fold.is_constant for fold in folds),
        clusters=factorize(np.concatenate(clusters)[first_indices]) if clusters else None,
        gpr_sd=average_repeats(gpr_sds)[:, 0] if gpr_sds else None,
        recording_scores=average_repeats(recording_scores) if recording_scores else None,
        augmented_scores=augmented_scores,
    )


def get_label_scales(
    ground_truth: GroundTruth, rows: np.ndarray, label_ranges: dict[str, list[float]]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the offset and scale, each (rows, 1), that map scores to label units.

    They are from `label_ranges` for the corpus of each of `rows` of `ground_truth`. A corpus
    without a range has offset 0 and scale 1.
    """
    row_ranges = [label_ranges.get(corpus, (0, 1)) for corpus in ground_truth.corpora[rows]]
    bounds = np.array(row_ranges).reshape(-1, 2)
    return bounds[:, :1], np.diff(bounds)


def gather_predictions(
    folds: Iterable[tuple[str, FusedPredictions]],
    ground_truth: GroundTruth,
    label_ranges: dict[str, list[float]],
    is_constant: bool,
) -> Predictions:
    """Return the merged predictions of `folds`, which are (split, fused predictions) pairs.

    Scores of the corpora of `ground_truth` that are in `label_ranges` are mapped back to label
    units. `is_constant` marks the baseline.
    """
    predictions = merge_fold_predictions(
        [_convert_fold(split, fused, ground_truth, label_ranges) for split, fused in folds]
    )
    # Mapped back to several label ranges, even the baseline's predictions rank the recordings.
    distinct_ranges = {
        tuple(label_ranges.get(corpus, ())) for corpus in ground_truth.corpora[predictions.rows]
    }
    return replace(predictions, is_constant=is_constant and len(distinct_ranges) < 2)


def _convert_fold(
    split: str,
    fused: FusedPredictions,
    ground_truth: GroundTruth,
    label_ranges: dict[str, list[float]],
) -> Predictions:
    """Return one fold's `fused` scores in label units, or as probabilities."""
    rows = ground_truth.get_rows(fused.ids)
    offset, scale = get_label_scales(ground_truth, rows, label_ranges)

    def convert_to_label_units(scores: np.ndarray) -> np.ndarray:
        return clip_to_scale(offset + scale * scores, ground_truth.scale)

    def convert_scores(scores: np.ndarray) -> np.ndarray:
        return _calibrate_scores(convert_to_label_units(scores), fused.calibration)

    fold = build_fold_predictions(
        rows, split, convert_to_label_units(fused.scores), fused.calibration
    )
    if fused.variance is not None:
        fold = replace(fold, gpr_sd=np.sqrt(fused.variance) * abs(scale[:, 0]))
    if fused.augmented_scores is not None:
        augmented_scores = [convert_scores(scores) for scores in fused.augmented_scores]
        fold = replace(fold, augmented_scores=np.stack(augmented_scores))
    if fused.recording_scores is not None:
        fold = replace(fold, recording_scores=convert_scores(fused.recording_scores))
    return replace(fold, clusters=fused.clusters)


def format_prediction_files(
    predictions: Predictions, ground_truth: GroundTruth
) -> dict[str, bytes]:
    """Return `predictions` and the labels of `ground_truth` as CSV, by recording and by visit."""
    return {
        "predictions": _format_recording_csv(predictions, ground_truth),
        "by_visit": _format_visit_csv(predictions, ground_truth),
    }


def _format_recording_csv(predictions: Predictions, ground_truth: GroundTruth) -> bytes:
    rows = predictions.rows
    columns = {
        "id": ground_truth.ids[rows],
        "speaker": ground_truth.speakers[rows],
        "split": predictions.splits,
    }
    columns |= _build_prediction_columns(
        ground_truth.classes, ground_truth.labels[rows], predictions.values, predictions.priors
    )
    if predictions.gpr_sd is not None and not ground_truth.classes:
        columns["gpr_sd"] = predictions.gpr_sd
    if predictions.clusters is not None:
        columns["cluster"] = predictions.clusters
    if predictions.intervals is not None:
        columns["low"], columns["high"] = predictions.intervals.T
    return encode_csv(list(columns), zip(*columns.values(), strict=True))


def _format_visit_csv(predictions: Predictions, ground_truth: GroundTruth) -> bytes:
    """Return the means over each visit's recordings. A visit with several classes has no label."""
    rows = predictions.rows
    visit_codes = factorize(
        ground_truth.visit_codes[rows] * len(rows) + factorize(predictions.splits)
    )
    visit_labels = []
    for indices in get_group_indices(visit_codes) if len(rows) else ():
        visit_rows = rows[indices]
        labels = ground_truth.labels[visit_rows]
        labels = labels[np.isfinite(labels)]
        is_undefined = not len(labels) or (ground_truth.classes and np.ptp(labels))
        visit_labels.append(np.nan if is_undefined else labels.mean())

    first_indices = get_first_indices(visit_codes)
    first_rows = rows[first_indices]
    has_visits = len(ground_truth.visits) > 0
    columns = {
        "speaker": ground_truth.speakers[first_rows],
        "visit": ground_truth.visits[first_rows] if has_visits else np.full(len(first_rows), ""),
        "split": predictions.splits[first_indices],
    }
    columns |= _build_prediction_columns(
        ground_truth.classes,
        np.array(visit_labels),
        compute_group_means(predictions.values, visit_codes),
        compute_group_means(predictions.priors, visit_codes),
    )
    return encode_csv(list(columns), zip(*columns.values(), strict=True))


def _build_prediction_columns(
    classes: list[str], labels: np.ndarray, values: np.ndarray, priors: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the columns `label` and `prediction`, and `p_CLASS` for each of `classes`."""
    if not classes:
        return {"label": labels, "prediction": values[:, 0]}
    return {
        "label": np.array(["" if np.isnan(label) else classes[int(label)] for label in labels]),
        "prediction": np.array(classes)[predict_classes(values, priors)],
        **{f"p_{name}": column for name, column in zip(classes, values.T, strict=True)},
    }
