"""Partition segments into shards by a hash of the id, so a new segment changes only one shard."""

import contextlib
import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from voxstate.audio.decoding import MAX_SECONDS, read_header_duration
from voxstate.audio.source import AudioSource, Augmentation
from voxstate.core.augmentation_ids import make_augmented_id
from voxstate.core.errors import BadAudioError
from voxstate.core.file_signature import get_file_signature
from voxstate.data.segments import Segment
from voxstate.data.shuffling import strip_leading_zeros
from voxstate.runtime.resources import AudioSize
from voxstate.storage import write_bytes

HASH_BITS = 64
PARALLEL_SPLIT_BITS = 3
PARALLEL_SHARD_SECONDS = 600
MIN_BYTES_PER_SECOND = 2000  # bounds the duration of a file whose header gives none


@dataclass(frozen=True, slots=True)
class ShardEntry:
    """A segment, or one augmentation of it, with the values that sharding needs."""

    segment: Segment
    file_signature: str
    seconds: float  # from the file's header
    id_hash: int  # of the segment's id, also for an augmentation
    augmentation: Augmentation | None = None

    @property
    def is_augmented(self) -> bool:
        """Whether this entry is an augmentation of `segment`."""
        return self.augmentation is not None

    @property
    def audio_source(self) -> AudioSource:
        """The source that a job loads, with its file signature. An augmentation has its own id."""
        source_id = self.segment.id
        if self.augmentation is not None:
            source_id = make_augmented_id(source_id, self.augmentation.augmentation_type)
        return replace(
            self.segment.audio_source,
            id=source_id,
            augmentation=self.augmentation,
            file_signature=self.file_signature,
        )


class CachedDuration(NamedTuple):
    """The duration of an audio file, valid while the file has `file_signature`."""

    file_signature: str
    seconds: float


class DurationCache:
    """Audio durations by path, stored as JSON at `cache_path`.

    Opening every recording would make a dry run slow. An unreadable cache is treated as empty.
    """

    def __init__(self, cache_path: Path) -> None:
        self.cache_path = cache_path
        self.entries: dict[str, CachedDuration] = {}
        self.is_modified = False
        with contextlib.suppress(OSError, ValueError):
            stored_entries = json.loads(cache_path.read_bytes())
            self.entries = {path: CachedDuration(*entry) for path, entry in stored_entries.items()}

    def create_shard_entry(self, segment: Segment) -> ShardEntry:
        """Return the entry of `segment`, reading its file's header if the cache is stale."""
        file_signature = get_file_signature(segment.path)
        end = segment.end
        if end is None:
            end = self._get_duration(segment.path, file_signature)
        hashed_id = strip_leading_zeros(segment.id).encode()
        digest = hashlib.blake2b(hashed_id, digest_size=HASH_BITS // 8).digest()
        return ShardEntry(
            segment=segment,
            file_signature=file_signature,
            seconds=min(max(end - segment.start, 0), MAX_SECONDS),
            id_hash=int.from_bytes(digest),
        )

    def _get_duration(self, path: str, file_signature: str) -> float:
        if path not in self.entries or self.entries[path].file_signature != file_signature:
            self.entries[path] = CachedDuration(file_signature, _estimate_duration(Path(path)))
            self.is_modified = True
        return self.entries[path].seconds

    def save(self) -> None:
        """Write the cache to `cache_path` if it was modified."""
        if self.is_modified:
            write_bytes(self.cache_path, json.dumps(self.entries).encode())


def _estimate_duration(path: Path) -> float:
    """Return the duration of `path` in seconds, or 0 for a bad file, which validation reports."""
    if not path.exists():  # also for a path with a null byte, for which `open` raises ValueError
        return 0.0
    try:
        seconds = read_header_duration(path)
        if seconds == 0:
            return path.stat().st_size / MIN_BYTES_PER_SECOND
    except BadAudioError, OSError:
        return 0.0
    return seconds or 0.0


def compute_audio_size(entries: list[ShardEntry]) -> AudioSize:
    """Return the count, total duration and longest duration of `entries`."""
    hours = [entry.seconds / 3600 for entry in entries]
    return AudioSize(len(entries), sum(hours), max(hours, default=0))


def split_into_shards(
    entries: list[ShardEntry], max_recordings: int, max_hours: float, spread: bool = False
) -> list[list[ShardEntry]]:
    """Bisect `entries` by successive hash bits until all are within both limits.

    A shard holds at most `max_recordings` entries and, unless it has only one, `max_hours` of
    audio. With `spread`, the first PARALLEL_SPLIT_BITS levels use a lower duration limit, so that
    a small corpus runs on several cores.
    """

    def split_at_bit(shard: list[ShardEntry], bit: int) -> list[list[ShardEntry]]:
        if not shard:
            return []
        max_seconds = max_hours * 3600
        if spread and bit < PARALLEL_SPLIT_BITS:
            max_seconds = min(max_seconds, PARALLEL_SHARD_SECONDS)
        is_within_limits = (
            len(shard) <= max_recordings and sum(entry.seconds for entry in shard) <= max_seconds
        )
        if is_within_limits or len(shard) == 1 or bit == HASH_BITS:
            return [shard]
        bit_clear = [entry for entry in shard if not entry.id_hash >> bit & 1]
        bit_set = [entry for entry in shard if entry.id_hash >> bit & 1]
        return split_at_bit(bit_clear, bit + 1) + split_at_bit(bit_set, bit + 1)

    return split_at_bit(entries, 0)
