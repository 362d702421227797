"""A learning curve from ridge regression, which is fast enough to refit many times."""

from dataclasses import dataclass

import numpy as np

from voxstate.core.feature_matrix import FeatureMatrix, factorize
from voxstate.core.training_set import encode_targets
from voxstate.evaluation.metrics import compute_classification_metrics
from voxstate.transforms.scaling import fit_balance, fit_standardize

TRAIN_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 1)
TEST_FRACTION = 0.2
REPEAT_COUNT = 10
MIN_SPEAKER_COUNT = 4  # in a training set and in a test set
RIDGE_PENALTY = 1.0  # relative to the mean of the kernel's diagonal
CLIP_STD = 3


@dataclass(frozen=True)
class LearningCurve:
    """Test performance by the number of training speakers."""

    speaker_counts: list[int]
    values: np.ndarray  # (repeats, speaker_counts): RMSE, or AUC in a classification

    @property
    def last_gain(self) -> tuple[float, bool]:
        """The mean change at the last doubling, and whether it exceeds two standard errors."""
        changes = self.values[:, -1] - self.values[:, -2]
        # Nadeau and Bengio's correction for overlapping training sets.
        variance = changes.var(ddof=1) * (1 / len(changes) + TEST_FRACTION / (1 - TEST_FRACTION))
        return float(changes.mean()), bool(changes.mean() ** 2 > 4 * variance)


def compute_learning_curve(
    features: FeatureMatrix, labels: np.ndarray, speakers: np.ndarray, class_count: int, seed: int
) -> LearningCurve | None:
    """Return the learning curve for `labels`, over random splits of `speakers` drawn with `seed`.

    Only the named columns of `features` are used, because they were not fitted on any fold.
    `class_count` is 0 in a regression. Returns None if there are too few speakers or no such
    columns.
    """
    is_named = features.names != ""
    matrix = features.matrix[:, is_named]
    feature_groups = features.blocks[is_named]
    speaker_codes = factorize(speakers)
    speaker_count = speaker_codes.max() + 1
    max_train_size = speaker_count - max(round(TEST_FRACTION * speaker_count), MIN_SPEAKER_COUNT)
    train_sizes = [
        round(fraction * max_train_size)
        for fraction in TRAIN_FRACTIONS
        if fraction * max_train_size >= MIN_SPEAKER_COUNT
    ]
    if not is_named.any() or len(train_sizes) < 2:
        return None

    rng = np.random.default_rng(seed)
    targets = encode_targets(labels, class_count)
    values = np.empty((REPEAT_COUNT, len(train_sizes)))
    for repeat in range(REPEAT_COUNT):
        shuffled_codes = rng.permutation(speaker_count)[speaker_codes]
        is_test = shuffled_codes >= max_train_size
        for size_index, train_size in enumerate(train_sizes):
            is_train = shuffled_codes < train_size
            scores = _predict_ridge(matrix, feature_groups, targets, is_train, is_test)
            values[repeat, size_index] = _compute_metric(scores, labels[is_test], class_count)
    values = values[np.isfinite(values).all(axis=1)]
    return LearningCurve(train_sizes, values) if len(values) > 2 else None


def _predict_ridge(
    matrix: np.ndarray,
    feature_groups: np.ndarray,
    targets: np.ndarray,
    is_train: np.ndarray,
    is_test: np.ndarray,
) -> np.ndarray:
    """Fit scaling and a dual ridge regression on the training rows, and predict the test rows."""
    scaled = np.nan_to_num(fit_standardize(matrix[is_train], CLIP_STD).transform(matrix))
    scaled = fit_balance(scaled[is_train], feature_groups).transform(scaled)
    kernel = (scaled @ scaled[is_train].T).astype(float)
    train_count = is_train.sum()
    penalty = RIDGE_PENALTY * np.trace(kernel[is_train]) / train_count + 1e-9
    target_mean = targets[is_train].mean(axis=0)
    dual_coefficients = np.linalg.solve(
        kernel[is_train] + penalty * np.eye(train_count), targets[is_train] - target_mean
    )
    return kernel[is_test] @ dual_coefficients + target_mean


def _compute_metric(scores: np.ndarray, labels: np.ndarray, class_count: int) -> float:
    """Return the RMSE, or in a classification the AUC."""
    if not class_count:
        return float(np.sqrt(np.mean((scores[:, 0] - labels) ** 2)))
    class_scores = np.hstack([-scores, scores]) if class_count == 2 else scores
    metrics = compute_classification_metrics(
        class_scores, np.ones_like(class_scores), labels, np.ones((1, len(labels)))
    )
    return float(metrics["auc"][0])
