"""Load a recording for feature extraction. The workflow and `predict` share this path."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from voxstate.audio.augmentation import augment_audio
from voxstate.audio.clip import Clip
from voxstate.audio.dropouts import concatenate_in_place, remove_dropouts
from voxstate.audio.framing import SAMPLES_PER_BLOCK, compute_std
from voxstate.audio.quality import RecordingAnalysis, analyze_recording
from voxstate.audio.reading import (
    END_TOLERANCE_SECONDS,
    MIN_SECONDS,
    SILENCE_STD,
    Audio,
    read_audio,
)
from voxstate.audio.source import AudioSource
from voxstate.core.chunks import iter_chunks
from voxstate.core.errors import BadAudioError

FADE_SECONDS = 0.005  # prevents clicks where spans are joined
NO_SPEECH_MESSAGE = (
    "no speech, only noise or other sounds; check the microphone, the channel, and start and end"
)


@dataclass(frozen=True)
class LoadedRecording:
    """A decoded recording and its analysis, both after any removal of dropouts."""

    source: AudioSource
    audio: Audio
    quality: RecordingAnalysis
    dropout_seconds: float  # the duration that was removed

    def to_clip(self, rate: int, margin: float | None) -> Clip:
        """Return the clip at `rate` Hz, trimmed to `margin` seconds around the speech.

        A `margin` of None gives the unmodified recording, including its dropouts.
        """
        # The closure must not hold `self`, which would keep the analysis in memory.
        source = self.source
        samples = self.audio.samples
        needs_dropouts = margin is None and self.dropout_seconds > 0

        def load_samples() -> np.ndarray:
            return read_source(source, rate).samples if needs_dropouts else samples

        return Clip(
            id=source.id,
            rate=rate,
            load_samples=load_samples,
            endpoints=self.quality.endpoints,
            margin=margin,
            quality_metrics=self.quality.quality_metrics,
            max_frequency_hz=self.quality.max_frequency_hz,
            turn_measures=source.turn_measures,
        )


def load_recording(
    source: AudioSource,
    rate: int,
    close_dropouts: bool = True,
    original: Audio | None = None,
    trim_by_level: bool = False,
) -> LoadedRecording:
    """Decode `source` at `rate` Hz, remove its dropouts if `close_dropouts`, and analyze it.

    `original` is as in `read_source`, and `trim_by_level` as in `analyze_recording`. Raises
    BadAudioError if the recording is unusable.
    """
    audio = read_source(source, rate, original)
    decoded_length = len(audio.samples)
    if close_dropouts:
        audio = replace(audio, samples=remove_dropouts(audio.samples, rate))
    analysis = analyze_recording(audio, rate, trim_by_level)
    if not analysis.has_speech:
        raise BadAudioError(NO_SPEECH_MESSAGE)
    dropout_seconds = (decoded_length - len(audio.samples)) / rate
    return LoadedRecording(source, audio, analysis, dropout_seconds)


def read_source(source: AudioSource, rate: int, original: Audio | None = None) -> Audio:
    """Return the participant's audio of `source` at `rate` Hz, with its augmentation applied.

    `original` is the audio before augmentation, if it is already decoded. It is overwritten.
    """
    audio = original or _quantize_lossy_audio(read_participant_audio(source, rate))
    augmentation = source.augmentation
    if augmentation is None:
        return audio
    samples = remove_dropouts(audio.samples, rate)
    samples = augment_audio(samples, rate, augmentation.augmentation_type, augmentation.seed)
    return _quantize_lossy_audio(replace(audio, samples=samples, is_lossy=True))


def _quantize_lossy_audio(audio: Audio) -> Audio:
    """Round lossy `audio` in place to float16, so that `predict` matches the workflow's cache."""
    if audio.is_lossy:
        for chunk in iter_chunks(len(audio.samples), SAMPLES_PER_BLOCK):
            audio.samples[chunk] = audio.samples[chunk].astype(np.float16)
    return audio


def read_participant_audio(source: AudioSource, rate: int) -> Audio:
    """Read `source` at `rate` Hz. Of an interview, concatenate only the participant's spans."""
    audio = read_audio(Path(source.path), rate, source.start, source.end, source.channel)
    interview = source.interview
    if interview is None:
        return audio
    audio_end = source.start + len(audio.samples) / rate
    if interview.last_turn_end > audio_end + END_TOLERANCE_SECONDS:
        raise BadAudioError(
            f"{interview.last_turn_location}: a turn ends at {interview.last_turn_end:g} s, "
            f"and the audio at {audio_end:.1f} s"
        )
    segments = [
        audio.samples[round((start - source.start) * rate) : round((end - source.start) * rate)]
        for start, end in interview.spans
    ]
    fade_in = np.linspace(0, 1, round(FADE_SECONDS * rate), dtype=np.float32)
    for segment in segments:
        if len(segment) > 2 * len(fade_in):
            segment[: len(fade_in)] *= fade_in
            segment[-len(fade_in) :] *= fade_in[::-1]
    samples = concatenate_in_place(audio.samples, segments)
    if len(samples) < MIN_SECONDS * rate or compute_std(samples) < SILENCE_STD:
        raise BadAudioError(f"the participant's turns are silent or shorter than {MIN_SECONDS} s")
    return replace(audio, samples=samples)
