"""Headline metrics as a terminal table, and as a CSV overview of several targets."""

from voxstate.evaluation.bootstrap import MIN_SPEAKERS_FOR_INTERVAL
from voxstate.evaluation.results import INTERVAL, Results
from voxstate.io.writing import encode_csv
from voxstate.report.formatting import (
    METRIC_NAMES,
    format_estimate,
    format_verdict,
    get_baseline_verdict,
    get_metric_row,
)
from voxstate.report.limitations import describe_score_offset

_OVERVIEW_FIELDS = ["system", "split", "level", "metric", *INTERVAL, "n_speakers"]


def format_terminal_summary(results: Results) -> str:
    """Return an aligned table of the headline metrics in `results`, by split and system."""
    if not results.splits:
        return "No scored recording has a label, so there are no metrics."
    metrics = _get_headline_metrics(results)
    rows = [["System", "Split", *(METRIC_NAMES[metric] for metric in metrics), "Against mean"]]
    for split in results.splits:
        for system in results.systems:
            records = [get_metric_row(results, system, split, metric) for metric in metrics]
            verdict = format_verdict(get_baseline_verdict(results, system, split))
            if verdict and results.is_nearly_constant(system, split):
                verdict += ", nearly constant"
            if records[0].transductive:
                verdict += ", transductive"
            rows.append([system, split, *map(format_estimate, records), verdict])
    column_widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, column_widths, strict=True)).rstrip() for row in rows]
    footnote = f"By {results.level}, with 95% intervals from resampling speakers"
    if any(record.n_speakers < MIN_SPEAKERS_FOR_INTERVAL for record in results.metrics):
        footnote += f" where there are {MIN_SPEAKERS_FOR_INTERVAL} or more"
    if results.shared_speakers:
        footnote += ". The split may share speakers, so the figures are not for new people"
    lines.append(f"{footnote}.")
    if offset := describe_score_offset(results, results.systems[0], results.splits[0]):
        lines.append(f"{results.systems[0]}: {offset}")
    return "\n".join(lines)


def encode_overview_csv(results_by_target: dict[str, Results]) -> bytes:
    """Return a CSV of the headline metrics on the headline split of each of `results_by_target`."""
    rows = []
    for target, results in results_by_target.items():
        if not results.splits:
            continue
        split = results.splits[0]
        for system in results.systems:
            verdict = get_baseline_verdict(results, system, split)
            for metric in _get_headline_metrics(results):
                record = get_metric_row(results, system, split, metric)
                cells = [getattr(record, name) for name in _OVERVIEW_FIELDS]
                rows.append([target, *cells, verdict])
    return encode_csv(["target", *_OVERVIEW_FIELDS, "against_mean"], rows)


def _get_headline_metrics(results: Results) -> list[str]:
    return ["auc", "uar"] if results.classes else ["spearman", "pearson", "rmse"]
