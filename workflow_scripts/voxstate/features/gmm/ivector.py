"""The total variability model: T by exact EM with minimum divergence, and i-vectors.

Statistics are whitened by the UBM, so for one segment with counts n and sums f the posterior
has precision L = I + Σ n_c T_cᵀ T_c and mean w = L⁻¹ Tᵀ f. Symmetric R × R matrices are stored in
LAPACK's rectangular full packed format, which halves the two largest matrix products.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy
from scipy.linalg import blas, lapack

from voxstate.core.chunks import iter_chunks
from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.core.sharded import ShardedReader, subsample_evenly
from voxstate.features.base import TRAINING_IDS, FeatureExtractor, TrainingIds
from voxstate.features.gmm.statistics import BaumWelchStatistics, estimate_segment_count
from voxstate.features.gmm.ubm import UbmTrainer
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only
from voxstate.runtime.progress import track_progress

if TYPE_CHECKING:
    from voxstate.config.schema import System

SEGMENTS_PER_CHUNK = 256


@dataclass(frozen=True)
class TotalVariability:
    """The total variability matrix T."""

    type_tag: ClassVar[str] = "total_variability"

    matrix: np.ndarray  # (C, D, R) float32, in units of the UBM's s.d.

    @property
    def rank(self) -> int:
        """R, the dimension of an i-vector."""
        return int(self.matrix.shape[2])

    def compute_packed_products(self) -> np.ndarray:
        """Return the packed T_cᵀ T_c of each component, as (C, R (R + 1) / 2)."""
        return np.stack([_pack_symmetric(block.T @ block) for block in self.matrix])

    def iter_linear_systems(
        self, statistics: BaumWelchStatistics
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield the row slice, packed L and (chunk, R) Tᵀ f of each chunk of `statistics`.

        L is (chunk, R (R + 1) / 2), in a buffer that the next chunk overwrites.
        """
        segment_count = len(statistics.ids)
        products = self.compute_packed_products()
        chunk_size = min(SEGMENTS_PER_CHUNK, segment_count)
        buffer = np.empty((chunk_size, products.shape[1]), products.dtype)
        diagonal_indices = _get_packed_diagonal_indices(self.rank)
        for rows in iter_chunks(segment_count, SEGMENTS_PER_CHUNK):
            counts = statistics.counts[rows]
            precisions = np.matmul(counts, products, out=buffer[: len(counts)])
            precisions[:, diagonal_indices] += 1
            sums = statistics.sums[rows].reshape(len(counts), -1)
            yield rows, precisions, sums @ self.matrix.reshape(-1, self.rank)

    def extract_ivectors(self, statistics: BaumWelchStatistics) -> FeatureMatrix:
        """Return the (S, R) posterior means of the segments of `statistics`."""
        ivectors = np.empty((len(statistics.ids), self.rank), np.float32)
        for rows, precisions, projections in self.iter_linear_systems(statistics):
            ivectors[rows] = _solve_in_place(precisions, projections)
        return FeatureMatrix.from_matrix(statistics.ids, ivectors, "ivector")


