"""Find where speech starts and stops, so that what surrounds it does not affect the features."""

from dataclasses import dataclass, replace

import numpy as np

from voxstate.audio.dropouts import compute_amplitude_threshold, count_leading_silence
from voxstate.audio.framing import (
    FRAMES_PER_SECOND,
    HOP,
    CenteredSignal,
    find_runs,
    to_standard_rate,
)
from voxstate.audio.reading import MIN_SECONDS
from voxstate.audio.sound_frames import SoundFrames, analyze_frames
from voxstate.audio.speech_detection import classify_speech_type, has_speech, is_steady
from voxstate.audio.utterances import (
    MAX_STEADY_CHANGE_DB,
    STEADY_LAG_FRAMES,
    compute_envelope_change,
    detect_phonation,
    detect_soft_voice,
    detect_utterances,
)

PADDING_DB = 70  # below the peak: padding from an editor or a codec, quieter than any room
ONSET_FRAMES = 3  # a vowel's first and last frames overlap the silence
MIN_EVIDENCE_FRAMES = 5  # of voice in an utterance
MIN_UNDETECTED_FRAMES = 50  # of an aphonic phrase, which has no such frames
MAX_EXTENSION_FRAMES = 30  # beyond the voice, for a consonant that the detector misses
MIN_SURROUNDING_FRAMES = 70  # of sound; less may be a breath, or a word that the detector misses


@dataclass(frozen=True)
class SpeechEndpoints:
    """Sample indices of the speech, `start` to `stop`, and the limits of its margins."""

    min_start: int
    start: int
    stop: int
    max_stop: int
    sample_count: int  # of the recording
    pause_fraction: float = 0.0  # of the frames from `start` to `stop`
    is_sustained_vowel: bool = False
    speech_type: str = ""  # VOWEL_TYPE or CONNECTED_TYPE; empty if it is not clearly either

    def get_slice(self, margin: float | None, rate: int) -> slice:
        """Return the speech with up to `margin` seconds on each side, in samples at `rate` Hz.

        A `margin` of None selects the entire recording.
        """
        if margin is None:
            return slice(0, self.sample_count)
        margin_samples = round(margin * rate)
        return slice(
            max(self.start - margin_samples, self.min_start),
            min(self.stop + margin_samples, self.max_stop),
        )


def find_unpadded_range(samples: np.ndarray) -> tuple[int, int]:
    """Return the start and stop index of `samples` without digital silence at either end."""
    threshold = compute_amplitude_threshold(samples, PADDING_DB)
    start = count_leading_silence(samples, threshold)
    return start, len(samples) - count_leading_silence(samples[::-1], threshold)


