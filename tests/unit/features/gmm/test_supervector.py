"""KL supervectors from MAP-adapted means."""

from dataclasses import replace

import numpy as np
import pytest

from helpers.mixtures import (
    NO_WINDOWS,
    compute_reference_posteriors,
    draw_frames,
    make_random_ubm,
    to_frames,
)
from voxstate.features.gmm.statistics import collect_statistics
from voxstate.features.gmm.supervector import compute_kl_supervectors

RELEVANCE = 16


@pytest.mark.parametrize("iterations", [1, 5])
def test_supervectors_match_reference_map_adaptation(rng, iterations):
    ubm = make_random_ubm(rng)
    frames = draw_frames(ubm, rng, 300) + np.float32(0.7)
    means = ubm.means
    for _ in range(iterations):
        posteriors = compute_reference_posteriors(replace(ubm, means=means), frames)
        counts = posteriors.sum(axis=0)[:, None]
        means = (posteriors.T @ frames + RELEVANCE * ubm.means) / (counts + RELEVANCE)
    shifts = np.sqrt(ubm.weights[:, None] / ubm.variances) * (means - ubm.means)
    expected = np.append(shifts[:, :2], shifts[:, 2:])  # static dimensions come first

    recordings = [("a", to_frames(frames))]
    supervectors = compute_kl_supervectors(
        ubm,
        collect_statistics(ubm, recordings, **NO_WINDOWS),
        recordings,
        relevance=RELEVANCE,
        iterations=iterations,
        occupancy=False,
        **NO_WINDOWS,
    )
    np.testing.assert_allclose(supervectors.matrix[0], expected, atol=1e-4)
