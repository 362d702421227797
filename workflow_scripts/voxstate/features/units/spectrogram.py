"""A coarse mel spectrogram of a whole recording, pauses included, as input to the speech units."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from voxstate.audio.clip import Clip
from voxstate.audio.framing import (
    FRAMES_PER_SECOND,
    compute_level_db,
    detect_speech_frames,
    to_standard_rate,
)
from voxstate.audio.spectrum import compute_mel_power
from voxstate.features.base import CLIPS, FeatureExtractor
from voxstate.features.frames import Frames, FrameShard
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only

if TYPE_CHECKING:
    from voxstate.config.schema import System

FRAMES_PER_MINUTE = 60 * FRAMES_PER_SECOND // 2


def compute_spectrogram_frames(samples: np.ndarray, rate: int) -> Frames:
    """Return the mel power of `samples` at `rate` Hz, in frames of 20 ms.

    Each band is divided by its mean during speech, which removes the microphone's response.
    """
    signal = to_standard_rate(samples, rate)
    mel_power = compute_mel_power(signal)
    is_speech = detect_speech_frames(compute_level_db(signal))
    mel_power /= mel_power.mean(axis=0, where=is_speech[:, None])
    values = mel_power[:-1:2] + mel_power[1::2]
    values /= 2
    times = np.arange(len(values), dtype=np.float32) * (60 / FRAMES_PER_MINUTE)
    return Frames(values, times, duration_seconds=len(samples) / rate)


class SpectrogramExtractor(FeatureExtractor):
    """Stage that computes the normalized spectrogram of each recording."""

    apply_inputs = (CLIPS,)

    def apply(self, clips: Iterable[Clip]) -> FrameShard:
        """Return the spectrogram frames of `clips`."""
        return FrameShard.from_recordings(
            {clip.id: compute_spectrogram_frames(clip.samples, clip.rate) for clip in clips}
        )

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources for audio of `size`, which do not depend on `system`."""
        return resources.estimate_audio_pass(size, 2)
