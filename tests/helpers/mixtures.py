"""Random Gaussian mixtures, data drawn from them, and reference posteriors."""

import numpy as np
import scipy.stats

from voxstate.features.frames import Frames
from voxstate.features.gmm.statistics import BaumWelchStatistics
from voxstate.features.gmm.ubm import Ubm

NO_WINDOWS = {"window": None, "hop": 0}


def make_random_ubm(rng, component_count=4, dimension_count=6):
    """Return a mixture with random parameters."""
    shape = (component_count, dimension_count)
    return Ubm(
        weights=rng.dirichlet([5] * component_count),
        means=rng.normal(5, 2, shape),
        variances=rng.uniform(0.5, 2, shape),
    )


def draw_frames(ubm, rng, frame_count):
    """Return (`frame_count`, dimensions) samples of `ubm`."""
    components = rng.choice(len(ubm.weights), frame_count, p=ubm.weights)
    return rng.normal(ubm.means[components], np.sqrt(ubm.variances[components])).astype(np.float32)


def to_frames(values):
    """Return `values` as the frames of a recording without pauses, at 100 frames per second."""
    return Frames(values, np.arange(len(values), dtype=np.float32) / 100, len(values) / 100)


def compute_reference_posteriors(ubm, frames):
    """Return the (frames, components) posteriors of `frames` under `ubm`, by Bayes' rule."""
    densities = scipy.stats.norm.pdf(frames[:, None], ubm.means, np.sqrt(ubm.variances))
    likelihoods = densities.prod(axis=2)
    return likelihoods * ubm.weights / (likelihoods @ ubm.weights)[:, None]


def simulate_statistics(rng, segment_count, component_count=6, dimension_count=5, rank=3):
    """Return a random T matrix, and Baum-Welch statistics drawn from its model."""
    matrix = rng.normal(0, 0.5, (component_count, dimension_count, rank))
    counts = rng.uniform(2, 40, (segment_count, component_count, 1))
    shifts = np.einsum("cdr,sr->scd", matrix, rng.normal(size=(segment_count, rank)))
    sums = counts * shifts + np.sqrt(counts) * rng.normal(size=shifts.shape)
    return matrix, BaumWelchStatistics(
        ids=np.arange(segment_count).astype(str),
        counts=counts[..., 0].astype("f4"),
        sums=sums.astype("f4"),
    )
