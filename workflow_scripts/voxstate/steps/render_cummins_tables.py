"""Render the tables and figures of Cummins et al."""

from pathlib import Path
from typing import Any

from voxstate.data.views import GroundTruthView, TrialSetView
from voxstate.evaluation.predictions import GroundTruth, PredictionTable
from voxstate.models.fold_data import load_training_set
from voxstate.papers.cummins import render_cummins_files, render_fold_embeddings
from voxstate.papers.trials import TrialResults
from voxstate.storage import FileBundle, load, read_record


def run_step(
    ground_truth: Path,
    predictions: list[Path],
    trials: list[Path],
    trial_set: Path,
    features: list[Path],
    rows: list[list[str]],
    trial_rows: list[list[Any]],
    panels: list[list[Any]],
    trial_fold_count: int,
    resample_count: int,
    seed: int,
) -> FileBundle:
    """Return the tables of `trials` and `predictions`, whose rows are `trial_rows` and `rows`.

    Predictions are evaluated against `ground_truth`, with `resample_count` draws from `seed`. The
    `panels` of Figure 3 show the `features` of `trial_set` in one of `trial_fold_count` folds.
    """
    truth = GroundTruth.from_view(read_record(ground_truth, GroundTruthView))
    regressions = {
        row: load(path, PredictionTable).predictions
        for (_, row), path in zip(rows, predictions, strict=True)
    }
    trial_results = [
        (table, row, load(path, TrialResults))
        for (table, row), path in zip(trial_rows, trials, strict=True)
    ]
    files = render_cummins_files(trial_results, truth, regressions, resample_count, seed)
    view = read_record(trial_set, TrialSetView)
    training_set = load_training_set(features, "", view.recordings)
    files |= render_fold_embeddings(training_set, view.class_names, panels, trial_fold_count, seed)
    return FileBundle(files)
