from dataclasses import replace

import pytest

from helpers.audio_files import write_audio
from voxstate.audio.source import AudioSource
from voxstate.config.schema import AugmentationSettings
from voxstate.core.augmentation_ids import make_augmented_id
from voxstate.data import shards
from voxstate.data.augmentation_sampling import find_common_directory, sample_augmentations
from voxstate.data.shards import DurationCache, split_into_shards

HEADER = ["id", "path", "speaker", "score"]
ROWS = [[f"r{i}", f"{i}.wav", f"s{i // 2}", f"{i}.5"] for i in range(16)]


@pytest.fixture
def segments(load_study):
    return load_study([HEADER, *ROWS]).recordings


@pytest.fixture
def cache(tmp_path):
    return DurationCache(tmp_path / "durations.json")


def test_split_into_shards_bounds_size_and_changes_one_shard_per_new_entry(segments, cache):
    def get_shard_hashes(entries):
        partition = split_into_shards(entries, max_recordings=5, max_hours=1)
        return {tuple(entry.id_hash for entry in shard) for shard in partition}

    entries = [cache.create_shard_entry(segment) for segment in segments]
    old_shards = get_shard_hashes(entries[1:])
    new_shards = get_shard_hashes(entries)
    assert max(map(len, new_shards)) <= 5
    assert sum(map(len, new_shards)) == 16
    assert len(old_shards - new_shards) <= 1


def test_duration_cache_reuses_saved_durations(segments, cache, tmp_path, speech):
    write_audio(tmp_path / "0.wav", speech, 16000)
    assert cache.create_shard_entry(segments[0]).seconds == len(speech) / 16000
    cache.save()
    reloaded_cache = DurationCache(cache.cache_path)
    assert reloaded_cache.create_shard_entry(segments[0]).seconds == len(speech) / 16000
    assert not reloaded_cache.is_modified


@pytest.mark.parametrize("filename", ["text.wav", "empty.wav", "missing.wav", "null\0.wav", "."])
def test_duration_cache_gives_zero_for_bad_file(segments, cache, tmp_path, filename):
    (tmp_path / "text.wav").write_text("not audio")
    (tmp_path / "empty.wav").touch()
    segment = replace(segments[0], path=str(tmp_path / filename))
    assert cache.create_shard_entry(segment).seconds == 0


def test_duration_cache_propagates_programming_errors(segments, cache, tmp_path, monkeypatch):
    def raise_type_error(path):
        raise TypeError(f"bug while reading {path}")

    (tmp_path / "0.wav").touch()
    monkeypatch.setattr(shards, "read_header_duration", raise_type_error)
    with pytest.raises(TypeError, match="bug while reading"):
        cache.create_shard_entry(segments[0])


def test_augmented_entry_has_own_id_and_original_file(segments, cache):
    entry = cache.create_shard_entry(segments[0])
    assert not entry.is_augmented
    assert entry.audio_source == AudioSource(
        "r0", segments[0].path, file_signature=entry.file_signature
    )
    limits = AugmentationSettings(each=1, recordings=10, hours=1)
    (augmented_entry,) = sample_augmentations([entry], limits, by_visit=False, seed=0)
    augmentation = augmented_entry.augmentation
    assert augmented_entry.is_augmented
    assert augmented_entry.audio_source == replace(
        entry.audio_source,
        id=make_augmented_id("r0", augmentation.augmentation_type),
        augmentation=augmentation,
    )


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([], ""),
        (["a.wav", "ab.wav"], ""),
        (["audio/p1/a.wav"], "audio/p1"),
        (["audio/p1/a.wav", "audio/p10/a.wav"], "audio"),
        (["/data//a/x", "/data//a/x/y"], "/data//a"),
        (["../a.wav", "/b.wav"], ""),
    ],
)
def test_find_common_directory_compares_whole_components(ids, expected):
    assert find_common_directory(ids) == expected
