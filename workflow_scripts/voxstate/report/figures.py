"""The report's figures. Each plot function takes a ReportContext and returns a Figure."""

import math
import textwrap
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from voxstate.core.feature_matrix import compute_group_means
from voxstate.evaluation.longitudinal import build_trajectories
from voxstate.evaluation.results import ResultRecord, get_evaluated_rows, select_records
from voxstate.evaluation.tasks import ALL_TASKS
from voxstate.features.feature_labels import get_feature_label
from voxstate.report.clinical_figures import plot_clinical_utility, plot_learning_curve
from voxstate.report.context import ReportContext
from voxstate.report.formatting import METRIC_NAMES, get_metric_row
from voxstate.report.plot_style import BLUE, GREEN, GREY, ORANGE, create_figure

MAX_TRAJECTORY_COUNT = 48
MAX_TRAJECTORY_COLUMNS = 8
MAX_LEGEND_ENTRIES = 8
MAX_ANNOTATED_CLASSES = 12  # a larger confusion matrix shows no counts


def _draw_forest_plot(
    axes: Axes, labels: list[str], records: Sequence[ResultRecord], colors: list[str]
) -> None:
    for index, (record, color) in enumerate(zip(records, colors, strict=True)):
        axes.plot([record.low, record.high], [index, index], color=color)
        axes.plot(record.value, index, "o", color=color)
    axes.set_yticks(range(len(records)), labels)
    axes.set_ylim(len(records) - 0.5, -0.5)
    axes.set_xlabel(f"{METRIC_NAMES[records[0].metric]}, with its 95% interval")
    axes.grid(axis="x", alpha=0.25)


def plot_systems(context: ReportContext) -> Figure:
    """Plot two metrics of each system in `context` as forest plots, with the baseline in grey."""
    results = context.results
    figure = create_figure(7, 0.9 + 0.3 * len(results.systems))
    labels = [context.format_label(system, 48) for system in results.systems]
    colors = [BLUE] * (len(results.systems) - 1) + [GREY]
    metrics = ["auc", "uar"] if results.classes else ["rmse", "spearman"]
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), metrics, strict=True):
        records = [
            get_metric_row(results, system, context.split, metric) for system in results.systems
        ]
        _draw_forest_plot(axes, labels, records, colors)
    return figure


def plot_confounds(context: ReportContext) -> Figure:
    """Plot the headline metric of the system of `context`, of each confound, and of both."""
    results = context.results
    metric = results.headline_metric
    confound_records = select_records(results.confounds, split=context.split, metric=metric)
    # A zero-width interval means that the recording condition predicts nothing.
    confound_only = [
        record
        for record in select_records(confound_records, kind="alone")
        if record.declared or record.low != record.high
    ]
    combined = select_records(confound_records, kind="with voice", system=context.system)
    system_record = get_metric_row(results, context.system, context.split, metric)
    records = [system_record, *confound_only, *combined]
    labels = [
        "voice",
        *(context.format_label(record.confound) for record in confound_only),
        *(f"voice + {context.format_label(record.confound)}" for record in combined),
    ]
    colors = [BLUE] + [ORANGE] * len(confound_only) + [GREEN] * len(combined)
    figure = create_figure(7, 0.9 + 0.27 * len(records))
    axes = figure.subplots()
    _draw_forest_plot(axes, labels, records, colors)
    axes.axvline(0.5 if results.classes else 0, color=GREY, linestyle=":")
    return figure


def plot_predictions(context: ReportContext) -> Figure:
    """Plot the predictions of `context`: a scatter plot, or a confusion matrix and ROC curves."""
    figure = create_figure(7, 3.3)
    if context.ground_truth.classes:
        confusion_axes, roc_axes = figure.subplots(1, 2)
        _draw_confusion_matrix(confusion_axes, context)
        _draw_roc_curves(roc_axes, context)
        return figure
    unit_points = np.column_stack([context.labels, context.values[:, 0]])
    speaker_points = compute_group_means(unit_points, context.speakers)
    points_by_title = {context.unit_name: unit_points, "Speakers": speaker_points}
    if len(speaker_points) == len(unit_points):
        del points_by_title[context.unit_name]
    limits = [unit_points.min(), unit_points.max()]
    target_label = context.format_label(context.target)
    axes_row = figure.subplots(1, len(points_by_title), squeeze=False, subplot_kw={"aspect": 1})[0]
    for axes, (title, points) in zip(axes_row, points_by_title.items(), strict=True):
        axes.plot(limits, limits, color=GREY, linestyle=":")
        alpha = float(np.clip(12 / np.sqrt(len(points)), 0.08, 0.8))
        axes.scatter(*points.T, s=12, alpha=alpha, linewidths=0, rasterized=len(points) > 3000)
        axes.set(title=title, xlabel=f"True {target_label}", ylabel="Predicted")
    return figure


