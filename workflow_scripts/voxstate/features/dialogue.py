"""Turn-taking features of an interview, computed from turn times and not from audio."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from voxstate.audio.clip import Clip
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.features.base import CLIPS, FeatureExtractor


class TurnMeasureExtractor(FeatureExtractor):
    """Base class of extractors that select entries of `Clip.turn_measures`."""

    apply_inputs = (CLIPS,)
    has_named_features = True
    needs_turns = True
    feature_group: ClassVar[str]  # also the prefix of the feature names
    measure_names: ClassVar[tuple[str, ...]]

    def apply(self, clips: Iterable[Clip]) -> FeatureMatrix:
        """Return log(1 + measure) for each of `clips`, with NaN for a missing measure."""
        rows = {}
        for clip in clips:
            measures = [clip.turn_measures.get(name) for name in self.measure_names]
            rows[clip.id] = np.log1p(np.array(measures, float))
        names = [f"{self.feature_group}.log_{name}" for name in self.measure_names]
        return FeatureMatrix.from_rows(rows, [self.feature_group] * len(names), names)


class TurnsExtractor(TurnMeasureExtractor):
    """Extractor of the participant's turn durations and response delays."""

    description = "the length of the participant's turns and the delay before them"
    feature_group = "turns"
    measure_names = ("turn_median_s", "turn_mean_s", "delay_median_s", "delay_mean_s")


class TalkShareExtractor(TurnMeasureExtractor):
    """Extractor of the participant's fraction of the speaking time."""

    description = "the participant's share of the talk"
    feature_group = "share"
    measure_names = ("talk_share",)
