"""Run the repeated cross-validation of Cummins et al. for one system."""

from pathlib import Path
from typing import Any

from voxstate.data.views import TrialSetView
from voxstate.models.fold_data import load_training_set
from voxstate.papers.trials import TrialResults, run_trials
from voxstate.storage import read_record


def run_step(features: list[Path], trial_set: Path, **settings: Any) -> TrialResults:
    """Cross-validate the `features` of `trial_set`. `settings` are those of `run_trials`."""
    recordings = read_record(trial_set, TrialSetView).recordings
    return run_trials(load_training_set(features, "", recordings), **settings)
