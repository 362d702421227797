"""The speaker clustering of Grósz et al., section 6.2.1: greedy feature selection and K-means."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from voxstate.clustering.ward import build_ward_cutter
from voxstate.core.feature_matrix import compute_group_means, factorize
from voxstate.runtime.progress import track_progress
from voxstate.transforms.scaling import fit_standardize

MAX_SEARCH_ROWS = 5000


def compute_cluster_entropy(clusters: np.ndarray, speakers: np.ndarray) -> float:
    """Return the conditional entropy of `speakers` given the integer codes `clusters`, in bits."""
    pairs, pair_counts = np.unique(
        np.stack([clusters, factorize(speakers)]), axis=1, return_counts=True
    )
    cluster_sizes = np.bincount(clusters)[pairs[0]]
    return float(-np.sum(pair_counts * np.log2(pair_counts / cluster_sizes)) / len(clusters))


def run_kmeans(matrix: np.ndarray, initial_clusters: np.ndarray) -> np.ndarray:
    """Return K-means cluster codes for `matrix`, starting from the means of `initial_clusters`.

    The variance between random initializations would dominate the feature search.
    """
    centers = compute_group_means(matrix, initial_clusters)
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        return factorize(KMeans(len(centers), init=centers).fit_predict(matrix.astype(np.float64)))


def select_features_greedily(
    matrix: np.ndarray, speakers: np.ndarray, candidate_count: int
) -> list[int]:
    """Return the columns of standardized `matrix` on which K-means recovers `speakers` best.

    The `candidate_count` columns of highest F-ratio are tried in descending order, and each is
    selected if it lowers the cluster entropy.
    """
    speaker_codes = factorize(speakers)
    is_searched_speaker = np.cumsum(np.bincount(speaker_codes)) <= MAX_SEARCH_ROWS
    is_searched_speaker[:2] = True
    is_searched_row = is_searched_speaker[speaker_codes]
    matrix = matrix[is_searched_row]
    speaker_codes = speaker_codes[is_searched_row]

    speaker_means = compute_group_means(matrix, speaker_codes).astype(np.float32)[speaker_codes]
    f_ratios = speaker_means.var(axis=0) / ((matrix - speaker_means).var(axis=0) + 1e-9)
    candidate_columns = np.argsort(-f_ratios, kind="stable")[:candidate_count]
    selected_columns: list[int] = []
    min_entropy = np.inf
    for column in track_progress(candidate_columns, "candidate features"):
        clusters = run_kmeans(matrix[:, [*selected_columns, column]], speaker_codes)
        entropy = compute_cluster_entropy(clusters, speaker_codes)
        if entropy < min_entropy:
            selected_columns.append(int(column))
            min_entropy = entropy
    return selected_columns


def cluster_greedily(
    train_matrix: np.ndarray,
    train_speakers: np.ndarray,
    test_matrix: np.ndarray,
    candidates: int,
    count: int,
) -> tuple[np.ndarray, list[int]]:
    """Return the codes of `count` clusters of `test_matrix`, and the columns used.

    The columns are selected among `candidates` columns of `train_matrix`, to separate
    `train_speakers`. Each matrix is standardized by its own statistics.
    """
    if not len(test_matrix):
        return np.zeros(0, int), []
    columns = select_features_greedily(
        _standardize_matrix(train_matrix), train_speakers, candidates
    )
    points = _standardize_matrix(test_matrix[:, columns])
    initial_clusters = build_ward_cutter(points, MAX_SEARCH_ROWS)(count)
    return run_kmeans(points, initial_clusters), columns


def _standardize_matrix(matrix: np.ndarray) -> np.ndarray:
    return np.nan_to_num(fit_standardize(matrix, clip=4).transform(matrix), copy=False)
