"""Baum-Welch statistics of segments, which are whole recordings or their overlapping windows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from voxstate.features.base import FRAMES, FeatureExtractor
from voxstate.features.frames import Frames
from voxstate.features.gmm.ubm import Ubm, UbmTrainer, estimate_alignment_resources
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only

if TYPE_CHECKING:
    from voxstate.config.schema import System


@dataclass(frozen=True)
class BaumWelchStatistics:
    """Zeroth- and first-order statistics of S segments under a UBM of C components."""

    ids: np.ndarray  # (S,) the recording of each segment
    counts: np.ndarray  # (S, C) soft frame counts
    sums: np.ndarray  # (S, C, D) posterior-weighted sums of (frame - UBM mean) / UBM s.d.


def compute_window_bounds(frames: Frames, window: float | None, hop: float) -> np.ndarray:
    """Return the (windows, 2) start and stop indices of the non-empty windows of `frames`.

    `window` and `hop` are in seconds. The whole recording is one window if `window` is None or at
    least its duration, or if every window is empty.
    """
    full_bounds = np.array([[0, len(frames.values)]])
    if window is None or frames.duration_seconds <= window:
        return full_bounds
    window_count = int((frames.duration_seconds - window) / hop + 1e-9) + 1
    start_times = hop * np.arange(window_count)
    time_bounds = np.column_stack([start_times, start_times + window])
    bounds = np.searchsorted(frames.times, time_bounds - 1e-3)
    nonempty_bounds = bounds[bounds[:, 1] > bounds[:, 0]]
    return nonempty_bounds if len(nonempty_bounds) else full_bounds


def accumulate_frame_statistics(gmm: Ubm, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (C,) soft counts and (C, D) raw sums of `values` (frames, D) aligned to `gmm`."""
    component_count, dimension_count = gmm.means.shape
    moment_sums = np.zeros((component_count, 1 + dimension_count))
    for posteriors, moments, _ in gmm.iter_posteriors(values):
        first_moments = moments[:, : 1 + dimension_count]
        block_sums = posteriors @ first_moments
        moment_sums += block_sums
    counts = moment_sums[:, 0]
    return counts, moment_sums[:, 1:] + counts[:, None] * gmm.global_mean


def whiten_sums(ubm: Ubm, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return the raw `sums` (..., C, D) of `counts` (..., C), centered and scaled by `ubm`."""
    return np.asarray((sums - counts[..., None] * ubm.means) / np.sqrt(ubm.variances))


def collect_statistics(
    ubm: Ubm, recordings: Iterable[tuple[str, Frames]], *, window: float | None, hop: float
) -> BaumWelchStatistics:
    """Return the statistics under `ubm` of each segment of `recordings`, (id, frames) pairs.

    `window` and `hop` define the segments, as in `compute_window_bounds`.
    """
    component_count, dimension_count = ubm.means.shape
    ids: list[str] = []
    all_counts = [np.zeros((0, component_count), np.float32)]
    all_sums = [np.zeros((0, component_count, dimension_count), np.float32)]
    for recording_id, frames in recordings:
        bounds = compute_window_bounds(frames, window, hop)
        counts, sums = _accumulate_window_statistics(ubm, frames.values, bounds)
        ids += [recording_id] * len(bounds)
        all_counts.append(np.where(counts < 1e-8, 0, counts).astype(np.float32))
        all_sums.append(whiten_sums(ubm, counts, sums).astype(np.float32))
    return BaumWelchStatistics(
        ids=np.array(ids, str), counts=np.concatenate(all_counts), sums=np.concatenate(all_sums)
    )


def _accumulate_window_statistics(
    ubm: Ubm, values: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (windows, C) counts and (windows, C, D) raw sums of the windows `bounds`.

    Each frame is aligned once: a window sums the intervals between adjacent window boundaries.
    """
    if len(bounds) == 1:
        start, stop = bounds[0]
        counts, sums = accumulate_frame_statistics(ubm, values[start:stop])
        return counts[None], sums[None]
    boundaries = np.unique(bounds)
    intervals = np.split(values, boundaries)[1:-1]
    interval_counts, interval_sums = zip(
        *(accumulate_frame_statistics(ubm, interval) for interval in intervals), strict=True
    )
    starts, stops = np.searchsorted(boundaries, bounds).T

    def compute_window_sums(interval_values: tuple[np.ndarray, ...]) -> np.ndarray:
        prefix_sums = np.cumsum([np.zeros_like(interval_values[0]), *interval_values], axis=0)
        return prefix_sums[stops] - prefix_sums[starts]

    return compute_window_sums(interval_counts), compute_window_sums(interval_sums)


@planning_only
def estimate_segment_count(system: System, size: resources.AudioSize) -> float:
    """Return the approximate number of segments in audio of `size` under `system`."""
    windows_per_hour = 3600 / system.windows.hop if system.windows.seconds else 0
    return size.recording_count + windows_per_hour * size.hours


@planning_only
def estimate_statistics_resources(
    system: System, size: resources.AudioSize, pass_count: float
) -> resources.ResourceEstimate:
    """Return the resources for the statistics of audio of `size` under `system`.

    Each frame is aligned `pass_count` times.
    """
    statistics = resources.estimate_matrix_pass(
        estimate_segment_count(system, size), UbmTrainer.estimate_column_count(system)
    )
    return statistics + estimate_alignment_resources(system, size.frame_count, pass_count)


class StatisticsExtractor(FeatureExtractor):
    """Stage that computes the Baum-Welch statistics for supervectors and i-vectors."""

    apply_inputs = ("ubm", FRAMES)
    output_type = BaumWelchStatistics

    def apply(self, ubm: Ubm, frames: Iterable[tuple[str, Frames]]) -> BaumWelchStatistics:
        """Return the statistics under `ubm` of each segment of `frames`."""
        return collect_statistics(ubm, frames, **self.settings)

    @classmethod
    def get_settings(cls, system: System) -> dict[str, Any]:
        """Return the window length and hop of `system`, in seconds."""
        window_seconds = system.windows.seconds
        return {"window": window_seconds, "hop": system.windows.hop if window_seconds else 0}

    @classmethod
    @planning_only
    def format_label(cls, system: System) -> str:
        """Return the window length of `system`, or "" without windows."""
        return f"-{system.windows.seconds:g}s" if system.windows.seconds else ""

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources for one alignment of audio of `size` under `system`."""
        return estimate_statistics_resources(system, size, pass_count=1)