def _draw_confusion_matrix(axes: Axes, context: ReportContext) -> None:
    class_labels = [context.format_label(name, 16) for name in context.ground_truth.classes]
    class_count = len(class_labels)
    units = context.clinical_metrics.units
    counts = np.zeros((class_count, class_count), int)
    np.add.at(counts, (units.labels.astype(int), units.predicted_classes), 1)
    row_fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(row_fractions, cmap="Blues", vmin=0, vmax=1)
    if class_count <= MAX_ANNOTATED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            color = "white" if row_fractions[row, column] > 0.6 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=color)
    axes.set_xticks(range(class_count), class_labels, rotation=45 if class_count > 3 else 0)
    axes.set_yticks(range(class_count), class_labels)
    axes.set(title=units.name.capitalize(), xlabel="Predicted", ylabel="True")


def _draw_roc_curves(axes: Axes, context: ReportContext) -> None:
    """Draw the ROC curve of the positive class, or a one-vs-rest curve for each class."""
    classes = context.ground_truth.classes
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    lines = []
    class_labels = []
    for class_index in [1] if len(classes) == 2 else range(len(classes)):
        is_positive = context.labels == class_index
        if 0 < np.mean(is_positive) < 1:
            false_positive_rates, true_positive_rates, _ = roc_curve(
                is_positive, context.values[:, class_index]
            )
            lines += axes.plot(false_positive_rates, true_positive_rates)
            class_labels.append(context.format_label(classes[class_index], 16))
    if 0 < len(lines) <= MAX_LEGEND_ENTRIES:
        axes.legend(lines, class_labels, loc="lower right")
    axes.set(title="ROC", xlabel="1 - specificity", ylabel="Sensitivity", aspect=1)


def plot_speaker_errors(context: ReportContext) -> Figure:
    """Plot the mean error of each speaker in `context`, in ascending order."""
    _, errors = context.compute_speaker_errors()
    figure = create_figure(7, 2.2)
    axes = figure.subplots()
    axes.stairs(np.sort(errors), fill=True)
    ylabel = "Probability of a wrong class" if context.ground_truth.classes else "Predicted - true"
    axes.set(xlabel="Speakers, in order of their mean error", ylabel=ylabel)
    return figure


def plot_feature_embedding(context: ReportContext) -> Figure:
    """Plot the t-SNE embedding of `context`, coloured by label.

    If speakers average two or more points, a second panel is coloured by speaker or cluster.
    """
    rows = context.explanation.rows
    has_repeated_speakers = 2 * len(set(context.ground_truth.speakers[rows])) <= len(rows)
    figure = create_figure(7, 3.3)
    axes_row = figure.subplots(1, 2 if has_repeated_speakers else 1, squeeze=False)[0]
    _draw_embedding_by_label(figure, axes_row[0], context)
    if has_repeated_speakers:
        _draw_embedding_by_speaker(axes_row[1], context)
    return figure


def _draw_embedding_by_label(figure: Figure, axes: Axes, context: ReportContext) -> None:
    points = context.explanation.embedding
    labels = context.ground_truth.labels[context.explanation.rows]
    if classes := context.ground_truth.classes:
        handles = [
            axes.scatter(points[labels == class_index, 0], points[labels == class_index, 1], s=10)
            for class_index in range(len(classes))
        ]
        class_labels = [context.format_label(name, 16) for name in classes]
        axes.legend(handles[:MAX_LEGEND_ENTRIES], class_labels[:MAX_LEGEND_ENTRIES])
    else:
        figure.colorbar(axes.scatter(points[:, 0], points[:, 1], c=labels, s=10), ax=axes)
    axes.set(title=f"By {context.format_label(context.target)}", xticks=[], yticks=[])


