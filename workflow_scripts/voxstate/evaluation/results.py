"""A study's result tables: a record type for each, lookups, and CSV encoding.

Record fields are named after the CSV columns in docs/outputs.md. Every record is an `Estimate`,
and so has `value` and the bounds `low` and `high` of a 95% interval.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypedDict, Unpack

import numpy as np

from voxstate.evaluation.bootstrap import Estimate
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.io.writing import encode_csv

INTERVAL = ["value", "low", "high"]
# Predictions whose `spread` metric is below this count as nearly constant.
MIN_REGRESSION_SPREAD = 0.1
MIN_CLASSIFICATION_SPREAD = 0.02


@dataclass(frozen=True, kw_only=True)
class ResultRecord(Estimate):
    """The columns that all of a study's result tables have."""

    system: str
    split: str
    metric: str


@dataclass(frozen=True, kw_only=True)
class MetricRecord(ResultRecord):
    """A row of metrics.csv: one metric of one system."""

    level: str  # "recording", "speaker" or "visit"
    n_speakers: int
    transductive: bool


@dataclass(frozen=True, kw_only=True)
class ComparisonRecord(ResultRecord):
    """A row of comparisons.csv: the metric of `system` minus that of the system `against`."""

    against: str
    verdict: str  # "better", "worse" or "not shown"; "" except for `Results.tested_metric`


@dataclass(frozen=True, kw_only=True)
class ConfoundRecord(ResultRecord):
    """A row of confounds.csv. `system` is "" for the kinds "alone" and "over baseline"."""

    confound: str
    declared: bool  # False for recording conditions
    kind: str  # "alone", "over baseline", "with voice" or "voice adds"
    verdict: str = ""
    against: str = ""  # for "voice adds": the confound that was hardest to beat
    # Not a CSV column. For "voice adds" with missing confound values: the speakers that remain.
    complete_speakers: int | None = None


@dataclass(frozen=True, kw_only=True)
class GroupRecord(ResultRecord):
    """A row of groups.csv: one metric within the subgroup `group` of the manifest's `column`."""

    column: str
    group: str
    n_speakers: int


@dataclass(frozen=True, kw_only=True)
class SubgroupGapRecord(ResultRecord):
    """A row of gaps.csv: the highest subgroup's metric (`group`) minus the lowest's (`against`)."""

    column: str
    group: str
    against: str
    p: float  # corrected for all the gaps of this system and split


@dataclass(frozen=True, kw_only=True)
class RobustnessRecord(ResultRecord):
    """A row of elsewhere.csv: one metric on the original or the augmented test recordings."""

    change: str  # the augmentation type
    audio: str  # "original" or "copy"
    n_speakers: int


@dataclass(frozen=True, kw_only=True)
class TaskRecord(ResultRecord):
    """A row of tasks.csv: one task's metric, or with `against` its difference from another's."""

    task: str
    against: str = ""
    verdict: str = ""
    n_speakers: int


@dataclass(frozen=True, kw_only=True)
class LongitudinalRecord(ResultRecord):
    """A row of changes.csv: how well `predictor` gives the label's change since the first visit."""

    predictor: str
    against: str = ""  # if set, `value` is the difference from this predictor
    verdict: str = ""
    n_speakers: int


# File name -> the field of `Results` that holds its records, and its header.
RESULT_TABLES = {
    "metrics.csv": (
        "metrics",
        ["system", "split", "level", "metric", *INTERVAL, "n_speakers", "transductive"],
    ),
    "comparisons.csv": (
        "comparisons",
        ["system", "against", "split", "metric", *INTERVAL, "verdict"],
    ),
    "confounds.csv": (
        "confounds",
        [
            "confound",
            "declared",
            "system",
            "split",
            "kind",
            "metric",
            *INTERVAL,
            "verdict",
            "against",
        ],
    ),
    "groups.csv": (
        "groups",
        ["system", "split", "column", "group", "metric", *INTERVAL, "n_speakers"],
    ),
    "gaps.csv": (
        "subgroup_gaps",
        ["system", "split", "column", "group", "against", "metric", *INTERVAL, "p"],
    ),
    "elsewhere.csv": (
        "robustness",
        ["system", "split", "change", "audio", "metric", *INTERVAL, "n_speakers"],
    ),
    "tasks.csv": (
        "tasks",
        ["system", "split", "task", "against", "metric", *INTERVAL, "verdict", "n_speakers"],
    ),
    "changes.csv": (
        "longitudinal",
        ["system", "split", "predictor", "against", "metric", *INTERVAL, "verdict", "n_speakers"],
    ),
}


