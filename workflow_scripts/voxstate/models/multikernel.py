"""One Gaussian process over several feature groups, each with a learned weight.

The weights are learned under a single Gaussian kernel, which is fast. The final model sums one
Gaussian kernel for each source of feature groups, which predicts unseen speakers slightly better.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from voxstate.core.feature_matrix import factorize, get_group_indices
from voxstate.core.kernels import KernelSum, compute_gaussian_kernel
from voxstate.core.speaker_weights import compute_speaker_mean
from voxstate.core.training_set import TrainingSet
from voxstate.core.visit_recordings import VisitRecordings
from voxstate.models.base import Estimator
from voxstate.models.kernel_weights import (
    KernelWeights,
    SpeakerBlocks,
    invert_covariance,
    learn_kernel_weights,
    solve_by_speaker,
)
from voxstate.models.lowrank import NystromApproximation
from voxstate.models.mean_embedding import embed_visits
from voxstate.models.ordinal import choose_thresholds, encode_ordinal_targets, fit_ordinal_regressor
from voxstate.models.polynomial import fit_expansion
from voxstate.models.predictors import (
    FitResult,
    KernelPredictor,
    OrdinalOutputPredictor,
    PolynomialPredictor,
)
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only
from voxstate.transforms.scaling import compute_column_moments
from voxstate.transforms.training_data import TrainingData

if TYPE_CHECKING:
    from voxstate.config.schema import System


RECORDINGS_PER_SPEAKER = 8  # in the sample that the weights are learned on, given enough speakers
# The embedding's kernel has a weaker envelope than the learned one, and no truncation error on its
# diagonal. Both regularized the fit, and more noise makes up for them.
EMBEDDING_NOISE_FACTOR = 2
NO_THRESHOLDS = np.empty(0)


@dataclass(frozen=True)
class _LearnedKernel:
    group_names: list[str]  # of the feature groups that have a weight
    weights: KernelWeights
    column_scale: np.ndarray  # (columns,) float32
    kernel_sum: KernelSum


def fit_multikernel(training_data: TrainingData, **settings: Any) -> FitResult:
    """Fit the model to `training_data`, with the `settings` of `train_multikernel`.

    A regression also gets an ordinal regressor, which is fitted to the validation scores.
    """
    raw = training_data.raw
    thresholds = NO_THRESHOLDS if raw.class_count else choose_thresholds(raw.labels)
    result = train_multikernel(training_data.transform_all(), thresholds, **settings)
    if training_data.validation_pipelines:
        # The closed-form scores would be optimistic, as supervised transforms saw every label.
        scores_by_split = []
        for split, validation in training_data.iter_validation_sets():
            predictor = train_multikernel(split, thresholds, **settings).predictor
            scores_by_split.append(predictor.predict_rows(validation.matrix, validation.recordings))
        result = replace(
            result,
            validation_rows=raw.validation_indices,
            validation_scores=np.concatenate(scores_by_split, axis=1),
        )
    if not len(thresholds):
        return result
    ordinal_regressor, validation_scores = fit_ordinal_regressor(
        encode_ordinal_targets(raw.labels, thresholds),
        result.validation_rows,
        result.validation_scores[0],
        raw.speakers[result.validation_rows],
    )
    predictor = replace(result.predictor, ordinal_regressor=ordinal_regressor)
    return replace(result, predictor=predictor, validation_scores=validation_scores[None])


def train_multikernel(
    training_set: TrainingSet,
    thresholds: np.ndarray = NO_THRESHOLDS,
    *,
    learn_rows: int,
    exact_rows: int,
    landmarks: int,
    seed: int,
    components: int | None = None,
) -> FitResult[OrdinalOutputPredictor]:
    """Learn the kernel and train the Gaussian process. Every row gets a validation score.

    Args:
        training_set: The transformed training set, which is not modified.
        thresholds: Each adds an output "label > threshold", which does not affect the kernel.
        learn_rows: The maximum number of rows that the kernel weights are learned on.
        exact_rows: Above this row count, a Nyström approximation with `landmarks` rows is used.
        seed: Seeds both samples of rows.
        components: If set, the kernel is truncated as in `polynomial.py`, with at most so many
            principal components per source, and the predictor stores no training rows. Rows
            that are visits are then embedded as in `mean_embedding.py`.
    """
    matrix = training_set.matrix
    if len(thresholds):
        targets = encode_ordinal_targets(training_set.labels, thresholds)
    else:
        targets = training_set.targets
    offset = compute_speaker_mean(targets, training_set.speakers)
    targets = targets - offset
    label_targets = targets[:, : targets.shape[1] - len(thresholds)]
    learned = _learn_kernel(training_set, label_targets, learn_rows, seed)
    noise_variance = learned.weights.noise_variance
    speaker_variance = learned.weights.speaker_variance

    is_exact = len(targets) <= exact_rows
    speaker_blocks = SpeakerBlocks(training_set.speakers)
    expansion = None
    if components is not None:
        speaker_count = len(speaker_blocks.row_counts)
        expansion = fit_expansion(
            matrix, learned.column_scale, learned.kernel_sum, components, speaker_count
        )

    embedding = None
    if expansion and training_set.recordings:
        embedding = embed_visits(expansion, training_set.recordings)
        matrix = embedding.matrix
        noise_variance *= EMBEDDING_NOISE_FACTOR

    def compute_kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if embedding:
            precise_left = left.astype(float)
            return precise_left @ (precise_left if left is right else right).T
        if expansion:
            # The noise far exceeds float32 rounding, but the landmarks' kernel has no noise term.
            is_landmark_kernel = left is right and not is_exact
            dtype = np.float64 if is_landmark_kernel else np.float32
            return expansion.compute_kernel(left, right, dtype)
        scaled_left = left * learned.column_scale
        scaled_right = scaled_left if left is right else right * learned.column_scale
        distances = learned.kernel_sum.compute_distances(scaled_left, scaled_right)
        return compute_gaussian_kernel(distances, 1.0, out=distances)

    if is_exact:
        centers = matrix
        kernel = compute_kernel(matrix, matrix)
        if not embedding:
            np.fill_diagonal(kernel, 1)  # the expansion's truncation error acts as noise
        inverse = invert_covariance(kernel, speaker_blocks, noise_variance, speaker_variance)
        dual_coefficients = inverse @ targets
        validation_scores = targets - solve_by_speaker(inverse, speaker_blocks, dual_coefficients)
    else:
        nystrom = NystromApproximation(matrix, landmarks, seed, compute_kernel)
        centers = nystrom.landmarks
        dual_coefficients, validation_scores = nystrom.fit_speaker_regression(
            targets, training_set.speakers, noise_variance, speaker_variance
        )

    predictor: OrdinalOutputPredictor
    if embedding:
        predictor = embedding.build_predictor(centers.T @ dual_coefficients, offset)
    elif expansion:
        predictor = PolynomialPredictor.from_dual(expansion, centers, dual_coefficients, offset)
    else:
        predictor = KernelPredictor(
            column_scale=learned.column_scale,
            centers=centers * learned.column_scale,
            widths=np.ones(1),
            weights=dual_coefficients[None],
            offset=offset,
            kernel_sum=learned.kernel_sum,
        )
    group_weights = learned.weights.group_weights.tolist()
    return FitResult(
        predictor=predictor,
        validation_rows=np.arange(len(targets)),
        validation_scores=(validation_scores + offset)[None],
        selected_hyperparameters={
            "weights": dict(zip(learned.group_names, group_weights, strict=True)),
            "noise": noise_variance,
            "speaker": speaker_variance,
        },
    )


def _learn_kernel(
    training_set: TrainingSet, targets: np.ndarray, max_rows: int, seed: int
) -> _LearnedKernel:
    """Learn the feature groups' weights for centered `targets`, on at most `max_rows` rows."""
    feature_groups = training_set.features.blocks
    group_codes = factorize(feature_groups)
    _, column_stds = compute_column_moments(training_set.matrix)
    group_variances = np.bincount(group_codes, column_stds**2)
    # These give each group a mean squared distance of 1, and are 0 for a constant group.
    group_scales = 1 / np.sqrt(2 * np.where(group_variances > 0, group_variances, np.inf))
    # A constant group, such as the decoder's in a study of vowels, gets no weight in the kernel.
    active_groups = np.flatnonzero((group_variances > 0) | (not group_variances.any()))
    all_group_names = list(dict.fromkeys(feature_groups.tolist()))
    group_names = [all_group_names[group] for group in active_groups]
    source_codes = _encode_sources(group_names)

    sample_rows = _sample_rows(training_set.speakers, max_rows, seed)
    sample_matrix = training_set.matrix[sample_rows]
    group_matrices = [
        sample_matrix.compress(group_codes == group, axis=1) * float(group_scales[group])
        for group in active_groups
    ]
    weights = learn_kernel_weights(
        group_matrices, source_codes, targets[sample_rows], training_set.speakers[sample_rows]
    )

    # Each column's index among the active groups. It is arbitrary where the group's scale is 0.
    active_indices = np.searchsorted(active_groups, group_codes).clip(max=len(active_groups) - 1)
    column_scale = group_scales[group_codes] * np.sqrt(weights.group_weights)[active_indices]
    source_weights = np.bincount(source_codes, weights.group_weights) / weights.group_weights.sum()
    return _LearnedKernel(
        group_names=group_names,
        weights=weights,
        column_scale=column_scale.astype(np.float32),
        kernel_sum=KernelSum(source_codes[active_indices], source_weights),
    )


