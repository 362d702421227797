"""Build the manifest views of `views.py` from a study."""

import os

import numpy as np

from voxstate.config.schema import Settings
from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import factorize
from voxstate.core.file_signature import get_file_signature
from voxstate.data.folds import Fold, assign_validation_folds
from voxstate.data.label_scale import get_label_scale
from voxstate.data.manifest import get_required_columns
from voxstate.data.segments import Segment, factorize_visits
from voxstate.data.study import Study
from voxstate.data.views import (
    FeatureTableView,
    FoldSpeakers,
    FoldView,
    GroundTruthView,
    LabelledRecordingsView,
    RecordingsView,
    ValidationView,
)
from voxstate.io.table import normalize_text


def get_segment_ids(segments: list[Segment]) -> list[str]:
    """Return the id of each of `segments`."""
    return [segment.id for segment in segments]


def _get_speaker_codes(segments: list[Segment]) -> list[int]:
    return factorize(np.array([segment.speaker for segment in segments])).tolist()


def get_label_ranges(
    study: Study, settings: Settings, per_corpus: bool
) -> dict[str, tuple[float, float]]:
    """Return the labels that map to 0 and 1 in each corpus of `study`, from `settings`.

    The result is empty where labels are not rescaled, as without `per_corpus`.
    """
    if not per_corpus or study.labels.classes:
        return {}
    ranges = {normalize_text(name): bounds for name, bounds in settings.label_ranges.items()}
    corpora = {segment.corpus for segment in study.recordings}
    if len(corpora) == 1 and not corpora <= ranges.keys():
        return {}
    unscaled_corpora = sorted(name for name in corpora if len(set(ranges.get(name, ()))) < 2)
    if unscaled_corpora:
        corpus = unscaled_corpora[0]
        raise InputError(
            f"per_corpus needs the scale of the corpus '{corpus}': "
            f"`label_ranges: {{{corpus}: [LABEL THAT MEANS 0, LABEL THAT MEANS 1]}}`."
        )
    return ranges


def _build_recordings_view(
    segments: list[Segment], per_corpus: bool, by_task: bool
) -> RecordingsView:
    return RecordingsView(
        ids=get_segment_ids(segments),
        corpora=[segment.corpus for segment in segments] if per_corpus else None,
        tasks=[segment.task for segment in segments] if by_task else None,
        visits=factorize_visits(segments) if by_task else None,
    )


def build_fold_view(
    study: Study, settings: Settings, fold: Fold, per_corpus: bool, by_task: bool
) -> FoldView:
    """Return `fold` of `study`, with labels and speakers for its training set only.

    `per_corpus` adds each recording's corpus and rescales the labels by `settings.label_ranges`.
    `by_task` adds its task and visit.
    """
    labels = study.labels
    segments = [segment for segment in fold.train if segment.id in labels.values]
    values = [labels.values[segment.id] for segment in segments]
    if ranges := get_label_ranges(study, settings, per_corpus):
        bounds = [ranges[segment.corpus] for segment in segments]
        values = [
            (value - low) / (high - low) for value, (low, high) in zip(values, bounds, strict=True)
        ]
    train = LabelledRecordingsView(
        **vars(_build_recordings_view(segments, per_corpus, by_task)),
        labels=values,
        class_count=len(labels.classes),
        speakers=_get_speaker_codes(segments),
        validation_groups=assign_validation_folds(segments, labels, settings.seed),
    )
    return FoldView(train, _build_recordings_view(fold.test, per_corpus, by_task))


def build_fold_speakers(fold: Fold, pooling: str) -> FoldSpeakers:
    """Return the speakers of `fold`, and of its test speakers what `pooling` may know."""
    test_speakers = _get_speaker_codes(fold.test)
    return FoldSpeakers(
        train_ids=get_segment_ids(fold.train),
        train_speakers=_get_speaker_codes(fold.train),
        test_ids=get_segment_ids(fold.test),
        test_speakers=test_speakers if pooling == "speakers" else None,
        test_speaker_count=len(set(test_speakers)) if pooling == "kmeans" else None,
    )


def build_ground_truth_view(study: Study, settings: Settings) -> GroundTruthView:
    """Return the labels and metadata of `study`, with the fold column that `settings` name."""
    segments = study.manifest.recordings
    roles = study.manifest.roles
    fold_column = settings.evaluation.fold_column
    return GroundTruthView(
        ids=get_segment_ids(segments),
        speakers=[segment.speaker for segment in segments],
        corpora=[segment.corpus for segment in segments],
        visits=[segment.visit for segment in segments if "visit" in roles],
        visit_timeline=study.visit_timeline,
        tasks=[segment.task for segment in segments if "task" in roles],
        labels=[study.labels.values.get(segment.id) for segment in segments],
        classes=study.labels.classes,
        confounds={
            name: [values.get(segment.id) for segment in segments]
            for name, values in study.confounds.items()
        },
        has_positive=study.labels.has_positive,
        groups=(
            {fold_column: [normalize_text(segment.cells[fold_column]) for segment in segments]}
            if fold_column
            else {}
        ),
        level="visit" if study.has_visit_level_labels else "recording",
        shared_speakers=settings.evaluation.shared_speakers,
        scale=None if study.labels.classes else get_label_scale(settings),
    )


def build_validation_view(study: Study, settings: Settings) -> ValidationView:
    """Return what validation needs of `study` and `settings`."""
    manifest = study.manifest
    segments = manifest.recordings
    return ValidationView(
        manifest_name=manifest.name,
        is_trained_on=study.is_trainable,
        header=manifest.header,
        problems=list(dict.fromkeys(manifest.errors)),
        notes=manifest.notes,
        suspected_codes=manifest.suspected_codes,
        missing_values=settings.missing_values,
        classes=study.labels.classes,
        between_thresholds_count=sum(
            study.labels.is_between_thresholds(segment.id) for segment in segments
        ),
        ids=get_segment_ids(segments),
        rows=[segment.row for segment in segments],
        paths=[segment.path for segment in segments],
        speakers=[segment.speaker for segment in segments],
        splits=[segment.split for segment in segments],
        labels=[study.labels.values.get(segment.id) for segment in segments],
    )


def build_feature_table_view(
    study: Study, settings: Settings, files: list[str]
) -> FeatureTableView:
    """Return what is needed to read the feature tables `files` for `study` under `settings`."""
    segments = study.recordings
    is_manifest = list(map(os.path.realpath, files)) == [os.path.realpath(settings.manifest)]
    labels = study.labels.scores or study.labels.values
    return FeatureTableView(
        files=files,
        file_signatures=[study.manifest.file_signature]
        if is_manifest
        else list(map(get_file_signature, files)),
        is_manifest=is_manifest,
        requested_columns=settings.features.columns,
        id_column=settings.columns.id,
        reserved_columns=settings.reserved_columns,
        manifest_header=study.manifest.header,
        manifest_required_columns=get_required_columns(settings),
        table_options=settings.table_options,
        ids=get_segment_ids(segments),
        paths=[segment.path for segment in segments],
        rows=[segment.row for segment in segments],
        speakers=[segment.speaker for segment in segments],
        labels=[
            None if segment.split == "test" else labels.get(segment.id) for segment in segments
        ],
    )