@dataclass
class Results:
    """All result tables of a study, and what is needed to interpret them."""

    systems: list[str]  # the headline system first, the baseline last
    classes: list[str]  # empty in a regression
    # The fraction of recordings that have a background spectrum; None without audio.
    background_fraction: float | None = None
    level: str = "recording"  # as in `GroundTruth`
    shared_speakers: bool = False  # as in `GroundTruth`
    has_positive: bool = False  # as in `GroundTruth`
    # By system: R² of its predictions for the headline split on log duration.
    duration_r_squared: dict[str, float] = field(default_factory=dict)
    splits: list[str] = field(default_factory=list)  # the headline split first
    untestable_splits: list[str] = field(default_factory=list)  # too few speakers for a test
    metrics: list[MetricRecord] = field(default_factory=list)
    comparisons: list[ComparisonRecord] = field(default_factory=list)
    confounds: list[ConfoundRecord] = field(default_factory=list)
    groups: list[GroupRecord] = field(default_factory=list)
    robustness: list[RobustnessRecord] = field(default_factory=list)
    subgroup_gaps: list[SubgroupGapRecord] = field(default_factory=list)
    tasks: list[TaskRecord] = field(default_factory=list)
    longitudinal: list[LongitudinalRecord] = field(default_factory=list)

    @property
    def headline_metric(self) -> str:
        """The metric that is reported first."""
        return "auc" if self.classes else "spearman"

    @property
    def tested_metric(self) -> str:
        """The metric of significance tests. A correlation would not show whether errors shrink."""
        return "auc" if self.classes else "rmse"

    def is_nearly_constant(self, system: str, split: str) -> bool:
        """Return whether `system` predicts nearly the same value for all of `split`."""
        spread = find_record(
            self.metrics, system=system, split=split, level=self.level, metric="spread"
        )
        return spread.value < (MIN_CLASSIFICATION_SPREAD if self.classes else MIN_REGRESSION_SPREAD)


@dataclass(frozen=True)
class Evaluation:
    """The artifact of the evaluation step."""

    results: Results
    summary: str  # for the terminal
    files: dict[str, bytes]


class RecordFilters(TypedDict, total=False):
    """The fields by which records can be looked up."""

    system: str
    split: str
    metric: str
    level: str
    against: str
    verdict: str
    confound: str
    declared: bool
    kind: str
    column: str
    group: str
    change: str
    audio: str
    task: str
    predictor: str
    measure: str
    significant: bool


def select_records[Record](
    records: Iterable[Record], **filters: Unpack[RecordFilters]
) -> list[Record]:
    """Return the `records` whose fields equal all of `filters`."""
    return [
        record
        for record in records
        if all(getattr(record, name) == value for name, value in filters.items())
    ]


def find_record[Record](records: Iterable[Record], **filters: Unpack[RecordFilters]) -> Record:
    """Return the only one of `records` that matches `filters`, or raise ValueError."""
    matches = select_records(records, **filters)
    if len(matches) != 1:
        raise ValueError(f"Expected 1 record that matches {filters}, got {len(matches)}.")
    return matches[0]


def get_evaluated_rows(
    ground_truth: GroundTruth, systems: list[Predictions], split: str
) -> np.ndarray:
    """Return the labelled rows of `ground_truth` in `split` that all `systems` have predicted."""
    rows = np.flatnonzero(np.isfinite(ground_truth.labels))
    for predictions in systems:
        rows = np.intersect1d(rows, predictions.rows[predictions.splits == split])
    return rows


def encode_records(header: Sequence[str], records: Iterable[object]) -> bytes:
    """Return a CSV file of `records`, with a column for each attribute named in `header`."""
    return encode_csv(header, ([getattr(record, name) for name in header] for record in records))


def format_result_files(results: Results) -> dict[str, bytes]:
    """Return the CSV file of each table of `results`, by file name."""
    return {
        file_name: encode_records(header, getattr(results, field_name))
        for file_name, (field_name, header) in RESULT_TABLES.items()
    }
