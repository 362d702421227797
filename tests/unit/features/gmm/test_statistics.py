"""Baum-Welch statistics of overlapping windows."""

import numpy as np

from helpers.mixtures import compute_reference_posteriors, draw_frames, make_random_ubm, to_frames
from voxstate.features.gmm.statistics import collect_statistics


def test_window_statistics_match_separate_alignment(rng):
    ubm = make_random_ubm(rng)
    frames = draw_frames(ubm, rng, 1000)
    recordings = [("long", to_frames(frames)), ("short", to_frames(frames[:100]))]
    statistics = collect_statistics(ubm, recordings, window=4, hop=1.5)
    assert statistics.ids.tolist() == ["long"] * 5 + ["short"]
    windows = [frames[start : start + 400] for start in range(0, 601, 150)] + [frames[:100]]
    for window, counts, sums in zip(windows, statistics.counts, statistics.sums, strict=True):
        posteriors = compute_reference_posteriors(ubm, window)
        deviations = (window[:, None] - ubm.means) / np.sqrt(ubm.variances)
        np.testing.assert_allclose(counts, posteriors.sum(axis=0), atol=1e-2)
        np.testing.assert_allclose(sums, np.einsum("fc,fcd->cd", posteriors, deviations), atol=1e-2)
