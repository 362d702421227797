"""Find duplicate recordings, also after cropping or a change of format, rate or gain."""

import os
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from voxstate.audio.fingerprint import NON_SPEECH_CODE
from voxstate.audio.source import AudioSource

# Frames compared with each frame in the order of their codes. More would only add redundant
# pairs within large groups of duplicates.
NEIGHBOR_COUNT = 3
MIN_VOTES = 2
WINDOW_FRAMES = 50
MAX_BIT_ERROR_RATE = 0.22  # over a window; duplicates are below it, and other takes near 0.4
MIN_MATCHING_FRAMES = 40
# Of the shorter recording's speech. A smaller match may be a prompt that was played to everyone.
MIN_MATCHING_FRACTION = 0.3
MIN_OVERLAP_FRACTION = 0.5


def find_duplicate_audio(
    checksums: np.ndarray, fingerprints: list[np.ndarray]
) -> list[tuple[int, int]]:
    """Return sorted index pairs (earlier, later) of recordings that share much of their speech.

    `checksums` and `fingerprints` have one entry per recording.
    """
    first_index_by_checksum: dict[str, int] = {}
    pairs = set()
    for index, checksum in enumerate(checksums):
        first_index = first_index_by_checksum.setdefault(checksum, index)
        if first_index != index:
            pairs.add((first_index, index))
    unique_indices = list(first_index_by_checksum.values())
    unique_fingerprints = [fingerprints[index] for index in unique_indices]
    for (first, second), shifts in _find_candidate_shifts(unique_fingerprints).items():
        if _is_duplicate(unique_fingerprints[first], unique_fingerprints[second], shifts):
            pairs.add((unique_indices[first], unique_indices[second]))
    return sorted(pairs)


def _is_duplicate(query: np.ndarray, reference: np.ndarray, shifts: list[int]) -> bool:
    """Return whether enough of the shorter speech matches the other at any of `shifts`."""
    if np.count_nonzero(query) > np.count_nonzero(reference):
        return _is_duplicate(reference, query, [-shift for shift in shifts])
    # The matches at all shifts are combined, because parts of a duplicate may have been cut out.
    is_matched = np.any([_match_frames(query, reference, shift) for shift in shifts], axis=0)
    min_frame_count = max(MIN_MATCHING_FRACTION * np.count_nonzero(query), MIN_MATCHING_FRAMES)
    return bool(is_matched.sum() >= min_frame_count)


def _find_candidate_shifts(fingerprints: list[np.ndarray]) -> dict[tuple[int, int], list[int]]:
    """Return, by pair of indices, the shifts at which at least MIN_VOTES codes are equal.

    A shift is the number of frames by which the second recording lags the first.
    """
    lengths = np.array([len(fingerprint) for fingerprint in fingerprints], int)
    starts = np.cumsum(lengths) - lengths
    codes, positions = _sort_speech_codes(np.concatenate([np.zeros(0, np.uint32), *fingerprints]))
    votes = []  # each (3, votes): first recording, second recording, shift
    for distance in range(1, NEIGHBOR_COUNT + 1):
        matches = np.flatnonzero(codes[distance:] == codes[:-distance])
        position_pairs = np.stack([positions[matches], positions[matches + distance]]).astype(int)
        recording_pairs = np.searchsorted(starts, position_pairs, "right") - 1
        shifts = np.diff(position_pairs - starts[recording_pairs], axis=0)
        is_across_recordings = recording_pairs[0] != recording_pairs[1]
        votes.append(np.vstack([recording_pairs, shifts])[:, is_across_recordings])
    first_indices, second_indices, shifts = np.hstack(votes)

    max_length = int(lengths.max(initial=1))
    shape = (len(lengths) or 1, len(lengths) or 1, 2 * max_length)
    keys = np.ravel_multi_index((first_indices, second_indices, shifts + max_length), shape)
    unique_keys, vote_counts = np.unique(keys, return_counts=True)
    candidates = np.unravel_index(unique_keys[vote_counts >= MIN_VOTES], shape)
    shifts_by_pair = defaultdict(list)
    for first, second, offset_shift in zip(*candidates, strict=True):
        shifts_by_pair[int(first), int(second)].append(int(offset_shift) - max_length)
    return shifts_by_pair


def _sort_speech_codes(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted `codes` of speech frames, and their original positions."""
    positions = np.flatnonzero(codes != NON_SPEECH_CODE)
    # Sorting code and position packed into one uint64 is several times faster than an argsort.
    keys = np.sort(
        codes[positions].astype(np.uint64) << np.uint64(32) | positions.astype(np.uint64)
    )
    return (keys >> np.uint64(32)).astype(np.uint32), keys.astype(np.uint32)


def _match_frames(query: np.ndarray, reference: np.ndarray, shift: int) -> np.ndarray:
    """Return a mask of the speech frames of `query` that `reference` has `shift` frames later."""
    start = max(-shift, 0)
    stop = min(len(query), len(reference) - shift)
    query_codes = query[start:stop]
    reference_codes = reference[start + shift : stop + shift]
    indices = np.flatnonzero(
        (query_codes != NON_SPEECH_CODE) & (reference_codes != NON_SPEECH_CODE)
    )
    error_rates = np.bitwise_count(query_codes[indices] ^ reference_codes[indices]) / 32
    window = np.ones(min(WINDOW_FRAMES, len(indices)))
    window_sizes = np.convolve(np.ones(len(indices)), window, "same")
    mean_error_rates = np.convolve(error_rates, window, "same") / window_sizes
    is_matched = np.zeros(len(query), bool)
    is_matched[start + indices] = mean_error_rates < MAX_BIT_ERROR_RATE
    return is_matched


def find_overlapping_segments(
    sources: list[AudioSource], durations: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Yield index pairs (earlier, later) of `sources` that mostly overlap in one file and channel.

    `durations` has the seconds of each source.
    """
    segments_by_channel = defaultdict(list)
    for index, source in enumerate(sources):
        if source.interview is None:  # both sides of a dialogue may cover the same time range
            key = (os.path.normpath(source.path), source.channel)
            segments_by_channel[key].append((source.start, index))
    for segments in segments_by_channel.values():
        latest_end = 0.0
        latest_index = -1  # of the segment that ends at `latest_end`
        for start, index in sorted(segments):
            end = start + float(durations[index])
            overlap = min(latest_end, end) - start
            # Relative to the longer segment: a short remark may fall inside another's turn.
            if overlap > MIN_OVERLAP_FRACTION * max(durations[index], durations[latest_index]):
                yield min(latest_index, index), max(latest_index, index)
            if end > latest_end:
                latest_end = end
                latest_index = index
