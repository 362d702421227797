"""The named acoustic features, compared with known values of synthetic signals and with Praat."""

from typing import NamedTuple

import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call

from voxstate.audio.reading import read_audio
from voxstate.features.acoustic.extractor import compute_acoustic_features

RATE = 16000


class SyntheticVowel(NamedTuple):
    samples: np.ndarray
    jitter_percent: float  # as realized in the samples
    shimmer_percent: float


class VoiceMeasures(NamedTuple):
    f0_hz: float
    jitter_percent: float
    shimmer_percent: float
    hnr_db: float


def synthesize_vowel(rng, f0_hz=130, period_std=0.0, amplitude_std=0.0, hnr_db=60):
    """Return 2 s of damped resonances. `period_std` and `amplitude_std` are relative."""
    periods = rng.normal(1, period_std, 2 * f0_hz) / f0_hz
    amplitudes = rng.normal(1, amplitude_std, len(periods))
    times = np.arange(2 * RATE) / RATE
    onsets = np.cumsum(periods) - periods[0]
    signal = np.zeros(len(times))
    for onset, amplitude in zip(onsets, amplitudes, strict=True):
        pulse = slice(int(onset * RATE) + 1, int(onset * RATE) + 400)
        elapsed = times[pulse] - onset
        formants = np.sin(2 * np.pi * 700 * elapsed) + 0.4 * np.sin(2 * np.pi * 1200 * elapsed)
        signal[pulse] += amplitude * np.exp(-900 * elapsed) * formants
    signal += rng.normal(0, signal.std() * 10 ** (-hnr_db / 20), len(signal))
    return SyntheticVowel(
        samples=(0.5 * signal).astype(np.float32),
        jitter_percent=100 * abs(np.diff(periods)).mean() / periods.mean(),
        shimmer_percent=100 * abs(np.diff(amplitudes)).mean() / amplitudes.mean(),
    )


def measure_with_voxstate(samples):
    features = compute_acoustic_features(samples, RATE)
    return VoiceMeasures(
        f0_hz=100 * 2 ** (features["pitch.semitones_p50"] / 12),
        jitter_percent=np.exp(features["voice.jitter_local_log_percent"]) - 0.01,
        shimmer_percent=np.exp(features["voice.shimmer_local_log_percent"]) - 0.01,
        hnr_db=features["voice.harmonicity_db_mean"],
    )


def measure_with_praat(samples):
    sound = parselmouth.Sound(samples.astype(float), RATE)
    pulses = call(sound, "To PointProcess (periodic, cc)", 64, 600)
    limits = (0, 0, 1e-4, 0.02, 1.3)
    return VoiceMeasures(
        f0_hz=call(sound.to_pitch(pitch_floor=64), "Get quantile", 0, 0, 0.5, "Hertz"),
        jitter_percent=100 * call(pulses, "Get jitter (local)", *limits),
        shimmer_percent=100 * call([sound, pulses], "Get shimmer (local)", *limits, 1.6),
        hnr_db=call(sound.to_harmonicity_cc(), "Get mean", 0, 0),
    )


@pytest.mark.parametrize("f0_hz", [70, 130, 220, 450])
def test_pitch_matches_synthetic_f0(rng, f0_hz):
    samples = synthesize_vowel(rng, f0_hz).samples
    assert measure_with_voxstate(samples).f0_hz == pytest.approx(f0_hz, rel=0.003)


@pytest.mark.parametrize("relative_std", [0.005, 0.01, 0.02])
def test_jitter_and_shimmer_match_synthetic_values_and_praat(rng, relative_std):
    vowel = synthesize_vowel(rng, period_std=relative_std)
    jitter = measure_with_voxstate(vowel.samples).jitter_percent
    assert jitter == pytest.approx(vowel.jitter_percent, rel=0.1)
    assert jitter == pytest.approx(measure_with_praat(vowel.samples).jitter_percent, rel=0.1)

    vowel = synthesize_vowel(rng, amplitude_std=5 * relative_std)
    shimmer = measure_with_voxstate(vowel.samples).shimmer_percent
    assert shimmer == pytest.approx(vowel.shimmer_percent, rel=0.1)
    assert shimmer == pytest.approx(measure_with_praat(vowel.samples).shimmer_percent, rel=0.15)


@pytest.mark.parametrize("hnr_db", [5, 15, 25])
def test_harmonicity_matches_synthetic_value_and_praat(rng, hnr_db):
    samples = synthesize_vowel(rng, hnr_db=hnr_db).samples
    actual_db = measure_with_voxstate(samples).hnr_db
    assert actual_db == pytest.approx(hnr_db, abs=1.5)
    assert actual_db == pytest.approx(measure_with_praat(samples).hnr_db, abs=1.5)


def test_cepstral_peak_decreases_with_noise(rng):
    clear = compute_acoustic_features(synthesize_vowel(rng, hnr_db=30).samples, RATE)
    breathy = compute_acoustic_features(synthesize_vowel(rng, hnr_db=0).samples, RATE)
    assert clear["voice.cepstral_peak_db_mean"] > breathy["voice.cepstral_peak_db_mean"] + 3


def test_timing_features_count_syllables_and_pauses(rng):
    syllable = synthesize_vowel(rng).samples[:3200] * np.hanning(3200).astype("f4")
    word_and_pause = np.concatenate([syllable] * 3 + [np.zeros(8000, "f4")])
    features = compute_acoustic_features(np.tile(word_and_pause, 4), RATE)
    assert np.expm1(features["timing.syllables_log"]) == pytest.approx(12)
    assert np.expm1(features["timing.pauses_log"]) == pytest.approx(3)


def test_features_are_gain_invariant(speech):
    loud = compute_acoustic_features(speech * 8, RATE)
    quiet = compute_acoustic_features(speech, RATE)
    np.testing.assert_allclose(list(loud.values()), list(quiet.values()), atol=1e-2)


def test_unvoiced_audio_has_same_feature_names_and_nan_pitch(speech, rng):
    unvoiced = compute_acoustic_features(rng.normal(0, 0.1, RATE).astype("f4"), RATE)
    assert list(unvoiced) == list(compute_acoustic_features(speech, RATE))
    assert np.isnan(unvoiced["pitch.semitones_mean"])


def test_real_vowel_measures_correlate_with_praat(corpora):
    paths = sorted((corpora / "uams_parkinson" / "audio").iterdir())
    recordings = [read_audio(path, RATE).samples for path in paths]
    actual = VoiceMeasures(*np.transpose(list(map(measure_with_voxstate, recordings))))
    expected = VoiceMeasures(*np.transpose(list(map(measure_with_praat, recordings))))
    for name in ("f0_hz", "jitter_percent", "shimmer_percent"):
        log_values = np.log([getattr(actual, name), getattr(expected, name)])
        assert np.corrcoef(log_values)[0, 1] > 0.9, name
    assert np.corrcoef(actual.hnr_db, expected.hnr_db)[0, 1] > 0.9
