"""Split segments into folds, with no speaker in both the training set and the test set."""

import re
from collections import defaultdict
from dataclasses import dataclass

from voxstate.config.schema import Settings
from voxstate.data.folds import Fold, compute_speaker_strata, select_training_segments
from voxstate.data.labels import Labels
from voxstate.data.segments import Segment
from voxstate.data.shuffling import assign_folds
from voxstate.io.table import normalize_text

SMALL_STUDY_MAX_SPEAKERS = 100
SMALL_STUDY_REPEATS = 3


@dataclass(frozen=True)
class PredefinedSplitter:
    """Folds from the manifest's split column."""

    def create_folds(self, segments: list[Segment], labels: Labels) -> list[Fold]:
        """Return the dev, test and train folds of `segments`, whose test sets may be empty.

        Train predicts dev. Train + dev predict test, and the train rows that have no `labels`.
        """
        segments_by_split = defaultdict(list)
        for segment in segments:
            segments_by_split[segment.split or "train"].append(segment)
        train = select_training_segments(segments, labels, "train")
        train_and_dev = select_training_segments(segments, labels, "train", "dev")
        train_ids = {segment.id for segment in train}
        unlabelled = [
            segment for segment in segments_by_split["train"] if segment.id not in train_ids
        ]
        return [
            Fold(name="dev", split="dev", train=train, test=segments_by_split["dev"]),
            Fold(name="test", split="test", train=train_and_dev, test=segments_by_split["test"]),
            Fold(name="train", split="train", train=train_and_dev, test=unlabelled),
        ]


@dataclass(frozen=True)
class StratifiedSpeakerSplitter:
    """Repeated stratified k-fold cross-validation within train, grouped by speaker."""

    fold_count: int
    repeats: int | str  # a count, or "auto"
    seed: int

    def create_folds(self, segments: list[Segment], labels: Labels) -> list[Fold]:
        """Return the folds of all repeats for `segments`, stratified by `labels`."""
        cv_segments = [segment for segment in segments if segment.split in ("", "train")]
        train_candidates = select_training_segments(segments, labels, "train")
        strata = compute_speaker_strata(cv_segments, labels)
        repeat_count = self.repeats
        if isinstance(repeat_count, str):
            repeat_count = SMALL_STUDY_REPEATS if len(strata) <= SMALL_STUDY_MAX_SPEAKERS else 1
        folds: list[Fold] = []
        for repeat in range(repeat_count):
            fold_by_group = assign_folds(strata, self.fold_count, f"{self.seed}/{repeat}")
            for fold_index in range(min(self.fold_count, len(strata))):
                train = [s for s in train_candidates if fold_by_group[s.cv_group] != fold_index]
                test = [s for s in cv_segments if fold_by_group[s.cv_group] == fold_index]
                folds.append(Fold(name=f"cv{len(folds) + 1}", split="cv", train=train, test=test))
        return folds


@dataclass(frozen=True)
class LeaveOneGroupOutSplitter:
    """One fold for each value of `column`, whose rows are the test set.

    The test speakers' other rows are excluded from training, unless `shared_speakers` is set.
    """

    column: str
    shared_speakers: bool

    def create_folds(self, segments: list[Segment], labels: Labels) -> list[Fold]:
        """Return the folds of `segments`, which train on those that have `labels`."""
        train_candidates = select_training_segments(segments, labels, "train", "dev", "test")
        group_by_id = {
            segment.id: normalize_text(segment.cells[self.column]) for segment in segments
        }
        folds: list[Fold] = []
        for group in sorted(set(group_by_id.values())):
            test = [segment for segment in segments if group_by_id[segment.id] == group]
            excluded_speakers = (
                set() if self.shared_speakers else {segment.speaker for segment in test}
            )
            train = [
                segment
                for segment in train_candidates
                if group_by_id[segment.id] != group and segment.speaker not in excluded_speakers
            ]
            group_slug = re.sub(r"[^\w.]+", "_", group, flags=re.ASCII)[:20]
            fold_name = f"cv{len(folds) + 1}_{group_slug}"
            folds.append(Fold(name=fold_name, split="cv", train=train, test=test))
        return folds


def make_folds(segments: list[Segment], labels: Labels, settings: Settings) -> list[Fold]:
    """Return the folds of `segments` that `settings.evaluation` asks for.

    If it names a column, each value is left out in turn. Otherwise the manifest's splits are used
    if dev or test has `labels`, and train is cross-validated if neither has.
    """
    evaluation = settings.evaluation
    if isinstance(evaluation.folds, str):
        group_splitter = LeaveOneGroupOutSplitter(evaluation.folds, evaluation.shared_speakers)
        return group_splitter.create_folds(segments, labels)
    folds = PredefinedSplitter().create_folds(segments, labels)
    has_labelled_test_set = any(
        segment.id in labels.values for segment in segments if segment.split in ("dev", "test")
    )
    if not has_labelled_test_set:
        splitter = StratifiedSpeakerSplitter(evaluation.folds, evaluation.repeats, settings.seed)
        folds = [fold for fold in folds if fold.split != "train"]
        folds += splitter.create_folds(segments, labels)
    return [fold for fold in folds if fold.test]
