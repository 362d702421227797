"""Display names, number formatting and text fragments that the reports share."""

import math
import re

from voxstate.evaluation.bootstrap import Estimate
from voxstate.evaluation.metrics import RECALL_PREFIX
from voxstate.evaluation.results import MetricRecord, Results, find_record

METRIC_NAMES = {
    "spearman": "Spearman",
    "pearson": "Pearson",
    "ccc": "CCC",
    "rmse": "RMSE",
    "mae": "MAE",
    "auc": "AUC",
    "uar": "UAR",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "cluster_ari": "Cluster ARI",
}
SPLIT_NAMES = {
    "external": "external cohort",
    "test": "test",
    "dev": "dev",
    "cv": "cross-validation",
}
# In a report, "not shown" could be misread as "data not shown".
VERDICT_LABELS = {"not shown": "no clear difference"}
RELIABILITY_NOTE = (
    "From each person's first two recordings of one task at one visit. The ICC is two-way, for the "
    "absolute agreement of single takes. SEM is the standard error of measurement. SDC is the "
    "smallest detectable change, 2.77 SEM: a smaller one may be no more than another take."
)
# The directory part of an absolute path, at the start of the text or after a quote.
_DIRECTORY_PATTERN = re.compile(r"""(?:^|(?<=['"]))(?:[A-Za-z]:)?[/\\][^'"\n]*[/\\]""")


def format_verdict(verdict: str) -> str:
    """Return the display text of a significance test's `verdict`."""
    return VERDICT_LABELS.get(verdict, verdict)


def get_metric_names(results: Results) -> dict[str, str]:
    """Return the display name of each metric in `results` that reports show."""
    available_metrics = {record.metric for record in results.metrics}
    names = {metric: name for metric, name in METRIC_NAMES.items() if metric in available_metrics}
    if len(results.classes) == 2 and "sensitivity" not in available_metrics:
        names |= {RECALL_PREFIX + name: f"Recall of '{name}'" for name in results.classes}
    return names


def join_with_and(items: list[str]) -> str:
    """Join the non-empty list `items` as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def format_number(value: float) -> str:
    """Format `value` with two decimals; three if its magnitude is below 0.1, and none from 100."""
    if math.isnan(value):
        return "undefined"
    if abs(value) >= 100:
        text = f"{value:.0f}"
    elif 0 < abs(value) < 0.1:
        text = f"{value:.3f}"
    else:
        text = f"{value:.2f}"
    return text.lstrip("-") if float(text) == 0 else text


def format_estimate(estimate: Estimate, interval_prefix: str = "") -> str:
    """Format `estimate` as "value (low to high)", with `interval_prefix` before the lower bound.

    An undefined interval is omitted.
    """
    value = format_number(estimate.value)
    if math.isnan(estimate.low) or math.isnan(estimate.value):
        return value
    interval = f"{format_number(estimate.low)} to {format_number(estimate.high)}"
    return f"{value} ({interval_prefix}{interval})"


def get_metric_row(
    results: Results, system: str, split: str, metric: str, level: str = ""
) -> MetricRecord:
    """Return the `metric` of `system` on `split` at `level`, by default that of `results`."""
    return find_record(
        results.metrics, system=system, split=split, level=level or results.level, metric=metric
    )


def get_baseline_verdict(results: Results, system: str, split: str) -> str:
    """Return the verdict in `results` for `system` against the baseline on `split`.

    It is "better", "worse" or "not shown", and "" for the baseline itself.
    """
    baseline = results.systems[-1]
    if system == baseline:
        return ""
    comparison = find_record(
        results.comparisons,
        system=system,
        against=baseline,
        split=split,
        metric=results.tested_metric,
    )
    return comparison.verdict


def describe_class_thresholds(target: str, low: float, high: float) -> str:
    """Describe how the thresholds `low` and `high` turn the continuous `target` into classes."""
    return (
        f"The class 'low' is {target} up to {low:g}, and 'high' is {target} from {high:g}. "
        "Recordings between the two were in neither class, and were not scored."
    )


def format_markdown_table(header: list[str], rows: list[list[str]]) -> str:
    """Return `header` and `rows` as a Markdown table. Cells are not escaped."""
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def describe_length_effect(r_squared: float) -> str:
    """Describe `r_squared`, the fraction of the scores' variance that duration explains."""
    return f"A recording's length alone explains {r_squared:.0%} of the variance of the scores."


def redact_directories(text: object) -> str:
    """Replace the directories of absolute paths in `text` with "…/".

    An id can be an absolute path, which could identify the machine or a patient.
    """
    return _DIRECTORY_PATTERN.sub("…/", str(text))
