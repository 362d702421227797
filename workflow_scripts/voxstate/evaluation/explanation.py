"""What a system's predictions depend on: hyperparameters, top features and a 2-D embedding."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from voxstate.core.feature_matrix import FeatureMatrix, compute_group_means, factorize
from voxstate.evaluation.learning_curve import LearningCurve, compute_learning_curve
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.features.feature_labels import has_feature_label
from voxstate.measures.dictionary import VOWEL, infer_task_type
from voxstate.transforms.fitted import TransformPipeline
from voxstate.transforms.scaling import fit_balance
from voxstate.transforms.task_pooling import TaskPooling

MAX_RECORDING_COUNT = 1000
MAX_RECORDINGS_PER_SPEAKER = 20
MAX_FEATURE_COUNT = 12
MAX_TSNE_DIMENSIONS = 50  # larger inputs are first reduced by PCA
VOICED_FRACTION_FEATURE = "timing.voiced_share"
MIN_VOWEL_VOICED_FRACTION = 0.9  # a higher median implies a sustained vowel
REDUNDANT_CORRELATION = 0.9  # a feature this correlated with a listed one is not listed

# A feature's name, and its Spearman correlations with the prediction and with the label.
type FeatureCorrelation = tuple[str, float, float]


@dataclass(frozen=True)
class Explanation:
    """The artifact of the explanation step."""

    rows: np.ndarray  # of the ground truth
    embedding: np.ndarray  # (rows, 2)
    top_features: list[FeatureCorrelation]
    top_interpretable_features: list[FeatureCorrelation]  # among those with a display name
    selected_hyperparameters: list[dict[str, Any]]  # by each estimator, on validation speakers
    learning_curve: LearningCurve | None


def subsample_rows(ground_truth: GroundTruth, rows: np.ndarray, seed: int) -> np.ndarray:
    """Return at most MAX_RECORDING_COUNT of `rows` of `ground_truth`, sorted.

    Speakers are drawn with `seed`, and each contributes a limited number of recordings.
    """
    speaker_codes = factorize(ground_truth.speakers[rows])
    speaker_order = np.random.default_rng(seed).permutation(speaker_codes.max() + 1)
    speaker_rows = [
        rows[speaker_codes == speaker_code][:MAX_RECORDINGS_PER_SPEAKER]
        for speaker_code in speaker_order[:MAX_RECORDING_COUNT]
    ]
    return np.sort(np.concatenate(speaker_rows)[:MAX_RECORDING_COUNT])


def explain_system(
    ground_truth: GroundTruth,
    rows: np.ndarray,
    window_features: FeatureMatrix,
    predictions: Predictions,
    pipeline: TransformPipeline,
    task_pooling: TaskPooling | None,
    selected_hyperparameters: list[dict[str, Any]],
    seed: int,
) -> Explanation:
    """Return the explanation of a system's `predictions` for `rows` of `ground_truth`.

    `window_features` are the untransformed features of `rows`, in their order, and `pipeline` is
    the system's fitted transforms. With `task_pooling`, each visit is one point.
    `selected_hyperparameters` is passed through. `seed` is for t-SNE and the learning curve.
    """
    recording_means = compute_group_means(window_features.matrix, factorize(window_features.ids))
    features = FeatureMatrix(
        ground_truth.ids[rows],
        recording_means.astype(np.float32),
        window_features.blocks,
        window_features.names,
    )
    if task_pooling:
        features = _pool_tasks(ground_truth, rows, features, task_pooling)
        rows = ground_truth.get_rows(features.ids)

    transformed = pipeline.transform(features)
    balanced = fit_balance(transformed.matrix, transformed.blocks).transform(transformed.matrix)
    embedding = compute_tsne_embedding(balanced, seed)

    # In a classification, these are the last class's probability and indicator.
    class_count = len(ground_truth.classes)
    scores = predictions.values[predictions.get_indices(rows), -1]
    labels = ground_truth.labels[rows]
    targets = labels == class_count - 1 if class_count else labels
    imputed = TransformPipeline(pipeline.fill_values, []).transform(features)
    interpretable_names = np.where(_find_interpretable_features(imputed), imputed.names, "")
    interpretable = replace(imputed, names=interpretable_names)
    return Explanation(
        rows=rows,
        embedding=embedding,
        top_features=find_top_features(imputed, scores, targets),
        top_interpretable_features=find_top_features(interpretable, scores, targets),
        selected_hyperparameters=selected_hyperparameters,
        learning_curve=compute_learning_curve(
            features, labels, ground_truth.speakers[rows], class_count, seed
        ),
    )


def _pool_tasks(
    ground_truth: GroundTruth, rows: np.ndarray, features: FeatureMatrix, task_pooling: TaskPooling
) -> FeatureMatrix:
    """Return `features` with one row per visit, and each name prefixed by its task group."""
    tasks = ground_truth.tasks[rows] if len(ground_truth.tasks) else np.full(len(rows), "")
    pooled = task_pooling.transform(features, tasks, ground_truth.visit_codes[rows])
    names = [
        f"{feature_group.rpartition(': ')[0]}: {name}" if name else ""
        for feature_group, name in zip(pooled.blocks.tolist(), pooled.names.tolist(), strict=True)
    ]
    return replace(pooled, names=np.array(names))


def _find_interpretable_features(features: FeatureMatrix) -> list[bool]:
    """Return whether each column is from the user's table or has a display name for its task."""
    names = features.names.tolist()
    is_sustained_vowel = False
    if VOICED_FRACTION_FEATURE in names:
        voiced_fractions = features.matrix[:, names.index(VOICED_FRACTION_FEATURE)]
        is_sustained_vowel = bool(np.median(voiced_fractions) > MIN_VOWEL_VOICED_FRACTION)

    def is_interpretable(name: str, feature_group: str) -> bool:
        if feature_group.endswith("table"):
            return True
        task = name.rpartition(": ")[0]
        return has_feature_label(name, infer_task_type(task, is_sustained_vowel) == VOWEL)

    return list(map(is_interpretable, names, features.blocks.tolist(), strict=True))


