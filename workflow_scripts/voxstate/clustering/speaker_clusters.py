"""Speaker clustering: speaker LDA, Ward's linkage, and a cluster count chosen by silhouette."""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy

from voxstate.clustering.averaging import ClusterAssignment
from voxstate.clustering.ward import build_ward_cutter
from voxstate.core.feature_matrix import FeatureMatrix, compute_group_means, factorize
from voxstate.core.kernels import iter_distance_chunks
from voxstate.transforms.compensation import fit_lda
from voxstate.transforms.fitted import LengthNorm
from voxstate.transforms.scaling import fit_standardize

MAX_SILHOUETTE_ROWS = 2500
SEARCH_PASSES = 3  # over successively narrower ranges of cluster counts
CANDIDATES_PER_PASS = 14
REASSIGNMENT_ITERATIONS = 5
MIN_SPEAKERS_FOR_CENTERING = 10


def project_to_speaker_space(
    train_matrix: np.ndarray, train_speakers: np.ndarray, test_matrix: np.ndarray, dimensions: int
) -> np.ndarray:
    """Return the rows of `test_matrix` as unit vectors in at most `dimensions` LDA directions.

    The LDA is fitted to `train_matrix`, with `train_speakers` as classes.
    """
    length_norm = LengthNorm(train_matrix.mean(axis=0))
    train_matrix = length_norm.transform(train_matrix)
    test_matrix = length_norm.transform(test_matrix)
    # With few degrees of freedom, the within-speaker covariance is unknown in most directions.
    degrees_of_freedom = len(train_matrix) - len(set(train_speakers.tolist()))
    max_rank = max(degrees_of_freedom // 3, 1)
    if max_rank < train_matrix.shape[1]:
        principal_axes = np.linalg.svd(train_matrix, full_matrices=False).Vh[:max_rank].T
        train_matrix = train_matrix @ principal_axes
        test_matrix = test_matrix @ principal_axes
    lda = fit_lda(train_matrix, train_speakers, min(dimensions, train_matrix.shape[1]))
    projected = lda.transform(test_matrix)
    return LengthNorm(np.zeros(projected.shape[1], np.float32)).transform(projected)


def build_silhouette_scorer(points: np.ndarray, seed: int) -> Callable[[np.ndarray], float]:
    """Return a function from cluster codes of `points` to their mean silhouette coefficient.

    The mean is over at most MAX_SILHOUETTE_ROWS rows, which are sampled with `seed`.
    """
    # scikit-learn's silhouette_score takes 0.7 s to import, and is 10 times slower per call even
    # on precomputed distances (45 ms against 4.5 ms for 2,500 rows in 250 clusters).
    point_count = len(points)
    permutation = np.random.default_rng(seed).permutation(point_count)
    sample_indices = np.sort(permutation[:MAX_SILHOUETTE_ROWS])
    distances = np.empty((point_count, len(sample_indices)), np.float32)
    for rows, squared_distances in iter_distance_chunks(points, points[sample_indices]):
        distances[rows] = np.sqrt(squared_distances)

    def compute_silhouette(clusters: np.ndarray) -> float:
        cluster_sizes = np.bincount(clusters)
        if len(cluster_sizes) < 2:
            return -1.0
        membership = scipy.sparse.csr_array(
            (np.ones(point_count, np.float32), (clusters, np.arange(point_count)))
        )
        distance_sums = membership @ distances  # (clusters, sampled rows)
        sample_clusters = clusters[sample_indices]
        intra_index = (sample_clusters, np.arange(len(sample_indices)))
        neighbor_counts = cluster_sizes[sample_clusters] - 1
        intra_distances = distance_sums[intra_index] / np.maximum(neighbor_counts, 1)
        distance_sums[intra_index] = np.inf
        inter_distances = (distance_sums / cluster_sizes[:, None].astype(np.float32)).min(axis=0)
        max_distances = np.maximum(inter_distances, intra_distances)
        silhouettes = (inter_distances - intra_distances) / (max_distances + 1e-12)
        return float(np.mean(np.where(neighbor_counts > 0, silhouettes, 0)))

    return compute_silhouette


def cluster_points(points: np.ndarray, min_clusters: int, exact_rows: int, seed: int) -> np.ndarray:
    """Return a cluster code for each of the unit vectors `points`.

    The cluster count is searched from `min_clusters` up. `exact_rows` is as in `build_ward_cutter`,
    and `seed` as in `build_silhouette_scorer`.
    """
    cut_tree = build_ward_cutter(points, exact_rows)
    compute_silhouette = build_silhouette_scorer(points, seed)

    @cache  # the passes' ranges overlap
    def score_cluster_count(cluster_count: int) -> float:
        return compute_silhouette(cut_tree(cluster_count))

    max_count = max(len(points) - 1, 2)
    min_count = min(max(min_clusters, 2), max_count)
    # With few rows the maximum is flat and noisy, so take the largest count within a tolerance.
    tolerance = min(5 / len(points), 0.02)
    best_silhouette = -1.0
    for _ in range(SEARCH_PASSES):
        grid = np.geomspace(min_count, max_count, CANDIDATES_PER_PASS)
        counts: list[int] = np.unique(np.round(grid).astype(int)).tolist()
        silhouettes = np.array([score_cluster_count(count) for count in counts])
        best_silhouette = max(best_silhouette, silhouettes.max())
        threshold = min(best_silhouette - tolerance, silhouettes.max())
        best_index = int(np.flatnonzero(silhouettes >= threshold)[-1])
        min_count = counts[max(best_index - 1, 0)]
        max_count = counts[min(best_index + 1, len(counts) - 1)]
    return _reassign_points(points, cut_tree(counts[best_index]))


def _reassign_points(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Refine `clusters` by spherical K-means, since Ward's method never undoes a wrong merge."""
    for _ in range(REASSIGNMENT_ITERATIONS):
        centers = compute_group_means(points, clusters)
        centers /= np.linalg.norm(centers, axis=1, keepdims=True) + 1e-12
        nearest_centers = [
            distances.argmin(axis=1) for _, distances in iter_distance_chunks(points, centers)
        ]
        clusters = factorize(np.concatenate(nearest_centers))
    return clusters


def cluster_speakers(
    train_matrix: np.ndarray,
    train_speakers: np.ndarray,
    test_matrix: np.ndarray,
    dimensions: int,
    exact_rows: int,
    seed: int,
) -> np.ndarray:
    """Return a cluster code for each row of `test_matrix`.

    `train_matrix` and `train_speakers` train an LDA of at most `dimensions` directions.
    `exact_rows` and `seed` are as in `cluster_points`.
    """
    speaker_codes = factorize(train_speakers)
    speaker_count = int(speaker_codes.max()) + 1
    if speaker_count > 0.9 * len(train_matrix) or not len(test_matrix):
        return np.arange(len(test_matrix))  # one recording per speaker leaves nothing to merge
    # In noise the silhouette favors a few large clusters, whose averages erase the scores. Excess
    # clusters do no such harm, so the mean cluster size is limited to two speakers' recordings.
    min_clusters = len(test_matrix) * speaker_count // (2 * len(train_matrix))
    if min_clusters >= MIN_SPEAKERS_FOR_CENTERING:  # a new room or microphone shifts all rows
        test_matrix = test_matrix - test_matrix.mean(axis=0) + train_matrix.mean(axis=0)
    points = project_to_speaker_space(train_matrix, speaker_codes, test_matrix, dimensions)
    initial_clusters = cluster_points(points, min_clusters, exact_rows, seed)
    # Refit the LDA with these clusters as pseudo-speakers, to adapt it to the test speakers.
    points = project_to_speaker_space(
        np.vstack([train_matrix, test_matrix]),
        np.append(speaker_codes, -1 - initial_clusters),
        test_matrix,
        dimensions,
    )
    return cluster_points(points, min_clusters, exact_rows, seed)


def find_clusters(
    train_matrix: np.ndarray,
    train_speakers: np.ndarray,
    test_features: FeatureMatrix,
    count: int | None,
    **settings: int,
) -> ClusterAssignment:
    """Cluster `test_features` by speaker, after training on `train_matrix` and `train_speakers`.

    With a speaker `count`, `settings` go to `cluster_greedily`, and otherwise to
    `cluster_speakers`.
    """
    test_matrix = test_features.matrix
    if count is not None:
        from voxstate.clustering.greedy import cluster_greedily  # imports scikit-learn

        clusters, columns = cluster_greedily(
            train_matrix, train_speakers, test_matrix, count=count, **settings
        )
        return ClusterAssignment(test_features.ids, clusters, test_features.names[columns].tolist())
    if test_features.names[0]:  # named columns have different units, unlike those of i-vectors
        scaling = fit_standardize(train_matrix, clip=4)
        train_matrix = np.nan_to_num(scaling.transform(train_matrix))
        test_matrix = np.nan_to_num(scaling.transform(test_matrix))
    clusters = cluster_speakers(train_matrix, train_speakers, test_matrix, **settings)
    return ClusterAssignment(test_features.ids, clusters)
