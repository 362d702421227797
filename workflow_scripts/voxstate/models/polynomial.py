"""A truncated Taylor expansion of a sum of Gaussian kernels, so that a model stores no rows.

exp(-‖x - y‖²) = exp(-‖x‖²) exp(-‖y‖²) exp(2 x·y). Between different speakers x·y is small, so the
last factor is expanded to first order, and to second order in a few principal components.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import scipy

from voxstate.core.chunks import iter_chunks
from voxstate.core.kernels import CACHE_CHUNK_ROWS, KernelSum
from voxstate.core.sharded import subsample_evenly

SPEAKERS_PER_COMPONENT = 5  # more components would come close to identifying the speakers
MAX_PCA_ROWS = 1000


class ExpansionTerms(NamedTuple):
    """The per-row factors of one kernel's expansion."""

    envelope: np.ndarray  # (rows, 1) √(kernel weight) × exp(-rate × ‖x‖²)
    scaled: np.ndarray  # (rows, the kernel's columns) x
    projected: np.ndarray  # (rows, components) the principal components of x


@dataclass(frozen=True)
class KernelExpansion:
    """The expansion of each kernel of `kernel_sum` around `center`."""

    type_tag: ClassVar[str] = "kernel_expansion"

    scale: np.ndarray  # (columns,) after which each kernel is exp(-d²)
    center: np.ndarray  # (columns,) before scaling
    kernel_sum: KernelSum
    axes: list[np.ndarray]  # for each kernel, (its columns, components)
    envelope_rate: float = 1.0  # the factor on ‖x‖² in the envelope; 1 for the Gaussian kernel

    def compute_terms(self, matrix: np.ndarray, dtype: type = np.float64) -> list[ExpansionTerms]:
        """Return each kernel's terms for the rows of `matrix`, in the precision `dtype`."""
        terms = []
        for index, (weight, axes) in enumerate(
            zip(self.kernel_sum.weights, self.axes, strict=True)
        ):
            in_kernel = self.kernel_sum.groups == index
            scaled = matrix.compress(in_kernel, axis=1) - self.center[in_kernel]
            scaled = scaled.astype(dtype, copy=False)
            scaled *= self.scale[in_kernel]
            exponents = self.envelope_rate * np.einsum("ij,ij->i", scaled, scaled)[:, None]
            envelope = float(weight) ** 0.5 * np.exp(-np.minimum(exponents, 60))
            terms.append(ExpansionTerms(envelope, scaled, scaled @ axes))
        return terms

    @property
    def feature_count(self) -> int:
        """The number of columns of `compute_features`."""
        return sum(1 + len(axes) + axes.shape[1] ** 2 for axes in self.axes)

    def compute_features(self, matrix: np.ndarray) -> np.ndarray:
        """Return float32 features of the rows of `matrix`, whose inner products are the kernel.

        Each kernel in turn has its constant, its linear terms and its quadratic terms.
        """
        features = []
        for envelope, scaled, projected in self.compute_terms(matrix, np.float32):
            factor = 2**0.5 * envelope
            products = (factor * projected)[:, :, None] * projected[:, None]
            features += [
                envelope,
                factor * scaled,
                products.reshape(len(matrix), projected.shape[1] ** 2),
            ]
        return np.hstack(features)

    def compute_kernel(
        self, left: np.ndarray, right: np.ndarray, dtype: type = np.float64
    ) -> np.ndarray:
        """Return the float64 kernel between the rows of `left` and `right`, from `dtype` terms."""
        kernel = np.zeros((len(left), len(right)))
        all_left_terms = self.compute_terms(left, dtype)
        all_right_terms = all_left_terms if left is right else self.compute_terms(right, dtype)
        for left_terms, right_terms in zip(all_left_terms, all_right_terms, strict=True):
            linear = left_terms.scaled @ right_terms.scaled.T
            for rows in iter_chunks(len(left), CACHE_CHUNK_ROWS):
                quadratic = (left_terms.projected[rows] @ right_terms.projected.T) ** 2
                envelopes = 2 * left_terms.envelope[rows] * right_terms.envelope.T
                kernel[rows] += (linear[rows] + quadratic + 0.5) * envelopes
        return kernel


def fit_expansion(
    matrix: np.ndarray,
    column_scale: np.ndarray,
    kernel_sum: KernelSum,
    max_components: int,
    speaker_count: int,
) -> KernelExpansion:
    """Return the expansion of `kernel_sum` between the rows of `matrix` × `column_scale`.

    Each kernel gets at most `max_components` components, and fewer if `speaker_count` is small.
    """
    scale = (column_scale / np.sqrt(kernel_sum.weights)[kernel_sum.groups]).astype(np.float32)
    center = matrix.mean(axis=0)
    component_count = min(max_components, speaker_count // SPEAKERS_PER_COMPONENT)
    sample = (matrix[subsample_evenly(np.arange(len(matrix)), MAX_PCA_ROWS)] - center) * scale
    axes = [
        _compute_principal_axes(sample[:, kernel_sum.groups == index], component_count)
        for index in range(len(kernel_sum.weights))
    ]
    return KernelExpansion(scale, center, kernel_sum, axes)


def _compute_principal_axes(matrix: np.ndarray, max_components: int) -> np.ndarray:
    """Return (columns, components) from the Gram matrix, as columns usually outnumber rows."""
    component_count = min(max_components, *matrix.shape)
    if not component_count:
        return np.zeros((matrix.shape[1], 0), np.float32)
    matrix = matrix.astype(float)
    eigenvalues, eigenvectors = scipy.linalg.eigh(
        matrix @ matrix.T, subset_by_index=(len(matrix) - component_count, len(matrix) - 1)
    )
    is_nonzero = eigenvalues > 1e-9 * eigenvalues[-1]
    axes = matrix.T @ eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
    return np.asarray(axes, np.float32)
