"""Test-retest reliability of a measure or a score."""

from dataclasses import dataclass

import numpy as np
import scipy

from voxstate.core.feature_matrix import factorize, get_group_indices
from voxstate.evaluation.bootstrap import Estimate
from voxstate.evaluation.predictions import GroundTruth

MIN_SPEAKER_COUNT = 5


@dataclass(frozen=True, kw_only=True)
class ReliabilityRecord(Estimate):
    """A row of measures/reliability.csv. `value` is the intraclass correlation, ICC(2,1)."""

    task: str = ""  # the caller sets `task` and `measure`
    measure: str = ""
    sem: float  # standard error of measurement
    sdc: float  # smallest detectable change
    n_speakers: int


def group_by_task(ground_truth: GroundTruth, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the indices into `rows` of each task of `ground_truth`; {} without a task column."""
    if not len(ground_truth.tasks):
        return {}
    tasks = ground_truth.tasks[rows]
    return {task: np.flatnonzero(tasks == task) for task in np.unique(tasks).tolist()}


def compute_retest_reliability(
    ground_truth: GroundTruth, rows: np.ndarray, values: np.ndarray
) -> ReliabilityRecord | None:
    """Return the reliability of `values`, one for each of `rows` of `ground_truth` in one task.

    Uses each speaker's first two recordings that share a visit and a label. Returns None if too
    few speakers have such a pair, or if the two values are equal in every pair.
    """
    is_finite = np.isfinite(values)
    if not is_finite.any():
        return None
    rows = rows[is_finite]
    values = values[is_finite]
    label_codes = factorize(ground_truth.labels[rows].astype(str))
    session_codes = factorize(ground_truth.visit_codes[rows] * len(rows) + label_codes)
    pair_by_speaker: dict[str, np.ndarray] = {}
    for indices in get_group_indices(session_codes):
        if len(indices) > 1:
            first_two = indices[:2]
            first_row = int(rows[first_two].item(0))
            pair = values[first_two]
            pair_by_speaker.setdefault(ground_truth.speakers[first_row], pair)
    pairs = np.array(list(pair_by_speaker.values()))
    if len(pairs) < MIN_SPEAKER_COUNT or not np.ptp(pairs, axis=1).any():
        return None
    return compute_icc(pairs)


def compute_icc(measurements: np.ndarray) -> ReliabilityRecord:
    """Return ICC(2,1) of `measurements` (speakers, repetitions), with the SEM and the SDC.

    The interval and the notation are from McGraw and Wong (1996): n rows, k columns, and the
    mean squares of a two-way ANOVA.
    """
    n, k = measurements.shape
    centered = measurements - measurements.mean()
    row_means = centered.mean(axis=1, keepdims=True)
    column_means = centered.mean(axis=0)
    ms_rows = k * np.sum(row_means**2) / (n - 1)
    ms_columns = n * np.sum(column_means**2) / (k - 1)
    ms_error = np.sum((centered - row_means - column_means) ** 2) / ((n - 1) * (k - 1))
    icc = (ms_rows - ms_error) / (ms_rows + (k - 1) * ms_error + k * (ms_columns - ms_error) / n)

    # Satterthwaite's approximation.
    column_term = k * icc / (n * (1 - icc)) * ms_columns
    error_term = (1 + k * icc * (n - 1) / (n * (1 - icc))) * ms_error
    degrees_of_freedom = (column_term + error_term) ** 2 / (
        column_term**2 / (k - 1) + error_term**2 / ((n - 1) * (k - 1))
    )
    f_low = scipy.special.fdtri(n - 1, degrees_of_freedom, 0.975)
    f_high = scipy.special.fdtri(degrees_of_freedom, n - 1, 0.975)
    within_term = k * ms_columns + (k * n - k - n) * ms_error
    sem = float(np.sqrt(ms_error + max(ms_columns - ms_error, 0) / n))
    return ReliabilityRecord(
        value=icc,
        low=n * (ms_rows - f_low * ms_error) / (f_low * within_term + n * ms_rows),
        high=n * (f_high * ms_rows - ms_error) / (within_term + n * f_high * ms_rows),
        sem=sem,
        sdc=1.96 * np.sqrt(2) * sem,
        n_speakers=n,
    )
