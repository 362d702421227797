"""Endpointing of sentences and sustained vowels."""

import numpy as np
import pytest
import scipy.signal
import soxr

from helpers.audio_files import synthesize_sentence, synthesize_vowel
from helpers.studies import read_rows
from voxstate.audio.framing import estimate_noise_floor
from voxstate.audio.quality import analyze_recording
from voxstate.audio.reading import Audio, read_audio
from voxstate.features.acoustic.extractor import compute_acoustic_features

RATE = 16000


def compute_endpoints(samples, rate=RATE):
    return analyze_recording(Audio(samples.astype(np.float32), rate, 1, 0), rate).endpoints


def trim_samples(samples, margin=0.7, rate=RATE):
    return samples[compute_endpoints(samples, rate).get_slice(margin, rate)]


def embed_in_noise(samples, rng, leading_seconds, trailing_seconds, snr_db=40):
    padded = np.pad(samples, (round(leading_seconds * RATE), round(trailing_seconds * RATE)))
    return padded + rng.normal(0, samples.std() * 10 ** (-snr_db / 20), len(padded))


def synthesize_random_sentence(rng):
    return synthesize_sentence(rng, severity=rng.random())


@pytest.mark.parametrize("synthesize", [synthesize_vowel, synthesize_random_sentence])
@pytest.mark.parametrize("rate", [8000, 16000, 22050])
def test_trimming_is_invariant_to_zero_padding(rng, synthesize, rate):
    for _ in range(5):
        samples = soxr.resample(synthesize(rng), RATE, rate)
        padded = np.pad(samples, rng.integers(0, 2 * rate, 2))
        expected = trim_samples(samples, rate=rate)
        np.testing.assert_array_equal(trim_samples(padded, rate=rate), expected)


@pytest.mark.parametrize("snr_db", [25, 45])
def test_sentence_keeps_pauses_and_margin(rng, snr_db):
    for _ in range(5):
        sentence = synthesize_random_sentence(rng)
        leading_seconds, trailing_seconds = rng.uniform(1, 5, 2)
        speech = np.concatenate([sentence, np.zeros(2 * RATE), sentence[::-1]])
        samples = embed_in_noise(speech, rng, leading_seconds, trailing_seconds, snr_db)
        samples[2000] = samples.max()  # the click of the record button
        endpoints = compute_endpoints(samples)
        start = leading_seconds + 0.1
        stop = leading_seconds + len(speech) / RATE - 0.1
        for margin in (0, 0.7):
            span = endpoints.get_slice(margin, RATE)
            expected = [start - margin, stop + margin]
            assert [span.start / RATE, span.stop / RATE] == pytest.approx(expected, abs=0.04)
        assert len(trim_samples(samples, None)) == len(samples)
        assert not endpoints.is_sustained_vowel


def test_sustained_vowel_keeps_no_margin(rng):
    for _ in range(5):
        vowel = synthesize_vowel(rng)
        leading_seconds, trailing_seconds = rng.uniform(0.1, 2, 2)
        endpoints = compute_endpoints(embed_in_noise(vowel, rng, leading_seconds, trailing_seconds))
        span = endpoints.get_slice(0.7, RATE)
        assert endpoints.is_sustained_vowel
        assert 0 < span.start / RATE - leading_seconds < 0.04
        assert 0 < leading_seconds + 2 - span.stop / RATE < 0.04


def test_sustained_vowel_excludes_breath_and_knock(rng):
    samples = np.pad(synthesize_vowel(rng), 2 * RATE)
    samples[RATE // 2 : RATE] = rng.normal(0, samples.std() / 5, RATE // 2)
    samples[5 * RATE : 5 * RATE + 2000] = rng.normal(0, samples.std(), 2000)
    span = compute_endpoints(embed_in_noise(samples, rng, 1, 1)).get_slice(0.7, RATE)
    assert [span.start / RATE, span.stop / RATE] == pytest.approx([3, 5], abs=0.04)


def make_fast_syllables(rng):
    vowel = synthesize_vowel(rng)
    lengths = [2000] * 3 + [900] * 30
    return np.concatenate([np.pad(vowel[:length], (1300, 0)) for length in lengths])


def make_fading_vowel(rng):
    return synthesize_vowel(rng, 4) * np.logspace(0, -25 / 20, 4 * RATE)


def make_vowel_after_cough(rng):
    vowel = synthesize_vowel(rng)
    return np.concatenate([rng.normal(0, 50 * vowel.std(), 5000), np.zeros(RATE), vowel])


def make_whisper(rng):
    return scipy.signal.lfilter([0.02], [1, -0.5], rng.normal(size=2 * RATE))


@pytest.mark.parametrize("trailing_seconds", [0, 2])
@pytest.mark.parametrize(
    "make_samples", [make_fast_syllables, make_fading_vowel, make_vowel_after_cough, make_whisper]
)
def test_endpoints_include_end_of_weak_speech(rng, make_samples, trailing_seconds):
    samples = make_samples(rng)
    endpoints = compute_endpoints(embed_in_noise(samples, rng, 0, trailing_seconds, snr_db=55))
    assert endpoints.stop / RATE == pytest.approx(len(samples) / RATE, abs=0.05)
    assert endpoints.stop - endpoints.start > 1.9 * RATE


@pytest.mark.parametrize("frame_count", [1, 2, 37, 400])
def test_noise_floor_matches_numpy_percentile(rng, frame_count):
    level_db = rng.normal(-40, 10, frame_count)
    assert estimate_noise_floor(level_db) == pytest.approx(np.percentile(level_db, 5))


def test_pause_fraction_counts_only_silence_within_speech(rng):
    speech = np.concatenate(
        [synthesize_vowel(rng, 1), np.zeros(2 * RATE), synthesize_vowel(rng, 1)]
    )
    endpoints = compute_endpoints(embed_in_noise(speech, rng, 3, 3))
    assert endpoints.pause_fraction == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("margin", [0, 0.7])
@pytest.mark.parametrize("seconds", [0.0001, 0.05, 0.11, 0.21, 0.32])
def test_trimmed_short_sound_is_long_enough_for_features(rng, seconds, margin):
    zero_padded = np.pad(synthesize_vowel(rng, seconds), RATE)
    noise_padded = embed_in_noise(synthesize_vowel(rng, seconds), rng, 1, 1)
    for samples in (zero_padded, noise_padded):
        trimmed = trim_samples(samples, margin)
        assert len(trimmed) >= 0.1 * RATE
        assert np.isfinite(compute_acoustic_features(trimmed, RATE)["timing.span_log_s"])


def test_endpointing_distinguishes_real_vowels_from_sentences(corpora, rng):
    def has_margin(path):
        endpoints = compute_endpoints(embed_in_noise(read_audio(path, RATE).samples, rng, 1, 1))
        return not endpoints.is_sustained_vowel

    assert not any(map(has_margin, sorted(corpora.glob("uams_parkinson/audio/*.wav"))[::3]))
    directory = corpora / "speechocean762"
    rows = [row for row in read_rows(directory / "manifest.csv") if row["split"] == "train"]
    assert all(has_margin(directory / row["path"]) for row in rows[::50])
