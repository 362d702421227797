"""The input of a feature extractor."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from voxstate.audio.dropouts import remove_dropouts
from voxstate.audio.endpointing import SpeechEndpoints


@dataclass(frozen=True)
class Clip:
    """One recording, whose samples are loaded and trimmed on first access."""

    id: str
    rate: int  # Hz
    load_samples: Callable[[], np.ndarray]  # returns the untrimmed recording
    endpoints: SpeechEndpoints
    margin: float | None  # seconds to keep around the speech; None disables all trimming
    quality_metrics: np.ndarray  # as in RecordingAnalysis
    max_frequency_hz: float  # as in RecordingAnalysis
    turn_measures: dict[str, float | None]  # empty unless the recording is an interview
    trim_by_level: bool = False  # as in `analyze_recording`, for the chunks of this clip

    @functools.cached_property
    def samples(self) -> np.ndarray:
        """The trimmed (samples,) float32 waveform, within ±1."""
        samples = np.asarray(self.load_samples(), np.float32)
        if self.margin is None:
            return samples
        if self.endpoints.sample_count < len(samples):  # endpointing ran without the dropouts
            samples = remove_dropouts(samples, self.rate)
        return samples[self.endpoints.get_slice(self.margin, self.rate)]