def _encode_sources(group_names: list[str]) -> np.ndarray:
    """Return a source code for each of `group_names`.

    A source is a prefix, as in "kl_static". Names without one share a source. Each task group, as
    in "vowel: kl_static", has separate sources.
    """
    sources = []
    for group_name in group_names:
        task_group, _, feature_group = group_name.rpartition(": ")
        prefix = feature_group.partition("_")[0] if "_" in feature_group else ""
        sources.append(task_group + prefix)
    return factorize(np.array(sources))


def _sample_rows(speakers: np.ndarray, max_rows: int, seed: int) -> np.ndarray:
    """Return at most `max_rows` sorted row indices, with a few rows each of many `speakers`."""
    rng = np.random.default_rng(seed)
    rows_by_speaker = get_group_indices(factorize(speakers))
    speaker_order = rng.permutation(len(rows_by_speaker))
    shuffled_rows = [rng.permutation(rows_by_speaker[speaker]) for speaker in speaker_order]
    ranks_in_speaker = np.concatenate([np.arange(len(rows)) for rows in shuffled_rows])
    # Each speaker's first RECORDINGS_PER_SPEAKER rows come first, and the rest follow round-robin.
    order = np.argsort(np.maximum(ranks_in_speaker - RECORDINGS_PER_SPEAKER + 1, 0), kind="stable")
    return np.sort(np.concatenate(shuffled_rows)[order[:max_rows]])


