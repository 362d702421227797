"""Tabulate the headline metrics of several target columns."""

from pathlib import Path

from voxstate.evaluation.results import Evaluation
from voxstate.report.terminal import encode_overview_csv
from voxstate.storage import FileBundle, load


def run_step(evaluations: list[Path], targets: list[str]) -> FileBundle:
    """Return targets.csv from the `evaluations` of `targets`."""
    results_by_target = {
        target: load(path, Evaluation).results
        for target, path in zip(targets, evaluations, strict=True)
    }
    return FileBundle({"targets.csv": encode_overview_csv(results_by_target)})
