"""Manifest views: the part of the manifest that one step may see.

A step cannot use a column that its view lacks. Views hold only JSON types, and this module does
not import pydantic, so that jobs start quickly. Parallel lists have one entry per recording.
"""

from dataclasses import dataclass

from voxstate.audio.source import AudioSource
from voxstate.data.visits import VisitTimeline
from voxstate.io.reading import TableOptions


@dataclass(frozen=True)
class ShardView:
    """The recordings of one shard."""

    sources: list[AudioSource]


@dataclass(frozen=True)
class TasksView:
    """The task of each recording to measure."""

    task_by_id: dict[str, str]


@dataclass(frozen=True)
class TrainIdsView:
    """The training ids of a batch of folds, without labels."""

    ids_by_fold: dict[str, list[str]]
    smallest_fold_ids: list[str]  # of the study's fold with the least training audio


@dataclass(frozen=True, kw_only=True)
class RecordingsView:
    """Recordings without labels or speakers."""

    ids: list[str]
    corpora: list[str] | None = None  # only with `per_corpus`
    tasks: list[str] | None = None  # this and `visits` only where visits are scored
    visits: list[int] | None = None  # codes


@dataclass(frozen=True, kw_only=True)
class LabelledRecordingsView(RecordingsView):
    """Recordings to train on."""

    labels: list[float]  # continuous values, or class indices
    class_count: int  # 0 in a regression
    speakers: list[int] | list[str]
    validation_groups: list[int]  # the inner split that holds the recording out, or -1


@dataclass(frozen=True)
class FoldView:
    """One fold as an estimator sees it."""

    train: LabelledRecordingsView
    test: RecordingsView


@dataclass(frozen=True)
class LabelsView:
    """A batch of folds, by name."""

    folds: dict[str, FoldView]


@dataclass(frozen=True)
class FoldSpeakers:
    """A fold's training speakers, and what the pooling method may know of the test speakers."""

    train_ids: list[str]
    train_speakers: list[int]
    test_ids: list[str]
    test_speakers: list[int] | None = None  # only for `pooling: speakers`
    test_speaker_count: int | None = None  # only for `pooling: kmeans`


@dataclass(frozen=True)
class SpeakersView:
    """The speakers of a batch of folds, by fold name."""

    folds: dict[str, FoldSpeakers]


@dataclass(frozen=True)
class TrialSetView:
    """The recordings that the trials of Cummins et al. cross-validate."""

    recordings: LabelledRecordingsView
    class_names: list[str]


@dataclass(frozen=True)
class GroundTruthView:
    """Labels and metadata of all recordings, in manifest order. No estimator receives this."""

    ids: list[str]
    speakers: list[str]
    corpora: list[str]
    visits: list[str]  # empty without a visit column
    visit_timeline: VisitTimeline
    tasks: list[str]  # empty without a task column
    labels: list[float | None]
    classes: list[str]
    confounds: dict[str, list[float | str | None]]
    has_positive: bool  # of two classes, the second is known to be the positive one
    groups: dict[str, list[float | str | None]]  # the column that defines the folds, if any
    level: str  # "recording" or "visit": the unit of claims and headline metrics
    shared_speakers: bool
    scale: list[float] | None  # the declared minimum and maximum label of a regression


@dataclass(frozen=True)
class ValidationView:
    """The manifest's rows and the errors found in them, as input to validation."""

    manifest_name: str
    is_trained_on: bool  # False without any label, and for the cohort of a saved model
    header: list[str]
    problems: list[str]
    notes: list[str]
    suspected_codes: dict[str, list[float]]  # possible missing-value codes, by column
    missing_values: dict[str, list[str]]
    classes: list[str]
    between_thresholds_count: int  # recordings whose label is in neither class
    ids: list[str]
    rows: list[str]  # as an editor numbers them
    paths: list[str]
    speakers: list[str]
    splits: list[str]
    labels: list[float | None]


@dataclass(frozen=True)
class FeatureTableView:
    """Which feature tables to read, and the recordings to match their rows to."""

    files: list[str]
    file_signatures: list[str]
    is_manifest: bool  # the manifest is its own feature table
    requested_columns: list[str]  # the setting features.columns
    id_column: str
    reserved_columns: list[str]  # the roles, the target and the confounds: never features
    manifest_header: list[str]
    manifest_required_columns: list[str]  # those that select the manifest's sheet
    table_options: TableOptions
    ids: list[str]
    paths: list[str]
    rows: list[str]
    speakers: list[str]
    labels: list[float | None]  # None for test recordings