def find_endpoints(samples: np.ndarray, rate: int, mfccs: np.ndarray) -> SpeechEndpoints | None:
    """Return the endpoints of the speech in `samples`, at `rate` Hz, or None if there is none.

    `mfccs` is (frames, coefficients), of all frames. A margin ends at any other sound. A sustained
    vowel gets no margin: any silence would dominate the measures of its steadiness.
    """
    offset, unpadded_stop = find_unpadded_range(samples)
    if unpadded_stop - offset < MIN_SECONDS * rate:
        return None
    signal = to_standard_rate(samples[offset:unpadded_stop], rate)
    signal = CenteredSignal(signal.samples, _estimate_dc_offset(signal.samples))
    frames = analyze_frames(signal, mfccs[offset * FRAMES_PER_SECOND // rate :])
    if not has_speech(frames):
        return None

    frames = _exclude_surrounding_sounds(frames)
    is_utterance = _detect_all_utterances(frames)
    vowel_span = _find_vowel_span(frames, is_utterance)
    start, stop = vowel_span or _find_speech_span(frames, is_utterance)
    min_start, max_stop = vowel_span or _find_margin_limits(frames, is_utterance, start, stop)

    def to_sample_index(frame_index: int) -> int:
        if frame_index == len(is_utterance):
            return unpadded_stop
        return offset + frame_index * rate // FRAMES_PER_SECOND

    return SpeechEndpoints(
        min_start=to_sample_index(min_start),
        start=to_sample_index(start),
        stop=to_sample_index(stop),
        max_stop=to_sample_index(max_stop),
        sample_count=len(samples),
        pause_fraction=1 - float(frames.is_sound[start:stop].mean()),
        is_sustained_vowel=vowel_span is not None,
        speech_type=classify_speech_type(frames, is_sustained_vowel=vowel_span is not None),
    )


def _estimate_dc_offset(samples: np.ndarray) -> np.float32:
    """Return the median of the frame means. A knock would shift the mean above a soft voice."""
    frame_means = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).mean(axis=1)
    return np.float32(np.median(frame_means))


def _exclude_surrounding_sounds(frames: SoundFrames) -> SoundFrames:
    """Return `frames` with the noise or music before and after connected speech marked as events.

    Each side of `frames.connected_span` is kept if it has speech of its own, such as a vowel.
    """
    if frames.connected_span is None:
        return frames
    start, stop = frames.connected_span
    indices = np.arange(len(frames.is_sound))
    is_utterance = detect_utterances(frames.is_sound)
    # The detector may miss a consonant, so a nearby pause is a more accurate boundary.
    pause_indices = np.flatnonzero(~is_utterance)
    pause_before = np.max(pause_indices, where=pause_indices <= start, initial=0)
    pause_after = np.min(pause_indices, where=pause_indices >= stop, initial=len(indices))
    start = int(pause_before) if start - pause_before <= MAX_EXTENSION_FRAMES else start
    stop = int(pause_after) if pause_after - stop <= MAX_EXTENSION_FRAMES else stop
    is_excluded = np.zeros(len(indices), bool)
    for is_side in (indices < start, indices >= stop):
        side = frames.select_sound(is_side)
        if side.is_sound.sum() >= MIN_SURROUNDING_FRAMES and not has_speech(side):
            is_excluded |= is_side
    if not is_excluded.any():
        return frames
    is_event = frames.is_event | (is_excluded & frames.is_sound)
    return replace(frames.select_sound(~is_excluded), is_event=is_event)


def _detect_all_utterances(frames: SoundFrames) -> np.ndarray:
    """Return a mask of the utterances in `frames`, including those of a soft voice."""
    is_loud_utterance = detect_utterances(frames.is_sound)
    is_soft_voice = detect_soft_voice(frames.signal, frames.level_db, is_loud_utterance)
    return detect_utterances(frames.is_sound | (is_soft_voice & ~frames.is_event))


def _find_vowel_span(frames: SoundFrames, is_utterance: np.ndarray) -> tuple[int, int] | None:
    """Return the start and stop frame of a sustained vowel, or None if `frames` are not one."""
    if not (is_steady(frames) and is_utterance.any()):
        return None
    indices = np.flatnonzero(detect_phonation(frames.signal, is_utterance))
    if len(indices) <= 2 * STEADY_LAG_FRAMES:
        return None
    return int(indices[ONSET_FRAMES]), int(indices[-ONSET_FRAMES - 1]) + 1


def _find_speech_span(frames: SoundFrames, is_utterance: np.ndarray) -> tuple[int, int]:
    """Return the start frame of the first utterance that is speech, and the stop of the last."""
    spans = []
    for start, length in zip(*find_runs(is_utterance), strict=True):
        stop = start + length
        if frames.is_voice[start:stop].sum() >= MIN_EVIDENCE_FRAMES:
            is_voice = frames.is_voice[start:stop] | frames.is_voiced[start:stop]
            voice_indices = start + np.flatnonzero(is_voice)
            voice_start = max(voice_indices[0] - MAX_EXTENSION_FRAMES, start)
            voice_stop = min(voice_indices[-1] + 1 + MAX_EXTENSION_FRAMES, stop)
            spans.append((voice_start, voice_stop))
            remainders = [(start, voice_start), (voice_stop, stop)]
            spans += [span for span in remainders if _is_articulated(frames, *span)]
        elif length >= MIN_UNDETECTED_FRAMES and _is_articulated(frames, start, stop):
            spans.append((start, stop))
    if spans:
        return int(np.min(spans)), int(np.max(spans))
    indices = np.flatnonzero(is_utterance)
    return (int(indices[0]), int(indices[-1]) + 1) if len(indices) else (0, len(is_utterance))


def _is_articulated(frames: SoundFrames, start: int, stop: int) -> bool:
    """Return whether the spectrum changes as in speech, from frame `start` to `stop`."""
    indices = start + np.flatnonzero(frames.is_sound[start:stop])
    mfccs = frames.mfccs[indices]
    is_tone = frames.has_fixed_pitch[start:stop].sum() > len(mfccs) / 2
    return not is_tone and MAX_STEADY_CHANGE_DB < compute_envelope_change(mfccs) < np.inf


def _find_margin_limits(
    frames: SoundFrames, is_utterance: np.ndarray, start: int, stop: int
) -> tuple[int, int]:
    """Return the frames between the nearest other sounds before `start` and after `stop`."""
    other_indices = np.flatnonzero(is_utterance | frames.is_event)
    indices_before: np.ndarray = other_indices[other_indices < start]
    indices_after: np.ndarray = other_indices[other_indices >= stop]
    min_start = indices_before.max(initial=-1) + 1
    max_stop = indices_after.min(initial=len(is_utterance))
    return int(min_start), int(max_stop)
