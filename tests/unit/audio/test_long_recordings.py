"""Chunked processing gives the same results, and makes no second copy of the samples."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.audio_files import write_audio
from voxstate.audio import dropouts, fingerprint, framing, spectrum
from voxstate.audio.preprocessing import load_recording
from voxstate.audio.source import AudioSource
from voxstate.features.acoustic import contours
from voxstate.features.acoustic.extractor import compute_acoustic_features
from voxstate.features.gmm.mfcc import compute_mfcc_frames
from voxstate.features.units.spectrogram import compute_spectrogram_frames

RATE = 16000
MFCC_SETTINGS = {"cepstra": 13, "filters": 26, "frame_ms": 25, "hop_ms": 10, "remove_mean": False}


def set_chunk_size(monkeypatch, sample_count):
    for module in (framing, dropouts, contours):
        monkeypatch.setattr(module, "SAMPLES_PER_BLOCK", sample_count)
    for module in (spectrum, fingerprint):
        monkeypatch.setattr(module, "CHUNK_FRAMES", sample_count // 32)


@given(st.lists(st.integers(-7, 3_000_000), min_size=1))
def test_extract_segments_matches_slices_of_padded_signal(starts):
    signal = np.arange(1.0, 3_000_001)
    starts = np.sort(starts)
    padded = np.pad(signal, 8)
    expected = [padded[start + 8 : start + 16] for start in starts]
    np.testing.assert_array_equal(framing.extract_segments(signal, starts, 8), expected)


@given(st.lists(st.integers(0, 99), min_size=1))
def test_concatenate_in_place_matches_numpy(boundaries):
    samples = np.arange(100)
    segments = np.split(samples, sorted(boundaries))[1::2]
    expected = np.concatenate(segments)
    np.testing.assert_array_equal(dropouts.concatenate_in_place(samples, segments), expected)


@given(st.lists(st.integers(1, 30), min_size=2, max_size=12))
def test_remove_dropouts_removes_only_long_interior_silence(lengths):
    lengths = [*lengths, 50, 50, 50]
    segments = [np.full(length, index % 2, "f4") for index, length in enumerate(lengths)]
    expected_segments = [
        segment
        for index, segment in enumerate(segments)
        if segment.any() or len(segment) < 10 or index in (0, len(segments) - 1)
    ]
    result = dropouts.remove_dropouts(np.concatenate(segments), rate=200)
    np.testing.assert_array_equal(result, np.concatenate(expected_segments))


def test_chunk_size_does_not_change_features(tmp_path, speech, monkeypatch):
    samples = np.concatenate([speech, np.zeros(RATE), speech[::-1]])
    source = AudioSource("a", str(write_audio(tmp_path / "a.wav", samples, RATE)))

    def compute_values():
        recording = load_recording(source, RATE)
        features = compute_acoustic_features(recording.audio.samples, RATE)
        analysis = recording.quality
        return [*features.values(), *analysis.fingerprint, *analysis.cepstral_statistics]

    expected = compute_values()
    set_chunk_size(monkeypatch, 1600)
    assert compute_values() == pytest.approx(expected, abs=1e-3, rel=0, nan_ok=True)


def test_peak_memory_is_under_twice_sample_size(tmp_path, speech, monkeypatch):
    set_chunk_size(monkeypatch, 2**16)
    samples = np.resize(speech, 600 * RATE)
    samples[RATE : 2 * RATE] = 0
    source = AudioSource("a", str(write_audio(tmp_path / "a.wav", samples, RATE)))
    compute_acoustic_features(speech, RATE)  # so that lazy imports are not measured
    tracemalloc.start()
    clip = load_recording(source, RATE).to_clip(RATE, 0.7)
    compute_acoustic_features(clip.samples, RATE)
    compute_spectrogram_frames(clip.samples, RATE)
    compute_mfcc_frames(clip.samples, RATE, **MFCC_SETTINGS)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert samples.nbytes < peak_bytes < 2 * samples.nbytes
