"""A codebook of short patches of a multichannel track, trained by spherical k-means."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from voxstate.core.chunks import compute_in_chunks

WHITENING_EXPONENT = 0.2  # full whitening, 0.5, would amplify the noise to the level of the speech
KMEANS_ITERATIONS = 6
TAPS = 8  # time steps in a patch


@dataclass(frozen=True)
class Codebook:
    """A partial PCA whitening of patches, and k-means centroids in the whitened space."""

    type_tag: ClassVar[str] = "codebook"

    mean: np.ndarray  # (TAPS * channels,)
    projection: np.ndarray  # (TAPS * channels, dimensions)
    centroids: np.ndarray  # (dimensions, centroids), of unit norm
    std: np.ndarray  # (centroids,) of the training patches along each centroid

    def compute_cosines(self, patches: np.ndarray) -> np.ndarray:
        """Return the (patches, centroids) cosine similarities of the whitened `patches`."""
        directions = _normalize_vectors(self._project_patches(patches), axis=1)
        return np.asarray(directions @ self.centroids)

    def compute_activations(self, patches: np.ndarray) -> np.ndarray:
        """Return the (patches, centroids) projections of `patches`, in units of `std`."""
        return np.asarray(self._project_patches(patches) @ (self.centroids / self.std))

    def _project_patches(self, patches: np.ndarray) -> np.ndarray:
        return compute_in_chunks(
            lambda rows: (patches[rows] - self.mean) @ self.projection, len(patches)
        )


def extract_patches(track: np.ndarray, pool_size: int, hop: int) -> np.ndarray:
    """Return (patches, TAPS * channels), centered on every `hop`th row of `track`.

    `track` is (frames, channels), and its edge rows are repeated. A tap sums `pool_size` rows.
    """
    half_width = TAPS * pool_size // 2
    padded = track.take(np.arange(-half_width, len(track) + half_width), axis=0, mode="clip")
    # scipy.ndimage.correlate1d measured 2 to 5 times slower, and it rounds differently.
    pooled_length = len(padded) - pool_size
    pooled = sum(padded[offset : offset + pooled_length] for offset in range(pool_size))
    tap_indices = np.arange(0, len(track), hop)[:, None] + pool_size * np.arange(TAPS)
    return np.asarray(pooled)[tap_indices].reshape(len(tap_indices), -1)


def compute_principal_axes(rows: np.ndarray, axis_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the top (columns, `axis_count`) principal axes of `rows`, and their variances.

    Both are in ascending order of variance.
    """
    centered = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh((centered.T @ centered).astype(np.float64) / len(rows))
    variance_floor = 1e-6 * variances[-1] + 1e-12
    return axes[:, -axis_count:], variances[-axis_count:].clip(variance_floor)


def train_codebook(
    patches: np.ndarray, centroid_count: int, dimension_count: int, rng: np.random.Generator
) -> Codebook:
    """Return a codebook of `centroid_count` centroids, initialized from `patches` by `rng`.

    The patches are first reduced to `dimension_count` principal components.
    """
    axes, variances = compute_principal_axes(patches, dimension_count)
    mean = patches.mean(axis=0)
    projection = (axes / variances**WHITENING_EXPONENT).astype(np.float32)
    points = (patches - mean) @ projection
    point_count = len(points)
    initial_indices = np.resize(rng.permutation(point_count), centroid_count)
    centroids = _normalize_vectors(points[initial_indices].T, axis=0)
    for _ in range(KMEANS_ITERATIONS):
        assignments = (points @ centroids).argmax(axis=1)
        membership = scipy.sparse.csr_array(
            (np.ones(point_count, np.float32), (assignments, np.arange(point_count))),
            shape=(centroid_count, point_count),
        )
        # The small term preserves the centroid of an empty cluster.
        centroids = _normalize_vectors((membership @ points).T + 1e-3 * centroids, axis=0)
    std = (points @ centroids).std(axis=0) + 1e-6
    return Codebook(mean=mean, projection=projection, centroids=centroids, std=std)


def _normalize_vectors(vectors: np.ndarray, axis: int) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=axis, keepdims=True) + 1e-9))
