"""The audio processing that the gated mixture and the robustness metrics depend on."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
import scipy.stats
import soundfile

from voxstate.audio import augmentation, preprocessing
from voxstate.audio.chunking import split_at_pauses
from voxstate.audio.quality import analyze_recording
from voxstate.audio.reading import Audio
from voxstate.audio.shard_analysis import analyze_shard
from voxstate.audio.source import AudioSource, Augmentation
from voxstate.core.augmentation_ids import AUGMENTATION_TYPES, make_augmented_id
from voxstate.core.file_signature import get_file_signature
from voxstate.evaluation.robustness import compute_duration_r_squared


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("augmentation_type", AUGMENTATION_TYPES)
def test_augment_audio_preserves_length_and_depends_on_seed(speech, rate, augmentation_type):
    augmented, same_seed, different_seed = (
        augmentation.augment_audio(speech, rate, augmentation_type, seed) for seed in (1, 1, 2)
    )
    assert augmented.shape == speech.shape
    assert abs(augmented).max() < 1
    assert np.array_equal(augmented, same_seed)
    assert abs(augmented - different_seed).max() > 0.01


@pytest.mark.parametrize("seed", range(6))
def test_augmentation_types_add_noise_reverb_and_band_limit(monkeypatch, rng, seed):
    no_extra_effects = dict.fromkeys(AUGMENTATION_TYPES, 0)
    monkeypatch.setattr(augmentation, "EXTRA_EFFECT_PROBABILITIES", no_extra_effects)
    monkeypatch.setattr(augmentation, "FILTER_PROBABILITY", 0)
    burst = np.append(rng.normal(0, 0.05, 16000), np.zeros(32000)).astype("f4")
    noisy, reverberant, narrowband = (
        augmentation.augment_audio(burst, 16000, augmentation_type, seed)
        for augmentation_type in AUGMENTATION_TYPES
    )
    assert 5 < 20 * np.log10(noisy[:16000].std() / noisy[16000:].std()) < 37
    burst_std = reverberant[:16000].std()
    assert reverberant[16000:16800].std() > 0.03 * burst_std > 30 * reverberant[32000:].std()
    frequencies, power = scipy.signal.welch(narrowband, 16000)
    assert power[frequencies > 4200].sum() < 1e-4 * power.sum()


@pytest.mark.parametrize("seed", range(6))
def test_telephone_filter_matches_scipy_butterworth_in_gain_and_phase(seed):
    impulse_response = augmentation._design_telephone_filter(np.random.default_rng(seed))
    rng = np.random.default_rng(seed)
    cutoffs = [rng.uniform(120, 400), rng.uniform(3100, 3900)]
    sections = scipy.signal.butter(rng.integers(2, 8), cutoffs, "band", fs=8000, output="sos")
    expected = scipy.signal.sosfilt(sections, scipy.signal.unit_impulse(len(impulse_response)))
    np.testing.assert_allclose(impulse_response, expected, atol=1e-6)


def test_augmentation_of_cached_audio_matches_decoding_from_file(tmp_path, speech, monkeypatch):
    path = str(tmp_path / "a.ogg")
    soundfile.write(path, np.tile(speech, (2, 1)).T, 22050)
    source = AudioSource("a", path, file_signature=get_file_signature(path))
    augmented_sources = [
        replace(
            source,
            id=make_augmented_id("a", augmentation_type),
            augmentation=Augmentation(augmentation_type, seed=3),
        )
        for augmentation_type in AUGMENTATION_TYPES
    ]
    cached_audio = analyze_shard([source], 16000).get_cached_audio({"a"})
    from_file = analyze_shard(augmented_sources, 16000)
    monkeypatch.delattr(preprocessing, "read_audio")
    from_cache = analyze_shard(augmented_sources, 16000, originals=cached_audio)
    assert len(from_cache.sources) == 3
    assert np.array_equal(from_cache.decoded, from_file.decoded)
    assert np.array_equal(from_cache.quality_metrics, from_file.quality_metrics)


@pytest.mark.parametrize("sample_count", [50, 700_000])
def test_convolution_matches_scipy(rng, sample_count):
    samples = rng.normal(size=sample_count).astype("f4")
    impulse_response = rng.normal(size=301)
    expected = scipy.signal.fftconvolve(samples, impulse_response, "same")
    convolved = augmentation._convolve_fir(samples, impulse_response, 150)
    np.testing.assert_allclose(convolved, expected, atol=1e-4)


def test_split_at_pauses_recovers_concatenated_sentences(speech, rng):
    sentence = np.append(speech, rng.normal(0, 1.5e-4, 9000)).astype("f4")
    audio = Audio(np.tile(sentence, 3), 16000, 1, 0)
    recording = preprocessing.LoadedRecording(
        AudioSource("a", "a.wav"), audio, analyze_recording(audio, 16000), 0
    )
    chunks = split_at_pauses(recording.to_clip(16000, 0.7), 3)
    speech_lengths = [chunk.endpoints.stop - chunk.endpoints.start for chunk in chunks]
    expected = analyze_recording(Audio(sentence, 16000, 1, 0), 16000).endpoints
    assert speech_lengths == pytest.approx([expected.stop - expected.start] * 3, abs=500)


def test_duration_r_squared_matches_scipy(rng):
    durations = rng.normal(size=50)
    scores = durations + rng.normal(size=50)
    expected = scipy.stats.linregress(durations, scores).rvalue ** 2
    assert compute_duration_r_squared(durations, scores[:, None]) == pytest.approx(expected)
