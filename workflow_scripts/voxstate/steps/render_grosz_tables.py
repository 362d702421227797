"""Render the tables and the figure of Grósz et al."""

from pathlib import Path

from voxstate.data.views import GroundTruthView
from voxstate.evaluation.predictions import GroundTruth, PredictionTable
from voxstate.papers.grosz import render_grosz_files
from voxstate.storage import FileBundle, load, read_record


def run_step(
    predictions: list[Path],
    ground_truth: Path,
    rows: list[list[str]],
    resample_count: int,
    seed: int,
) -> FileBundle:
    """Evaluate the `predictions` of each (table, row) in `rows` against `ground_truth`.

    The bootstrap draws `resample_count` times from `seed`.
    """
    truth = GroundTruth.from_view(read_record(ground_truth, GroundTruthView))
    predictions_by_row = {
        (table, row): load(path, PredictionTable).predictions
        for (table, row), path in zip(rows, predictions, strict=True)
    }
    return FileBundle(render_grosz_files(truth, predictions_by_row, resample_count, seed))
