"""Ward's agglomerative clustering, also for more rows than a distance matrix could hold."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy.cluster.hierarchy import fcluster, ward

from voxstate.core.feature_matrix import factorize
from voxstate.core.kernels import compute_squared_distances

COSTS_PER_CHUNK = 1_000_000


def build_ward_cutter(points: np.ndarray, exact_rows: int) -> Callable[[int], np.ndarray]:
    """Return a function from a cluster count to the cluster codes of `points`.

    Up to `exact_rows` points, SciPy builds the tree in quadratic memory. Above, the same tree is
    built in linear memory.
    """
    point_count = len(points)
    if 2 <= point_count <= exact_rows:
        upper_triangle = np.triu(np.ones((point_count, point_count), bool), 1)
        linkage = ward(np.sqrt(compute_squared_distances(points, points)[upper_triangle]))
        return lambda cluster_count: factorize(fcluster(linkage, cluster_count, "maxclust"))
    merges = _compute_merges(points)

    def cut_tree(cluster_count: int) -> np.ndarray:
        edges = merges[: max(point_count - cluster_count, 0)]
        graph = scipy.sparse.coo_array(
            (np.ones(len(edges)), tuple(edges.T)), (point_count, point_count)
        )
        _, components = scipy.sparse.csgraph.connected_components(graph, directed=False)
        return factorize(components)

    return cut_tree


def _compute_merges(points: np.ndarray) -> np.ndarray:
    """Return Ward's merges (points - 1, 2) by ascending cost, as a point index of each cluster.

    Reciprocal nearest neighbors merge regardless of other merges, so each iteration merges all
    such pairs. No merge brings a cluster nearer, so only clusters whose neighbor has merged
    repeat their search.
    """
    centers = points.astype(np.float32)
    sizes = np.ones(len(points), np.float32)
    neighbors = np.zeros(len(points), int)
    costs = np.zeros(len(points))
    active = np.arange(len(points))  # clusters, each by the index of one of its points
    stale = active  # those whose neighbor must be recomputed
    merges = [np.zeros((0, 2), int)]
    merge_costs = [np.zeros(0)]
    while len(active) > 1:
        neighbor_indices, min_costs = _find_nearest_clusters(
            centers[active], sizes[active], np.searchsorted(active, stale)
        )
        neighbors[stale] = active[neighbor_indices]
        costs[stale] = min_costs
        is_reciprocal = neighbors[neighbors[active]] == active
        targets = active[is_reciprocal & (active < neighbors[active])]
        if not len(targets):  # rounding can break a tie differently in the two directions
            targets = active[[costs[active].argmin()]]
        sources = neighbors[targets]
        merges.append(np.column_stack([targets, sources]))
        merge_costs.append(costs[targets])
        sizes[targets] += sizes[sources]
        source_weights = (sizes[sources] / sizes[targets])[:, None]
        centers[targets] += (centers[sources] - centers[targets]) * source_weights
        active = np.setdiff1d(active, sources)
        stale = active[np.isin(neighbors[active], merges[-1])]
    return np.concatenate(merges)[np.argsort(np.concatenate(merge_costs), kind="stable")]


def _find_nearest_clusters(
    centers: np.ndarray, sizes: np.ndarray, query_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cheapest merge partner of each of `query_indices`, and the added squared error."""
    squared_norms = np.einsum("ij,ij->i", centers, centers)
    inverse_sizes = 1 / sizes
    chunk_count = 1 + len(query_indices) * len(centers) // COSTS_PER_CHUNK
    neighbors = []
    min_costs = []
    for rows in np.array_split(query_indices, chunk_count):
        costs = -2 * centers[rows] @ centers.T
        costs += squared_norms
        costs += squared_norms[rows, None]
        costs /= inverse_sizes[rows, None] + inverse_sizes
        costs[np.arange(len(rows)), rows] = np.inf
        chunk_neighbors = costs.argmin(axis=1)
        neighbors.append(chunk_neighbors)
        min_costs.append(costs[np.arange(len(rows)), chunk_neighbors])
    return np.concatenate(neighbors), np.concatenate(min_costs)
