"""The kernel weight of each feature group, learned by leave-one-speaker-out cross-validation.

The covariance is exp(-Σ weight_g × distance_g) + noise × I + speaker × [same speaker]. The last
term is a random speaker effect, so that many recordings of one speaker count for little more than
one. The validation errors and their gradient have a closed form in the inverse covariance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from voxstate.core.feature_matrix import factorize
from voxstate.core.kernels import (
    CACHE_CHUNK_ROWS,
    compute_gaussian_kernel,
    compute_squared_distances,
)
from voxstate.core.speaker_weights import cap_recording_counts, compute_shared_noise_variance

PRIOR_TOTAL_WEIGHT = 0.3
PRIOR_NOISE = 0.25
PRIOR_SPEAKER_VARIANCE = 0.03
PRIOR_SD_SHARED = 0.5  # of the logs of the three values above
PRIOR_SD_SOURCE = 1.0  # of a log weight that the feature groups of one source share
PRIOR_SD_GROUP = 0.5  # of a feature group's log weight around that of its source
MAX_ITERATIONS = 15


@dataclass(frozen=True)
class KernelWeights:
    """The learned hyperparameters of the covariance."""

    group_weights: np.ndarray  # (feature groups,) for squared distances with a mean of 1
    noise_variance: float
    speaker_variance: float


class SpeakerBlocks:
    """The row indices of each speaker, stacked by row count for batched linear algebra."""

    def __init__(self, speakers: np.ndarray) -> None:
        speaker_codes = factorize(speakers)
        self.row_counts = np.bincount(speaker_codes)  # (speakers,)
        sorted_rows = np.argsort(speaker_codes, kind="stable")
        sorted_row_counts = self.row_counts[speaker_codes[sorted_rows]]
        self.row_stacks = [  # each (speakers, row count)
            sorted_rows[sorted_row_counts == row_count].reshape(-1, row_count)
            for row_count in np.unique(self.row_counts)
        ]
        self.excess_noise = compute_shared_noise_variance(self.row_counts)[speaker_codes]  # (rows,)
        weight_per_row = cap_recording_counts(self.row_counts) / self.row_counts
        self.row_weights = weight_per_row[speaker_codes, None]  # (rows, 1)

    def iter_blocks(self) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]]:
        """Yield each row stack, and the index of its diagonal blocks in a (rows, rows) matrix."""
        return ((rows, (rows[:, :, None], rows[:, None])) for rows in self.row_stacks)


def invert_covariance(
    kernel: np.ndarray,
    speaker_blocks: SpeakerBlocks,
    noise_variance: float,
    speaker_variance: float,
) -> np.ndarray:
    """Return the inverse covariance, and overwrite `kernel`.

    The covariance adds `noise_variance` to the diagonal of `kernel`, and `speaker_variance` to its
    `speaker_blocks`.
    """
    kernel[np.diag_indices_from(kernel)] += noise_variance
    for rows, block_index in speaker_blocks.iter_blocks():
        excess_noise = speaker_blocks.excess_noise[rows, None]
        kernel[block_index] += speaker_variance + noise_variance * excess_noise
    return invert_positive_definite(kernel)


def invert_positive_definite(matrix: np.ndarray) -> np.ndarray:
    """Return the inverse of the symmetric positive definite `matrix`, which is overwritten."""
    factor = scipy.linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False)
    inverse: np.ndarray = scipy.linalg.lapack.dpotri(factor, overwrite_c=True)[0].T
    # LAPACK fills one triangle. It is mirrored in chunks, as a full transpose would miss the cache.
    for start in range(0, len(inverse), CACHE_CHUNK_ROWS):
        stop = start + CACHE_CHUNK_ROWS
        chunk = slice(start, stop)
        inverse[chunk, stop:] = inverse[stop:, chunk].T
        inverse[chunk, chunk] += np.tril(inverse[chunk, chunk], -1).T
    return inverse


def solve_by_speaker(
    inverse: np.ndarray, speaker_blocks: SpeakerBlocks, values: np.ndarray
) -> np.ndarray:
    """Solve each of the `speaker_blocks` of `inverse` against its rows of `values`.

    With `values` = `inverse` @ targets, the result is the leave-one-speaker-out residuals.
    """
    solution = np.empty_like(values)
    for rows, block_index in speaker_blocks.iter_blocks():
        blocks = inverse[block_index]
        block_values = values[rows]
        block_solution = np.linalg.solve(blocks, block_values)
        solution[rows] = block_solution
    return solution


def compute_validation_loss(
    log_parameters: np.ndarray,
    distances: np.ndarray,
    targets: np.ndarray,
    speaker_blocks: SpeakerBlocks,
) -> tuple[float, np.ndarray]:
    """Return the log of the leave-one-speaker-out squared error, and its gradient.

    Args:
        log_parameters: The logs of (group weights..., noise variance, speaker variance).
        distances: (feature groups, rows, rows) squared distances.
        targets: (rows, outputs), centered.
        speaker_blocks: The speakers of the rows.
    """
    parameters = np.exp(log_parameters)
    group_weights = parameters[:-2].astype(distances.dtype)
    noise_variance, speaker_variance = parameters[-2:]
    kernel = compute_gaussian_kernel(np.tensordot(group_weights, distances, 1), 1.0)
    inverse = invert_covariance(
        kernel.astype(np.float64), speaker_blocks, noise_variance, speaker_variance
    )
    dual_coefficients = inverse @ targets
    residuals = solve_by_speaker(inverse, speaker_blocks, dual_coefficients)
    squared_error = np.sum(speaker_blocks.row_weights * residuals**2) + 1e-12

    # Backpropagate to the covariance. Its gradient is a sum of outer products: one pair of factors
    # for each speaker's block of the inverse, and one for the dual coefficients.
    residual_gradient = 2 * speaker_blocks.row_weights * residuals / squared_error
    dual_gradient = solve_by_speaker(inverse, speaker_blocks, residual_gradient)
    factors = np.hstack([dual_gradient, residuals])
    speaker_factors = np.concatenate(
        [factors[rows].mT @ inverse[rows] for rows in speaker_blocks.row_stacks]
    )
    output_count = targets.shape[1]
    left_factors = np.vstack(
        [speaker_factors[:, :output_count].reshape(-1, len(inverse)), -dual_gradient.T @ inverse]
    )
    right_factors = np.vstack(
        [speaker_factors[:, output_count:].reshape(-1, len(inverse)), dual_coefficients.T]
    )
    covariance_gradient = left_factors.T @ right_factors

    block_sums = np.empty(len(inverse))  # of each row, within its speaker's block
    for rows, block_index in speaker_blocks.iter_blocks():
        block_sums[rows] = covariance_gradient[block_index].sum(axis=2)
    weight_gradient = -np.tensordot(
        distances, np.multiply(covariance_gradient, kernel, out=kernel), 2
    )
    noise_gradient = np.trace(covariance_gradient) + block_sums @ speaker_blocks.excess_noise
    gradient = [*weight_gradient, noise_gradient, block_sums.sum()]
    return float(np.log(squared_error)), parameters * gradient


def _build_prior(source_codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (mean, basis): the log parameters are mean + basis @ z, with z standard normal."""
    group_count = len(source_codes)
    group_weights = np.full(group_count, PRIOR_TOTAL_WEIGHT / group_count)
    mean = np.log([*group_weights, PRIOR_NOISE, PRIOR_SPEAKER_VARIANCE])
    source_indicators = np.eye(source_codes.max() + 1)[source_codes]
    centered_indicators = source_indicators - source_indicators.mean(axis=0)
    basis = np.zeros((group_count + 2, group_count + 3 + source_indicators.shape[1]))
    basis[:group_count, :group_count] = PRIOR_SD_GROUP * np.eye(group_count)
    basis[:group_count, group_count] = PRIOR_SD_SHARED  # the total weight
    basis[group_count, group_count + 1] = PRIOR_SD_SHARED  # the noise variance
    basis[group_count + 1, group_count + 2] = PRIOR_SD_SHARED  # the speaker variance
    basis[:group_count, group_count + 3 :] = PRIOR_SD_SOURCE * centered_indicators
    return mean, basis


