"""An ensemble of Gaussian process regressors with random hyperparameters (Grósz et al., section 3).

A member has the kernel amplitude² exp(-d² / width²), and noise with standard deviation `noise`.
Its mean depends only on the width and on (noise / amplitude)², so all members share one distance
matrix.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from voxstate.core.kernels import (
    CACHE_CHUNK_ROWS,
    compute_gaussian_kernel,
    compute_median_distance,
    compute_squared_distances,
    iter_distance_chunks,
)
from voxstate.core.training_set import TrainingSet
from voxstate.core.validation_score import compute_validation_score
from voxstate.models.base import Estimator
from voxstate.models.lowrank import NystromApproximation
from voxstate.models.predictors import FitResult, KernelPredictor
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only
from voxstate.runtime.progress import track_progress
from voxstate.transforms.training_data import TrainingData

if TYPE_CHECKING:
    from voxstate.config.schema import System


JITTER = 1e-9  # keeps duplicate rows from making the kernel singular
FLOAT32_NOISE_PER_ROW = 1e-8  # with less noise, a float32 factor is too inaccurate to refine
MAX_REFINEMENT_STEPS = 6
REFINEMENT_TOLERANCE = 1e-7  # relative to the norm of the targets
# Lower and upper bounds of log10(amplitude, width, noise): the paper's, and relative to the data.
ABSOLUTE_LOG_RANGES = np.array([[-1.0, -1.0, -1.0], [3.0, 3.0, 3.0]])
RELATIVE_LOG_RANGES = np.array([[-0.3, -0.2, -1.0], [0.7, 0.7, 0.0]])


def draw_hyperparameters(
    matrix: np.ndarray, targets: np.ndarray, member_count: int, range_type: str, seed: int
) -> np.ndarray:
    """Return (`member_count`, 3) log-uniform amplitudes, widths and noise levels, drawn by `seed`.

    Unless `range_type` is "absolute", they are scaled by the standard deviation of `targets` and
    the median distance between the rows of `matrix`.
    """
    is_absolute = range_type == "absolute"
    low, high = ABSOLUTE_LOG_RANGES if is_absolute else RELATIVE_LOG_RANGES
    hyperparameters = 10 ** np.random.default_rng(seed).uniform(low, high, (member_count, 3))
    if is_absolute:
        return hyperparameters
    target_std = targets.std() or 1.0
    return hyperparameters * [target_std, compute_median_distance(matrix), target_std]


def train_gpr_ensemble(
    matrix: np.ndarray,
    targets: np.ndarray,
    hyperparameters: np.ndarray,
    *,
    exact_rows: int,
    landmarks: int,
    seed: int,
    variance_at: np.ndarray | None = None,
) -> tuple[KernelPredictor, np.ndarray]:
    """Train one GPR on `matrix` and `targets` for each row of `hyperparameters`.

    Return the ensemble, and its predictive variances (members, rows) at the rows of `variance_at`.
    Above `exact_rows` rows, a Nyström approximation uses `landmarks` rows, drawn with `seed`.
    """
    offset = targets.mean(axis=0)
    centered_targets = targets - offset
    amplitudes, widths, noise_stds = hyperparameters.T
    noise_ratios = (noise_stds / amplitudes) ** 2 + JITTER
    is_exact = len(matrix) <= exact_rows
    if is_exact:
        centers = matrix
        solutions = _iter_exact_solutions(
            matrix, centered_targets, widths, noise_ratios, needs_factor=variance_at is not None
        )
    else:
        nystrom = NystromApproximation(matrix, landmarks, seed)
        centers = nystrom.landmarks
        all_rows = np.arange(len(matrix))
        solutions = (
            nystrom.fit_regression(all_rows, centered_targets, width, noise_ratio)
            for width, noise_ratio in zip(widths, noise_ratios, strict=True)
        )
    test_matrix = matrix[:0] if variance_at is None else variance_at
    test_distance_chunks = [
        (rows, distances.astype(np.float32))
        for rows, distances in iter_distance_chunks(test_matrix, centers)
    ]
    weights = np.empty((len(widths), len(centers), targets.shape[1]))
    variances = np.empty((len(widths), len(test_matrix)))
    for member in track_progress(range(len(widths)), "GPRs"):
        # `variance_matrix` is the Cholesky factor if exact, and otherwise Q of `fit_regression`.
        weights[member], variance_matrix = next(solutions)
        for rows, distances in test_distance_chunks:
            kernel = compute_gaussian_kernel(distances.astype(float), widths[member]).T
            if is_exact:
                whitened = scipy.linalg.solve_triangular(
                    variance_matrix, kernel, lower=True, check_finite=False
                )
                explained_variance = np.einsum("ij,ij->j", whitened, whitened)
            else:
                explained_variance = np.einsum("ij,ij->j", kernel, variance_matrix @ kernel)
            variances[member, rows] = amplitudes[member] ** 2 * np.maximum(
                1 - explained_variance, 0
            )
    predictor = KernelPredictor(
        column_scale=np.ones(matrix.shape[1], np.float32),
        centers=centers,
        widths=widths,
        weights=weights,
        offset=offset,
    )
    return predictor, variances


def _iter_exact_solutions(
    matrix: np.ndarray,
    targets: np.ndarray,
    widths: np.ndarray,
    noise_ratios: np.ndarray,
    needs_factor: bool,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each member's weights and, if `needs_factor`, its Cholesky factor (a reused array)."""
    distances = compute_squared_distances(matrix, matrix)
    np.fill_diagonal(distances, 0)
    kernel = np.zeros_like(distances)
    kernel_float32 = np.zeros(distances.shape, np.float32)
    for width, noise_ratio in zip(widths, noise_ratios, strict=True):
        use_float32 = not needs_factor and noise_ratio > FLOAT32_NOISE_PER_ROW * len(kernel)
        for start in range(0, len(kernel), CACHE_CHUNK_ROWS):  # LAPACK reads only this triangle
            chunk = np.s_[start : start + CACHE_CHUNK_ROWS, start:]
            compute_gaussian_kernel(distances[chunk], width, out=kernel[chunk])
            if use_float32:  # the addend keeps products of small entries from becoming denormal
                np.add(kernel[chunk], 1e-9, out=kernel_float32[chunk], casting="same_kind")
        np.fill_diagonal(kernel, 1 + noise_ratio)
        np.fill_diagonal(kernel_float32, 1 + noise_ratio)
        weights = None
        if use_float32:
            weights = _solve_mixed_precision(kernel.T, kernel_float32.T, targets)
        if weights is None:
            factor = scipy.linalg.cho_factor(
                kernel.T, lower=True, overwrite_a=True, check_finite=False
            )
            weights = scipy.linalg.cho_solve(factor, targets, check_finite=False)
        yield weights, kernel.T