def find_top_features(
    features: FeatureMatrix, predictions: np.ndarray, labels: np.ndarray
) -> list[FeatureCorrelation]:
    """Return the named `features` that correlate most with `predictions`, without redundant ones.

    `features`, `predictions` and `labels` each have one row per recording.
    """
    named_columns = np.flatnonzero(features.names != "")
    ranks = scipy.stats.rankdata(
        np.column_stack([features.matrix[:, named_columns], predictions, labels]), axis=0
    )
    # With unit-norm centred ranks, inner products are Spearman correlations.
    ranks -= ranks.mean(axis=0)
    ranks /= np.linalg.norm(ranks, axis=0) + 1e-12
    prediction_correlations, label_correlations = ranks[:, -2:].T @ ranks[:, :-2]

    selected: list[int] = []
    for column in np.argsort(-abs(prediction_correlations), kind="stable"):
        if np.all(abs(ranks[:, column] @ ranks[:, selected]) < REDUNDANT_CORRELATION):
            selected.append(column)
        if len(selected) == MAX_FEATURE_COUNT:
            break
    names = features.names[named_columns]
    return [
        (str(names[column]), prediction_correlations[column], label_correlations[column])
        for column in selected
    ]


def compute_tsne_embedding(matrix: np.ndarray, seed: int) -> np.ndarray:
    """Return a (rows, 2) t-SNE embedding of `matrix` with `seed`. Only neighbourhoods count."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if len(matrix) < 4 or matrix.shape[1] < 2 or not np.ptp(matrix, axis=0).any():
        return np.column_stack([matrix[:, 0], np.zeros(len(matrix))])
    if min(matrix.shape) > MAX_TSNE_DIMENSIONS:
        matrix = PCA(MAX_TSNE_DIMENSIONS, random_state=seed).fit_transform(matrix)
    perplexity = min(30, (len(matrix) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=500, random_state=seed).fit_transform(matrix)
