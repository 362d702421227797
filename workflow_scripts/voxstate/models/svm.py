"""Support vector machines: epsilon-SVR for a regression, and one-vs-rest SVC for classes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from voxstate.core.chunks import iter_chunks
from voxstate.core.kernels import (
    ROWS_PER_CHUNK,
    compute_gaussian_kernel,
    compute_median_distance,
    compute_squared_distances,
)
from voxstate.core.training_set import TrainingSet
from voxstate.core.validation_score import compute_validation_score
from voxstate.models.base import Estimator
from voxstate.models.lowrank import NystromApproximation
from voxstate.models.predictors import FitResult, KernelPredictor, LinearPredictor, Predictor
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only
from voxstate.transforms.training_data import TrainingData

if TYPE_CHECKING:
    from voxstate.config.schema import System


SMOOTHING = 0.02  # the width of the quadratic region around the hinge, in the primal solver


def fit_svm(
    training_data: TrainingData,
    *,
    kernel: str,
    c: list[float],
    epsilon: float,
    choose_by: str,
    **solver_settings: int,
) -> FitResult:
    """Fit an SVM to `training_data`, with the value in `c` of best validation metric `choose_by`.

    `kernel`, `epsilon` and `solver_settings` go to `train_svms`.
    """

    def predict_split(split: TrainingSet, validation_matrix: np.ndarray) -> list[np.ndarray]:
        predictors = train_svms(split, kernel, c, epsilon, **solver_settings)
        return [predictor.predict(validation_matrix)[0] for predictor in predictors]

    scores_by_split = [
        predict_split(split, validation_matrix)
        for split, validation_matrix in training_data.iter_validation_splits()
    ]
    validation_scores = np.concatenate(scores_by_split, axis=1)
    metrics = [
        compute_validation_score(scores, training_data.validation_targets, choose_by)
        for scores in validation_scores
    ]
    best_index = int(np.argmax(metrics))
    (predictor,) = train_svms(
        training_data.transform_all(), kernel, [c[best_index]], epsilon, **solver_settings
    )
    return FitResult(
        predictor=predictor,
        validation_rows=training_data.raw.validation_indices,
        validation_scores=validation_scores[[best_index]],
        selected_hyperparameters={"c": c[best_index], "validation": metrics},
    )


def train_svms(
    training_set: TrainingSet,
    kernel: str,
    c_values: list[float],
    epsilon: float,
    *,
    exact_rows: int,
    landmarks: int,
    seed: int,
) -> Iterator[Predictor]:
    """Yield an SVM on `training_set`, with the "linear" or "rbf" `kernel`, for each of `c_values`.

    Continuous targets are standardized, so that C and `epsilon` have no unit. Above `exact_rows`
    rows the primal problem is solved, for "rbf" on `landmarks` rows that are drawn with `seed`.
    """
    matrix = training_set.matrix
    targets = training_set.targets
    is_classification = training_set.class_count > 0
    target_mean = 0.0 if is_classification else targets.mean()
    target_std = 1.0 if is_classification else (targets.std() or 1.0)
    targets = (targets - target_mean) / target_std
    width = compute_median_distance(matrix) if kernel == "rbf" else 0.0
    is_exact = len(matrix) <= exact_rows
    centers = matrix
    weight_map = None  # from the solver's coefficients to the predictor's weights
    if is_exact and width:
        inputs = compute_gaussian_kernel(compute_squared_distances(matrix, matrix), width)
    elif is_exact:
        inputs = _compute_gram_matrix(matrix)
        weight_map = matrix.T
    elif width:
        nystrom = NystromApproximation(matrix, landmarks, seed)
        centers = nystrom.landmarks
        weight_map = nystrom.compute_feature_map(width)
        inputs = nystrom.distances  # overwritten with the Nyström features
        for rows in iter_chunks(len(inputs), ROWS_PER_CHUNK):
            inputs[rows] = compute_gaussian_kernel(inputs[rows].astype(float), width) @ weight_map
    else:
        inputs = matrix
    solve_svm = _solve_dual if is_exact else _solve_primal
    for c in c_values:
        solutions = [
            solve_svm(inputs, output, c, epsilon, is_classification) for output in targets.T
        ]
        weights = np.column_stack([coefficients for coefficients, _ in solutions]) * target_std
        if weight_map is not None:
            weights = weight_map @ weights
        offset = np.array([intercept for _, intercept in solutions]) * target_std + target_mean
        if width:
            yield KernelPredictor(
                column_scale=np.ones(matrix.shape[1], np.float32),
                centers=centers,
                widths=np.array([width]),
                weights=weights[None],
                offset=offset,
            )
        else:
            yield LinearPredictor(weights, offset)


def _compute_gram_matrix(matrix: np.ndarray) -> np.ndarray:
    matrix = matrix.astype(np.float64)
    return np.asarray(matrix @ matrix.T)


def _solve_dual(
    gram: np.ndarray, targets: np.ndarray, c: float, epsilon: float, is_classification: bool, /
) -> tuple[np.ndarray, float]:
    """Return LIBSVM's dual coefficients (rows,) and intercept."""
    from sklearn.svm import SVC, SVR

    dual_coefficients = np.zeros(len(gram))
    if not np.ptp(targets):
        return dual_coefficients, float(targets[0])
    if is_classification:
        model = SVC(kernel="precomputed", C=c)
    else:
        model = SVR(kernel="precomputed", C=c, epsilon=epsilon)
    model.fit(gram, targets)
    dual_coefficients[model.support_] = model.dual_coef_[0]
    return dual_coefficients, float(model.intercept_[0])


