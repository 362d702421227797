"""Training of a clean model, an augmented model, and the detector that gates between them.

The augmented model generalizes to other recording conditions, and is slightly less accurate under
the study's.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from voxstate.core.feature_matrix import factorize, stack_rows
from voxstate.core.sharded import subsample_evenly
from voxstate.core.training_set import TrainingSet
from voxstate.core.visit_recordings import concatenate_visits
from voxstate.models.kernel_weights import SpeakerBlocks, invert_positive_definite, solve_by_speaker
from voxstate.models.predictors import AugmentationDetector, FitResult, GatedMixture
from voxstate.transforms.training_data import TrainingData

MIN_AUGMENTED_SPEAKERS = 4  # for an augmentation type to be used
MAX_DETECTOR_ROWS = 700  # per class
DETECTOR_RIDGE = 0.03  # added to a kernel whose diagonal is 1 on average
FALSE_POSITIVE_RATE = 0.04  # the fraction of cross-validated originals above the threshold


def append_augmentations(
    originals: TrainingSet, augmented_sets: list[TrainingSet]
) -> tuple[TrainingSet, list[slice]]:
    """Return `originals` and `augmented_sets` as one set, and the row slice of each in it.

    There is one augmented set per augmentation type, with the labels, speakers and validation
    splits of its originals; one with too few speakers is dropped. With a single set, the originals
    are in memory only once.
    """
    training_sets = [originals]
    for augmented_set in augmented_sets:
        if len(set(augmented_set.speakers)) >= MIN_AUGMENTED_SPEAKERS:
            training_sets.append(augmented_set)
    boundaries = itertools.accumulate((len(part.labels) for part in training_sets), initial=0)
    row_slices = [slice(start, stop) for start, stop in itertools.pairwise(boundaries)]
    return _concatenate_training_sets(training_sets), row_slices


def fit_gated_mixture(
    fit_estimator: Callable[[TrainingData], FitResult],
    combined_data: TrainingData,
    row_slices: list[slice],
) -> FitResult:
    """Call `fit_estimator` without and with the augmentations, and return the gated mixture.

    `combined_data.raw` and `row_slices` are the results of `append_augmentations`. If there are no
    augmentations, the clean model's result is returned.
    """
    original_slice, *augmented_slices = row_slices
    originals = combined_data.raw.select_rows(original_slice)
    clean_result = fit_estimator(replace(combined_data, raw=originals))
    if not augmented_slices:
        return clean_result
    augmented_result = fit_estimator(combined_data)
    transformed = replace(combined_data.transform_all(), recordings=None)
    detector, gate_probabilities = fit_detector(
        transformed.select_rows(original_slice),
        [transformed.select_rows(row_slice) for row_slice in augmented_slices],
    )

    # The augmented model's validation scores for every row; NaN outside the validation splits.
    targets = combined_data.raw.targets
    augmented_model_scores = np.full(
        (len(targets), augmented_result.validation_scores.shape[2]), np.nan
    )
    member_means = augmented_result.validation_scores.mean(axis=0)
    augmented_model_scores[augmented_result.validation_rows] = member_means
    validation_rows = clean_result.validation_rows
    clean_scores = clean_result.validation_scores
    corrections = augmented_model_scores[validation_rows] - clean_scores
    mixture_scores = clean_scores + gate_probabilities[validation_rows, None] * corrections

    interval_scale = _compute_interval_scale(
        original_residuals=mixture_scores.mean(axis=0) - targets[validation_rows],
        augmented_residuals=(augmented_model_scores - targets)[original_slice.stop :],
    )
    mixture = GatedMixture(
        clean_predictor=clean_result.predictor,
        augmented_predictor=augmented_result.predictor,
        detector=detector,
        interval_scale=interval_scale,
    )
    return replace(clean_result, predictor=mixture, validation_scores=mixture_scores)


def _compute_interval_scale(
    original_residuals: np.ndarray, augmented_residuals: np.ndarray
) -> float:
    """Return the ratio of the augmented to the original RMSE, at least 1. NaN rows are ignored.

    Augmentations set only this factor. The interval widths come from real recordings.
    """
    augmented_errors = np.sum(augmented_residuals**2, axis=1)
    augmented_errors = augmented_errors[np.isfinite(augmented_errors)]
    if not len(augmented_errors):
        return 1
    original_mse = np.mean(np.sum(original_residuals**2, axis=1))
    return max(float(np.sqrt(augmented_errors.mean() / (original_mse + 1e-12))), 1)


def _concatenate_training_sets(training_sets: list[TrainingSet]) -> TrainingSet:
    recordings = [part.recordings for part in training_sets if part.recordings]
    return TrainingSet(
        features=stack_rows([part.features for part in training_sets]),
        labels=np.concatenate([part.labels for part in training_sets]),
        class_count=training_sets[0].class_count,
        speakers=np.concatenate([part.speakers for part in training_sets]),
        validation_splits=np.concatenate([part.validation_splits for part in training_sets]),
        recordings=concatenate_visits(recordings) if recordings else None,
    )


def fit_detector(
    originals: TrainingSet, augmented_sets: list[TrainingSet]
) -> tuple[AugmentationDetector, np.ndarray]:
    """Fit a linear classifier of `originals` against each of `augmented_sets`.

    Also return each original's probability of being augmented. For the rows that were trained on,
    it is from a fit without their speaker.
    """
    original_rows = _subsample_rows(originals)
    classifiers = [
        _fit_ridge_classifier(
            originals.select_rows(original_rows),
            augmented_set.select_rows(_subsample_rows(augmented_set)),
        )
        for augmented_set in augmented_sets
    ]
    weights, offsets, validation_logits = (
        np.stack(arrays, axis=-1) for arrays in zip(*classifiers, strict=True)
    )
    detector = AugmentationDetector(weights, offsets, threshold=1.0)
    probabilities = detector.predict_probabilities(originals.matrix)
    probabilities[original_rows] = scipy.special.expit(validation_logits.max(axis=1))
    threshold = np.quantile(probabilities[original_rows], 1 - FALSE_POSITIVE_RATE, method="higher")
    return replace(detector, threshold=float(threshold)), probabilities


def _subsample_rows(training_set: TrainingSet) -> np.ndarray:
    return subsample_evenly(np.arange(len(training_set.labels)), MAX_DETECTOR_ROWS)


def _fit_ridge_classifier(
    originals: TrainingSet, augmented_set: TrainingSet
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return weights and an offset in logits, and the originals' leave-one-speaker-out logits."""
    combined = _concatenate_training_sets([originals, augmented_set])
    is_augmented = np.arange(len(combined.labels)) >= len(originals.labels)
    targets = np.where(is_augmented, 1.0, -1.0)[:, None]

    # Every feature group gets the same variance, and together they sum to 1.
    group_codes = factorize(combined.features.blocks)
    group_variances = np.bincount(group_codes, combined.matrix.var(axis=0))
    variances = group_variances[group_codes] * len(group_variances)
    scale = np.divide(1, np.sqrt(variances), where=variances > 0, out=np.zeros_like(variances))
    center = combined.matrix.mean(axis=0)
    scaled = (combined.matrix - center) * scale.astype(np.float32)

    inverse = invert_positive_definite(
        (scaled @ scaled.T).astype(float) + 1 + DETECTOR_RIDGE * np.eye(len(scaled))
    )
    dual_coefficients = inverse @ targets
    residuals = solve_by_speaker(inverse, SpeakerBlocks(combined.speakers), dual_coefficients)
    validation_scores = (targets - residuals)[:, 0]
    intercept, slope = _fit_platt_scaling(validation_scores, is_augmented)
    weights = slope * scale * (scaled.T @ dual_coefficients)[:, 0]
    offset = intercept + slope * dual_coefficients.sum() - center @ weights
    return weights, offset, intercept + slope * validation_scores[~is_augmented]


def _fit_platt_scaling(scores: np.ndarray, is_augmented: np.ndarray) -> np.ndarray:
    """Return the intercept and nonnegative slope of a class-balanced logistic regression."""
    design_matrix = np.column_stack([np.ones(len(scores)), scores])
    row_weights = len(scores) / 2 / np.bincount(is_augmented)[is_augmented.astype(int)]

    def compute_loss(coefficients: np.ndarray) -> float:
        logits = design_matrix @ coefficients
        log_losses = np.logaddexp(0, logits) - is_augmented * logits
        return float(row_weights @ log_losses + coefficients @ coefficients / 50)

    solution = scipy.optimize.minimize(compute_loss, [0, 3], bounds=[(None, None), (0, None)])
    return np.asarray(solution.x)
