"""The digest of a model's training data finds that data, and no other."""

import numpy as np
import pytest
import soundfile

from voxstate.audio.shard_analysis import analyze_shard
from voxstate.audio.source import AudioSource
from voxstate.core.bloom_filter import BITS_PER_KEY, BloomFilter
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.inference.training_digest import build_audio_digest, build_table_digest
from voxstate.synthetic import RATE, Voice, synthesize_utterance


def analyze_files(*paths):
    return [analyze_shard([AudioSource(id=path.name, path=str(path)) for path in paths], RATE)]


def find_row_indices(digest, matrix):
    table = FeatureMatrix.from_matrix(np.arange(len(matrix)).astype(str), matrix, "table")
    return sorted(map(int, digest.find_rows(table, set(table.ids.tolist()))))


def test_bloom_filter_has_no_false_negative_or_positive():
    keys = [f"training {index}".encode() for index in range(2000)]
    bloom_filter = BloomFilter.from_keys(keys)
    assert all(key in bloom_filter for key in keys)
    assert not any(f"new {index}".encode() in bloom_filter for index in range(10_000))
    assert 8 * len(bloom_filter.packed_bits) < 1.1 * BITS_PER_KEY * len(keys)


def test_audio_digest_finds_converted_recordings_only(tmp_path, rng):
    voice = Voice.from_rng(rng, 0.5)
    prompt = synthesize_utterance(Voice.from_rng(rng, 0), 8, rng)
    first, second, new_take = (
        np.concatenate([prompt, synthesize_utterance(voice, 10, rng)]) for _ in range(3)
    )
    soundfile.write(tmp_path / "first.wav", first, RATE)
    soundfile.write(tmp_path / "second.wav", second, RATE)
    training_analyses = analyze_files(tmp_path / "first.wav", tmp_path / "second.wav")
    digest = build_audio_digest(training_analyses, {"first.wav", "second.wav"})

    stored_samples = soundfile.read(tmp_path / "first.wav")[0]
    copies = {
        "renamed.flac": stored_samples,
        "stereo.aiff": np.column_stack([stored_samples, stored_samples]),
        "quieter.wav": 0.7 * stored_samples,
        "truncated.wav": stored_samples[: -RATE // 4],
    }
    files = copies | {"new_take.wav": new_take}
    for name, samples in files.items():
        soundfile.write(tmp_path / name, samples, RATE)
    analyses = analyze_files(*(tmp_path / name for name in files))
    assert digest.find_recordings(analyses, files) == list(copies)
    assert not build_audio_digest(training_analyses, set()).find_recordings(analyses, files)


def test_table_digest_finds_one_training_row_among_thousands(rng):
    training_rows = rng.normal(size=(60, 6))
    training_rows[7, :2] = np.nan, -0.0
    digest = build_table_digest(training_rows.astype(np.float32), np.arange(60))
    cohort_rows = rng.normal(size=(3000, 6))
    cohort_rows[1234] = -np.nan, 0.0, *training_rows[7, 2:]
    assert find_row_indices(digest, cohort_rows) == [1234]


@pytest.mark.parametrize(
    ("column_count", "level_count"), [(1, 10_000), (2, 100), (3, 20), (8, 5), (40, 2), (40, 50)]
)
def test_table_digest_tells_training_rows_from_chance_matches(rng, column_count, level_count):
    def draw_rows(row_count):
        """Return correlated integer features, of which 3% of the rows are all zero."""
        latent = rng.random((row_count, 1)) + 2 * rng.random((row_count, column_count))
        return np.floor(level_count * latent / 3) * (rng.random((row_count, 1)) > 0.03)

    for _ in range(5):
        training_rows = draw_rows(80)
        digest = build_table_digest(training_rows, np.arange(80))
        assert not find_row_indices(digest, draw_rows(500))
        assert find_row_indices(digest, rng.permutation(training_rows)[:30])