def _solve_primal(
    matrix: np.ndarray, targets: np.ndarray, c: float, epsilon: float, is_classification: bool, /
) -> tuple[np.ndarray, float]:
    """Return weights and intercept by L-BFGS. LIBLINEAR would copy `matrix` at 4× its size."""
    center = matrix.mean(axis=0, dtype=np.float64)

    def compute_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights = parameters[:-1]
        offset = parameters[-1]
        scores = matrix @ weights.astype(np.float32) + (offset - center @ weights)
        if is_classification:
            violations = 1 - targets * scores
            violation_signs = -targets
        else:
            violations = abs(scores - targets) - epsilon
            violation_signs = np.sign(scores - targets)
        hinge_slopes = np.clip(violations / SMOOTHING + 0.5, 0, 1)
        loss = np.where(hinge_slopes < 1, SMOOTHING * hinge_slopes**2 / 2, violations).sum()
        score_gradient = c * hinge_slopes * violation_signs
        offset_gradient = score_gradient.sum()
        gradient = weights + score_gradient.astype(np.float32) @ matrix - offset_gradient * center
        return weights @ weights / 2 + c * loss, np.append(gradient, offset_gradient)

    solution = scipy.optimize.minimize(
        compute_objective,
        np.zeros(matrix.shape[1] + 1),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 300, "ftol": 1e-7},
    )
    weights = solution.x[:-1]
    return weights, float(solution.x[-1] - center @ weights)


class SvmEstimator(Estimator):
    """A support vector machine whose C is selected on the validation speakers."""

    def fit(self, training_data: TrainingData, test_matrix: np.ndarray) -> FitResult:
        """Fit the SVM to `training_data`. `test_matrix` is not used."""
        return fit_svm(training_data, **self.settings)

    @classmethod
    def get_job_settings(cls, system: System, is_final: bool) -> dict[str, dict[str, Any]]:
        """Return one job for all values of C in `system`, regardless of `is_final`."""
        settings = system.svm.model_dump() | system.large.model_dump()
        settings |= {"choose_by": system.choose_by, "seed": system.seed}
        return {f"-{system.svm.kernel}": settings}

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text, with the kernel of `system`."""
        return f"a support vector machine with a {system.svm.kernel} kernel"

    @classmethod
    @planning_only
    def estimate_resources(
        cls, system: System, row_count: float, column_count: int
    ) -> resources.ResourceEstimate:
        """Return the needs of the SVMs of `system` for `row_count` by `column_count` features."""
        return resources.estimate_kernel_models(
            row_count, column_count, len(system.svm.c), **system.large.model_dump()
        )
