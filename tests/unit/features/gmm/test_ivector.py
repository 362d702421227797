"""Training of the total variability matrix, and i-vector extraction."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from helpers.mixtures import (
    NO_WINDOWS,
    draw_frames,
    make_random_ubm,
    simulate_statistics,
    to_frames,
)
from voxstate.core.errors import InputError
from voxstate.features.gmm import ivector, ubm
from voxstate.features.gmm.statistics import collect_statistics


@given(st.integers(0, 10**6))
def test_em_step_increases_log_likelihood(seed):
    _, statistics = simulate_statistics(np.random.default_rng(seed), 40)
    model = ivector.initialize_model(statistics, 4, seed)
    history = []
    for _ in range(6):
        model, log_likelihood = ivector.run_em_step(model, statistics)
        history.append(log_likelihood)
    assert (np.diff(history) > -1e-5 * np.abs(history[1:])).all()
    assert history[-1] > history[0]


def test_ivectors_are_finite_with_empty_ubm_component(rng):
    gmm = make_random_ubm(rng)
    frames = draw_frames(gmm, rng, 500)
    gmm.means[0] += 1000
    gmm, log_likelihood = ubm.run_em_step(gmm, frames, variance_floor=np.full(6, 1e-3))
    recordings = [(str(index), to_frames(frames[index::5])) for index in range(5)]
    statistics = collect_statistics(gmm, recordings, **NO_WINDOWS)
    model = ivector.train_total_variability(statistics, rank=10, iterations=3, seed=0)
    assert np.isfinite(log_likelihood)
    assert np.isfinite(gmm.variances).all()
    assert np.isfinite(model.extract_ivectors(statistics).matrix).all()


def test_training_rejects_rank_above_supervector_size(rng):
    _, statistics = simulate_statistics(rng, 5)
    with pytest.raises(InputError, match="only 30 dimensions"):
        ivector.train_total_variability(statistics, rank=31, iterations=1, seed=0)


@pytest.mark.parametrize("rank", [3, 4])  # LAPACK packs odd and even sizes differently
def test_batched_extraction_and_em_match_reference_loops(rng, rank):
    matrix, statistics = simulate_statistics(rng, ivector.SEGMENTS_PER_CHUNK + 20, rank=rank)
    means = []
    moments = []
    for counts, sums in zip(statistics.counts, statistics.sums, strict=True):
        products = (count * block.T @ block for count, block in zip(counts, matrix, strict=True))
        precision = np.eye(rank) + sum(products)
        mean = np.linalg.solve(precision, np.einsum("cdr,cd->r", matrix, sums))
        means.append(mean)
        moments.append(np.linalg.inv(precision) + np.outer(mean, mean))
    model = ivector.TotalVariability(matrix.astype("f4"))
    np.testing.assert_allclose(model.extract_ivectors(statistics).matrix, means, atol=1e-4)

    second_moments = np.einsum("sc,sij->cij", statistics.counts, moments)
    cross_moments = np.einsum("scd,sr->cdr", statistics.sums, means)
    prior_factor = np.linalg.cholesky(np.mean(moments, axis=0))
    expected = cross_moments @ np.linalg.inv(second_moments) @ prior_factor
    updated_model, _ = ivector.run_em_step(model, statistics)
    np.testing.assert_allclose(updated_model.matrix, expected, atol=1e-4)


def test_training_recovers_simulated_subspace(rng):
    matrix, statistics = simulate_statistics(rng, 800)
    model = ivector.train_total_variability(statistics, rank=3, iterations=5, seed=0)
    expected = matrix.reshape(-1, 3)
    actual = model.matrix.reshape(-1, 3)
    assert np.degrees(scipy.linalg.subspace_angles(expected, actual)).max() < 3
    assert np.linalg.norm(actual) == pytest.approx(np.linalg.norm(expected), rel=0.1)
