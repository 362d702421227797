"""A paper's tables: each as a CSV file, and all together as a Markdown page."""

import math
from dataclasses import dataclass

import numpy as np

from voxstate.evaluation.bootstrap import SpeakerBootstrap, compute_estimate
from voxstate.evaluation.metrics import compute_adjusted_rand_index
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.evaluation.results import get_evaluated_rows
from voxstate.io.writing import encode_csv
from voxstate.report.formatting import format_markdown_table

# Cells by column name. The columns depend on the table, and on the splits that the study has.
type TableRow = dict[str, str | float]


@dataclass(frozen=True)
class PaperTable:
    """One table. `name` is the stem of its CSV file, and `decimals` applies to Markdown only."""

    name: str
    title: str
    rows: list[TableRow]
    decimals: int


def compute_split_metrics(
    ground_truth: GroundTruth,
    systems: dict[str, Predictions],
    metric_names: list[str],
    resamples: int,
    seed: int,
) -> list[TableRow]:
    """Return a row for each of `systems`, with `metric_names` on each split of `ground_truth`.

    `low` and `high` bound the last metric on the last split, from `resamples` resamples with
    `seed`. If any system clusters speakers, each split also has the adjusted Rand index.
    """
    rows_by_split = {
        split: rows
        for split in ("cv", "dev", "test")
        if len(rows := get_evaluated_rows(ground_truth, list(systems.values()), split))
    }
    has_clusters = any(predictions.clusters is not None for predictions in systems.values())
    table: dict[str, TableRow] = {system: {"system": system} for system in systems}
    for split, rows in rows_by_split.items():
        bootstrap = SpeakerBootstrap(ground_truth, rows, resamples, seed)
        for system, predictions in systems.items():
            metrics = bootstrap.compute_metrics(predictions)
            table_row = table[system]
            if has_clusters:
                table_row[f"{split}_ari"] = _evaluate_clusters(bootstrap, predictions)
            table_row |= {f"{split}_{name}": metrics[name][0] for name in metric_names}
            if split == list(rows_by_split)[-1]:
                estimate = compute_estimate(metrics[metric_names[-1]])
                table_row |= {"low": estimate.low, "high": estimate.high}
    return list(table.values())


def _evaluate_clusters(bootstrap: SpeakerBootstrap, predictions: Predictions) -> float:
    """Return the adjusted Rand index of the clusters of `predictions`; NaN if it has none."""
    if predictions.clusters is None:
        return np.nan
    clusters = predictions.clusters[predictions.get_indices(bootstrap.rows)]
    return compute_adjusted_rand_index(clusters, bootstrap.speaker_codes)


def format_table_files(heading: str, note: str, tables: list[PaperTable]) -> dict[str, bytes]:
    """Return a CSV file for each of `tables`, and tables.md under `heading` and `note`."""
    files = {}
    page = f"# {heading}\n\n{note}\n"
    for table in tables:
        header = list(table.rows[0])
        rows = [list(row.values()) for row in table.rows]
        files[f"{table.name}.csv"] = encode_csv(header, rows)
        cells = [[_format_cell(value, table.decimals) for value in row] for row in rows]
        page += f"\n## {table.title}\n\n{format_markdown_table(header, cells)}"
    return files | {"tables.md": page.encode()}


def _format_cell(value: object, decimals: int) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.{decimals}f}"
    return str(value)
