"""Caliper matching: a subsample in which the confounds are balanced across the target."""

import numpy as np
import scipy

from voxstate.core.feature_matrix import compute_group_means, factorize, get_first_indices
from voxstate.core.sharded import subsample_evenly
from voxstate.evaluation.predictions import GroundTruth

CALIPER_SD = 0.2
MAX_SPEAKERS_PER_GROUP = 3000
INFEASIBLE_COST = 1e6  # finite, because linear_sum_assignment needs a complete assignment


def select_matched_rows(ground_truth: GroundTruth, rows: np.ndarray) -> np.ndarray:
    """Return those `rows` of `ground_truth` whose speakers are in matched pairs.

    A pair has one speaker of each class, or one on each side of a continuous target's median.
    The two have equal categorical confounds, and numeric confounds within the caliper. The
    matching maximises the number of pairs, and then minimises their distances. Speakers with both
    classes are excluded. The result is empty without confounds, or with more than two classes.
    """
    if not ground_truth.confounds or len(ground_truth.classes) > 2:
        return rows[:0]
    speaker_codes = factorize(ground_truth.speakers[rows])
    speaker_labels = compute_group_means(ground_truth.labels[rows], speaker_codes)
    if ground_truth.classes:
        is_case = speaker_labels == 1
        is_control = speaker_labels == 0
    else:
        median = np.median(speaker_labels)
        is_case = speaker_labels > median
        is_control = speaker_labels <= median
    cases = subsample_evenly(np.flatnonzero(is_case), MAX_SPEAKERS_PER_GROUP)
    controls = subsample_evenly(np.flatnonzero(is_control), MAX_SPEAKERS_PER_GROUP)

    first_rows = rows[get_first_indices(speaker_codes)]
    costs = np.zeros((len(cases), len(controls)))
    for cells in ground_truth.confounds.values():
        costs += _compute_pair_costs(np.array(cells, object)[first_rows], cases, controls)
    case_indices, control_indices = scipy.optimize.linear_sum_assignment(
        np.minimum(costs, INFEASIBLE_COST)
    )
    is_feasible = np.isfinite(costs[case_indices, control_indices])
    matched_speakers = [*cases[case_indices[is_feasible]], *controls[control_indices[is_feasible]]]
    return rows[np.isin(speaker_codes, matched_speakers)]


def _compute_pair_costs(cells: np.ndarray, cases: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Return the (cases, controls) distances in calipers of one confound's `cells` by speaker.

    A distance is infinite beyond one caliper or with a missing value. An empty column costs 0.
    """
    is_present = np.array([cell is not None for cell in cells])
    if not is_present.any():
        return np.zeros((len(cases), len(controls)))
    if isinstance(cells[is_present][0], str):
        values = np.where(is_present, factorize(cells), np.nan)
        caliper = 0.5  # category codes differ by at least 1
    else:
        values = cells.astype(float)
        caliper = CALIPER_SD * np.nanstd(values) + 1e-12
    distances = abs(values[cases, None] - values[controls]) / caliper
    return np.where(distances <= 1, distances, np.inf)
