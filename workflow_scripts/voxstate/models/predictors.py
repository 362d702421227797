"""Fitted models, and the result of fitting an estimator.

Every built-in `Predictor` is defined here, so that importing the base class makes them loadable.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from voxstate.core.chunks import compute_in_chunks, iter_chunks
from voxstate.core.feature_matrix import factorize
from voxstate.core.kernels import (
    CACHE_CHUNK_ROWS,
    KernelSum,
    compute_gaussian_kernel,
    iter_distance_chunks,
)
from voxstate.core.visit_recordings import VisitRecordings
from voxstate.models.ordinal import OrdinalRegressor
from voxstate.models.polynomial import KernelExpansion

RECORDINGS_PER_CHUNK = 512


@dataclass(frozen=True)
class Predictor(ABC):
    """A fitted model, or an ensemble of them.

    To be saved, a subclass must be a frozen dataclass with a unique class attribute `type_tag`.
    """

    @abstractmethod
    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Return the scores (members, rows, outputs) of the transformed feature `matrix`."""

    def predict_rows(self, matrix: np.ndarray, recordings: VisitRecordings | None) -> np.ndarray:
        """Return the scores of `matrix`. If its rows are visits, they consist of `recordings`."""
        return self.predict(matrix)

    def predict_each_recording(self, recordings: VisitRecordings) -> np.ndarray:
        """Return the scores (members, recordings, outputs) of `recordings`."""
        chunks = iter_chunks(max(len(recordings.task_codes), 1), RECORDINGS_PER_CHUNK)
        scores = [self.predict(recordings.build_matrix(rows)) for rows in chunks]
        return np.concatenate(scores, axis=1)

    @property
    def stores_training_rows(self) -> bool:
        """Whether the fields hold features of individual training recordings. True if unknown."""
        return True


