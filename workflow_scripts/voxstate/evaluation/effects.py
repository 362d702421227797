"""The association of a measure with the target, by speaker and adjusted for the confounds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from voxstate.core.feature_matrix import compute_group_means, factorize, get_group_indices
from voxstate.evaluation.bootstrap import Estimate
from voxstate.evaluation.predictions import GroundTruth

FALSE_DISCOVERY_RATE = 0.05
MIN_CLASS_SIZE = 4
MIN_DEGREES_OF_FREEDOM = 5
MAX_ROBUST_Z_SCORE = 3.5  # Iglewicz and Hoaglin's limit for outliers


@dataclass(frozen=True, kw_only=True)
class EffectRecord(Estimate):
    """A row of measures/effects.csv. `value` is the effect in the measure's unit."""

    task: str = ""  # the caller sets `task` and `measure`
    measure: str = ""
    contrast: str
    sd: float  # of the measure
    p: float
    q: float = math.nan  # `add_q_values` sets `q` and `significant`
    significant: bool = False
    n_speakers: int
    outliers: int = 0  # the count of values that `p_without_outliers` excludes
    p_without_outliers: float = 0  # 1 if the effect then vanishes or reverses


def estimate_effects(
    ground_truth: GroundTruth, rows: np.ndarray, values: np.ndarray
) -> Iterator[EffectRecord]:
    """Yield the effect of the target on `values`, one for each of `rows` of `ground_truth`.

    The contrasts are each class against the first, or one standard deviation of a continuous
    target. A speaker's recordings with the same label are averaged. Recordings with a missing
    confound value are excluded. Each effect is tested again without the outliers of `values`.
    """
    confounds = [
        np.array(cells, object)[rows]
        for cells in ground_truth.confounds.values()
        if any(cell is not None for cell in cells)
    ]
    is_complete = np.isfinite(values + ground_truth.labels[rows])
    for cells in confounds:
        is_complete &= np.array([cell is not None for cell in cells], bool)
    if not is_complete.any():
        return

    labels = ground_truth.labels[rows][is_complete]
    speaker_codes = factorize(ground_truth.speakers[rows][is_complete])
    unit_codes = factorize(speaker_codes * len(speaker_codes) + factorize(labels))
    encoded_confounds = [_encode_confound(cells[is_complete]) for cells in confounds]
    unit_means = compute_group_means(
        np.column_stack([values[is_complete], labels, speaker_codes, *encoded_confounds]),
        unit_codes,
    )
    values = unit_means[:, 0]
    labels = unit_means[:, 1]
    speaker_codes = unit_means[:, 2].astype(int)
    covariates = unit_means[:, 3:]
    if np.ptp(labels) == 0 or values.std() <= 1e-12 * abs(values).max():
        return

    regressors, contrasts = _build_contrasts(labels, ground_truth.classes)
    coefficients = fit_cluster_robust_regression(values, regressors, covariates, speaker_codes)
    is_inlier = ~_find_outliers(values, labels, bool(ground_truth.classes))
    inlier_coefficients = coefficients
    if not is_inlier.all():
        inlier_coefficients = fit_cluster_robust_regression(
            values[is_inlier],
            regressors[is_inlier],
            covariates[is_inlier],
            factorize(speaker_codes[is_inlier]),
        )
    for index, (effect, standard_error, degrees_of_freedom) in enumerate(coefficients):
        if (contrast := contrasts[index]) is None:
            continue
        has_same_sign = bool(inlier_coefficients) and inlier_coefficients[index][0] * effect > 0
        inlier_p = _compute_p_value(*inlier_coefficients[index]) if has_same_sign else 1.0
        margin = scipy.special.stdtrit(degrees_of_freedom, 0.975) * standard_error
        yield EffectRecord(
            contrast=contrast,
            value=effect,
            low=effect - margin,
            high=effect + margin,
            sd=values.std(ddof=1),
            p=_compute_p_value(effect, standard_error, degrees_of_freedom),
            n_speakers=int(speaker_codes.max()) + 1,
            outliers=int(np.sum(~is_inlier)),
            p_without_outliers=inlier_p,
        )


def _compute_p_value(effect: float, standard_error: float, degrees_of_freedom: int) -> float:
    return float(2 * scipy.special.stdtr(degrees_of_freedom, -abs(effect) / standard_error))


