"""Metrics within subgroups of speakers, and tests of the differences between subgroups."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import scipy

from voxstate.evaluation.bootstrap import (
    MIN_CLASS_SPEAKERS_FOR_TEST,
    Estimate,
    SpeakerBootstrap,
    compute_estimates,
)
from voxstate.evaluation.metrics import RECALL_PREFIX, Metrics
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.evaluation.results import GroupRecord, Results, SubgroupGapRecord

MAX_NUMERIC_CATEGORIES = 4  # a numeric column with more distinct values is split at its median


@dataclass(frozen=True)
class SubgroupMetric:
    """A bootstrapped metric within one subgroup."""

    values: np.ndarray  # (1 + resamples,)
    speaker_count: int
    min_variance: float = 0.0
    variance_factor: float = 1.0

    @property
    def variance(self) -> float:
        """The sampling variance of the metric, with Bessel's correction. Always positive."""
        variance = np.nanvar(self.values[1:]) * self.speaker_count / (self.speaker_count - 1)
        return float(self.variance_factor * max(variance, self.min_variance) + 1e-18)


@dataclass(frozen=True)
class SubgroupGap(Estimate):
    """The metric of the subgroup `group` minus that of `against`, with its p-value."""

    group: str
    against: str
    p: float


def add_subgroup_results(
    results: Results, bootstrap: SpeakerBootstrap, systems: dict[str, Predictions], split: str
) -> None:
    """Append to `results` the subgroup metrics and gaps of `systems`.

    `bootstrap` covers the evaluated rows of `split`. A system's gaps, over all columns and
    metrics, are one family of tests.
    """
    ground_truth = bootstrap.ground_truth
    # By system, then by (column, metric), then by subgroup.
    testable_subgroups = {
        system: defaultdict[tuple[str, str], dict[str, SubgroupMetric]](dict) for system in systems
    }
    for column, group, group_rows in _iter_subgroups(ground_truth, bootstrap.rows):
        # With one seed, subgroups of equal size would get the same resamples.
        group_seed = bootstrap.seed + len(results.groups)
        group_bootstrap = SpeakerBootstrap(
            ground_truth, group_rows, bootstrap.resamples, group_seed
        )
        for system, predictions in systems.items():
            metrics = group_bootstrap.compute_metrics(predictions)
            results.groups += [
                GroupRecord(
                    system=system,
                    split=split,
                    column=column,
                    group=group,
                    metric=metric,
                    n_speakers=group_bootstrap.speaker_count,
                    **asdict(estimate),
                )
                for metric, estimate in compute_estimates(metrics).items()
            ]
            for metric, subgroup in _iter_tested_metrics(group_bootstrap, metrics, column):
                testable_subgroups[system][column, metric][group] = subgroup

    for system, candidates in testable_subgroups.items():
        tests = {key: subgroups for key, subgroups in candidates.items() if len(subgroups) > 1}
        results.subgroup_gaps += [
            SubgroupGapRecord(
                system=system,
                split=split,
                column=column,
                metric=metric,
                **asdict(compare_extreme_subgroups(subgroups, len(tests))),
            )
            for (column, metric), subgroups in tests.items()
        ]


def get_recall_metrics(classes: list[str], has_positive: bool) -> list[str]:
    """Return the metric name of the recall of each of `classes`; see `GroundTruth.has_positive`."""
    if has_positive:
        return ["specificity", "sensitivity"]
    return [RECALL_PREFIX + name for name in classes]