def _solve_mixed_precision(
    kernel: np.ndarray, kernel_float32: np.ndarray, targets: np.ndarray
) -> np.ndarray | None:
    """Factor in float32, at twice the speed, and refine in float64. Return None on failure."""
    factor, error_code = scipy.linalg.lapack.spotrf(
        kernel_float32, lower=True, clean=False, overwrite_a=True
    )
    if error_code:
        return None
    weights = np.zeros(targets.shape)
    residuals = targets
    for _ in range(MAX_REFINEMENT_STEPS):
        for column, residual in zip(weights.T, residuals.T.astype(np.float32), strict=True):
            forward_solution = scipy.linalg.blas.strsv(factor, residual, lower=True)
            column += scipy.linalg.blas.strsv(factor, forward_solution, lower=True, trans=True)
        fitted = [scipy.linalg.blas.dsymv(1, kernel, column, lower=True) for column in weights.T]
        residuals = targets - np.transpose(fitted)
        if np.linalg.norm(residuals) <= REFINEMENT_TOLERANCE * np.linalg.norm(targets):
            return weights
    return None


def fit_gpr(
    training_data: TrainingData,
    test_matrix: np.ndarray,
    *,
    members: int,
    hyperparameters: str,
    margin: float,
    choose_by: str,
    **solver_settings: int,
) -> FitResult:
    """Fit an ensemble to `training_data`, with its predictive variances at `test_matrix`.

    Of `members` candidates, drawn from the ranges that `hyperparameters` names, those whose
    validation metric `choose_by` is within `margin` of the best are retained. `solver_settings`
    go to `train_gpr_ensemble`.
    """
    training_set = training_data.transform_all()
    candidates = draw_hyperparameters(
        training_set.matrix, training_set.targets, members, hyperparameters, solver_settings["seed"]
    )
    del training_set  # large, and cheap to recompute

    def predict_split(split: TrainingSet, validation_matrix: np.ndarray) -> np.ndarray:
        predictor, _ = train_gpr_ensemble(
            split.matrix, split.targets, candidates, variance_at=None, **solver_settings
        )
        return predictor.predict(validation_matrix)

    scores_by_split = [
        predict_split(split, validation_matrix)
        for split, validation_matrix in training_data.iter_validation_splits()
    ]
    validation_scores = np.concatenate(scores_by_split, axis=1)
    validation_targets = training_data.validation_targets
    metrics = np.array(
        [
            compute_validation_score(member_scores, validation_targets, choose_by)
            for member_scores in validation_scores
        ]
    )
    selected_members = np.flatnonzero(metrics >= metrics.max() - margin)
    training_set = training_data.transform_all()
    predictor, variances = train_gpr_ensemble(
        training_set.matrix,
        training_set.targets,
        candidates[selected_members],
        variance_at=test_matrix,
        **solver_settings,
    )
    return FitResult(
        predictor=predictor,
        validation_rows=training_data.raw.validation_indices,
        validation_scores=validation_scores[selected_members],
        selected_hyperparameters={
            "hyperparameters": candidates,
            "validation": metrics,
            "survivors": selected_members,
        },
        variances=variances,
    )


class GprEstimator(Estimator):
    """An ensemble of Gaussian process regressors."""

    def fit(self, training_data: TrainingData, test_matrix: np.ndarray) -> FitResult:
        """Fit the ensemble to `training_data`, with its predictive variances at `test_matrix`."""
        return fit_gpr(training_data, test_matrix, **self.settings)

    @classmethod
    def get_job_settings(cls, system: System, is_final: bool) -> dict[str, dict[str, Any]]:
        """Return one job for the whole ensemble of `system`, regardless of `is_final`."""
        settings = system.gpr.model_dump() | system.large.model_dump()
        settings |= {"choose_by": system.choose_by, "seed": system.seed}
        return {str(system.gpr.members): settings}

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text, with the ensemble size of `system`."""
        return f"a pool of {system.gpr.members} Gaussian processes with random hyperparameters"

    @classmethod
    @planning_only
    def estimate_resources(
        cls, system: System, row_count: float, column_count: int
    ) -> resources.ResourceEstimate:
        """Return the needs of the GPRs of `system` for `row_count` by `column_count` features."""
        return resources.estimate_kernel_models(
            row_count, column_count, system.gpr.members, **system.large.model_dump()
        )
