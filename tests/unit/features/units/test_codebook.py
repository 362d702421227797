"""Patch extraction, PCA and spherical k-means."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from voxstate.features.units.codebook import (
    TAPS,
    compute_principal_axes,
    extract_patches,
    train_codebook,
)


@given(st.integers(1, 40), st.integers(1, 3), st.integers(1, 3))
def test_extract_patches_matches_reference_loop(frame_count, pool_size, hop):
    track = np.random.default_rng(frame_count).normal(size=(frame_count, 2))

    def compute_tap(start):
        return sum(track[np.clip(start + step, 0, frame_count - 1)] for step in range(pool_size))

    expected = [
        np.concatenate([compute_tap(center + pool_size * (tap - TAPS // 2)) for tap in range(TAPS)])
        for center in range(0, frame_count, hop)
    ]
    np.testing.assert_allclose(extract_patches(track, pool_size, hop), expected)


def test_principal_axes_match_scikit_learn(rng):
    rows = rng.normal(size=(500, 6)) @ rng.normal(size=(6, 6)) + 3
    axes, variances = compute_principal_axes(rows, 3)
    reference = PCA(3).fit(rows)
    np.testing.assert_allclose(abs(reference.components_ @ axes), np.eye(3)[::-1], atol=1e-8)
    np.testing.assert_allclose(variances[::-1], reference.explained_variance_, rtol=3e-3)


def test_codebook_clusters_are_pure_regardless_of_scale(rng):
    prototypes = rng.normal(size=(3, 20))
    labels = rng.integers(6, size=3000)
    patches = np.vstack([prototypes, -prototypes])[labels] * rng.uniform(1, 8, (3000, 1))
    patches = (patches + rng.normal(0, 0.3, patches.shape)).astype("f4")
    codebook = train_codebook(patches, centroid_count=30, dimension_count=8, rng=rng)
    assignments = codebook.compute_cosines(patches).argmax(axis=1)
    assert all(len(set(labels[assignments == cluster])) == 1 for cluster in set(assignments))
    np.testing.assert_allclose(codebook.compute_activations(patches).std(axis=0), 1, atol=1e-3)
