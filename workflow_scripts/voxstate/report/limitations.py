"""Systematic errors of a system, for the report's summary, the terminal and the model card."""

import scipy

from voxstate.evaluation.bootstrap import Estimate
from voxstate.evaluation.metrics import RECALL_PREFIX
from voxstate.evaluation.results import Results, SubgroupGapRecord, find_record, select_records
from voxstate.report.formatting import (
    METRIC_NAMES,
    format_estimate,
    format_number,
    get_metric_row,
    redact_directories,
)

SIGNIFICANCE_LEVEL = 0.05
MIN_OFFSET_IN_ERROR_SD = 0.5  # such an offset raises the RMSE by 12%
MIN_LOGIT_OFFSET = 1.0  # it moves a probability of 0.5 to 0.73


def describe_score_offset(results: Results, system: str, split: str) -> str:
    """Return a sentence on the mean error of `system` on `split`, or "" unless it is large."""
    if results.classes or split in results.untestable_splits:
        return ""
    offset = get_metric_row(results, system, split, "mean_error")
    error_sd = get_metric_row(results, system, split, "error_sd").value
    if not _is_large(offset, MIN_OFFSET_IN_ERROR_SD * error_sd):
        return ""
    direction = "high" if offset.value > 0 else "low"
    text = f"The scores are on average {format_number(abs(offset.value))} too {direction} here"
    for coverage in select_records(
        results.metrics, system=system, split=split, level=results.level, metric="coverage"
    ):
        text += f", and the model's 90% intervals hold {coverage.value:.0%} of the labels"
    return f"{text}."


def describe_probability_offset(intercept: Estimate | None, class_name: str) -> str:
    """Return a sentence on the probabilities of `class_name`, or "" unless their offset is large.

    `intercept` is their calibration intercept, once they are shifted to the sample's prevalence.
    """
    if intercept is None or not _is_large(intercept, MIN_LOGIT_OFFSET):
        return ""
    direction = "low" if intercept.value > 0 else "high"
    return (
        f"The probabilities of '{class_name}' are too {direction} here, even allowing for its "
        f"prevalence: 50% stands for {scipy.special.expit(intercept.value):.0%}."
    )


def _is_large(offset: Estimate, min_magnitude: float) -> bool:
    return abs(offset.value) >= min_magnitude and (offset.low > 0 or offset.high < 0)


def get_gap_metric_name(metric: str) -> str:
    """Return the display name of `metric`, which is compared between subgroups."""
    if metric.startswith(RECALL_PREFIX):
        return f"Recall of '{metric.removeprefix(RECALL_PREFIX)}'"
    return "Mean error" if metric == "mean_error" else METRIC_NAMES[metric]


def describe_subgroup_gaps(results: Results, system: str, split: str) -> list[str]:
    """Return a sentence for each significant gap between subgroups of `system` on `split`."""
    gaps = select_records(results.subgroup_gaps, system=system, split=split)
    return [_describe_gap(results, gap) for gap in gaps if gap.p < SIGNIFICANCE_LEVEL]


def _describe_gap(results: Results, gap: SubgroupGapRecord) -> str:
    records = select_records(
        results.groups, system=gap.system, split=gap.split, column=gap.column, metric=gap.metric
    )
    highest, lowest = (
        f"{format_number(find_record(records, group=group).value)} in '{redact_directories(group)}'"
        for group in (gap.group, gap.against)
    )
    metric_name = get_gap_metric_name(gap.metric)
    return f"{metric_name} differs by {gap.column}: {highest}, against {lowest}."


def describe_stronger_confounds(results: Results, system: str, split: str) -> list[str]:
    """Return a sentence for each confound that predicts `split` at least as well as `system`.

    The confound must also beat the baseline significantly.
    """
    metric = results.headline_metric
    voice = get_metric_row(results, system, split, metric)
    records = select_records(results.confounds, split=split)
    predictive_confounds = {
        (record.confound, record.declared)
        for record in select_records(records, kind="over baseline", verdict="better")
    }
    return [
        f"With no voice, a model of {record.confound} has {METRIC_NAMES[metric]} "
        f"{format_estimate(record)}, against this model's {format_number(voice.value)}."
        for record in select_records(records, kind="alone", metric=metric)
        if (record.confound, record.declared) in predictive_confounds
        and record.value >= voice.value
    ]
