"""The 6,373 ComParE functionals, computed by openSMILE."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from voxstate.audio.clip import Clip
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.features.base import CLIPS, FeatureExtractor
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only

if TYPE_CHECKING:
    from voxstate.config.schema import System


class CompareExtractor(FeatureExtractor):
    """Extractor of openSMILE's ComParE 2016 functionals."""

    description = "the 6,373 ComParE functionals (openSMILE)"
    apply_inputs = (CLIPS,)
    required_extra = "opensmile"
    has_named_features = True

    def apply(self, clips: Iterable[Clip]) -> FeatureMatrix:
        """Return one row for each of `clips`, with NaN for non-finite values."""
        import opensmile

        smile = opensmile.Smile(
            opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals
        )
        feature_names = smile.feature_names
        rows = {}
        for clip in clips:
            values = np.ravel(smile(clip.samples, clip.rate))
            rows[clip.id] = np.where(np.isfinite(values), values, np.nan)
        return FeatureMatrix.from_rows(rows, ["compare"] * len(feature_names), feature_names)

    @classmethod
    @planning_only
    def estimate_column_count(cls, system: System) -> int:
        """Return the number of functionals, which does not depend on `system`."""
        return 6373

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources for audio of `size`, which do not depend on `system`."""
        return resources.estimate_audio_pass(size, 120, megabytes=300)
