"""The universal background model (UBM): a diagonal Gaussian mixture, trained by exact EM.

Array shapes use C for the number of components and D for the dimensions of a frame.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from voxstate.core.chunks import iter_chunks
from voxstate.core.errors import InputError
from voxstate.core.sharded import subsample_evenly
from voxstate.features.base import FRAMES, TRAINING_IDS, FeatureExtractor, TrainingIds
from voxstate.features.frames import FrameFiles
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only
from voxstate.runtime.progress import track_progress

if TYPE_CHECKING:
    from voxstate.config.schema import System

FRAMES_PER_CHUNK = 1024  # their posteriors fit in the CPU cache
VARIANCE_FLOOR = 1e-3  # as a fraction of the global variance
MIN_OCCUPANCY = 1.0  # in frames; a component with less keeps its mean and variance
# Smaller posteriors produce denormal floats, which slow a matrix product many times over.
LOG2_POSTERIOR_FLOOR = -58
# Initial EM iterations on a subsample, which together cost less than one pass over a large corpus.
WARMUP_ITERATIONS = 8
WARMUP_FRAMES_PER_COMPONENT = 200


@dataclass(frozen=True)
class Ubm:
    """A Gaussian mixture with diagonal covariances."""

    type_tag: ClassVar[str] = "ubm"

    weights: np.ndarray  # (C,)
    means: np.ndarray  # (C, D)
    variances: np.ndarray  # (C, D)

    @functools.cached_property
    def global_mean(self) -> np.ndarray:
        """(D,) the mixture's mean. Moments are centered on it to avoid float32 cancellation."""
        return np.asarray(self.weights @ self.means, np.float32)

    @functools.cached_property
    def _coefficients(self) -> np.ndarray:
        """(C, 2 + 2D) the linear map from a frame's moments to its base-2 log-likelihoods."""
        means = self.means - self.global_mean
        precisions = 1 / self.variances
        intercepts = np.log(self.weights) - 0.5 * np.sum(
            np.log(2 * np.pi * self.variances) + means**2 * precisions, axis=1
        )
        columns = [intercepts, means * precisions, -precisions / 2, np.zeros_like(intercepts)]
        return np.asarray(np.column_stack(columns) / np.log(2), np.float32)

    def iter_posteriors(self, frames: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Yield the posteriors, moments and total log-likelihood of each chunk of `frames`.

        Posteriors are (C, chunk). Moments are (chunk, 2 + 2D): [1, x, x², 1], with x centered on
        `global_mean`, in a buffer that the next chunk overwrites. Their last column pads the
        default width to 80, which BLAS multiplies faster than 79.
        """
        dimension_count = self.means.shape[1]
        buffer = np.ones((min(FRAMES_PER_CHUNK, len(frames)), 2 + 2 * dimension_count), np.float32)
        for rows in iter_chunks(len(frames), FRAMES_PER_CHUNK):
            centered = frames[rows] - self.global_mean
            moments = buffer[: len(centered)]
            moments[:, 1 : 1 + dimension_count] = centered
            moments[:, 1 + dimension_count : -1] = centered * centered
            # Softmax over the components, in place and in base 2.
            scores = self._coefficients @ moments.T
            max_scores = scores.max(axis=0)
            scores -= max_scores
            scores.clip(LOG2_POSTERIOR_FLOOR, 0, out=scores)
            posteriors = np.exp2(scores, out=scores)
            normalizers = posteriors.sum(axis=0)
            posteriors *= 1 / normalizers
            log_likelihood = np.log(2) * np.sum(max_scores + np.log2(normalizers), dtype=np.float64)
            yield posteriors, moments, log_likelihood


def run_em_step(ubm: Ubm, frames: np.ndarray, variance_floor: np.ndarray) -> tuple[Ubm, float]:
    """Return the updated model, and the mean log-likelihood of `frames` (frames, D) under `ubm`.

    `variance_floor` is the (D,) lower bound of the updated variances.
    """
    component_count, dimension_count = ubm.means.shape
    moment_sums = np.zeros((component_count, 2 + 2 * dimension_count))
    log_likelihood = 0.0
    for posteriors, moments, chunk_log_likelihood in ubm.iter_posteriors(frames):
        moment_sums += posteriors @ moments
        log_likelihood += chunk_log_likelihood
    counts = np.maximum(moment_sums[:, :1], 1e-8)
    first_moments, second_moments = np.hsplit(moment_sums[:, 1:-1] / counts, 2)
    variances = np.maximum(second_moments - first_moments**2, variance_floor)
    is_occupied = counts >= MIN_OCCUPANCY
    updated_ubm = Ubm(
        weights=counts[:, 0] / counts.sum(),
        means=np.where(is_occupied, first_moments + ubm.global_mean, ubm.means),
        variances=np.where(is_occupied, variances, ubm.variances),
    )
    return updated_ubm, log_likelihood / len(frames)


def train_ubm(frames: np.ndarray, *, components: int, iterations: int, seed: int) -> Ubm:
    """Return a UBM of `components` Gaussians after `iterations` of EM on `frames`.

    `frames` is (frames, D) float32. `seed` selects the subsample that initializes the model.
    """
    if len(frames) < 2 * components:
        raise InputError(
            f"A UBM of {components} components needs at least {2 * components} speech frames, "
            f"got {len(frames)}. Lower ubm.components."
        )
    rng = np.random.default_rng(seed)
    subsample_size = min(len(frames), WARMUP_FRAMES_PER_COMPONENT * components)
    subsample = frames[rng.choice(len(frames), subsample_size, replace=False)]
    global_variance = subsample.var(axis=0, dtype=np.float64) + 1e-8
    ubm = Ubm(
        weights=np.full(components, 1 / components),
        means=subsample[:components].astype(np.float64),
        variances=np.tile(global_variance, (components, 1)),
    )
    variance_floor = VARIANCE_FLOOR * global_variance
    for _ in range(WARMUP_ITERATIONS):
        ubm, _log_likelihood = run_em_step(ubm, subsample, variance_floor)
    for _ in track_progress(range(iterations), "EM iterations"):
        ubm, _log_likelihood = run_em_step(ubm, frames, variance_floor)
    return ubm


@planning_only
def estimate_alignment_resources(
    system: System, frame_count: float, pass_count: float
) -> resources.ResourceEstimate:
    """Return the resources to align `frame_count` frames `pass_count` times under `system`."""
    dimension_count = 3 * system.mfcc.cepstra
    operation_count = 10 * frame_count * dimension_count * system.ubm.components * pass_count
    loading = resources.estimate_matrix_pass(frame_count, dimension_count, 1)
    return loading + resources.estimate_matrix_products(operation_count)


class UbmTrainer(FeatureExtractor):
    """Stage that trains the UBM on a fold's MFCC frames."""

    apply_inputs = ()
    fit_inputs = (FRAMES, TRAINING_IDS)
    output_type = Ubm

    def fit(self, frames: FrameFiles, training_ids: TrainingIds) -> Ubm:
        """Return a UBM trained on at most `max_frames` of the `frames` of `training_ids`."""
        starts, frame_counts = frames.get_frame_spans(training_ids.ids)
        # Subsample in the order of the ids, so that the selection does not depend on the sharding.
        positions = subsample_evenly(np.arange(frame_counts.sum()), self.settings["max_frames"])
        end_positions = np.cumsum(frame_counts)
        offsets = starts + frame_counts - end_positions  # from a position to an index in the files
        frame_indices = offsets[np.searchsorted(end_positions, positions, "right")] + positions

        component_count = self.settings["components"]
        if frames_per_component := self.settings["frames_per_component"]:
            component_count = min(component_count, max(len(positions) // frames_per_component, 2))
        return train_ubm(
            frames.read_rows("values", frame_indices),
            components=component_count,
            iterations=self.settings["iterations"],
            seed=training_ids.seed,
        )

    @classmethod
    def get_settings(cls, system: System) -> dict[str, Any]:
        """Return the `ubm` settings of `system`."""
        return system.ubm.model_dump()

    @classmethod
    @planning_only
    def format_label(cls, system: System) -> str:
        """Return the number of components of `system`."""
        return str(system.ubm.components)

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text for the UBM of `system`."""
        qualifier = "up to " if system.ubm.frames_per_component else ""
        return f"a UBM of MFCCs with {qualifier}{system.ubm.components} components"

    @classmethod
    @planning_only
    def estimate_column_count(cls, system: System) -> int:
        """Return C * D, the dimension of a supervector under `system`."""
        return system.ubm.components * 3 * system.mfcc.cepstra

    @classmethod
    @planning_only
    def estimate_fit_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources to train the UBM of `system` on audio of `size`."""
        frame_count = min(size.frame_count, system.ubm.max_frames)
        return estimate_alignment_resources(system, frame_count, system.ubm.iterations)
