"""Training of speech units, and the invariances of their embeddings."""

import numpy as np
import pytest

from voxstate.features.base import TrainingIds
from voxstate.features.frames import FrameFiles, Frames, FrameShard
from voxstate.features.units.extractor import UnitsExtractor, train_units
from voxstate.features.units.spectrogram import compute_spectrogram_frames
from voxstate.storage import save
from voxstate.synthetic import Voice, synthesize_utterance


def compute_spectrogram(samples):
    return compute_spectrogram_frames(samples, 16000).values


@pytest.fixture(scope="module")
def inventory():
    rng = np.random.default_rng(2)
    recordings = [
        synthesize_utterance(Voice.from_rng(rng, rng.random()), 8, rng) for _ in range(20)
    ]
    return train_units(list(map(compute_spectrogram, recordings)), unit_count=12, seed=0)


def test_embedding_is_robust_to_gain_and_channel_filter(inventory, speech):
    def embed_samples(samples):
        return inventory.embed_spectrogram(compute_spectrogram(samples))

    original = embed_samples(speech)
    np.testing.assert_allclose(embed_samples(speech / 50), original, atol=2e-3)
    filtered = embed_samples(np.convolve(speech, [1, 0.3], "same"))
    time_reversed = embed_samples(speech[::-1])
    assert np.linalg.norm(filtered - original) < 0.2 * np.linalg.norm(time_reversed - original)


def test_turnover_depends_on_speech_rate_and_not_duration(inventory, speech):
    is_turnover = inventory.extract_features([]).blocks == "units_sound_turnover"

    def compute_turnover(spectrogram):
        return inventory.embed_spectrogram(spectrogram)[is_turnover].mean()

    spectrogram = np.tile(compute_spectrogram(speech)[:120], (3, 1))
    baseline = compute_turnover(spectrogram)
    assert compute_turnover(spectrogram.repeat(2, axis=0)) < baseline - 0.2
    assert compute_turnover(np.tile(spectrogram, (2, 1))) == pytest.approx(baseline, abs=0.02)


def test_fit_uses_only_training_ids_regardless_of_sharding(tmp_path, rng):
    def make_frames(frame_count):
        values = rng.exponential(size=(frame_count, 40)).astype("f4")
        return Frames(values, np.zeros(frame_count), 1.0)

    def fit_units(*shards, smallest_fold_ids=("a", "b")):
        paths = [tmp_path / f"{index}.npz" for index in range(len(shards))]
        for path, shard in zip(paths, shards, strict=True):
            save(path, FrameShard.from_recordings(shard))
        extractor = UnitsExtractor(count=5, min_minutes=0.5, max_frames=1000)
        return extractor.fit(FrameFiles(paths), TrainingIds(["a", "b"], smallest_fold_ids, seed=0))

    long_frames = make_frames(1500)
    short_frames = make_frames(90)
    training_shard = {"a": long_frames, "b": short_frames}
    expected = fit_units(training_shard)
    resharded = fit_units({"x": make_frames(700), "b": short_frames}, {}, {"a": long_frames})
    np.testing.assert_array_equal(
        resharded.embed_spectrogram(long_frames.values),
        expected.embed_spectrogram(long_frames.values),
    )
    assert fit_units({"x": make_frames(9000), "b": short_frames}) is None
    assert fit_units(training_shard, smallest_fold_ids=["b"]) is None


@pytest.mark.parametrize(
    "samples", [np.sin(np.arange(1600) / 3), np.eye(1, 16000, 8000)[0]], ids=["tone", "click"]
)
def test_training_and_embedding_are_finite_for_degenerate_audio(inventory, samples):
    spectrogram = compute_spectrogram(samples)
    assert np.isfinite(inventory.embed_spectrogram(spectrogram)).all()
    degenerate_inventory = train_units([spectrogram], unit_count=40, seed=0)
    assert np.isfinite(degenerate_inventory.embed_spectrogram(spectrogram)).all()
