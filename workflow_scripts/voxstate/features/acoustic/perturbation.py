"""Jitter and shimmer: the variation of period and amplitude between successive glottal cycles."""

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from voxstate.audio.framing import HOP, RATE, Signal, interpolate_peak
from voxstate.core.chunks import iter_chunks

PHASE_BINS = 10  # per cycle, for finding its main peak
PERIOD_SEARCH_FRACTION = 0.1  # of a period, on each side of the expected period
FRAMES_PER_BLOCK = 2000
# Praat's limits: a larger ratio between adjacent cycles is a tracking error, not a perturbation.
MAX_PERIOD_FACTOR = 1.3
MAX_AMPLITUDE_FACTOR = 1.6
# The number of cycles in the window of each quotient.
JITTER_WINDOWS = {"jitter_local": 2, "jitter_rap": 3, "jitter_ppq5": 5}
SHIMMER_WINDOWS = {"shimmer_local": 2, "shimmer_apq3": 3, "shimmer_apq5": 5, "shimmer_apq11": 11}


def compute_perturbation(signal: Signal, f0_hz: np.ndarray) -> dict[str, float]:
    """Return Praat's jitter and shimmer quotients of `signal` in percent; NaN with too few cycles.

    `f0_hz` is (frames,), with NaN in unvoiced frames.
    """
    cycles = [
        _measure_cycles(signal[block.start * HOP : block.stop * HOP], f0_hz[block])
        for block in iter_chunks(len(f0_hz), FRAMES_PER_BLOCK)
    ]
    periods, amplitudes = np.concatenate(cycles, axis=1)
    jitter = _compute_quotients(periods, JITTER_WINDOWS, MAX_PERIOD_FACTOR)
    shimmer = _compute_quotients(amplitudes, SHIMMER_WINDOWS, MAX_AMPLITUDE_FACTOR)
    return jitter | shimmer


def _measure_cycles(samples: np.ndarray, f0_hz: np.ndarray) -> np.ndarray:
    """Return (2, cycles): the period in samples, and the amplitude. NaN marks a voicing break."""
    voiced_indices = np.flatnonzero(np.isfinite(f0_hz))
    if len(voiced_indices) < 3:
        return np.full((2, 1), np.nan)
    samples = samples[: len(f0_hz) * HOP]
    voiced_f0_hz = f0_hz[voiced_indices]
    interpolated_f0_hz = np.interp(np.arange(len(f0_hz)), voiced_indices, voiced_f0_hz)
    peaks = _find_main_peaks(samples, interpolated_f0_hz)
    peaks = peaks[np.isfinite(f0_hz[peaks // HOP])]
    if len(peaks) < 3:
        return np.full((2, 1), np.nan)
    frame_centers = (voiced_indices + 0.5) * HOP
    expected_periods = RATE / np.interp(peaks, frame_centers, voiced_f0_hz)

    # Cross-correlating whole cycles is far less sensitive to noise than timing their peaks.
    cycle_length = round(float(np.median(expected_periods)))
    search_radius = round(PERIOD_SEARCH_FRACTION * cycle_length) + 1
    padding = 2 * round(float(expected_periods.max())) + 2 * search_radius
    padded = np.pad(samples, padding)
    cycle_starts = peaks + padding - cycle_length // 2
    cycles = sliding_window_view(padded, cycle_length)[cycle_starts]
    min_lags = np.round(expected_periods).astype(int) - search_radius
    search_length = cycle_length + 2 * search_radius
    search_regions = sliding_window_view(padded, search_length)[cycle_starts + min_lags]
    candidates = sliding_window_view(search_regions, cycle_length, axis=1)
    energies = np.einsum("csl,csl->cs", candidates, candidates)
    correlations = np.einsum("csl,cl->cs", candidates, cycles) / np.sqrt(energies + 1e-20)
    best_shifts = correlations.argmax(axis=1)
    interior_shifts = np.clip(best_shifts, 1, 2 * search_radius - 1)
    rows = np.arange(len(peaks))
    neighbors = (correlations[rows, interior_shifts + step] for step in (-1, 0, 1))
    fractional_shifts, _ = interpolate_peak(*neighbors)
    periods = min_lags + interior_shifts + fractional_shifts

    # The amplitude is the windowed norm of the central 40% of a cycle.
    center = cycle_length // 2
    half_width = cycle_length // 5
    window = np.hanning(2 * half_width + 3)[1:-1]
    central_samples = cycles[:, center - half_width : center + half_width + 1]
    amplitudes = np.sqrt(central_samples**2 @ window**2) + 1e-12

    has_successor = abs(np.diff(peaks, append=0) / expected_periods - 1) < 0.35
    is_valid = has_successor & (best_shifts == interior_shifts)
    return np.where(is_valid, np.stack([periods, amplitudes]), np.nan)


def _find_main_peaks(samples: np.ndarray, f0_hz: np.ndarray) -> np.ndarray:
    """Return the sample indices of the local maxima that are the highest within 0.7 periods."""
    # Choose the polarity with positive skewness.
    signal = samples if np.dot(samples * samples, samples) >= 0 else -samples
    maxima = np.flatnonzero((signal[1:-1] > signal[:-2]) & (signal[1:-1] >= signal[2:])) + 1
    if not len(maxima):
        return maxima
    phase = np.concatenate([[0], np.cumsum(f0_hz * HOP / RATE)])  # in cycles, at frame boundaries
    bins = (PHASE_BINS * np.interp(maxima, np.arange(len(phase)) * HOP, phase)).astype(int)
    bin_maxima = np.full(bins[-1] + 1, -np.inf, np.float32)
    np.maximum.at(bin_maxima, bins, signal[maxima])
    window_size = 2 * int(0.7 * PHASE_BINS) + 1
    window_maxima = scipy.ndimage.maximum_filter1d(bin_maxima, window_size, mode="nearest")
    return maxima[signal[maxima] == window_maxima[bins]]


def _compute_quotients(
    values: np.ndarray, window_sizes: dict[str, int], max_factor: float
) -> dict[str, float]:
    """Return the mean absolute deviation of `values` from a moving average, in percent.

    With a window size of 2, the deviation is from the previous value. A window is skipped if it
    contains NaN, or adjacent values whose ratio reaches `max_factor`.
    """
    finite_values = values[np.isfinite(values)]
    is_continuous = abs(np.diff(np.log(values))) < np.log(max_factor)
    break_counts = np.cumsum(np.append(False, ~is_continuous))
    quotients = {}
    for name, size in window_sizes.items():
        is_valid = break_counts[size - 1 :] == break_counts[: 1 - size]
        valid_count = np.count_nonzero(is_valid)
        if valid_count < 3:
            quotients[name] = np.nan
            continue
        if size == 2:
            deviations = np.diff(values)
        else:
            moving_average = np.convolve(values, np.ones(size) / size, "valid")
            deviations = values[size // 2 : -(size // 2)] - moving_average
        scaled_deviation = 100 * abs(deviations[is_valid]).sum() / valid_count
        quotients[name] = float(scaled_deviation * len(finite_values) / finite_values.sum())
    return quotients
