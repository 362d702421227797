"""Tables 1 to 3 and Figure 1 of Grósz et al. (2015), on the study's data."""

import math

import numpy as np
import scipy
from matplotlib.figure import Figure

from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.evaluation.results import get_evaluated_rows
from voxstate.papers.tables import PaperTable, compute_split_metrics, format_table_files
from voxstate.report.plot_style import create_figure, render_figure

TITLES = {
    "table1": "Table 1: each corpus standardised by itself",
    "table2": "Table 2: pools, fusion and feature selection",
    "table3": "Table 3: with feature selection and speaker clustering",
    "clustering": "grosz_parkinson with each kind of clustering",
}
# Panel title -> the table and the row whose predictions it shows.
FIGURE_1_PANELS = {
    "Without clustering": ("table2", "DNN + selection, Borda"),
    "Averaged over clusters": ("table3", "DNN, Borda"),
}
NOTE = (
    "By recording. `low` and `high` bound the last Spearman: 95%, from resampling speakers. "
    "`ari` is the clusters' adjusted Rand index."
)
MAX_DENSITY_POINTS = 2000  # that the kernel density estimate is fitted on


def render_grosz_files(
    ground_truth: GroundTruth,
    predictions_by_row: dict[tuple[str, str], Predictions],
    resamples: int,
    seed: int,
) -> dict[str, bytes]:
    """Return the tables and Figure 1, by file name.

    `predictions_by_row` is keyed by (table name, row label), and is evaluated against
    `ground_truth`. Intervals are from `resamples` bootstrap resamples with `seed`.
    """
    tables = []
    for name, title in TITLES.items():
        systems = {
            row_label: predictions
            for (table_name, row_label), predictions in predictions_by_row.items()
            if table_name == name
        }
        if systems:
            metric_names = ["pearson", "spearman"]
            rows = compute_split_metrics(ground_truth, systems, metric_names, resamples, seed)
            tables.append(PaperTable(name, title, rows, decimals=3))
    files = format_table_files("After Grósz et al. (2015)", NOTE, tables)
    panels = {
        title: predictions_by_row[key]
        for title, key in FIGURE_1_PANELS.items()
        if key in predictions_by_row
    }
    if panels:
        files |= render_figure("figure1", _plot_density_scatter(ground_truth, panels))
    return files


def _plot_density_scatter(ground_truth: GroundTruth, panels: dict[str, Predictions]) -> Figure:
    """Plot predictions against labels, coloured by density, for the first split with labels."""
    for split in ("dev", "cv", "test"):
        rows = get_evaluated_rows(ground_truth, list(panels.values()), split)
        if len(rows):
            break
    figure = create_figure(7, 3.3)
    axes_grid = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (title, predictions) in zip(axes_grid, panels.items(), strict=True):
        values = predictions.values[predictions.get_indices(rows), 0]
        points = np.stack([ground_truth.labels[rows], values])
        density = _estimate_density(points)
        order = np.argsort(density)
        axes.scatter(*points[:, order], c=density[order], s=12)
        axes.set(title=f"{title} ({split})", xlabel="True", ylabel="Predicted")
    return figure


def _estimate_density(points: np.ndarray) -> np.ndarray:
    """Return the kernel density estimate at each of `points` (2, n)."""
    point_count = points.shape[1]
    stride = math.ceil(point_count / MAX_DENSITY_POINTS)
    try:
        return scipy.stats.gaussian_kde(points[:, ::stride])(points)
    except np.linalg.LinAlgError, ValueError:  # collinear points have a singular covariance
        return np.ones(point_count)