def _compute_affine(matrix: np.ndarray, weights: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Return `matrix` @ `weights` + `offset`, in chunks, as the product copies to float64."""
    return compute_in_chunks(lambda rows: matrix[rows] @ weights + offset, len(matrix))


@dataclass(frozen=True)
class LinearPredictor(Predictor):
    """A linear model with an intercept."""

    type_tag: ClassVar[str] = "linear_predictor"

    weights: np.ndarray  # (columns, outputs)
    offset: np.ndarray  # (outputs,)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Return the scores (1, rows, outputs) of `matrix`."""
        return _compute_affine(matrix, self.weights, self.offset)[None]

    @property
    def stores_training_rows(self) -> bool:
        return False


@dataclass(frozen=True)
class OrdinalOutputPredictor(Predictor):
    """A predictor whose outputs can be combined into one score by an ordinal regressor."""

    ordinal_regressor: OrdinalRegressor | None = field(default=None, kw_only=True)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Return the scores (members, rows, outputs) of `matrix`."""
        outputs = self._compute_outputs(matrix)
        return self.ordinal_regressor.predict(outputs) if self.ordinal_regressor else outputs

    @abstractmethod
    def _compute_outputs(self, matrix: np.ndarray) -> np.ndarray:
        """Return the (members, rows, outputs) for `matrix`, before the ordinal regressor."""


@dataclass(frozen=True)
class KernelPredictor(OrdinalOutputPredictor):
    """Weighted sums of Gaussian kernels at `centers`, which are rows of the training set."""

    type_tag: ClassVar[str] = "kernel_predictor"

    column_scale: np.ndarray  # (columns,) already applied to the centers
    centers: np.ndarray  # (centers, columns)
    widths: np.ndarray  # (members,)
    weights: np.ndarray  # (members, centers, outputs)
    offset: np.ndarray  # (outputs,)
    kernel_sum: KernelSum | None = None  # None: one Gaussian kernel over all columns

    def _compute_outputs(self, matrix: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(self.widths), len(matrix), len(self.offset)))
        for rows, distances in iter_distance_chunks(
            matrix, self.centers, self.kernel_sum, self.column_scale
        ):
            for start in range(0, len(distances), CACHE_CHUNK_ROWS):
                chunk = distances[start : start + CACHE_CHUNK_ROWS]
                chunk_rows = slice(rows.start + start, rows.start + start + len(chunk))
                for member, width in enumerate(self.widths):
                    kernel = compute_gaussian_kernel(chunk, width)
                    outputs[member, chunk_rows] = kernel @ self.weights[member]
        outputs += self.offset
        return outputs


@dataclass(frozen=True)
class PolynomialPredictor(OrdinalOutputPredictor):
    """A kernel model in the primal form of `expansion`. Each list has an entry for each kernel."""

    type_tag: ClassVar[str] = "polynomial_predictor"

    expansion: KernelExpansion
    constant: list[np.ndarray]  # (outputs,)
    linear: list[np.ndarray]  # (columns, outputs)
    quadratic: list[np.ndarray]  # (outputs, components, components)
    offset: np.ndarray  # (outputs,)

    @classmethod
    def from_dual(
        cls,
        expansion: KernelExpansion,
        centers: np.ndarray,
        dual_coefficients: np.ndarray,
        offset: np.ndarray,
    ) -> Self:
        """Return x ↦ k(x, `centers`) @ `dual_coefficients` + `offset`, with k from `expansion`."""
        constant = []
        linear = []
        quadratic = []
        for envelope, scaled, projected in expansion.compute_terms(centers):
            weights = envelope * dual_coefficients  # (centers, outputs)
            constant.append(weights.sum(axis=0))
            linear.append(2 * scaled.T @ weights)
            quadratic.append(2 * (projected.T * weights.T[:, None]) @ projected)
        return cls(expansion, constant, linear, quadratic, offset)

    @classmethod
    def from_primal(cls, expansion: KernelExpansion, weights: np.ndarray) -> Self:
        """Return x ↦ `expansion.compute_features`(x) @ `weights` (kernel features, outputs)."""
        output_count = weights.shape[1]
        constant = []
        linear = []
        quadratic = []
        for axes in expansion.axes:
            column_count, component_count = axes.shape
            stops = np.cumsum([1, column_count, component_count**2])
            constant_weights, linear_weights, quadratic_weights, weights = np.split(weights, stops)
            shape = (output_count, component_count, component_count)
            constant.append(constant_weights[0])
            linear.append(2**0.5 * linear_weights)
            quadratic.append(2**0.5 * quadratic_weights.T.reshape(shape))
        return cls(expansion, constant, linear, quadratic, np.zeros(output_count))

    @property
    def stores_training_rows(self) -> bool:
        return False

    def _compute_outputs(self, matrix: np.ndarray) -> np.ndarray:
        return compute_in_chunks(lambda rows: self._evaluate_chunk(matrix[rows]), len(matrix))[None]

    def _evaluate_chunk(self, matrix: np.ndarray) -> np.ndarray:
        outputs = np.tile(self.offset, (len(matrix), 1))
        terms = self.expansion.compute_terms(matrix)
        for (envelope, scaled, projected), constant, linear, quadratic in zip(
            terms, self.constant, self.linear, self.quadratic, strict=True
        ):
            quadratic_forms = np.sum(projected @ quadratic * projected, axis=2).T
            outputs += envelope * (constant + scaled @ linear + quadratic_forms)
        return outputs


@dataclass(frozen=True)
class VisitPredictor(OrdinalOutputPredictor):
    """Scores a visit by one term for each task group: the mean of its recordings' centered scores.

    Each term's expectation is 0, so a visit's is `offset`, for any takes and any set of tasks.
    """

    type_tag: ClassVar[str] = "visit_predictor"

    recording_predictor: Predictor
    task_means: np.ndarray  # (tasks, outputs) of the scores of `recording_predictor`
    offset: np.ndarray  # (outputs,)
    # True: the terms were fitted together, so they are summed, and an absent group's is imputed.
    # False: each estimates the label by itself, so they are averaged.
    is_additive: bool

    def predict_rows(self, matrix: np.ndarray, recordings: VisitRecordings | None) -> np.ndarray:
        """Return the scores (members, visits, outputs) of `recordings`. `matrix` is not used."""
        assert recordings is not None
        scores = self.recording_predictor.predict_each_recording(recordings)
        outputs = self.combine_scores(scores, recordings)
        if self.is_additive:
            visits, imputed, opposite = recordings.build_imputed_matrices()
            predict = self.recording_predictor.predict
            outputs[:, visits] += (predict(imputed) - predict(opposite)) / 2
        return self.ordinal_regressor.predict(outputs) if self.ordinal_regressor else outputs

    def combine_scores(self, scores: np.ndarray, recordings: VisitRecordings) -> np.ndarray:
        """Return the visits' outputs for the `scores` (members, `recordings`, outputs)."""
        terms = recordings.average_by_group(scores - self.task_means[recordings.task_codes])
        totals = terms.sum(axis=2)
        if not self.is_additive:
            totals /= np.count_nonzero(recordings.counts_by_group, axis=1, keepdims=True)
        return self.offset + totals

    def _compute_outputs(self, matrix: np.ndarray) -> np.ndarray:
        raise TypeError("A VisitPredictor needs the visits' recordings. Call predict_rows.")

    @property
    def stores_training_rows(self) -> bool:
        return self.recording_predictor.stores_training_rows


@dataclass(frozen=True)
class NetworkPredictor(Predictor):
    """Rectifier layers and a linear output layer, in target units."""

    type_tag: ClassVar[str] = "network_predictor"

    weights: list[np.ndarray]  # for each layer, (its inputs, its outputs)
    biases: list[np.ndarray]

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Return the scores (1, rows, outputs) of `matrix`."""
        hidden = matrix
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            hidden = np.maximum(hidden @ weights + biases, 0)
        return np.asarray(hidden @ self.weights[-1] + self.biases[-1], float)[None]

    @property
    def stores_training_rows(self) -> bool:
        return False


@dataclass(frozen=True)
class AugmentationDetector:
    """A detector of unfamiliar recording conditions: a linear classifier per augmentation type."""

    type_tag: ClassVar[str] = "augmentation_detector"

    weights: np.ndarray  # (columns, augmentation types) in logits
    offset: np.ndarray  # (augmentation types,)
    threshold: float  # the probability above which a recording gets a warning

    def predict_probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """Return, for each row of `matrix`, the probability of its likeliest augmentation type."""
        logits = _compute_affine(matrix, self.weights, self.offset).max(axis=1)
        return np.asarray(np.exp(-np.logaddexp(0, -logits)))


@dataclass(frozen=True)
class GatedMixture(Predictor):
    """Two predictors, mixed by the detector's probability that a recording is degraded."""

    type_tag: ClassVar[str] = "gated_mixture"

    clean_predictor: Predictor  # trained on the original recordings
    augmented_predictor: Predictor  # trained on their augmentations too
    detector: AugmentationDetector
    interval_scale: float  # the validation RMSE on augmentations over that on originals

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """Return the scores (members of the clean predictor, rows, outputs) of `matrix`."""
        return self.predict_rows(matrix, None)

    def predict_rows(self, matrix: np.ndarray, recordings: VisitRecordings | None) -> np.ndarray:
        """Return the scores of `matrix`. If its rows are visits, they consist of `recordings`."""
        clean_scores = self.clean_predictor.predict_rows(matrix, recordings)
        augmented_scores = self.augmented_predictor.predict_rows(matrix, recordings).mean(axis=0)
        gate = self.detector.predict_probabilities(matrix)[:, None]
        return np.asarray(clean_scores + gate * (augmented_scores - clean_scores))

    @property
    def stores_training_rows(self) -> bool:
        return (
            self.clean_predictor.stores_training_rows
            or self.augmented_predictor.stores_training_rows
        )


@dataclass(frozen=True)
class FitResult[PredictorType: Predictor = Predictor]:
    """The result of `Estimator.fit`."""

    predictor: PredictorType
    validation_rows: np.ndarray  # indices into the training set
    # (members, validation rows, outputs), from models trained without those rows' speakers
    validation_scores: np.ndarray
    selected_hyperparameters: dict[str, Any] = field(default_factory=dict)
    variances: np.ndarray | None = None  # (members, test rows)


def compute_window_medians(ids: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct `ids`, and the medians of `scores` (members, rows, ...) for each.

    The rows of one recording are its windows, and must be adjacent.
    """
    starts = np.flatnonzero(np.diff(factorize(ids), prepend=-1))
    if len(starts) == len(ids) or not len(scores):
        return ids[starts], scores[:, starts]
    scores_by_recording = np.split(scores, starts[1:], axis=1)
    medians = [np.median(window_scores, axis=1) for window_scores in scores_by_recording]
    return ids[starts], np.stack(medians, axis=1)
