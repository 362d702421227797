"""The folds on which confounds are judged.

They are the systems' own, unless those hide a confound. A site that is only ever tested as an
unseen category predicts nothing, although the voice can recognize its microphone from a similar
site. The test speakers are then divided anew, so that each part's training set has every site.
"""

from dataclasses import dataclass, replace

import numpy as np

from voxstate.core.feature_matrix import factorize, get_first_indices
from voxstate.data.shuffling import assign_folds
from voxstate.evaluation.predictions import GroundTruth
from voxstate.models.pools import FusedPredictions, TrainingLabels

FOLD_COUNT = 5
MIN_SPEAKER_COUNT = 10
# A column is hidden if this fraction of the test speakers is in categories that training lacks,
MIN_UNSEEN_FRACTION = 0.2
MIN_CATEGORY_SPEAKERS = 3  # each of which has this many of them.
STRATUM_COUNT = 4  # of a continuous label


@dataclass(frozen=True)
class FoldPredictions:
    """One fold's training labels and test rows, with each system's predictions."""

    split: str
    train_labels: TrainingLabels
    test_rows: np.ndarray  # of the ground truth
    system_predictions: dict[str, FusedPredictions]


@dataclass(frozen=True)
class ConfoundFold:
    """A training set and test rows for the confounds, and the systems' folds that cover them."""

    split: str
    train_labels: TrainingLabels
    test_rows: np.ndarray  # of the ground truth
    # By system. No part was fitted or validated on the speakers that it scores.
    system_predictions: dict[str, list[FusedPredictions]]


def is_hidden_by_folds(
    ground_truth: GroundTruth, column: np.ndarray, folds: list[FoldPredictions]
) -> bool:
    """Return whether `folds` test the categories `column` mostly without having trained on them.

    `column` has an entry for each row of `ground_truth`.
    """
    unseen_count = 0
    test_count = 0
    for fold in folds:
        train_categories = column[ground_truth.get_rows(fold.train_labels.ids)]
        speaker_codes = factorize(ground_truth.speakers[fold.test_rows])
        test_categories = column[fold.test_rows[get_first_indices(speaker_codes)]]
        categories, speaker_counts = np.unique(test_categories, return_counts=True)
        is_unseen = ~np.isin(categories, train_categories)
        unseen_count += speaker_counts[is_unseen & (speaker_counts >= MIN_CATEGORY_SPEAKERS)].sum()
        test_count += len(test_categories)
    return bool(unseen_count > MIN_UNSEEN_FRACTION * test_count)


def build_confound_folds(
    ground_truth: GroundTruth, folds: list[FoldPredictions], categorical_columns: list[np.ndarray]
) -> list[ConfoundFold]:
    """Return `folds`, divided anew in each split that hides one of `categorical_columns`."""
    confound_folds: list[ConfoundFold] = []
    for split in dict.fromkeys(fold.split for fold in folds):
        split_folds = [fold for fold in folds if fold.split == split]
        divided_folds = []
        if any(
            is_hidden_by_folds(ground_truth, column, split_folds) for column in categorical_columns
        ):
            divided_folds = _divide_test_speakers(ground_truth, split_folds)
        confound_folds += divided_folds or map(_convert_fold, split_folds)
    return confound_folds


def _convert_fold(fold: FoldPredictions) -> ConfoundFold:
    parts = {system: [fused] for system, fused in fold.system_predictions.items()}
    return ConfoundFold(fold.split, fold.train_labels, fold.test_rows, parts)


def _divide_test_speakers(
    ground_truth: GroundTruth, folds: list[FoldPredictions]
) -> list[ConfoundFold]:
    """Return FOLD_COUNT folds of the labelled test speakers of `folds`, which share a split.

    Each trains on all other speakers of `folds`. Returns [] if there are too few speakers.
    """
    test_rows = np.unique(np.concatenate([fold.test_rows for fold in folds]))
    test_rows = test_rows[np.isfinite(ground_truth.labels[test_rows])]
    train_rows = [ground_truth.get_rows(fold.train_labels.ids) for fold in folds]
    labelled_rows = np.unique(np.concatenate([test_rows, *train_rows]))
    speakers = ground_truth.speakers
    if len(set(speakers[test_rows].tolist())) < MIN_SPEAKER_COUNT:
        return []
    fold_indices = _assign_speaker_folds(ground_truth, test_rows)

    class_count = len(ground_truth.classes)
    confound_folds = []
    for fold_index in range(FOLD_COUNT):
        fold_rows = test_rows[fold_indices == fold_index]
        rows = labelled_rows[~np.isin(speakers[labelled_rows], speakers[fold_rows])]
        rows = rows[np.argsort(ground_truth.ids[rows])]  # independent of the manifest's order
        train_labels = TrainingLabels(
            ground_truth.ids[rows],
            ground_truth.labels[rows],
            factorize(speakers[rows]),
            class_count,
        )
        parts: dict[str, list[FusedPredictions]] = {}
        for fold in folds:
            for system, fused in fold.system_predictions.items():
                part = _select_recordings(fused, ground_truth.ids[fold_rows], train_labels.ids)
                if len(part.ids) and not len(part.validation_ids):
                    return []
                if len(part.ids):
                    parts.setdefault(system, []).append(part)
        confound_folds.append(ConfoundFold(folds[0].split, train_labels, fold_rows, parts))
    return confound_folds


def _assign_speaker_folds(ground_truth: GroundTruth, rows: np.ndarray) -> np.ndarray:
    """Return a fold index for each of `rows`, stratified by its speaker's highest label."""
    strata = ground_truth.labels[rows]
    if not ground_truth.classes:
        bin_edges = np.quantile(strata, np.arange(1, STRATUM_COUNT) / STRATUM_COUNT)
        strata = np.searchsorted(bin_edges, strata)
    speakers = ground_truth.speakers[rows].tolist()
    stratum_by_speaker = dict(sorted(zip(speakers, strata.astype(int).tolist(), strict=True)))
    fold_by_speaker = assign_folds(stratum_by_speaker, FOLD_COUNT, "confounds")
    return np.array([fold_by_speaker[speaker] for speaker in speakers])


def _select_recordings(
    fused: FusedPredictions, test_ids: np.ndarray, train_ids: np.ndarray
) -> FusedPredictions:
    """Return the scores of `fused` for `test_ids`, and its validation scores for `train_ids`."""
    is_test = np.isin(fused.ids, test_ids)
    is_validation = np.isin(fused.validation_ids, train_ids)
    return replace(
        fused,
        ids=fused.ids[is_test],
        scores=fused.scores[is_test],
        validation_ids=fused.validation_ids[is_validation],
        validation_scores=fused.validation_scores[is_validation],
    )
