"""Sample the recordings to augment, and the type and seed of each augmentation."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from voxstate.audio.source import Augmentation
from voxstate.config.schema import AugmentationSettings
from voxstate.core.augmentation_ids import AUGMENTATION_TYPES
from voxstate.data.shards import ShardEntry
from voxstate.data.shuffling import strip_leading_zeros

# Recordings or visits that are exempt from `copies.hours`, which would allow only a few interviews.
MIN_AUGMENTED_UNITS = 45
# Of the limits, for each of dev and test, whose augmentations mainly serve the robustness table.
TEST_LIMIT_FRACTION = 0.15


class _UnitKey(NamedTuple):
    """Identifies a sampling unit (a recording or a visit). Units are sampled in key order."""

    unit_hash: int
    split: str


@dataclass
class _SplitUsage:
    """The augmentations sampled so far in one split."""

    unit_count: int = 0
    recording_count: int = 0
    seconds: float = 0

    def is_below_limits(self, limits: AugmentationSettings, fraction: float) -> bool:
        """Return whether this usage is below `fraction` of `limits`."""
        is_below_duration = (
            self.seconds < fraction * 3600 * limits.hours or self.unit_count < MIN_AUGMENTED_UNITS
        )
        return self.recording_count < fraction * limits.recordings and is_below_duration

    def add_unit(self, entries: list[ShardEntry]) -> None:
        """Count one augmentation of the unit that consists of `entries`."""
        self.unit_count += 1
        self.recording_count += len(entries)
        self.seconds += sum(entry.seconds for entry in entries)


def sample_augmentations(
    entries: list[ShardEntry], limits: AugmentationSettings, by_visit: bool, seed: int
) -> list[ShardEntry]:
    """Return augmentations of `entries` within `limits`, sorted by id and determined by `seed`.

    Every recording gets its first augmentation before any gets a second. Each split has separate
    limits, so test rows do not affect the training set. With `by_visit`, all recordings of a visit
    are sampled together and share one augmentation type and seed.
    """
    units = sorted(_group_into_units(entries, by_visit, seed).items())
    usage_by_split: dict[str, _SplitUsage] = defaultdict(_SplitUsage)
    augmented_entries: list[ShardEntry] = []
    for round_index in range(limits.each):
        for key, unit_entries in units:
            usage = usage_by_split[key.split]
            fraction = 1 if key.split == "train" else TEST_LIMIT_FRACTION
            if not usage.is_below_limits(limits, fraction):
                continue
            usage.add_unit(unit_entries)
            augmentation_seed = key.unit_hash + round_index
            augmentation_type = AUGMENTATION_TYPES[augmentation_seed % len(AUGMENTATION_TYPES)]
            augmentation = Augmentation(augmentation_type, augmentation_seed)
            augmented_entries += [
                replace(entry, augmentation=augmentation) for entry in unit_entries
            ]
    return sorted(augmented_entries, key=lambda entry: entry.segment.id)


def _group_into_units(
    entries: list[ShardEntry], by_visit: bool, seed: int
) -> dict[_UnitKey, list[ShardEntry]]:
    # Ids are hashed without their common directory, so moving the audio keeps the same sample.
    common_directory = find_common_directory(
        [entry.segment.id for entry in entries if entry.segment.split != "test"]
    )
    units = defaultdict(list)
    for entry in entries:
        segment = entry.segment
        if by_visit:
            unit_name = f"{segment.speaker}\n{segment.visit}"
        else:
            unit_name = strip_leading_zeros(segment.id.removeprefix(common_directory))
        digest = hashlib.blake2b(f"{seed}/{unit_name}".encode(), digest_size=6).digest()
        units[_UnitKey(int.from_bytes(digest), segment.split or "train")].append(entry)
    return units


def find_common_directory(ids: list[str]) -> str:
    """Return the longest prefix that is followed by "/" in all `ids`, or "" if there is none.

    Ids are not always paths, so they are not normalized as by `os.path.commonpath`.
    """
    directory_parts = [identifier.split("/")[:-1] for identifier in ids]
    common_parts = []
    for parts_at_depth in zip(*directory_parts, strict=False):
        if len(set(parts_at_depth)) > 1:
            break
        common_parts.append(parts_at_depth[0])
    return "/".join(common_parts)
