"""A digest of a model's training data, by which `evaluate` detects that data in a cohort.

The keys depend only on the samples or the feature values: not on ids, paths, labels or row order.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import scipy

from voxstate.audio.fingerprint import NON_SPEECH_CODE
from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.core.bloom_filter import BloomFilter
from voxstate.core.feature_matrix import FeatureMatrix

# A landmark is a pair of fingerprint codes. Unlike the checksum, most landmarks survive a change
# of gain or bit depth, and the rounding differences between decoders.
LANDMARK_LAG_FRAMES = 25
STORED_LANDMARK_COUNT = 16  # per recording: those with the smallest hashes (a bottom-k sketch)
QUERIED_LANDMARK_COUNT = 64
MIN_MATCHING_LANDMARKS = 3
_LANDMARK_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so the hash is a bijection

# Values that are more frequent in their column are ratings or flags, which are often correlated.
MAX_RARE_VALUE_PROBABILITY = 0.1
MAX_DISTINCTIVE_ROW_PROBABILITY = 1e-12  # that another person has the same row
MAX_CHANCE_MATCH_P_VALUE = 1e-6  # for the number of matching rows that are not distinctive

_CHECKSUM_PREFIX = b"checksum:"
_LANDMARK_PREFIX = b"landmark:"
_DISTINCTIVE_ROW_PREFIX = b"distinctive row:"
_COMMON_ROW_PREFIX = b"common row:"


class _AudioKeys(NamedTuple):
    id: str
    checksum: bytes
    landmarks: np.ndarray  # uint64 hashes, ascending


@dataclass(frozen=True)
class TrainingDigest:
    """A Bloom filter of the training recordings, or of the rows of a feature table."""

    type_tag: ClassVar[str] = "training_digest"

    keys: BloomFilter
    row_count: int = 0  # of the table
    shared_row_count: int = 0  # rows that are equal to a row of another training speaker

    def find_recordings(self, analyses: list[ShardAnalysis], ids: Collection[str]) -> list[str]:
        """Return those of `ids` whose audio in `analyses` was trained on."""
        matching_ids = []
        for recording in _iter_audio_keys(analyses, ids):
            landmark_keys = _encode_landmarks(recording.landmarks[:QUERIED_LANDMARK_COUNT])
            match_count = sum(key in self.keys for key in landmark_keys)
            if recording.checksum in self.keys or match_count >= MIN_MATCHING_LANDMARKS:
                matching_ids.append(recording.id)
        return matching_ids

    def find_rows(self, table: FeatureMatrix, ids: Collection[str]) -> list[str]:
        """Return those of `ids` whose row of `table` was trained on.

        Rows of a few counts or ratings can be equal by chance. They are returned only if far more
        of them match than did among the training speakers (Fisher's exact test).
        """
        rows = zip(table.ids.tolist(), _encode_rows(table.matrix), strict=True)
        key_by_id = {row_id: key for row_id, key in rows if row_id in ids}
        distinctive_ids, common_ids = (
            [row_id for row_id, key in key_by_id.items() if prefix + key in self.keys]
            for prefix in (_DISTINCTIVE_ROW_PREFIX, _COMMON_ROW_PREFIX)
        )
        if not common_ids:
            return distinctive_ids
        # Equal rows count once, because a cohort may have many people with one typical row.
        match_count = len({key_by_id[row_id] for row_id in common_ids})
        contingency_table = [
            [match_count, len(key_by_id) - match_count],
            [self.shared_row_count, self.row_count - self.shared_row_count],
        ]
        p_value = scipy.stats.fisher_exact(contingency_table, alternative="greater").pvalue
        return distinctive_ids + (common_ids if p_value < MAX_CHANCE_MATCH_P_VALUE else [])


def build_audio_digest(analyses: list[ShardAnalysis], train_ids: Collection[str]) -> TrainingDigest:
    """Return the digest of the recordings `train_ids` in `analyses`, with their fingerprints."""
    recordings = list(_iter_audio_keys(analyses, train_ids))
    all_landmarks = [np.zeros(0, np.uint64), *(recording.landmarks for recording in recordings)]
    landmarks, counts = np.unique(np.concatenate(all_landmarks), return_counts=True)
    # A sound in several recordings, such as a recorded prompt, may also be in new ones.
    repeated_landmarks = set(landmarks[counts > 1].tolist())
    keys = set()
    for recording in recordings:
        candidates = recording.landmarks[:QUERIED_LANDMARK_COUNT]
        is_unique = np.array(
            [value not in repeated_landmarks for value in candidates.tolist()], bool
        )
        keys.add(recording.checksum)
        keys.update(_encode_landmarks(candidates[is_unique][:STORED_LANDMARK_COUNT]))
    return TrainingDigest(BloomFilter.from_keys(keys))


def build_table_digest(matrix: np.ndarray, speakers: np.ndarray) -> TrainingDigest:
    """Return the digest of the training rows `matrix` (rows, columns) of `speakers` (rows,)."""
    row_keys = _encode_rows(matrix)
    speakers_by_key: dict[bytes, set[str]] = {}
    for key, speaker in zip(row_keys, speakers.tolist(), strict=True):
        speakers_by_key.setdefault(key, set()).add(speaker)
    is_shared = np.array([len(speakers_by_key[key]) > 1 for key in row_keys])
    is_rare = _estimate_row_log_probabilities(matrix) < np.log(MAX_DISTINCTIVE_ROW_PROBABILITY)
    keys = {
        (_DISTINCTIVE_ROW_PREFIX if is_distinctive else _COMMON_ROW_PREFIX) + key
        for key, is_distinctive in zip(row_keys, is_rare & ~is_shared, strict=True)
    }
    return TrainingDigest(BloomFilter.from_keys(keys), len(row_keys), int(is_shared.sum()))


def _estimate_row_log_probabilities(matrix: np.ndarray) -> np.ndarray:
    """Return for each row of `matrix` the log probability that a new row has its rare values."""
    row_count = len(matrix)
    log_probabilities = np.zeros(row_count)
    for column in matrix.T:
        _, value_codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        equal_pair_count = np.sum(counts * (counts - 1) / 2)
        collision_probability = (equal_pair_count + 1) / (row_count * (row_count - 1) / 2 + 1)
        probabilities = np.maximum((counts[value_codes] - 1) / row_count, collision_probability)
        is_rare = probabilities <= MAX_RARE_VALUE_PROBABILITY
        log_probabilities[is_rare] += np.log(probabilities[is_rare])
    return log_probabilities


def _encode_rows(matrix: np.ndarray) -> list[bytes]:
    """Return each row of `matrix` as float32 bytes, with one encoding for NaN and one for zero."""
    values = np.where(np.isnan(matrix), np.inf, matrix + 0.0)
    return [row.tobytes() for row in values.astype("<f4")]


def _iter_audio_keys(analyses: list[ShardAnalysis], ids: Collection[str]) -> Iterator[_AudioKeys]:
    for analysis in analyses:
        for source, checksum, codes in zip(
            analysis.sources,
            analysis.checksums.tolist(),
            analysis.split_fingerprints(),
            strict=True,
        ):
            if source.id in ids:
                checksum_key = _CHECKSUM_PREFIX + checksum.encode()
                yield _AudioKeys(source.id, checksum_key, _compute_landmarks(codes))


def _compute_landmarks(codes: np.ndarray) -> np.ndarray:
    """Return the sorted, distinct hashes of the landmarks in the fingerprint `codes`."""
    first_codes = codes[:-LANDMARK_LAG_FRAMES].astype(np.uint64)
    second_codes = codes[LANDMARK_LAG_FRAMES:].astype(np.uint64)
    is_speech = (first_codes != NON_SPEECH_CODE) & (second_codes != NON_SPEECH_CODE)
    pairs = first_codes << np.uint64(32) | second_codes
    return np.unique(pairs[is_speech] * _LANDMARK_MULTIPLIER)


def _encode_landmarks(landmarks: np.ndarray) -> list[bytes]:
    return [_LANDMARK_PREFIX + value.to_bytes(8, "little") for value in landmarks.tolist()]