def _draw_embedding_by_speaker(axes: Axes, context: ReportContext) -> None:
    rows = context.explanation.rows
    predictions = context.predictions
    if predictions.clusters is None:
        title = "By speaker"
        groups = context.ground_truth.speakers[rows]
    else:
        title = "By cluster found"
        groups = predictions.clusters[predictions.get_indices(rows)]
    _, group_codes = np.unique(groups, return_inverse=True)
    points = context.explanation.embedding
    axes.scatter(points[:, 0], points[:, 1], c=group_codes % 20, cmap="tab20", s=10)
    axes.set(title=title, xticks=[], yticks=[])


def plot_feature_correlations(context: ReportContext) -> Figure:
    """Plot how the top interpretable features of `context` correlate with prediction and label."""
    feature_labels = []
    prediction_correlations = []
    label_correlations = []
    for name, with_prediction, with_label in context.explanation.top_interpretable_features:
        feature_labels.append(textwrap.fill(get_feature_label(context.format_label(name, 90)), 46))
        prediction_correlations.append(with_prediction)
        label_correlations.append(with_label)
    figure = create_figure(7, 1.1 + 0.3 * len(feature_labels))
    axes = figure.subplots()
    positions = np.arange(len(feature_labels))
    axes.barh(positions - 0.2, prediction_correlations, 0.4, label="with the prediction")
    axes.barh(positions + 0.2, label_correlations, 0.4, label="with the label")
    axes.set_yticks(positions, feature_labels)
    axes.invert_yaxis()
    if classes := context.ground_truth.classes:
        positive_direction = context.format_label(classes[-1], 24)
    else:
        positive_direction = f"a higher {context.format_label(context.target, 24)}"
    axes.set_xlabel(f"Spearman: to the right, goes with {positive_direction}")
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def plot_tasks(context: ReportContext) -> Figure:
    """Plot the headline metric of the system of `context` on all tasks, and on each task."""
    results = context.results
    metric = results.headline_metric
    task_records = select_records(
        results.tasks, system=context.system, split=context.split, against="", metric=metric
    )
    task_records.sort(key=lambda record: -np.nan_to_num(record.value))
    all_tasks_record = get_metric_row(results, context.system, context.split, metric, "visit")
    labels = [ALL_TASKS, *(context.format_label(record.task) for record in task_records)]
    colors = [BLUE] + [ORANGE] * len(task_records)
    figure = create_figure(7, 1.1 + 0.25 * len(task_records))
    _draw_forest_plot(figure.subplots(), labels, [all_tasks_record, *task_records], colors)
    return figure


def plot_trajectories(context: ReportContext) -> Figure:
    """Plot label and score over time, with a panel per speaker in `context` with several visits."""
    rows = get_evaluated_rows(context.ground_truth, [context.predictions], context.split)
    trajectories = build_trajectories(context.ground_truth, rows, context.predictions)
    trajectories = trajectories[:MAX_TRAJECTORY_COUNT]
    column_count = min(max(len(trajectories), 1), MAX_TRAJECTORY_COLUMNS)
    row_count = max(math.ceil(len(trajectories) / column_count), 1)
    figure = create_figure(7, 0.7 + 0.95 * row_count)
    grid = figure.subplots(row_count, column_count, sharey=True, sharex=True, squeeze=False).ravel()
    for axes, trajectory in zip(grid, trajectories, strict=False):
        elapsed_times = trajectory.times - trajectory.times[0]
        marker = "o" if len(elapsed_times) < 15 else ""
        for values, name in ((trajectory.labels, "label"), (trajectory.scores, "score")):
            axes.plot(elapsed_times, values, marker=marker, ms=2.5, lw=1, label=name)
        axes.set_title(context.format_label(trajectory.speaker, 10), fontsize=7, pad=2)
        axes.tick_params(labelsize=7)
    for axes in grid[len(trajectories) :]:
        axes.set_axis_off()
    figure.supxlabel("Time or visits since the first", fontsize=9)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


# By the stem of the figure's files under figures/.
PLOT_FUNCTIONS: dict[str, Callable[[ReportContext], Figure]] = {
    "systems": plot_systems,
    "fit": plot_predictions,
    "speakers": plot_speaker_errors,
    "map": plot_feature_embedding,
    "confounds": plot_confounds,
    "features": plot_feature_correlations,
    "tasks": plot_tasks,
    "courses": plot_trajectories,
    "usefulness": plot_clinical_utility,
    "learning": plot_learning_curve,
}
