"""Channel selection, speech detection, dropouts and quality metrics in `load_recording`."""

import numpy as np
import pytest
import scipy.signal
import soxr

from helpers.audio_files import synthesize_sentence, synthesize_vowel, write_audio
from voxstate.audio.preprocessing import load_recording
from voxstate.audio.quality import QUALITY_METRIC_NAMES
from voxstate.audio.source import AudioSource
from voxstate.core.errors import BadAudioError, UndeclaredChannelError

RATE = 16000


@pytest.fixture
def load_samples(tmp_path):
    """A function that writes samples to a WAV file and loads it as a recording."""

    def write_and_load(samples, rate=RATE, channel=None):
        path = write_audio(tmp_path / "a.wav", samples, rate)
        return load_recording(AudioSource("a", str(path), channel), RATE)

    return write_and_load


@pytest.mark.parametrize("crosstalk", [0, 0.2])
def test_load_recording_requires_channel_for_two_speakers(load_samples, rng, crosstalk):
    question = synthesize_sentence(rng)
    answer = 0.3 * synthesize_sentence(rng)
    left = np.append(question, crosstalk * answer)
    right = np.append(crosstalk * question, answer)
    stereo = np.column_stack([left, right])
    with pytest.raises(UndeclaredChannelError):
        load_samples(stereo)
    np.testing.assert_allclose(load_samples(stereo, channel=2).audio.samples, right, atol=1e-4)
    with pytest.raises(BadAudioError, match="no channel 3"):
        load_samples(stereo, channel=3)


def test_load_recording_selects_channel_on_excerpts(load_samples, rng, speech, monkeypatch):
    monkeypatch.setattr("voxstate.audio.reading.MAX_MULTICHANNEL_SECONDS", 60)
    long_speech = np.resize(speech, 70 * RATE)
    audio = load_samples(np.column_stack([long_speech / 2, long_speech])).audio
    np.testing.assert_allclose(audio.samples, long_speech, atol=1e-4)
    assert audio.channel_count == 2
    second_speaker = np.resize(synthesize_sentence(rng), len(long_speech))
    with pytest.raises(UndeclaredChannelError):
        load_samples(np.column_stack([second_speaker, long_speech]))


def test_load_recording_requires_channel_for_two_different_vowels(load_samples, rng):
    with pytest.raises(UndeclaredChannelError):
        load_samples(np.column_stack([synthesize_vowel(rng), synthesize_vowel(rng)]))


@pytest.mark.parametrize("left_type", ["duplicate", "dead", "hiss", "stereo pair"])
def test_load_recording_needs_no_channel_for_single_source(load_samples, rng, speech, left_type):
    reverb_tail = rng.normal(0, 0.004, 3000) * np.exp(-np.arange(3000) / 900)
    impulse_response = np.append([0] * 20 + [0.5], reverb_tail)
    left = {
        "duplicate": speech,
        "dead": np.zeros_like(speech),
        "hiss": rng.normal(0, 0.003, len(speech)),
        "stereo pair": scipy.signal.fftconvolve(speech, impulse_response)[: len(speech)],
    }[left_type]
    recording = load_samples(np.column_stack([left, speech]))
    np.testing.assert_allclose(recording.audio.samples, speech, atol=1e-4)


@pytest.mark.parametrize("noise_type", ["hiss", "rumble", "hum", "click"])
def test_load_recording_rejects_stationary_noise(load_samples, rng, noise_type):
    noise = rng.normal(0, 0.002, 3 * RATE)
    times = np.arange(3 * RATE) / RATE
    samples = {
        "hiss": noise,
        "rumble": scipy.signal.lfilter([1], [1, -0.98], noise),
        "hum": noise + sum(0.1 * np.sin(2 * np.pi * 50 * k * times) / k**2 for k in (1, 2, 3)),
        "click": noise + 0.9 * (times == 1),
    }[noise_type]
    with pytest.raises(BadAudioError, match="no speech"):
        load_samples(samples)


def test_load_recording_accepts_whispers_and_sustained_vowels(load_samples, rng):
    whisper = rng.normal(0, 0.001, 2 * RATE)
    for formant_hz in (800, 1300, 2600):
        denominator = [1, -2 * 0.96 * np.cos(2 * np.pi * formant_hz / RATE), 0.96**2]
        whisper = scipy.signal.lfilter([0.3], denominator, whisper)
    for samples in (whisper, synthesize_vowel(rng), synthesize_vowel(rng, 0.2)):
        assert load_samples(samples).quality.has_speech


@pytest.mark.parametrize("seconds", [0.2, 4])
def test_clip_excludes_dropouts_unless_trimming_is_disabled(load_samples, speech, seconds):
    original = load_samples(speech)
    peak_index = int(abs(speech).argmax())
    redacted = load_samples(np.insert(speech, peak_index, np.zeros(round(seconds * RATE))))
    assert redacted.dropout_seconds == seconds
    assert not original.dropout_seconds
    expected = original.to_clip(RATE, 0.7).samples
    np.testing.assert_array_equal(redacted.to_clip(RATE, 0.7).samples, expected)
    untrimmed = redacted.to_clip(RATE, None).samples
    expected_start = np.pad(speech[:peak_index], (0, 9))
    np.testing.assert_allclose(untrimmed[: peak_index + 9], expected_start, atol=1e-4)


@pytest.mark.parametrize("file_rate", [8000, 16000, 44100])
def test_bandwidth_detects_telephone_speech_at_any_rate(load_samples, rng, file_rate):
    wideband = synthesize_vowel(rng)
    narrowband = soxr.resample(soxr.resample(wideband, RATE, 8000), 8000, file_rate)
    index = QUALITY_METRIC_NAMES.index("bandwidth")
    assert 3500 < load_samples(narrowband, file_rate).quality.quality_metrics[index] <= 4000
    assert load_samples(wideband).quality.quality_metrics[index] == 8000


def test_background_spectrum_reflects_noise_and_not_speech(load_samples, rng, speech):
    def compute_background(samples, hum_amplitude):
        padded = np.pad(samples, 3 * RATE)
        hum = hum_amplitude * np.sin(2 * np.pi * 100 * np.arange(len(padded)) / RATE)
        noise = rng.normal(0, 0.001, len(padded))
        return load_samples(padded + hum + noise).quality.background_spectrum

    speech_effect = compute_background(speech, 0) - compute_background(synthesize_sentence(rng), 0)
    assert abs(speech_effect).max() < 6
    hum_effect = compute_background(speech, 0.003) - compute_background(speech, 0)
    assert hum_effect[6] > 20  # the band at 94 Hz
    assert np.isnan(load_samples(synthesize_vowel(rng)).quality.background_spectrum).all()