def _find_outliers(values: np.ndarray, labels: np.ndarray, is_categorical: bool) -> np.ndarray:
    """Return a mask of the `values` that are far from the median of those with similar `labels`.

    Labels are similar within a class, or within a tercile of a continuous target, so that a large
    effect does not make a whole class outliers. The scale is the median absolute residual.
    """
    if not is_categorical:
        labels = np.digitize(labels, np.quantile(labels, [1 / 3, 2 / 3]))
    residuals = np.empty(len(values))
    for indices in get_group_indices(factorize(labels)):
        residuals[indices] = abs(values[indices] - np.median(values[indices]))
    # If most values are equal, as with a pause rate of 0, the others are not outliers.
    robust_sd = 1.4826 * np.median(residuals) or np.inf
    return np.asarray(residuals > MAX_ROBUST_Z_SCORE * robust_sd)


def _encode_confound(cells: np.ndarray) -> np.ndarray:
    """Return numeric `cells` as floats, and categories one-hot encoded without the first."""
    if isinstance(cells[0], str):
        return np.eye(len(set(cells)))[factorize(cells)][:, 1:]
    return cells.astype(float)


def _build_contrasts(labels: np.ndarray, classes: list[str]) -> tuple[np.ndarray, list[str | None]]:
    """Return the regressors for `labels`, and the name of each; None if a class is too small."""
    if not classes:
        label_sd = labels.std(ddof=1)
        return labels[:, None] / label_sd, [f"per {label_sd:.3g} points (1 s.d.)"]
    class_sizes = [np.sum(labels == class_index) for class_index in range(len(classes))]
    reference, *compared = np.flatnonzero(class_sizes)
    contrasts = [
        f"{classes[class_index]} - {classes[reference]}"
        if min(class_sizes[reference], class_sizes[class_index]) >= MIN_CLASS_SIZE
        else None
        for class_index in compared
    ]
    return labels[:, None] == compared, contrasts


def fit_cluster_robust_regression(
    values: np.ndarray, regressors: np.ndarray, covariates: np.ndarray, speaker_codes: np.ndarray
) -> list[tuple[float, float, int]]:
    """Regress `values` on `regressors`, adjusted for `covariates` and an intercept.

    Returns the coefficient, standard error and degrees of freedom of each column of `regressors`.
    The errors are jackknife estimates over `speaker_codes`: CR3, or HC3 with one row per speaker.
    Returns [] if a regressor is collinear with the covariates, or there are too few speakers.
    """
    covariate_basis = scipy.linalg.orth(np.column_stack([np.ones(len(values)), covariates]))
    design = np.column_stack([regressors, covariate_basis])
    column_count = design.shape[1]
    degrees_of_freedom = int(min(speaker_codes.max(), len(values) - column_count))
    if degrees_of_freedom < MIN_DEGREES_OF_FREEDOM or np.linalg.matrix_rank(design) < column_count:
        return []

    inverse_gram = np.linalg.inv(design.T @ design)
    coefficients = inverse_gram @ design.T @ values
    residuals = values - design @ coefficients
    influences = []
    for indices in get_group_indices(speaker_codes):
        identity = np.eye(len(indices))
        leverage = design[indices] @ inverse_gram @ design[indices].T
        # The only speaker of a category is fitted exactly (leverage 1) and has no influence on a
        # regressor. The jitter keeps that system solvable.
        deleted_residuals = np.linalg.solve(
            identity - leverage + 1e-9 * identity, residuals[indices]
        )
        influences.append(inverse_gram @ design[indices].T @ deleted_residuals)
    standard_errors = np.linalg.norm(influences, axis=0) + 1e-300
    return [
        (coefficients[column], standard_errors[column], degrees_of_freedom)
        for column in range(regressors.shape[1])
    ]


def add_q_values(records: list[EffectRecord]) -> list[EffectRecord]:
    """Return `records` with `q` and `significant` from one Benjamini-Hochberg correction.

    It takes the larger of `p` and `p_without_outliers`, so an effect must hold in both tests.
    """
    if not records:
        return []
    p_values = [max(record.p, record.p_without_outliers) for record in records]
    q_values = scipy.stats.false_discovery_control(p_values)
    return [
        replace(record, q=q_value, significant=bool(q_value < FALSE_DISCOVERY_RATE))
        for record, q_value in zip(records, q_values, strict=True)
    ]
