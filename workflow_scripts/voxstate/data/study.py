"""Everything that is known about a study before any audio is decoded."""

import functools
from dataclasses import dataclass

from voxstate.config.schema import Settings
from voxstate.core.errors import InputError
from voxstate.data.folds import Fold, find_design_errors, select_training_segments
from voxstate.data.label_scale import check_labels_within_scale
from voxstate.data.labels import Labels, read_confound, read_labels
from voxstate.data.manifest import read_manifest
from voxstate.data.segments import Manifest, Segment, sort_by_id
from voxstate.data.speaker_checks import validate_speakers
from voxstate.data.splitters import make_folds
from voxstate.data.visit_checks import read_timeline
from voxstate.data.visits import VisitTimeline
from voxstate.io.table import normalize_text


@dataclass(frozen=True)
class Study:
    """A manifest with its labels, confounds and folds."""

    manifest: Manifest
    recordings: list[Segment]  # sorted by id
    labels: Labels
    confounds: dict[str, dict[str, float | str]]  # by column, then by id
    visit_timeline: VisitTimeline
    folds: list[Fold]
    final_fold: Fold  # trains on all splits, for the saved model
    is_trainable: bool  # False without any label, and for the cohort of a saved model

    @functools.cached_property
    def has_visit_level_labels(self) -> bool:
        """Whether there is a task column, and all recordings of each visit share one label."""
        if "task" not in self.manifest.roles:
            return False
        visit_labels = {
            (segment.speaker, segment.visit, self.labels.values[segment.id])
            for segment in self.recordings
            if segment.id in self.labels.values
        }
        visits = {(speaker, visit) for speaker, visit, _ in visit_labels}
        return len(visit_labels) == len(visits)


def read_study(settings: Settings, to_fit: bool = True) -> Study:
    """Read the manifest, labels and confounds that `settings` name, and create the folds.

    Errors in single rows are collected in `manifest.errors`. So are errors of the study design,
    unless `to_fit` is False, as when a saved model is evaluated.
    """
    if normalize_text(settings.target) in map(normalize_text, settings.confounds):
        raise InputError(f"'{settings.target}' is the target; remove it from confounds.")
    manifest = read_manifest(settings)
    validate_speakers(manifest, settings)
    segments = sort_by_id(manifest.recordings)
    labels = read_labels(manifest, settings)
    check_labels_within_scale(manifest, settings)
    confounds = {name: read_confound(manifest, name, settings) for name in settings.confounds}
    if len({segment.corpus for segment in segments}) > 1:
        confounds.setdefault(
            "corpus", {segment.id: segment.corpus for segment in segments if segment.corpus}
        )

    folds = make_folds(segments, labels, settings)
    is_trainable = to_fit and bool(labels.values or labels.scores)
    if is_trainable:
        design_errors = find_design_errors(segments, labels, folds, settings.evaluation.folds)
        manifest.errors += [f"{manifest.name}: {error}" for error in design_errors]
    final_segments = select_training_segments(segments, labels, "train", "dev", "test")
    study = Study(
        manifest=manifest,
        recordings=segments,
        labels=labels,
        confounds=confounds,
        visit_timeline=read_timeline(manifest, settings),
        folds=folds,
        final_fold=Fold(name="final", split="final", train=final_segments, test=[]),
        is_trainable=is_trainable,
    )
    if "task" in manifest.roles and not study.has_visit_level_labels:
        manifest.notes.append(
            "Labels differ within a visit, so each recording is scored by itself, whatever its "
            "task. If they are of different visits, add a `visit` column."
        )
    return study
