"""Framing and frame levels. One 10 ms grid keeps all tracks of a recording aligned."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.lib.stride_tricks import as_strided

from voxstate.core.chunks import compute_in_chunks, iter_chunks

RATE = 16000  # the standard rate, at which all frame-level measures are defined
HOP = 160
FRAMES_PER_SECOND = RATE // HOP
SAMPLES_PER_BLOCK = 2**20
SPEECH_RANGE_DB = 30.0


@dataclass(frozen=True)
class CenteredSignal:
    """A view that subtracts `mean` from each slice of `samples`, to avoid copying long audio."""

    samples: np.ndarray
    mean: np.float32

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: slice) -> np.ndarray:
        return np.asarray(self.samples[index] - self.mean, np.float32)


type Signal = np.ndarray | CenteredSignal  # (samples,) at RATE


def to_standard_rate(samples: np.ndarray, rate: int) -> CenteredSignal:
    """Return `samples` resampled from `rate` to RATE, with zero mean."""
    resampled: np.ndarray = samples if rate == RATE else soxr.resample(samples, rate, RATE)
    return CenteredSignal(resampled, resampled.mean())


def compute_std(samples: np.ndarray) -> float:
    """Return the standard deviation of `samples`, without the full copy that np.std makes."""
    centered = CenteredSignal(samples, samples.mean())
    chunks = iter_chunks(len(samples), SAMPLES_PER_BLOCK)
    sum_of_squares = sum(float(np.square(centered[chunk]).sum()) for chunk in chunks)
    return (sum_of_squares / len(samples)) ** 0.5


def extract_segments(signal: Signal, starts: np.ndarray, length: int) -> np.ndarray:
    """Return (len(starts), length) segments of zero-padded `signal`, at ascending `starts`."""
    if starts[-1] - starts[0] > SAMPLES_PER_BLOCK:
        halves = np.array_split(starts, 2)
        return np.concatenate([extract_segments(signal, half, length) for half in halves])
    start = int(starts[0])
    stop = int(starts[-1]) + length
    span = _pad_with_zeros(signal[max(start, 0) : stop], max(-start, 0), max(stop - len(signal), 0))
    windows = as_strided(span, (len(span) - length + 1, length), 2 * span.strides)
    return windows[starts - start]


def extract_frames(signal: Signal, frame_indices: np.ndarray, length: int) -> np.ndarray:
    """Return (len(frame_indices), length) frames of `signal`. Frame i is centered on hop i."""
    return extract_segments(signal, frame_indices * HOP - (length - HOP) // 2, length)


def _pad_with_zeros(values: np.ndarray, before: int, after: int) -> np.ndarray:
    """Equal to np.pad, which takes 5 times as long for a track of 300 frames."""
    return np.concatenate([np.zeros(before, values.dtype), values, np.zeros(after, values.dtype)])


def compute_level_db(samples: Signal) -> np.ndarray:
    """Return the (frames,) power of `samples` over 30 ms, in dB relative to full scale."""

    def compute_hop_power(chunk: slice) -> np.ndarray:
        hops = samples[chunk.start * HOP : chunk.stop * HOP].reshape(-1, HOP)
        return np.asarray(np.einsum("ij,ij->i", hops, hops) / HOP)

    power = compute_in_chunks(compute_hop_power, len(samples) // HOP, SAMPLES_PER_BLOCK // HOP)
    power = np.concatenate([power[:1], power, power[-1:]])
    return np.asarray(10 * np.log10(np.convolve(power, [0.25, 0.5, 0.25], "valid") + 1e-12))


def _compute_percentile(values: np.ndarray, percent: float) -> float:
    """Equal to np.percentile, which takes 5 times as long for a track of 300 frames."""
    position = percent / 100 * (len(values) - 1)
    return float(np.interp(position, np.arange(len(values)), np.sort(values)))


def estimate_noise_floor(level_db: np.ndarray) -> float:
    """Return the 5th percentile of the frame levels `level_db`."""
    return _compute_percentile(level_db, 5)


def estimate_speech_level(level_db: np.ndarray) -> float:
    """Return the level of loud speech in `level_db`, robustly to clicks and long silences."""
    click_frame_count = min(10, len(level_db) - 1)
    peak_db = np.partition(level_db, -click_frame_count - 1)[-click_frame_count - 1]
    return _compute_percentile(level_db[level_db > peak_db - SPEECH_RANGE_DB], 90)


def detect_speech_frames(level_db: np.ndarray) -> np.ndarray:
    """Return a (frames,) speech mask from `level_db`. A vowel without a pause is all speech."""
    speech_level_db = estimate_speech_level(level_db)
    noise_threshold_db = min(estimate_noise_floor(level_db) + 6, speech_level_db - 15)
    return level_db > max(speech_level_db - SPEECH_RANGE_DB, noise_threshold_db)


def find_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start indices and the lengths of the runs of True in boolean `mask`."""
    padded_mask = _pad_with_zeros(mask, 1, 1)
    transitions = (padded_mask[1:] != padded_mask[:-1]).nonzero()[0]
    return transitions[::2], transitions[1::2] - transitions[::2]


def remove_short_runs(mask: np.ndarray, min_frame_count: int) -> np.ndarray:
    """Return a copy of boolean `mask` with runs of True shorter than `min_frame_count` cleared."""
    _, run_lengths = find_runs(mask)
    filtered_mask = mask.copy()
    filtered_mask[mask] = np.repeat(run_lengths >= min_frame_count, run_lengths)
    return filtered_mask


def interpolate_peak(
    left: np.ndarray, center: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the offset in samples and the height of a peak, by parabolic interpolation.

    `center` holds local maxima, and `left` and `right` their neighbors.
    """
    offset = np.clip(0.5 * (right - left) / np.maximum(2 * center - left - right, 1e-12), -1, 1)
    return offset, center + 0.25 * (right - left) * offset
