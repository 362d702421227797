"""EM training of the universal background model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture

from helpers.mixtures import draw_frames, make_random_ubm
from voxstate.core.errors import InputError
from voxstate.features.gmm.ubm import run_em_step, train_ubm


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_em_steps_match_scikit_learn(rng):
    frames = draw_frames(make_random_ubm(rng), rng, 5000)
    ubm = make_random_ubm(rng)
    reference = GaussianMixture(
        n_components=4,
        covariance_type="diag",
        max_iter=5,
        tol=0,
        reg_covar=0,
        weights_init=ubm.weights,
        means_init=ubm.means,
        precisions_init=1 / ubm.variances,
    )
    reference.fit(frames.astype(float))
    for _ in range(5):
        ubm, log_likelihood = run_em_step(ubm, frames, variance_floor=np.zeros(6))
    np.testing.assert_allclose(ubm.weights, reference.weights_, atol=1e-4)
    np.testing.assert_allclose(ubm.means, reference.means_, atol=1e-3)
    np.testing.assert_allclose(ubm.variances, reference.covariances_, rtol=2e-3)
    assert log_likelihood == pytest.approx(reference.lower_bound_, abs=1e-3)


@given(st.integers(0, 10**6))
def test_em_step_increases_log_likelihood(seed):
    rng = np.random.default_rng(seed)
    frames = draw_frames(make_random_ubm(rng), rng, 1500)
    ubm = make_random_ubm(rng)
    history = []
    for _ in range(6):
        ubm, log_likelihood = run_em_step(ubm, frames, variance_floor=np.full(6, 1e-3))
        history.append(log_likelihood)
    assert (np.diff(history) > -1e-5 * np.abs(history[1:])).all()
    assert history[-1] > history[0]


def test_train_ubm_rejects_too_few_frames():
    with pytest.raises(InputError, match="Lower ubm.components"):
        train_ubm(np.zeros((5, 2), "f4"), components=8, iterations=1, seed=0)
