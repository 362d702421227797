"""Calibration, decision curve, Bland-Altman and learning curve plots."""

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from voxstate.evaluation.clinical_utility import DECISION_THRESHOLDS, compute_net_benefit
from voxstate.report.context import ReportContext
from voxstate.report.formatting import METRIC_NAMES
from voxstate.report.plot_style import BLUE, GREY, ORANGE, create_figure


def plot_clinical_utility(context: ReportContext) -> Figure:
    """Plot the agreement (regression) or calibration (classification) of the system of `context`.

    A binary classification whose positive class is known also has a decision curve.
    """
    units = context.clinical_metrics.units
    classes = context.ground_truth.classes
    figure = create_figure(7, 3.2)
    if not classes:
        _draw_bland_altman(figure.subplots(), context)
    elif len(classes) > 2:
        axes = figure.subplots()
        is_correct = units.values.argmax(axis=1) == units.labels
        _draw_calibration(axes, units.values.max(axis=1), is_correct)
        axes.set(xlabel="Probability of the likeliest class", ylabel="Share that is of that class")
    else:
        probabilities = units.values[:, 1]
        is_positive = units.labels == 1
        has_decision_curve = context.ground_truth.has_positive and 0 < is_positive.mean() < 1
        calibration_axes = figure.add_subplot(1, 2 if has_decision_curve else 1, 1)
        _draw_calibration(calibration_axes, probabilities, is_positive)
        positive_class = context.format_label(classes[1], 16)
        calibration_axes.set(xlabel=f"Probability of '{positive_class}'", ylabel="Observed share")
        if has_decision_curve:
            net_benefits = compute_net_benefit(
                probabilities, is_positive, units.priors[:, 1], context.prevalence
            )
            _draw_decision_curve(figure.add_subplot(1, 2, 2), *net_benefits)
    return figure


def _draw_calibration(axes: Axes, probabilities: np.ndarray, is_positive: np.ndarray) -> None:
    """Draw a calibration plot with equal-count bins and Clopper-Pearson intervals."""
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    bin_count = np.clip(len(probabilities) // 15, 1, 10)
    for indices in np.array_split(np.argsort(probabilities), bin_count):
        positive_count = int(is_positive[indices].sum())
        interval = scipy.stats.binomtest(positive_count, len(indices)).proportion_ci()
        mean_probability = probabilities[indices].mean()
        axes.plot([mean_probability] * 2, interval, color=BLUE, lw=1)
        axes.plot(mean_probability, is_positive[indices].mean(), "o", color=BLUE)
    axes.set(title="Calibration", aspect=1)


def _draw_decision_curve(
    axes: Axes, model_benefit: np.ndarray, treat_all_benefit: np.ndarray
) -> None:
    axes.plot(DECISION_THRESHOLDS, model_benefit, color=BLUE, label="the model")
    axes.plot(DECISION_THRESHOLDS, treat_all_benefit, color=ORANGE, label="everyone")
    axes.axhline(0, color=GREY, label="nobody")
    y_max = 1.1 * max(treat_all_benefit[0], model_benefit.max(), 0.01)
    axes.set(title="Decision curve", xlabel="Threshold probability", ylabel="Net benefit")
    axes.set_ylim(-0.2 * y_max, y_max)
    axes.legend(title="Act on")


def _draw_bland_altman(axes: Axes, context: ReportContext) -> None:
    units = context.clinical_metrics.units
    scores = units.values[:, 0]
    is_dense = len(units.labels) > 1000
    axes.scatter(
        (scores + units.labels) / 2,
        scores - units.labels,
        s=12,
        alpha=0.15 if is_dense else 0.6,
        linewidths=0,
        rasterized=is_dense,
    )
    estimates = context.clinical_metrics.estimates
    for name, linestyle in (("bias", "-"), ("lower", "--"), ("upper", "--")):
        axes.axhline(estimates[name].value, color=GREY, linestyle=linestyle)
    target_label = context.format_label(context.target)
    axes.set(xlabel=f"Mean of score and {target_label}", ylabel="Score - label")


def plot_learning_curve(context: ReportContext) -> Figure:
    """Plot the mean learning curve of `context`, with a band from the 10th to 90th percentile."""
    curve = context.explanation.learning_curve
    figure = create_figure(7, 2.4)
    axes = figure.subplots()
    if curve is None:
        axes.text(0.5, 0.5, "Too few speakers for a learning curve", ha="center")
        axes.set_axis_off()
        return figure
    lower, upper = np.quantile(curve.values, [0.1, 0.9], axis=0)
    axes.fill_between(curve.speaker_counts, lower, upper, alpha=0.15)
    axes.plot(curve.speaker_counts, curve.values.mean(axis=0), "o-")
    axes.set_xscale("log")
    axes.set_xticks(curve.speaker_counts, list(map(str, curve.speaker_counts)))
    axes.minorticks_off()
    axes.set(xlabel="Speakers to fit on", ylabel=METRIC_NAMES[context.results.tested_metric])
    return figure
