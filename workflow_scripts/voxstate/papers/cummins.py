"""Tables 1 to 3 and Figures 2 and 3 of Cummins et al. (2014), on the study's data."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from voxstate.core.training_set import TrainingSet
from voxstate.evaluation.explanation import compute_tsne_embedding
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.papers.tables import PaperTable, TableRow, compute_split_metrics, format_table_files
from voxstate.papers.trials import TrialResults, iter_trial_test_masks
from voxstate.report.font_fallback import FontFallback
from voxstate.report.plot_style import create_figure, render_figure
from voxstate.transforms.pipeline import fit_pipeline

# Table name -> its title, and the columns that identify a row.
TABLES = {
    "table1": ("Table 1: accuracy with and without oversampling", ["system"]),
    "table2": ("Table 2: oversampled i-vectors with LDA and WCCN", ["lda", "wccn"]),
    "figure2": ("Figure 2: accuracy by the rank of T", ["rank", "oversampled"]),
}
NOTE = (
    "Accuracy is in percent. `min`, `max` and `sd` are over the trials, which only shuffle the "
    "folds. `low` and `high` are a 95% interval from resampling speakers, which shows how far "
    "the figure may be from that for other people; in Table 3 they bound the last RMSE."
)
MAX_EMBEDDING_ROWS = 2000


def render_cummins_files(
    trials: list[tuple[str, Any, TrialResults]],
    ground_truth: GroundTruth,
    regressions: dict[str, Predictions],
    resamples: int,
    seed: int,
) -> dict[str, bytes]:
    """Return Tables 1 to 3 and Figure 2, by file name.

    Each of `trials` is a table name, a row key (one value for each identifying column, or a
    string if there is one column) and its results. `regressions` are the rows of Table 3, which
    are evaluated against `ground_truth`. Intervals are from `resamples` resamples with `seed`.
    """
    rows_by_table: dict[str, list[TableRow]] = {name: [] for name in TABLES}
    for table_name, row_key, trial_results in trials:
        _, key_columns = TABLES[table_name]
        key_values = [row_key] if isinstance(row_key, str) else row_key
        accuracies = trial_results.accuracies
        estimate = trial_results.estimate_accuracy(resamples, seed)
        rows_by_table[table_name].append(
            {
                **dict(zip(key_columns, key_values, strict=True)),
                "mean": accuracies.mean(),
                "min": accuracies.min(),
                "max": accuracies.max(),
                "sd": accuracies.std(),
                "low": estimate.low,
                "high": estimate.high,
            }
        )
    tables = [
        PaperTable(name, title, rows_by_table[name], decimals=1)
        for name, (title, _) in TABLES.items()
    ]
    if regressions:
        rows = compute_split_metrics(ground_truth, regressions, ["rmse"], resamples, seed)
        tables.insert(2, PaperTable("table3", "Table 3: regression", rows, decimals=2))
    files = format_table_files("After Cummins et al. (2014)", NOTE, tables)
    return files | render_figure("figure2", _plot_rank_sweep(rows_by_table["figure2"]))


def _plot_rank_sweep(rows: list[TableRow]) -> Figure:
    figure = create_figure(4.5, 3)
    axes = figure.subplots()
    for is_oversampled, label in ((False, "standard"), (True, "oversampled")):
        series = [row for row in rows if row["oversampled"] == is_oversampled]
        axes.errorbar(
            x=[row["rank"] for row in series],
            y=[row["mean"] for row in series],
            yerr=[row["sd"] for row in series],
            marker="o",
            capsize=3,
            label=label,
        )
    axes.set(xlabel="Rank of T", ylabel="Accuracy, % (mean and s.d.)")
    axes.legend()
    return figure


def render_fold_embeddings(
    dataset: TrainingSet, classes: list[str], panels: list[list[Any]], fold_count: int, seed: int
) -> dict[str, bytes]:
    """Return Figure 3: t-SNE embeddings of the windows of `dataset`, coloured by `classes`.

    Each of `panels` is a title and transform specs. The transforms are fitted on the first of
    `fold_count` folds for `seed`, whose test windows are circled.
    """
    is_test = next(iter_trial_test_masks(dataset, fold_count, seed, trial=0))
    training_set = dataset.select_rows(np.flatnonzero(~is_test))
    plotted_rows = np.arange(0, len(is_test), math.ceil(len(is_test) / MAX_EMBEDDING_ROWS))
    font_fallback = FontFallback(classes)
    font_fallback.use_fonts()
    figure = create_figure(9, 3.2)
    for axes, (title, specs) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        pipeline = fit_pipeline(specs, training_set)[0]
        transformed = pipeline.transform(dataset.features.select_rows(plotted_rows))
        points = compute_tsne_embedding(transformed.matrix, seed)
        handles = [
            axes.scatter(*points[dataset.labels[plotted_rows] == class_index].T, s=6)
            for class_index in range(len(classes))
        ]
        test_points = points[is_test[plotted_rows]]
        handles.append(axes.scatter(*test_points.T, s=60, fc="none", ec="black", lw=0.4, zorder=0))
        axes.set(title=title, xticks=[], yticks=[])
    figure.legend(handles, [*map(font_fallback, classes), "held out"], loc="outside right center")
    return render_figure("figure3", figure)
