"""Compute metrics.csv and the other result tables."""

from pathlib import Path

from voxstate.data.views import GroundTruthView
from voxstate.evaluation.confounds import ConfoundFits
from voxstate.evaluation.predictions import GroundTruth, PredictionTable
from voxstate.evaluation.results import Evaluation, format_result_files
from voxstate.evaluation.study import evaluate_study
from voxstate.report.terminal import format_terminal_summary
from voxstate.storage import load, read_record


def run_step(
    ground_truth: Path,
    predictions: list[Path],
    confounds: Path,
    system_names: list[str],
    transductive_names: list[str],
    resample_count: int,
    seed: int,
) -> Evaluation:
    """Evaluate the `predictions` of `system_names` against `ground_truth` and `confounds`.

    `transductive_names` are marked as such. The bootstrap draws `resample_count` times from `seed`.
    """
    results = evaluate_study(
        GroundTruth.from_view(read_record(ground_truth, GroundTruthView)),
        {
            name: load(path, PredictionTable).predictions
            for name, path in zip(system_names, predictions, strict=True)
        },
        {name: name in transductive_names for name in system_names},
        load(confounds, ConfoundFits),
        resample_count,
        seed,
    )
    return Evaluation(results, format_terminal_summary(results), format_result_files(results))
