"""A recording's quality metrics, such as duration and level, as features."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from voxstate.audio.clip import Clip
from voxstate.audio.quality import QUALITY_METRIC_NAMES
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.features.base import CLIPS, FeatureExtractor
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only

if TYPE_CHECKING:
    from voxstate.config.schema import System

# The feature "reach" is `Clip.max_frequency_hz`. It replaces the last quality metric.
CONDITION_FEATURE_NAMES = [*QUALITY_METRIC_NAMES[:-1], "reach"]


class ConditionsExtractor(FeatureExtractor):
    """Extractor of the quality metrics that were measured when the audio was decoded."""

    description = "the recording conditions"
    apply_inputs = (CLIPS,)

    def apply(self, clips: Iterable[Clip]) -> FeatureMatrix:
        """Return one row of CONDITION_FEATURE_NAMES for each of `clips`."""
        rows = {clip.id: [*clip.quality_metrics[:-1], clip.max_frequency_hz] for clip in clips}
        feature_groups = ["conditions"] * len(CONDITION_FEATURE_NAMES)
        return FeatureMatrix.from_rows(rows, feature_groups, CONDITION_FEATURE_NAMES)

    @classmethod
    @planning_only
    def estimate_column_count(cls, system: System) -> int:
        """Return the number of quality metrics, which does not depend on `system`."""
        return len(CONDITION_FEATURE_NAMES)

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources for audio of `size`, which do not depend on `system`."""
        return resources.estimate_audio_pass(size, 1)
