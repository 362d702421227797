"""The NumPy forward pass of Silero VAD."""

import numpy as np
import pytest

from helpers.audio_files import synthesize_sentence
from voxstate.audio import voice_activity

# Every eighth output of silero_vad.onnx of silero-vad 6.3, under ONNX Runtime 1.32.
EXPECTED = [0.0182, 0.872, 0.8738, 0.9954, 0.9862, 0.0163, 0.4625, 0.61, 0.6221, 0.0696, 0.9258]


@pytest.mark.parametrize("windows_per_chunk", [7, 256])
def test_network_matches_onnx_runtime(monkeypatch, windows_per_chunk):
    monkeypatch.setattr(voice_activity, "WINDOWS_PER_CHUNK", windows_per_chunk)
    samples = synthesize_sentence(np.random.default_rng(0)).astype(np.float32)
    assert voice_activity.run_network(samples)[::8] == pytest.approx(EXPECTED, abs=2e-4)
