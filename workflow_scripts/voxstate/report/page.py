"""Rendering of report.html, a self-contained page that loads no other file or URL."""

import base64
from pathlib import Path

import numpy as np

from voxstate.evaluation.bootstrap import MIN_SPEAKERS_FOR_INTERVAL
from voxstate.evaluation.longitudinal import get_visit_timeline
from voxstate.evaluation.results import get_evaluated_rows
from voxstate.evaluation.subgroups import get_recall_metrics
from voxstate.features.feature_labels import get_feature_label
from voxstate.report import tripod
from voxstate.report.context import ReportContext
from voxstate.report.figures import PLOT_FUNCTIONS
from voxstate.report.limitations import SIGNIFICANCE_LEVEL, get_gap_metric_name
from voxstate.report.metadata import ReportMetadata
from voxstate.report.participants import build_characteristics_table, build_participant_flow
from voxstate.report.plot_style import render_figure
from voxstate.report.summary import build_summary
from voxstate.report.templates import render_template
from voxstate.runtime.job_log import read_usage_by_stage
from voxstate.validation.checks import ValidationResult

WORST_SPEAKER_COUNT = 5
MAX_LISTED_VISITS = 12


def render_report(
    context: ReportContext,
    check: ValidationResult,
    metadata: ReportMetadata,
    logs: list[tuple[str, Path]],
) -> dict[str, bytes]:
    """Return report.html and its figures, by their paths under the output directory.

    `context` has the results, `check` the warnings and unusable recordings, and `metadata` the
    methods text and figure names. `logs` are (rule name, job log path) pairs, for the run times.
    """
    context.font_fallback.use_fonts()
    figure_files: dict[str, bytes] = {}
    images = {}
    for name in metadata.figure_names:
        figure_files |= render_figure(f"figures/{name}", PLOT_FUNCTIONS[name](context))
        images[name] = base64.b64encode(figure_files[f"figures/{name}.png"]).decode()
    hyperparameters = {}
    for selection in context.explanation.selected_hyperparameters:
        hyperparameters.update(selection)
    ground_truth = context.ground_truth
    unusable_ids = list(check.unusable)
    page = render_template(
        "page.html.j2",
        context=context,
        results=context.results,
        clinical_metrics=context.clinical_metrics,
        summary=build_summary(
            context.results, context.target, context.clinical_metrics.estimate_logit_offset()
        ),
        validation=check,
        metadata=metadata,
        images=images,
        worst_speakers=_find_worst_speakers(context),
        hyperparameters=hyperparameters,
        resource_usage=read_usage_by_stage(logs),
        levels=_get_distinct_levels(context),
        visit_order=_describe_visit_order(context),
        participant_flow=build_participant_flow(ground_truth, context.predictions, unusable_ids),
        characteristics=build_characteristics_table(ground_truth, context.target, unusable_ids),
        get_feature_label=get_feature_label,
        get_gap_metric_name=get_gap_metric_name,
        significance_level=SIGNIFICANCE_LEVEL,
        group_metrics=_list_group_metrics(context),
        tripod_items=tripod.get_items(is_external=context.split == "external"),
        min_group_size=MIN_SPEAKERS_FOR_INTERVAL,
    )
    return {"report.html": page, **figure_files}


def _list_group_metrics(context: ReportContext) -> list[str]:
    """Return the metrics that the table of subgroups shows."""
    results = context.results
    if not results.classes:
        return ["spearman", "rmse", "mean_error"]
    return ["auc", "uar", *get_recall_metrics(results.classes, results.has_positive)]


def _find_worst_speakers(context: ReportContext) -> list[tuple[str, float]]:
    """Return (speaker, mean error) for the speakers with the largest absolute mean error."""
    speakers, errors = context.compute_speaker_errors()
    worst_indices = np.argsort(-abs(errors))[:WORST_SPEAKER_COUNT]
    return [(speakers[index], errors[index]) for index in worst_indices]


def _get_distinct_levels(context: ReportContext) -> list[str]:
    """Return the aggregation levels, omitting any with as many units as a finer level."""
    ground_truth = context.ground_truth
    rows = get_evaluated_rows(ground_truth, [context.predictions], context.split)
    unit_counts = {
        "recording": len(rows),
        "visit": len(set(ground_truth.visit_codes[rows])),
        "speaker": len(set(ground_truth.speakers[rows])),
    }
    if ground_truth.level == "visit":
        del unit_counts["recording"]
    elif not len(ground_truth.visits):
        del unit_counts["visit"]
    level_by_count: dict[int, str] = {}
    for level, unit_count in unit_counts.items():
        level_by_count.setdefault(unit_count, level)
    return list(level_by_count.values())


def _describe_visit_order(context: ReportContext) -> str:
    timeline = get_visit_timeline(context.ground_truth)
    visit_times = timeline.times
    if not timeline.has_order:
        return "The order of the visits is unknown, so they are drawn alphabetically."
    if len(visit_times) > MAX_LISTED_VISITS:
        return ""
    visits = sorted(visit_times, key=visit_times.__getitem__)
    return f"Visits are taken in the order {', '.join(visits)}."
