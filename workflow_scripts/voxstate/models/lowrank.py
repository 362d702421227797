"""The Nyström approximation of kernel models, whose time and memory are linear in the row count."""

from collections.abc import Callable

import numpy as np
import scipy

from voxstate.core.chunks import iter_chunks
from voxstate.core.feature_matrix import factorize, get_group_indices
from voxstate.core.kernels import ROWS_PER_CHUNK, compute_gaussian_kernel, compute_squared_distances
from voxstate.core.speaker_weights import compute_shared_noise_variance

MIN_NOISE = 1e-4  # the normal equations square the condition number
FOLD_COUNT = 5


class NystromApproximation:
    """Randomly sampled landmark rows, and the squared distances of all rows to them."""

    def __init__(
        self,
        matrix: np.ndarray,
        landmark_count: int,
        seed: int,
        kernel: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    ) -> None:
        """Sample at most `landmark_count` rows of `matrix`, with `seed`.

        With a `kernel` function, the distance attributes hold its values, and widths are ignored.
        """
        permutation = np.random.default_rng(seed).permutation(len(matrix))
        self.landmarks = matrix[np.sort(permutation[:landmark_count])]
        self.is_kernel = kernel is not None
        compute_pairwise = kernel or compute_squared_distances
        self.landmark_distances = compute_pairwise(self.landmarks, self.landmarks)
        self.distances = np.empty((len(matrix), len(self.landmarks)), np.float32)
        for rows in iter_chunks(len(matrix), ROWS_PER_CHUNK):
            self.distances[rows] = compute_pairwise(matrix[rows], self.landmarks)

    def _compute_kernel(self, distances: np.ndarray, width: float) -> np.ndarray:
        distances = distances.astype(float)
        return distances if self.is_kernel else compute_gaussian_kernel(distances, width)

    def compute_feature_map(self, width: float) -> np.ndarray:
        """Return M such that the features k(x, landmarks) M approximate the kernel of `width`."""
        kernel = self._compute_kernel(self.landmark_distances, width)
        kernel[np.diag_indices_from(kernel)] += 1e-8 * len(kernel)
        factor = scipy.linalg.cholesky(kernel, overwrite_a=True, check_finite=False)
        return np.asarray(scipy.linalg.lapack.dtrtri(factor, overwrite_c=True)[0])

    def fit_regression(
        self, rows: np.ndarray, targets: np.ndarray, width: float, noise_variance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit a Gaussian process with `width` and `noise_variance` to the `rows` of `targets`.

        Return its weights (landmarks, outputs), and the matrix Q for which its predictive variance
        is 1 - kᵀ Q k. Variances are relative to the kernel's.
        """
        noise_variance = max(noise_variance, MIN_NOISE)
        identity = np.eye(len(self.landmarks))
        gram, moments = self._compute_normal_equations(rows, targets, width)
        feature_map = self.compute_feature_map(width)
        posterior = np.linalg.inv(feature_map.T @ gram @ feature_map + noise_variance * identity)
        variance_matrix = feature_map @ (identity - noise_variance * posterior) @ feature_map.T
        return feature_map @ (posterior @ (feature_map.T @ moments)), variance_matrix

    def fit_speaker_regression(
        self,
        targets: np.ndarray,
        speakers: np.ndarray,
        noise_variance: float,
        speaker_variance: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit a Gaussian process of width 1 and `noise_variance` to `targets`.

        Each of the `speakers` has a random offset of `speaker_variance`. Return the weights
        (landmarks, outputs), and scores (rows, outputs) from speaker-grouped cross-validation.
        """
        noise_variance = max(noise_variance, MIN_NOISE)
        speaker_codes = factorize(speakers)
        feature_map = self.compute_feature_map(1.0)
        sorted_rows = np.argsort(speaker_codes, kind="stable")
        fold_codes = speaker_codes[sorted_rows] % FOLD_COUNT
        rows_by_fold = [sorted_rows[indices] for indices in get_group_indices(fold_codes)]
        excess_noise = compute_shared_noise_variance(np.bincount(speaker_codes))
        variance_ratios = (speaker_variance / noise_variance + excess_noise)[speaker_codes]

        def compute_fold_equations(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self._compute_normal_equations(
                rows, targets, 1.0, speaker_codes, variance_ratios
            )

        def solve_weights(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
            precision = feature_map.T @ gram @ feature_map
            precision[np.diag_indices_from(precision)] += noise_variance
            return np.asarray(feature_map @ np.linalg.solve(precision, feature_map.T @ moments))

        gram = np.zeros_like(feature_map)
        moments = np.zeros((len(feature_map), targets.shape[1]))
        for rows in rows_by_fold:  # each fold's terms are recomputed below, to save memory
            fold_gram, fold_moments = compute_fold_equations(rows)
            gram += fold_gram
            moments += fold_moments

        validation_scores = np.empty_like(targets)
        for rows in rows_by_fold:
            fold_gram, fold_moments = compute_fold_equations(rows)
            np.subtract(gram, fold_gram, out=fold_gram)  # now that of the other folds
            fold_weights = solve_weights(fold_gram, moments - fold_moments)
            for chunk in iter_chunks(len(rows)):
                kernel = self._compute_kernel(self.distances[rows[chunk]], 1.0)
                validation_scores[rows[chunk]] = kernel @ fold_weights
        return solve_weights(gram, moments), validation_scores

    def _compute_normal_equations(
        self,
        rows: np.ndarray,
        targets: np.ndarray,
        width: float,
        speaker_codes: np.ndarray | None = None,
        variance_ratios: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return KᵀK and Kᵀy over `rows`, in which the rows of one speaker are adjacent.

        `variance_ratios` has, for every row, its speaker offset's variance over that of the noise.
        """
        landmark_count = len(self.landmarks)
        gram = np.zeros((landmark_count, landmark_count))
        moments = np.zeros((landmark_count, targets.shape[1]))
        for chunk in iter_chunks(len(rows), ROWS_PER_CHUNK):
            chunk_rows = rows[chunk]
            kernel = self._compute_kernel(self.distances[chunk_rows], width)
            chunk_targets = targets[chunk_rows]
            if speaker_codes is not None and variance_ratios is not None:
                sizes = np.bincount(factorize(speaker_codes[chunk_rows]))
                starts = np.cumsum(sizes) - sizes
                # Subtracting this fraction of a speaker's mean from their rows whitens the noise.
                fractions = 1 - 1 / np.sqrt(1 + sizes * variance_ratios[chunk_rows[starts]])
                for array in (kernel, chunk_targets):
                    speaker_means = np.add.reduceat(array, starts) / sizes[:, None]
                    array -= np.repeat(fractions[:, None] * speaker_means, sizes, axis=0)
            gram += kernel.T @ kernel
            moments += kernel.T @ chunk_targets
        return gram, moments
