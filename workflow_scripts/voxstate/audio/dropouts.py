"""Find digital silence, and remove it from inside a recording."""

import numpy as np

from voxstate.audio.framing import SAMPLES_PER_BLOCK, find_runs
from voxstate.core.chunks import iter_chunks

DROPOUT_DB = 90  # below the peak; the noise floor of a quiet studio reaches 70 dB
DROPOUT_SECONDS = 0.05  # the minimum duration


def compute_amplitude_threshold(samples: np.ndarray, below_peak_db: float) -> float:
    """Return the amplitude that is `below_peak_db` below the peak of `samples`."""
    return max(samples.max(), -samples.min()) * 10 ** (-below_peak_db / 20)


def count_leading_silence(samples: np.ndarray, threshold: float) -> int:
    """Return the number of `samples` before the first whose magnitude exceeds `threshold`."""
    for chunk in iter_chunks(len(samples), 4096):
        is_audible = abs(samples[chunk]) > threshold
        if is_audible.any():
            return int(chunk.start + is_audible.argmax())
    return len(samples)


def remove_dropouts(samples: np.ndarray, rate: int) -> np.ndarray:
    """Return `samples`, at `rate` Hz, without interior digital silence. Overwrites `samples`.

    Such silence is a redacted name or a lost packet, not a pause of the speaker. Nothing is removed
    if less than four times DROPOUT_SECONDS would remain.
    """
    min_length = DROPOUT_SECONDS * rate
    boundaries = _find_dropout_boundaries(samples, min_length)
    segments = np.split(samples, boundaries)[::2]
    if not boundaries or sum(map(len, segments)) < 4 * min_length:
        return samples
    return concatenate_in_place(samples, segments)


def _find_dropout_boundaries(samples: np.ndarray, min_length: float) -> list[int]:
    """Return alternating start and stop indices of the dropouts of `min_length` samples or more."""
    threshold = compute_amplitude_threshold(samples, DROPOUT_DB)
    frame_length = int(min_length / 2)  # so that every dropout contains a complete frame
    frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
    is_silent = (frames.max(axis=1) <= threshold) & (frames.min(axis=1) >= -threshold)
    boundaries: list[int] = []
    for first_frame, frame_count in zip(*find_runs(is_silent), strict=True):
        start = first_frame * frame_length
        stop = (first_frame + frame_count) * frame_length
        start -= count_leading_silence(samples[:start][::-1], threshold)
        stop += count_leading_silence(samples[stop:], threshold)
        if stop - start >= min_length and start > 0 and stop < len(samples):
            boundaries += [start, stop]
    return boundaries


def concatenate_in_place(samples: np.ndarray, segments: list[np.ndarray]) -> np.ndarray:
    """Move `segments`, ordered disjoint views of `samples`, to its start, and return that part."""
    end = 0
    for segment in segments:
        for chunk in iter_chunks(len(segment), SAMPLES_PER_BLOCK):
            values = segment[chunk]
            samples[end : end + len(values)] = values
            end += len(values)
    return samples[:end]
