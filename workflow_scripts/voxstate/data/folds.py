"""Folds, their inner validation splits, and the checks of a study's design."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from voxstate.core.training_set import MIN_TRAIN_SPEAKERS
from voxstate.data.labels import Labels
from voxstate.data.segments import Segment
from voxstate.data.shuffling import assign_folds

REGRESSION_STRATUM_COUNT = 4  # coarse, so that correcting a label rarely reassigns the folds
VALIDATION_FOLD_COUNT = 5
MIN_DEV_SPEAKERS = 8
MIN_DEV_SPEAKERS_PER_CLASS = 3
TARGET_VALIDATION_SPEAKERS = 20
TARGET_VALIDATION_RECORDINGS = 200


@dataclass(frozen=True, eq=False)
class Fold:
    """A training set and the test set that its models predict."""

    name: str  # such as dev or cv3
    split: str  # dev, test or cv; `train` for unlabelled training rows; `final` for saved models
    train: list[Segment]
    test: list[Segment]


def _count_speakers(segments: list[Segment]) -> int:
    return len({segment.speaker for segment in segments})


def _count_speakers_by_class(segments: list[Segment], labels: Labels) -> Counter[float]:
    labelled_speakers = {
        (labels.values[segment.id], segment.speaker)
        for segment in segments
        if segment.id in labels.values
    }
    return Counter(label for label, _ in labelled_speakers)


def compute_speaker_strata(segments: list[Segment], labels: Labels) -> dict[str, int]:
    """Return the stratum of each `cv_group` in `segments`, or -1 if it has no `labels`.

    The stratum is the group's rarest class or, in a regression, the quartile of its mean label.
    """
    labels_by_group = defaultdict(list)
    for segment in segments:
        if segment.id in labels.values:
            labels_by_group[segment.cv_group].append(labels.values[segment.id])
    strata = dict.fromkeys((segment.cv_group for segment in segments), -1)
    if labels.classes:
        speaker_counts = _count_speakers_by_class(segments, labels)
        for group, group_labels in labels_by_group.items():
            strata[group] = int(min(group_labels, key=lambda label: (speaker_counts[label], label)))
        return strata
    means = [sum(group_labels) / len(group_labels) for group_labels in labels_by_group.values()]
    quantile_levels = np.arange(1, REGRESSION_STRATUM_COUNT) / REGRESSION_STRATUM_COUNT
    bin_edges = np.quantile(means or [0], quantile_levels)
    bin_indices = np.searchsorted(bin_edges, means).tolist()
    return strata | dict(zip(labels_by_group, bin_indices, strict=True))


def select_training_segments(
    segments: list[Segment], labels: Labels, *splits: str
) -> list[Segment]:
    """Return those of `segments` that are in `splits` and have a value in `labels`.

    A segment whose score lies between the thresholds is included, because it trains the UBM.
    """
    return [
        segment
        for segment in segments
        if (segment.split or "train") in splits
        and (segment.id in labels.values or labels.is_between_thresholds(segment.id))
    ]


def assign_validation_folds(train_segments: list[Segment], labels: Labels, seed: int) -> list[int]:
    """Return the inner fold that holds out each of `train_segments` for validation, or -1.

    If the training set is train + dev and dev is large enough, dev is the only inner fold, as in
    the papers. Otherwise speakers are stratified by `labels` and shuffled by `seed`, and inner
    folds are added until they hold out the target numbers of speakers and recordings.
    """
    if _can_validate_on_dev(train_segments, labels):
        return [0 if segment.split == "dev" else -1 for segment in train_segments]
    strata = compute_speaker_strata(train_segments, labels)
    if labels.classes:
        # The only speaker of a class is never held out, or training would lack that class.
        stratum_sizes = Counter(strata.values())
        strata = {group: stratum for group, stratum in strata.items() if stratum_sizes[stratum] > 1}
    fold_by_group = assign_folds(strata, VALIDATION_FOLD_COUNT, f"{seed}/inner")
    fold_indices = [fold_by_group.get(segment.cv_group, -1) for segment in train_segments]
    for last_fold_index in range(VALIDATION_FOLD_COUNT):
        validation_segments = [
            segment
            for segment, fold_index in zip(train_segments, fold_indices, strict=True)
            if 0 <= fold_index <= last_fold_index
        ]
        if (
            _count_speakers(validation_segments) >= TARGET_VALIDATION_SPEAKERS
            and len(validation_segments) >= TARGET_VALIDATION_RECORDINGS
        ):
            break
    return [fold_index if fold_index <= last_fold_index else -1 for fold_index in fold_indices]


def _can_validate_on_dev(train_segments: list[Segment], labels: Labels) -> bool:
    dev_segments = [segment for segment in train_segments if segment.split == "dev"]
    speaker_counts = _count_speakers_by_class(dev_segments, labels)
    return (
        {segment.split for segment in train_segments} == {"train", "dev"}
        and _count_speakers(dev_segments) >= MIN_DEV_SPEAKERS
        and all(
            speaker_counts[class_index] >= MIN_DEV_SPEAKERS_PER_CLASS
            for class_index in range(len(labels.classes))
        )
    )


def find_design_errors(
    segments: list[Segment], labels: Labels, folds: list[Fold], requested_folds: int | str
) -> list[str]:
    """Return the reasons why no model can be trained on `segments` with `labels` and `folds`.

    `requested_folds` is the setting `evaluation.folds`: a fold count or a column name.
    """
    train_segments = [
        segment
        for segment in select_training_segments(segments, labels, "train")
        if segment.id in labels.values
    ]
    if not train_segments:
        return ["no training recording has a label; fill in the target, or mark rows as train"]
    errors = _find_label_errors(train_segments, labels)
    if labels.classes and not errors:
        errors += _find_classes_missing_from_folds(labels, folds, requested_folds)
    if isinstance(requested_folds, str):
        errors += _find_fold_column_errors(segments, requested_folds)
    speaker_count = _count_speakers(train_segments)
    if (
        isinstance(requested_folds, int)
        and any(fold.split == "cv" for fold in folds)
        and speaker_count < requested_folds
    ):
        errors.append(
            f"{speaker_count} speakers cannot fill {requested_folds} folds; lower evaluation.folds"
        )
    elif small_folds := [f for f in folds if _count_speakers(f.train) < MIN_TRAIN_SPEAKERS]:
        errors.append(
            f"a model needs at least {MIN_TRAIN_SPEAKERS} speakers to train on, and the fold "
            f"'{small_folds[0].name}' has {_count_speakers(small_folds[0].train)}; add speakers"
        )
    return errors


def _find_label_errors(train_segments: list[Segment], labels: Labels) -> list[str]:
    errors = []
    if len({labels.values[segment.id] for segment in train_segments}) == 1:
        errors.append("the target is constant in the training rows, so there is nothing to learn")
    speaker_counts = _count_speakers_by_class(train_segments, labels)
    errors += [
        f"the class '{class_name}' has {speaker_counts[class_index]} speaker(s) to train on, and "
        "needs at least 2; check its spelling, merge it with another class, or empty those labels"
        for class_index, class_name in enumerate(labels.classes)
        if speaker_counts[class_index] < 2
    ]
    return errors


def _find_classes_missing_from_folds(
    labels: Labels, folds: list[Fold], requested_folds: int | str
) -> list[str]:
    # Stratification separates a class's speakers, unless some of them also have a rarer class.
    hint = "change `evaluation.folds`" if isinstance(requested_folds, str) else "set another `seed`"
    speaker_counts_by_fold = [_count_speakers_by_class(fold.train, labels) for fold in folds]
    return [
        f"all speakers of the class '{class_name}' fall in one fold; {hint}"
        for class_index, class_name in enumerate(labels.classes)
        if not all(speaker_counts[class_index] for speaker_counts in speaker_counts_by_fold)
    ]


def _find_fold_column_errors(segments: list[Segment], fold_column: str) -> list[str]:
    errors = []
    if any(segment.split in ("dev", "test") for segment in segments):
        errors.append(
            f"evaluation.folds is '{fold_column}', which would ignore the dev and test splits; "
            "remove that setting or the splits"
        )
    if empty_rows := [segment.row for segment in segments if not segment.cells[fold_column]]:
        errors.append(f"row {empty_rows[0]} has no {fold_column}, so it belongs to no fold")
    return errors