class MultikernelEstimator(Estimator):
    """A Gaussian process with a learned weight for each feature group."""

    description = (
        "a Gaussian process whose weights for the feature families were learned by leaving out one "
        "speaker at a time"
    )

    def fit(self, training_data: TrainingData, test_matrix: np.ndarray) -> FitResult:
        """Fit the model to `training_data`. `test_matrix` is not used."""
        return fit_multikernel(training_data, **self.settings)

    def fit_visits(
        self, training_data: TrainingData, test_recordings: VisitRecordings
    ) -> FitResult:
        """Fit the model to the embedded visits of `training_data`, if the kernel is truncated.

        `test_recordings` is used only otherwise.
        """
        if self.settings["components"] is None:
            return super().fit_visits(training_data, test_recordings)
        return fit_multikernel(training_data, **self.settings)

    @classmethod
    def get_job_settings(cls, system: System, is_final: bool) -> dict[str, dict[str, Any]]:
        """Return the single job of `system`, regardless of `is_final`."""
        settings = system.multikernel.model_dump() | system.large.model_dump()
        return {"": settings | {"seed": system.seed}}

    @classmethod
    @planning_only
    def estimate_resources(
        cls, system: System, row_count: float, column_count: int
    ) -> resources.ResourceEstimate:
        """Return the needs of `system` for `row_count` by `column_count` features.

        Learning the weights and inverting the kernel cost as much as six GPRs.
        """
        return resources.estimate_kernel_models(
            row_count, column_count, 6, **system.large.model_dump()
        )