def learn_kernel_weights(
    group_matrices: list[np.ndarray],
    source_codes: np.ndarray,
    targets: np.ndarray,
    speakers: np.ndarray,
) -> KernelWeights:
    """Return the weights that minimize the leave-one-speaker-out error plus a prior's penalty.

    The prior favors equal weights, and its influence falls as the number of speakers grows.

    Args:
        group_matrices: Each feature group's (rows, columns), with a mean squared distance of 1.
        source_codes: (feature groups,). Groups with the same code have correlated weights, since
            few speakers suffice to estimate one shared factor.
        targets: (rows, outputs), centered.
        speakers: (rows,).
    """
    distances = np.empty((len(group_matrices), len(targets), len(targets)), np.float32)
    for group, matrix in enumerate(group_matrices):
        centered = np.asarray(matrix - matrix.mean(axis=0), np.float32)
        distances[group] = compute_squared_distances(centered, centered, np.float32)
    speaker_blocks = SpeakerBlocks(speakers)
    prior_mean, prior_basis = _build_prior(source_codes)
    # Half of an effective sample size between the number of speakers and that of recordings.
    row_counts = speaker_blocks.row_counts
    loss_weight = np.sqrt(len(row_counts) * cap_recording_counts(row_counts).sum()) / 2

    def compute_objective(latent: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = compute_validation_loss(
            prior_mean + prior_basis @ latent, distances, targets, speaker_blocks
        )
        objective = loss_weight * loss + latent @ latent / 2
        return objective, loss_weight * prior_basis.T @ gradient + latent

    latent_count = prior_basis.shape[1]
    solution = scipy.optimize.minimize(
        compute_objective,
        np.zeros(latent_count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-6, 6)] * latent_count,
        options={"maxiter": MAX_ITERATIONS, "ftol": 1e-5},
    )
    parameters = np.exp(prior_mean + prior_basis @ solution.x)
    return KernelWeights(
        group_weights=parameters[:-2],
        noise_variance=float(parameters[-2]),
        speaker_variance=float(parameters[-1]),
    )
