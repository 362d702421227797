"""MFCCs and deltas, compared with python_speech_features."""

import numpy as np
import python_speech_features

from voxstate.features.gmm.mfcc import compute_deltas, compute_mfcc_frames


def test_deltas_match_python_speech_features(rng):
    frames = rng.normal(size=(30, 4))
    expected = python_speech_features.delta(frames, 2)
    np.testing.assert_allclose(compute_deltas(frames), expected, atol=1e-12)


def test_mfccs_match_python_speech_features(rng):
    # Every frame counts as speech, and the frames span several chunks.
    noise = rng.normal(size=21 * 8000).astype("f4")
    actual = compute_mfcc_frames(
        noise, 8000, cepstra=13, filters=26, frame_ms=25, hop_ms=10, remove_mean=False
    ).values
    expected = python_speech_features.mfcc(noise, 8000, nfft=256, winfunc=np.hamming)[: len(actual)]
    np.testing.assert_allclose(actual[:, 1:13], expected[:, 1:], atol=0.5)  # allows for the dither
    np.testing.assert_allclose(np.diff(actual[:, 0]), np.diff(expected[:, 0]), atol=0.01)
