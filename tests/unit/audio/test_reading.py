"""Reading a file as one channel at the analysis rate."""

import os
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

from helpers.audio_files import write_audio
from voxstate.audio.decoding import MAX_SECONDS
from voxstate.audio.quality import analyze_recording
from voxstate.audio.reading import read_audio
from voxstate.core.errors import BadAudioError
from voxstate.features.acoustic.extractor import compute_acoustic_features
from voxstate.features.gmm.mfcc import compute_mfcc_frames

RATE = 16000
MFCC_SETTINGS = {"cepstra": 13, "filters": 26, "frame_ms": 25, "hop_ms": 10, "remove_mean": False}


def compute_correlation(first, second):
    length = min(len(first), len(second))
    return np.corrcoef(first[:length], second[:length])[0, 1]


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.wav", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT")]
    + [(f"a.{suffix}", None) for suffix in ("WAV", "flac", "ogg", "opus", "mp3", "m4a", "mp4")],
)
def test_read_audio_decodes_common_formats(tmp_path, speech, name, subtype):
    samples = read_audio(write_audio(tmp_path / name, speech, RATE, subtype), RATE).samples
    assert abs(len(samples) - len(speech)) < 0.07 * RATE
    assert compute_correlation(samples, speech) > 0.97


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_read_audio_resamples_to_analysis_rate(tmp_path, speech, rate):
    path = write_audio(tmp_path / "a.wav", soxr.resample(speech, RATE, rate), rate)
    audio = read_audio(path, RATE)
    assert audio.source_rate == rate
    assert abs(len(audio.samples) - len(speech)) <= 2
    assert compute_correlation(audio.samples, speech) > 0.95


@pytest.mark.parametrize("suffix", [".wav", ".mp3"])
def test_read_audio_accepts_latin_1_file_name_and_tag(tmp_path, speech, suffix):
    ascii_path = write_audio(tmp_path / f"a{suffix}", speech, RATE)
    content = ascii_path.read_bytes()
    if suffix == ".mp3":  # only an ID3v1 tag, as old recorders write
        content += b"TAG" + b"M\xfcller".ljust(125, b"\0")
    latin_1_path = tmp_path / os.fsdecode(b"M\xfcller" + suffix.encode())
    latin_1_path.write_bytes(content)
    expected = read_audio(ascii_path, RATE).samples
    np.testing.assert_array_equal(read_audio(latin_1_path, RATE).samples[: len(expected)], expected)


@pytest.mark.parametrize("left_gain", [0, -1])
def test_read_audio_selects_stereo_channel_without_downmix(tmp_path, speech, left_gain):
    path = write_audio(tmp_path / "a.wav", np.column_stack([left_gain * speech, speech]), RATE)
    audio = read_audio(path, RATE)
    assert audio.channel_count == 2
    np.testing.assert_allclose(abs(audio.samples), abs(speech), atol=1e-4)


@pytest.mark.parametrize("peak", [1.0, 3.0, 32767.0])
def test_read_audio_scales_floats_beyond_full_scale(tmp_path, speech, peak):
    path = write_audio(tmp_path / "a.wav", speech * peak / abs(speech).max(), RATE, "FLOAT")
    samples = read_audio(path, RATE).samples
    assert abs(samples).max() < 1
    assert compute_correlation(samples, speech) > 0.99999
    assert abs(read_audio(path, 44100).samples).max() < 1


def test_mfcc_fft_size_follows_frame_length(speech, caplog):
    frames = compute_mfcc_frames(soxr.resample(speech, RATE, 48000), 48000, **MFCC_SETTINGS)
    assert np.isfinite(frames.values).all()
    assert "truncated" not in caplog.text


@pytest.mark.parametrize("seconds", [0.2, 3])
def test_speech_detection_keeps_vowel_without_pause(seconds):
    times = np.arange(int(seconds * RATE)) / RATE
    vowel = sum(np.sin(2 * np.pi * 120 * k * times) / k for k in range(1, 9)).astype("f4") / 4
    assert len(compute_mfcc_frames(vowel, RATE, **MFCC_SETTINGS).values) >= 100 * seconds - 3
    assert compute_acoustic_features(vowel, RATE)["timing.voiced_share"] > 0.8


def test_peak_memory_of_long_recording_is_proportional_to_samples(tmp_path, speech):
    path = write_audio(tmp_path / "a.wav", np.resize(speech, 27 * 60 * RATE), RATE)
    tracemalloc.start()
    audio = read_audio(path, RATE)
    _results = (  # all are alive at the same time
        analyze_recording(audio, RATE),
        compute_acoustic_features(audio.samples, RATE),
        compute_mfcc_frames(audio.samples, RATE, **MFCC_SETTINGS),
    )
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 6 * audio.samples.nbytes


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros(0), "no samples"),
        (np.sin(np.arange(800)), "shorter than 0.1"),
        (np.zeros(RATE), "digital silence"),
        (np.full(RATE, 0.2), "digital silence"),
        (np.append(np.sin(np.arange(RATE)), np.nan), "NaN"),
    ],
)
def test_read_audio_rejects_unusable_samples(tmp_path, samples, message):
    with pytest.raises(BadAudioError, match=message):
        read_audio(write_audio(tmp_path / "a.wav", samples, RATE, "FLOAT"), RATE)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "opus", "mp3", "m4a"])
def test_read_audio_rejects_missing_truncated_and_non_audio_files(tmp_path, speech, suffix):
    path = tmp_path / f"a.{suffix}"
    with pytest.raises(BadAudioError, match="missing"):
        read_audio(path, RATE)
    content = write_audio(path, np.tile(speech, 3), RATE).read_bytes()
    for invalid_content in (content[: len(content) // 2], b"id,label\n" * 200, b""):
        path.write_bytes(invalid_content)
        with pytest.raises(BadAudioError, match="truncated|not readable|no sound"):
            read_audio(path, RATE)


@pytest.mark.parametrize("suffix", ["wav", "mp3"])
def test_read_audio_returns_only_requested_segment(tmp_path, speech, suffix):
    path = write_audio(tmp_path / f"a.{suffix}", speech, RATE)
    samples = read_audio(path, RATE, 0.5, 1.25).samples
    assert len(samples) == 12000
    assert compute_correlation(samples, speech[8000:]) > 0.97
    with pytest.raises(BadAudioError, match="in seconds"):
        read_audio(path, RATE, 0.5, 1250)


def test_read_audio_rejects_overlong_file_from_header(tmp_path, monkeypatch):
    path = write_audio(tmp_path / "a.wav", np.zeros(1000 * (MAX_SECONDS + 1)), 1000)
    monkeypatch.delattr(soundfile.SoundFile, "read")
    with pytest.raises(BadAudioError, match="limit of 2 hours"):
        read_audio(path, RATE)