def _pack_symmetric(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(lapack.strttf(matrix.T, uplo="L")[0])


def _unpack_symmetric(packed: np.ndarray, rank: int) -> np.ndarray:
    """Return the full float64 matrix of `packed`."""
    lower = np.tril(lapack.stfttr(rank, packed, uplo="L")[0])
    return np.asarray(lower + np.tril(lower, -1).T, np.float64)


def _get_packed_diagonal_indices(rank: int) -> np.ndarray:
    return np.flatnonzero(_pack_symmetric(np.eye(rank, dtype=np.float32)))


def _solve_in_place(precisions: np.ndarray, projections: np.ndarray) -> np.ndarray:
    """Return the (chunk, R) solutions. Each packed precision becomes its Cholesky factor."""
    rank = projections.shape[1]
    means = np.empty_like(projections)
    for row, packed in enumerate(precisions):
        _, status = lapack.spftrf(rank, packed, uplo="L", overwrite_a=True)
        if status:
            raise FloatingPointError(
                f"An i-vector's precision matrix is not positive definite (spftrf info={status})."
            )
        solution, _ = lapack.spftrs(rank, packed, projections[row, :, None], uplo="L")
        means[row] = solution[:, 0]
    return means


def run_em_step(
    model: TotalVariability, statistics: BaumWelchStatistics
) -> tuple[TotalVariability, float]:
    """Return the updated model, and the log-likelihood of `statistics` under `model`.

    The log-likelihood is the mean over segments, up to a constant.
    """
    component_count, _, rank = model.matrix.shape
    segment_count = len(statistics.ids)
    diagonal_indices = _get_packed_diagonal_indices(rank)

    # E step. An extra column of ones accumulates the unweighted moment for minimum divergence.
    weights = np.column_stack([statistics.counts, np.ones(segment_count, np.float32)])
    second_moments = np.zeros((component_count + 1, rank * (rank + 1) // 2), np.float32)
    ivectors = np.empty((segment_count, rank), np.float32)
    log_likelihood = 0.0
    # Each row of `buffer` holds L, then its Cholesky factor, then the moment L⁻¹ + w wᵀ.
    for rows, buffer, projections in model.iter_linear_systems(statistics):
        means = _solve_in_place(buffer, projections)
        ivectors[rows] = means
        log_likelihood += np.sum(means * projections, dtype=np.float64) / 2
        log_likelihood -= np.log(buffer[:, diagonal_indices]).sum(dtype=np.float64)
        for packed, mean in zip(buffer, means, strict=True):
            lapack.spftri(rank, packed, uplo="L", overwrite_a=True)
            lapack.ssfrk(rank, 1, 1.0, mean[:, None], 1.0, packed, uplo="L", overwrite_c=True)
        # second_moments += weights[rows].T @ buffer, without a temporary array of that size
        blas.sgemm(
            1, buffer.T, weights[rows].T, 1, second_moments.T, trans_b=True, overwrite_c=True
        )
    cross_moments = statistics.sums.reshape(segment_count, -1).T @ ivectors
    cross_moments = cross_moments.reshape(model.matrix.shape)

    # M step. An unoccupied component keeps its block of T.
    matrix = model.matrix.astype(np.float64)
    for component in np.flatnonzero(statistics.counts.sum(axis=0) > 1e-3):
        factor = scipy.linalg.cho_factor(_unpack_symmetric(second_moments[component], rank))
        matrix[component] = scipy.linalg.cho_solve(factor, cross_moments[component].T).T

    # Minimum divergence: transform T so that the i-vectors' second moment becomes the identity.
    prior_factor = np.linalg.cholesky(_unpack_symmetric(second_moments[-1], rank) / segment_count)
    matrix = (matrix.reshape(-1, rank) @ prior_factor).reshape(matrix.shape)
    return TotalVariability(matrix.astype(np.float32)), float(log_likelihood / segment_count)


def initialize_model(statistics: BaumWelchStatistics, rank: int, seed: int) -> TotalVariability:
    """Return the top `rank` directions of `statistics`, by a randomized SVD with `seed`.

    EM needs few iterations from this start.
    """
    segment_count, component_count, dimension_count = statistics.sums.shape
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(segment_count)[: max(20 * rank, 2000)])
    scaled_sums = statistics.sums[rows] / np.sqrt(statistics.counts[rows] + 1)[..., None]
    scaled_sums = scaled_sums.reshape(len(rows), -1)
    sketch = scaled_sums @ (scaled_sums.T @ rng.standard_normal((len(rows), rank), np.float32))
    basis, _ = scipy.linalg.qr(sketch, mode="economic", check_finite=False)
    directions = np.zeros((component_count * dimension_count, rank), np.float32)
    directions[:, : basis.shape[1]] = scaled_sums.T @ basis / np.sqrt(len(rows))
    directions += 1e-3 * rng.standard_normal(directions.shape, np.float32)
    count_scales = np.sqrt(statistics.counts.mean(axis=0) + 1)[:, None, None]
    matrix = directions.reshape(component_count, dimension_count, rank) / count_scales
    return TotalVariability(matrix)


def train_total_variability(
    statistics: BaumWelchStatistics, *, rank: int, iterations: int, seed: int
) -> TotalVariability:
    """Return T of `rank` after `iterations` of EM on `statistics`, initialized with `seed`.

    `rank` may exceed the number of segments: EM shrinks the excess directions to zero.
    """
    _, component_count, dimension_count = statistics.sums.shape
    supervector_size = component_count * dimension_count
    if rank > supervector_size:
        raise InputError(
            f"ivector.rank is {rank}, but a supervector has only {supervector_size} dimensions. "
            "Lower ivector.rank, or raise ubm.components."
        )
    model = initialize_model(statistics, rank, seed)
    for _ in track_progress(range(iterations), "EM iterations"):
        model, _log_likelihood = run_em_step(model, statistics)
    return model


@planning_only
def estimate_posterior_resources(
    system: System, segment_count: float, pass_count: int
) -> resources.ResourceEstimate:
    """Return the resources for `pass_count` E steps on `segment_count` segments under `system`."""
    component_count = system.ubm.components
    rank = system.ivector.rank
    supervector_size = UbmTrainer.estimate_column_count(system)
    operations_per_segment = rank * (2 * component_count * rank + rank**2 + 4 * supervector_size)
    buffer_megabytes = 1e-5 * (component_count + SEGMENTS_PER_CHUNK) * rank**2
    products = resources.estimate_matrix_products(
        segment_count * pass_count * operations_per_segment, buffer_megabytes
    )
    return resources.estimate_matrix_pass(segment_count, supervector_size, 2) + products


class TMatrixTrainer(FeatureExtractor):
    """Stage that trains T on a fold's Baum-Welch statistics."""

    apply_inputs = ()
    fit_inputs = ("statistics", TRAINING_IDS)
    output_type = TotalVariability

    def fit(self, statistics: ShardedReader, training_ids: TrainingIds) -> TotalVariability:
        """Return T trained on at most `max_segments` of the `statistics` of `training_ids`."""
        max_segments = self.settings["max_segments"]
        segments = statistics.get_global_indices(training_ids.ids)
        row_indices = subsample_evenly(segments.matrix[:, 0], max_segments)
        training_statistics = BaumWelchStatistics(
            ids=subsample_evenly(segments.ids, max_segments),
            counts=statistics.read_rows("counts", row_indices),
            sums=statistics.read_rows("sums", row_indices),
        )
        return train_total_variability(
            training_statistics,
            rank=self.settings["rank"],
            iterations=self.settings["iterations"],
            seed=training_ids.seed,
        )

    @classmethod
    def get_settings(cls, system: System) -> dict[str, Any]:
        """Return the `ivector` settings of `system`."""
        return system.ivector.model_dump()

    @classmethod
    @planning_only
    def format_label(cls, system: System) -> str:
        """Return the i-vector rank of `system`."""
        return f"-rank{system.ivector.rank}"

    @classmethod
    @planning_only
    def estimate_fit_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources to train the T of `system` on audio of `size`."""
        segment_count = min(estimate_segment_count(system, size), system.ivector.max_segments)
        return estimate_posterior_resources(system, segment_count, system.ivector.iterations)


class IVectorFeatureExtractor(FeatureExtractor):
    """Extractor of i-vectors."""

    apply_inputs = ("t_matrix", "statistics")
    has_windows = True

    def apply(self, t_matrix: TotalVariability, statistics: BaumWelchStatistics) -> FeatureMatrix:
        """Return the i-vector under `t_matrix` of each segment of `statistics`."""
        expected_shape = (*statistics.sums.shape[1:], t_matrix.matrix.shape[-1])
        if t_matrix.matrix.shape != expected_shape:
            raise InputError(
                f"t_matrix has shape {t_matrix.matrix.shape}, but the UBM requires "
                f"{expected_shape}: (components, dimensions, rank)."
            )
        return t_matrix.extract_ivectors(statistics)

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text for the i-vectors of `system`."""
        return f"i-vectors of rank {system.ivector.rank} from {UbmTrainer.describe_method(system)}"

    @classmethod
    @planning_only
    def estimate_column_count(cls, system: System) -> int:
        """Return the i-vector rank of `system`."""
        return system.ivector.rank

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources for the i-vectors of `system` on audio of `size`."""
        segment_count = estimate_segment_count(system, size)
        return estimate_posterior_resources(system, segment_count, pass_count=1)
