"""KL supervectors: MAP-adapted means, scaled so that their distance bounds the KL divergence."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.features.base import FRAMES, FeatureExtractor
from voxstate.features.frames import Frames
from voxstate.features.gmm.statistics import (
    BaumWelchStatistics,
    StatisticsExtractor,
    accumulate_frame_statistics,
    compute_window_bounds,
    estimate_statistics_resources,
    whiten_sums,
)
from voxstate.features.gmm.ubm import Ubm, UbmTrainer
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only
from voxstate.runtime.progress import track_progress

if TYPE_CHECKING:
    from voxstate.config.schema import System


def compute_kl_supervectors(
    ubm: Ubm,
    statistics: BaumWelchStatistics,
    recordings: Iterable[tuple[str, Frames]],
    *,
    relevance: float,
    iterations: int,
    occupancy: bool,
    window: float | None,
    hop: float,
) -> FeatureMatrix:
    """Return (S, C * D) values √weight × (adapted mean - `ubm` mean) / s.d., cepstra first.

    `relevance` is the MAP relevance factor. The first of the MAP `iterations` needs only
    `statistics`. Each further one realigns the frames of `recordings` to the adapted model, with
    `ubm` as the prior; `window` and `hop` must be those of `statistics`. With `occupancy`, C more
    columns hold the square root of each component's fraction of the frames.
    """
    shifts = statistics.sums / (statistics.counts[..., None] + np.float32(relevance))
    if iterations > 1:
        segments = (
            frames.values[start:stop]
            for _, frames in recordings
            for start, stop in compute_window_bounds(frames, window, hop)
        )
        rows = track_progress(range(len(shifts)), "segments")
        for row, values in zip(rows, segments, strict=True):
            for _ in range(iterations - 1):
                adapted_gmm = replace(ubm, means=ubm.means + shifts[row] * np.sqrt(ubm.variances))
                counts, sums = accumulate_frame_statistics(adapted_gmm, values)
                shifts[row] = whiten_sums(ubm, counts, sums) / (counts[:, None] + relevance)
    shifts *= np.sqrt(ubm.weights, dtype=np.float32)[:, None]

    cepstrum_count = ubm.means.shape[1] // 3  # the rest are deltas and double deltas
    groups = {"kl_static": shifts[..., :cepstrum_count], "kl_dynamic": shifts[..., cepstrum_count:]}
    if occupancy:
        fractions = statistics.counts / statistics.counts.sum(axis=1, keepdims=True)
        groups["kl_occupancy"] = np.sqrt(fractions)[..., None]
    # The width is explicit because reshape cannot infer it when there are no segments.
    matrices = [group.reshape(len(group), np.prod(group.shape[1:])) for group in groups.values()]
    feature_groups = np.repeat(list(groups), [matrix.shape[1] for matrix in matrices])
    return FeatureMatrix(
        ids=statistics.ids,
        matrix=np.hstack(matrices),
        blocks=feature_groups,
        names=np.full(len(feature_groups), ""),
    )


class SupervectorExtractor(FeatureExtractor):
    """Extractor of KL supervectors."""

    apply_inputs = ("ubm", "statistics", FRAMES)
    has_windows = True

    def apply(
        self, ubm: Ubm, statistics: BaumWelchStatistics, frames: Iterable[tuple[str, Frames]]
    ) -> FeatureMatrix:
        """Return a supervector for each segment of `statistics`, from `ubm` and its `frames`."""
        return compute_kl_supervectors(ubm, statistics, frames, **self.settings)

    @classmethod
    def get_settings(cls, system: System) -> dict[str, Any]:
        """Return the `kl` and window settings of `system`."""
        return system.kl.model_dump() | StatisticsExtractor.get_settings(system)

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text for the supervectors of `system`."""
        return f"KL supervectors from {UbmTrainer.describe_method(system)}"

    @classmethod
    @planning_only
    def estimate_column_count(cls, system: System) -> int:
        """Return the dimension of a supervector under `system`."""
        return UbmTrainer.estimate_column_count(system)

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources for the MAP iterations of `system` on audio of `size`."""
        windows_per_frame = (system.windows.seconds or system.windows.hop) / system.windows.hop
        pass_count = (system.kl.iterations - 1) * windows_per_frame
        return estimate_statistics_resources(system, size, pass_count)
