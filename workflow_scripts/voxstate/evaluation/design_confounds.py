"""Confounds that follow from the manifest itself, and are tested without being declared."""

import numpy as np

from voxstate.core.feature_matrix import factorize, get_first_indices, get_group_indices
from voxstate.evaluation.predictions import GroundTruth

# Values of the column `confound` in confounds.csv.
RECORDING_COUNT_CONFOUND = "the number of recordings"
TASK_SET_CONFOUND = "the set of tasks"
VISIT_COUNT_CONFOUND = "the number of visits"
MAX_TASK_COLUMNS = 20


def build_design_confounds(
    ground_truth: GroundTruth, rows: np.ndarray
) -> dict[str, list[np.ndarray]]:
    """Return the counts and sets of tasks that vary between the usable `rows` of `ground_truth`.

    Each column has an entry for every row of `ground_truth`.
    """
    visit_codes = ground_truth.visit_codes
    speaker_codes = factorize(ground_truth.speakers)
    visit_count = visit_codes.max() + 1
    recording_counts = np.bincount(visit_codes[rows], minlength=visit_count)
    visit_speakers = speaker_codes[get_first_indices(visit_codes)]
    visit_counts = np.bincount(visit_speakers, recording_counts > 0)
    candidates = {
        RECORDING_COUNT_CONFOUND: [np.log1p(recording_counts)[visit_codes]],
        TASK_SET_CONFOUND: _build_task_columns(ground_truth, rows),
        VISIT_COUNT_CONFOUND: [np.log1p(visit_counts)[speaker_codes]],
    }
    confounds = {}
    for name, columns in candidates.items():
        if varying_columns := [column for column in columns if np.ptp(column[rows])]:
            confounds[name] = varying_columns
    return confounds


def _build_task_columns(ground_truth: GroundTruth, rows: np.ndarray) -> list[np.ndarray]:
    """Return each task's fraction of a visit's recordings, for the tasks where it varies most."""
    if not len(ground_truth.tasks):
        return []
    visit_codes = ground_truth.visit_codes
    visit_count = visit_codes.max() + 1
    recording_counts = np.bincount(visit_codes[rows], minlength=visit_count)
    is_usable = recording_counts > 0
    task_codes = np.unique(ground_truth.tasks[rows], return_inverse=True)[1]
    task_fractions = [
        np.bincount(visit_codes[rows[indices]], minlength=visit_count) / recording_counts.clip(1)
        for indices in get_group_indices(task_codes)
    ]
    task_fractions.sort(key=lambda fractions: -fractions[is_usable].var())
    return [fractions[visit_codes] for fractions in task_fractions[:MAX_TASK_COLUMNS]]