def _iter_tested_metrics(
    bootstrap: SpeakerBootstrap, metrics: Metrics, column: str
) -> Iterator[tuple[str, SubgroupMetric]]:
    """Yield those `metrics` of a subgroup of `column` for which `bootstrap` has enough speakers.

    An AUC or an RMSE can be equal in two subgroups whose scores differ by an offset. The recalls
    and the mean error show that offset.
    """
    ground_truth = bootstrap.ground_truth
    offset_variance_factor = 1.0
    if column in ground_truth.groups:
        # Leaving out each of k subgroups multiplies chance differences between their mean labels
        # by k / (k - 1), because each is predicted from the mean of the others.
        fold_count = max(len(set(ground_truth.groups[column])), 2)
        offset_variance_factor = (fold_count / (fold_count - 1)) ** 2
    if bootstrap.is_testable:
        speaker_count = bootstrap.min_class_speaker_count
        if ground_truth.classes:
            yield "auc", SubgroupMetric(metrics["auc"], speaker_count)
        else:
            # A small sample often lacks large errors, and its resamples then vary too little.
            normal_variance = metrics["rmse"][0] ** 2 / (2 * speaker_count)
            yield "rmse", SubgroupMetric(metrics["rmse"], speaker_count, normal_variance)
            mean_error = SubgroupMetric(
                metrics["mean_error"], speaker_count, variance_factor=offset_variance_factor
            )
            yield "mean_error", mean_error
    recall_metrics = get_recall_metrics(ground_truth.classes, ground_truth.has_positive)
    for class_index, metric in enumerate(recall_metrics):
        speaker_count = len(set(bootstrap.speaker_codes[bootstrap.labels == class_index].tolist()))
        if speaker_count >= MIN_CLASS_SPEAKERS_FOR_TEST:
            # Near 0 or 1, the resamples hardly vary. Agresti and Caffo's variance does not vanish.
            recall = (metrics[metric][0] * speaker_count + 1) / (speaker_count + 2)
            min_variance = recall * (1 - recall) / (speaker_count + 2)
            yield metric, SubgroupMetric(metrics[metric], speaker_count, min_variance)


def _iter_subgroups(
    ground_truth: GroundTruth, rows: np.ndarray
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield the column, name and rows of each subgroup of the confounds and grouping columns."""
    for column, cells in (ground_truth.confounds | ground_truth.groups).items():
        present_rows = np.array([row for row in rows if cells[row] not in (None, "")], int)
        values = np.array([cells[row] for row in present_rows])
        if values.dtype.kind == "f" and len(np.unique(values)) > MAX_NUMERIC_CATEGORIES:
            median = np.median(values)
            values = np.where(values <= median, f"up to {median:g}", f"over {median:g}")
        categories = np.unique(values).tolist()
        if len(categories) < 2:
            continue
        for category in categories:
            group = category if isinstance(category, str) else f"{category:g}"
            yield column, group, present_rows[values == category]


def compare_extreme_subgroups(
    subgroups: dict[str, SubgroupMetric], test_count: int = 1
) -> SubgroupGap:
    """Return Welch's test of the highest against the lowest of two or more `subgroups`.

    The interval and the p-value are Bonferroni-corrected for all pairs of subgroups, in each of
    `test_count` such tests.
    """
    ranked_names = sorted(subgroups, key=lambda name: subgroups[name].values[0])
    highest = subgroups[ranked_names[-1]]
    lowest = subgroups[ranked_names[0]]
    gap = highest.values[0] - lowest.values[0]
    variance = highest.variance + lowest.variance
    standard_error = np.sqrt(variance)
    degrees_of_freedom = variance**2 / (
        highest.variance**2 / (highest.speaker_count - 1)
        + lowest.variance**2 / (lowest.speaker_count - 1)
    )
    pair_count = test_count * len(subgroups) * (len(subgroups) - 1) / 2
    margin = scipy.special.stdtrit(degrees_of_freedom, 1 - 0.025 / pair_count) * standard_error
    p_value = 2 * pair_count * scipy.special.stdtr(degrees_of_freedom, -gap / standard_error)
    return SubgroupGap(
        value=gap,
        low=gap - margin,
        high=gap + margin,
        group=ranked_names[-1],
        against=ranked_names[0],
        p=min(p_value, 1.0),
    )
