"""The Gaussian (squared-exponential) kernel, and the squared distances that it takes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from voxstate.core.chunks import iter_chunks

ROWS_PER_CHUNK = 2048
CACHE_CHUNK_ROWS = 32  # rows of a kernel matrix that fit in the CPU cache
MIN_EXPONENT = -60  # keeps kernel values clear of denormal floats, which are slow
MAX_MEDIAN_ROWS = 500


def compute_squared_distances(
    left: np.ndarray, right: np.ndarray, dtype: type = np.float64
) -> np.ndarray:
    """Return the squared Euclidean distances between the rows of `left` and those of `right`.

    The default `dtype` makes a row's result independent of the other rows in the batch.
    """
    is_symmetric = left is right
    left = left.astype(dtype, copy=False)
    right = left if is_symmetric else right.astype(dtype, copy=False)
    distances: np.ndarray = left @ right.T
    distances *= -2
    distances += np.einsum("ij,ij->i", left, left)[:, None]
    distances += np.einsum("ij,ij->i", right, right)
    return np.asarray(distances.clip(0, np.inf, out=distances))


@dataclass(frozen=True)
class KernelSum:
    """The kernel Σ weight × exp(-d² / weight), summed over groups of columns.

    For small distances it decays like exp(-Σ d²). For large ones, rows that differ in one group
    can still be similar in the others.
    """

    type_tag: ClassVar[str] = "kernel_sum"

    groups: np.ndarray  # (columns,) group codes
    weights: np.ndarray  # (groups,) they sum to 1

    def compute_distances(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return -log(kernel) between the rows of `left` and those of `right`.

        `compute_gaussian_kernel` with a width of 1 turns these back into this kernel.
        """
        kernel = np.zeros((len(left), len(right)))
        for group, weight in enumerate(self.weights):
            left_columns = left[:, self.groups == group]
            right_columns = left_columns if left is right else right[:, self.groups == group]
            term = compute_squared_distances(left_columns, right_columns)
            compute_gaussian_kernel(term, weight**0.5, out=term)
            term *= weight
            kernel += term
        np.log(kernel, out=kernel)
        return np.asarray(np.negative(kernel, out=kernel))


def iter_distance_chunks(
    rows: np.ndarray,
    centers: np.ndarray,
    kernel_sum: KernelSum | None = None,
    scale: np.ndarray | float = 1.0,
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield each chunk's slice of `rows`, and the squared distances from it to `centers`.

    The rows are multiplied by `scale` first. With `kernel_sum`, its distances are used.
    """
    compute_distances = kernel_sum.compute_distances if kernel_sum else compute_squared_distances
    centers = centers.astype(np.float64, copy=False)
    for chunk in iter_chunks(len(rows), ROWS_PER_CHUNK):
        yield chunk, compute_distances(rows[chunk] * scale, centers)


def compute_gaussian_kernel(
    distances: np.ndarray, width: float, out: np.ndarray | None = None
) -> np.ndarray:
    """Return exp(-`distances` / `width`²) for squared distances, in `out` if it is given."""
    exponents = np.multiply(distances, -1 / float(width) ** 2, out=out)
    exponents.clip(MIN_EXPONENT, np.inf, out=exponents)
    return np.asarray(np.exp(exponents, out=exponents))


def compute_median_distance(rows: np.ndarray) -> float:
    """Return the median distance between distinct `rows`, from an evenly spaced sample."""
    sample = rows[:: math.ceil(len(rows) / MAX_MEDIAN_ROWS)]
    distances = compute_squared_distances(sample, sample)
    nonzero_distances = distances[distances > 1e-9 * distances.max()]
    return float(np.sqrt(np.median(nonzero_distances))) if len(nonzero_distances) else 1.0
