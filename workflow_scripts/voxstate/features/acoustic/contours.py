"""Functionals of frame-level tracks over the whole recording, pauses included."""

import functools
import math
from collections.abc import Callable, Iterable

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from voxstate.audio.framing import FRAMES_PER_SECOND, SAMPLES_PER_BLOCK, find_runs
from voxstate.core.chunks import iter_chunks
from voxstate.features.acoustic.timing import MIN_PAUSE_FRAMES

PERCENTILES = (1, 25, 50, 75, 99)
PEAK_WINDOW_FRAMES = 9  # a peak is the maximum of a window of this length
MIN_PEAK_PROMINENCE = 0.1  # above the window's minimum, as a fraction of the track's range
ACTIVITY_THRESHOLDS_DB = (6, 12, 18, 24, 30, 36)  # below the speech level

type TrackStatistics = dict[str, np.ndarray]  # a (tracks,) array for each statistic


def compute_contour_statistics(tracks: dict[str, np.ndarray]) -> dict[str, float]:
    """Return distribution statistics of each of the (frames,) `tracks` and of its 20 ms delta."""
    return _apply_to_tracks(tracks, lambda rows: _compute_distribution_statistics(rows.T))


def compute_peak_statistics(tracks: dict[str, np.ndarray]) -> dict[str, float]:
    """Return the log peak count and log longest peak interval of each of the (frames,) `tracks`."""
    return _apply_to_tracks(tracks, _measure_peaks)


def compute_activity_features(relative_db: np.ndarray) -> dict[str, float]:
    """Return statistics of the runs of `relative_db` (frames,) above each activity threshold.

    `relative_db` is relative to the speech level. No single threshold suits every noise floor.
    """
    features: dict[str, float] = {}
    for threshold_db in ACTIVITY_THRESHOLDS_DB:
        is_active = relative_db > -threshold_db
        burst_starts, burst_lengths = find_runs(is_active)
        gap_lengths = (burst_starts[1:] - burst_starts[:-1] - burst_lengths[:-1]).tolist()
        active_frame_count = int(burst_lengths.sum())
        frame_counts = {
            "total": active_frame_count,
            "span": active_frame_count + sum(gap_lengths),
            "burst_mean": active_frame_count / len(burst_lengths),
            "burst_longest": int(burst_lengths.max()),
            "gap_longest": max(gap_lengths, default=0) + 3,
            "gap_total": sum(gap_lengths) + 10,
        }
        prefix = f"within_{threshold_db}_db"
        for name, frame_count in frame_counts.items():
            features[f"{prefix}_{name}_log_s"] = math.log(frame_count / FRAMES_PER_SECOND)
        pause_count = sum(length >= MIN_PAUSE_FRAMES for length in gap_lengths)
        features[f"{prefix}_share"] = active_frame_count / len(is_active)
        features[f"{prefix}_bursts_log"] = math.log(len(burst_lengths))
        features[f"{prefix}_pauses_log"] = math.log1p(pause_count)
    return features


def flatten_statistics(track_names: Iterable[str], statistics: TrackStatistics) -> dict[str, float]:
    """Return `statistics` keyed by `TRACK_STATISTIC`. Its arrays follow `track_names`."""
    names = _build_feature_names(tuple(track_names), tuple(statistics))
    values = np.concatenate(list(statistics.values())).tolist()
    return dict(zip(names, values, strict=True))


@functools.cache
def _build_feature_names(
    track_names: tuple[str, ...], statistic_names: tuple[str, ...]
) -> list[str]:
    return [f"{track}_{statistic}" for statistic in statistic_names for track in track_names]


def _apply_to_tracks(
    tracks: dict[str, np.ndarray], compute_statistics: Callable[[np.ndarray], TrackStatistics]
) -> dict[str, float]:
    """Call `compute_statistics` on (tracks, frames) batches, which bound the memory use."""
    rows = list(tracks.values())
    batch_size = max(SAMPLES_PER_BLOCK // len(rows[0]), 1)
    batch_results = [
        compute_statistics(np.array(rows[batch], np.float32))
        for batch in iter_chunks(len(rows), batch_size)
    ]
    statistics = {
        name: np.concatenate([result[name] for result in batch_results])
        for name in batch_results[0]
    }
    return flatten_statistics(tracks, statistics)


def _compute_distribution_statistics(columns: np.ndarray) -> TrackStatistics:
    """Return the statistics of `columns` (frames, tracks)."""
    # Equal to np.percentile(method="lower"), which measured 4 to 5 times slower than one sort.
    ranks = (np.array(PERCENTILES) / 100 * (len(columns) - 1)).astype(int)
    percentiles = dict(zip(PERCENTILES, np.sort(columns, axis=0)[ranks], strict=True))
    deltas = columns[2:] - columns[:-2]
    is_rising = deltas > 0
    statistics = {
        "mean": columns.mean(axis=0),
        **{f"p{percent}": values for percent, values in percentiles.items()},
        "log_iqr": np.log(percentiles[75] - percentiles[25] + 1e-3),
        **_compute_moments(columns),
        **_compute_moments(deltas, prefix="change_"),
        "change_log_size": np.log(abs(deltas).mean(axis=0) + 1e-3),
        "turning_share": (is_rising[1:] != is_rising[:-1]).mean(axis=0),
    }
    for percent in (25, 50, 75):
        threshold = percentiles[1] + percent / 100 * (percentiles[99] - percentiles[1])
        statistics[f"share_over_{percent}_percent"] = (columns > threshold).mean(axis=0)
    return statistics


def _compute_moments(columns: np.ndarray, prefix: str = "") -> TrackStatistics:
    """Return the compressed s.d., skewness and kurtosis of `columns` (frames, tracks)."""
    frame_count = len(columns)
    deviations = columns - columns.mean(axis=0)
    std = np.sqrt(np.einsum("ft,ft->t", deviations, deviations) / frame_count) + 1e-3
    deviations /= std
    squares = deviations * deviations
    skewness = np.einsum("ft,ft->t", squares, deviations) / frame_count
    kurtosis = np.einsum("ft,ft->t", squares, squares) / frame_count
    return {
        f"{prefix}log_sd": np.log(std),
        f"{prefix}skew": np.arcsinh(skewness),
        f"{prefix}log_kurtosis": np.log(kurtosis + 0.1),
    }


def _measure_peaks(rows: np.ndarray) -> TrackStatistics:
    """Return the peak statistics of `rows` (tracks, frames)."""
    frame_count = rows.shape[1]
    smoothed = scipy.ndimage.uniform_filter1d(rows, 3)
    # scipy.ndimage.minimum_filter1d and maximum_filter1d measured 3 to 7 times slower here.
    half_width = PEAK_WINDOW_FRAMES // 2
    padded = np.pad(smoothed, ((0, 0), (half_width, half_width)), "edge")
    shifted = sliding_window_view(padded, frame_count, axis=1)
    prominence = smoothed - shifted.min(axis=1)
    is_peak = smoothed == shifted.max(axis=1)
    is_peak &= prominence > MIN_PEAK_PROMINENCE * np.ptp(smoothed, axis=1, keepdims=True)
    # The 1-based position of the latest peak, which is 0 before the first peak.
    positions = np.arange(1, frame_count + 1, dtype=np.int32)
    latest_peak = np.maximum.accumulate(is_peak * positions, axis=1)
    intervals = np.diff(latest_peak) * (latest_peak[:, :-1] > 0)
    return {
        "count_log": np.log1p(is_peak.sum(axis=1)),
        "longest_gap_log_s": np.log(intervals.max(axis=1, initial=1) / FRAMES_PER_SECOND),
    }
