"""Mark the frames of a recording that hold a voice, another sound, or an impulsive event."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import scipy

from voxstate.audio.framing import (
    HOP,
    SPEECH_RANGE_DB,
    Signal,
    compute_level_db,
    estimate_noise_floor,
    estimate_speech_level,
    find_runs,
    remove_short_runs,
)
from voxstate.audio.pitch import track_pitch
from voxstate.audio.utterances import compute_envelope_change, detect_utterances
from voxstate.audio.voice_activity import compute_speech_probabilities, estimate_sustained_level

SPEECH_PROBABILITY = 0.5
CONFIDENT_PROBABILITY = 0.8
WEAK_PROBABILITY = 0.2  # counts in a voice that the detector mostly misses, such as a whisper
MIN_DETECTED_FRACTION = 0.7  # of the sound, for any other voice
MIN_VOICE_FRAMES = 10
# Semitones per frame. The median step is at least 0.01 in a held vowel, and 0.05 in speech.
FIXED_PITCH_STEP = 0.008
MIN_SYLLABLE_PITCH_STEP = 0.045
PITCH_STEP_FRAMES = 9  # the window of the running median
# An impulse, such as a cough or a knock, rises by ATTACK_DB and then decays without interruption.
ATTACK_FRAMES = 5
ATTACK_DB = 10
DECAY_LAG_FRAMES = 5
DECAY_STEP_DB = 0.5  # the minimum fall over that lag
MIN_DECAY_FRAMES = 5
MIN_DECAY_DB = 22
BURST_DB = 12  # above the sustained level
MIN_SENTENCE_FRAMES = 70  # the detector is confident of fewer in a sustained vowel
MIN_PHRASE_FRAMES = 60  # of confidently detected sound in one utterance
MIN_ARTICULATED_CHANGE_DB = 34


@dataclass(frozen=True)
class SoundFrames:
    """A signal, and its tracks with one entry per 10 ms frame."""

    signal: Signal
    level_db: np.ndarray  # at the noise floor during events
    mfccs: np.ndarray  # (frames, coefficients)
    probabilities: np.ndarray  # of speech, from the detector; 0 during events
    is_event: np.ndarray
    is_sound: np.ndarray  # near the level of the speech, and no event
    # These are measured only where the detector is not confident.
    is_voiced: np.ndarray
    has_fixed_pitch: np.ndarray  # as in a beep or a note of an instrument

    @functools.cached_property
    def is_voice(self) -> np.ndarray:
        """The mask of detected speech, and of phonation that the detector misses."""
        is_missed = self.is_voiced
        if self.get_detected_fraction() < MIN_DETECTED_FRACTION:
            is_missed = is_missed | (self.probabilities > WEAK_PROBABILITY)
        is_detected = self.probabilities > SPEECH_PROBABILITY
        return remove_short_runs(
            is_detected | (is_missed & ~self.has_fixed_pitch), MIN_VOICE_FRAMES
        )

    @functools.cached_property
    def envelope_change_db(self) -> float:
        """The `compute_envelope_change` of the sound."""
        return compute_envelope_change(self.mfccs[self.is_sound])

    @functools.cached_property
    def connected_span(self) -> tuple[int, int] | None:
        """The start and stop frame of all confidently detected, articulated utterances, or None.

        Each utterance is tested separately, so the other sounds in the recording have no effect.
        """
        is_confident = self.is_sound & (self.probabilities > CONFIDENT_PROBABILITY)
        is_detected = detect_utterances(self.probabilities > SPEECH_PROBABILITY)
        spans = []
        for start, length in zip(*find_runs(is_detected), strict=True):
            indices = start + np.flatnonzero(is_confident[start : start + length])
            change_db = compute_envelope_change(self.mfccs[indices])
            if len(indices) >= MIN_PHRASE_FRAMES and change_db > MIN_ARTICULATED_CHANGE_DB:
                spans.append((int(start), int(start + length)))
        return (spans[0][0], spans[-1][1]) if spans else None

    def select_sound(self, is_selected: np.ndarray) -> SoundFrames:
        """Return a copy that has sound, voice and events only in the mask `is_selected`."""
        return replace(
            self,
            probabilities=self.probabilities * is_selected,
            is_event=self.is_event & is_selected,
            is_sound=self.is_sound & is_selected,
            is_voiced=self.is_voiced & is_selected,
            has_fixed_pitch=self.has_fixed_pitch & is_selected,
        )

    def get_detected_fraction(self, min_probability: float = SPEECH_PROBABILITY) -> float:
        """Return the fraction of the sound whose speech probability exceeds `min_probability`."""
        return float(np.mean(self.probabilities[self.is_sound] > min_probability))


def analyze_frames(signal: Signal, mfccs: np.ndarray) -> SoundFrames:
    """Return the tracks of `signal`, whose frames have the first rows of `mfccs`."""
    level_db = compute_level_db(signal)
    probabilities = compute_speech_probabilities(signal, level_db)
    is_event = _detect_impulses(signal, level_db, probabilities)
    is_event |= _detect_bursts(level_db, probabilities)
    noise_floor_db = estimate_noise_floor(level_db)
    level_db = np.where(is_event, np.minimum(level_db, noise_floor_db), level_db)
    probabilities = np.where(is_event, 0, probabilities)

    speech_level_db = estimate_speech_level(level_db)
    noise_threshold_db = min(noise_floor_db + 6, speech_level_db - 15)
    if np.sum(probabilities > CONFIDENT_PROBABILITY) >= MIN_SENTENCE_FRAMES:
        # This is no vowel without a pause, so even a high floor is noise.
        noise_threshold_db = max(noise_threshold_db, min(noise_floor_db + 3, speech_level_db - 8))
    is_sound = ~is_event & (level_db > max(speech_level_db - SPEECH_RANGE_DB, noise_threshold_db))
    f0_hz = track_pitch(signal, is_sound & (probabilities < CONFIDENT_PROBABILITY)).f0_hz
    steps = np.nan_to_num(compute_pitch_steps(f0_hz), nan=1)
    return SoundFrames(
        signal=signal,
        level_db=level_db,
        mfccs=mfccs[np.minimum(np.arange(len(level_db)), len(mfccs) - 1)],
        probabilities=probabilities,
        is_event=is_event,
        is_sound=is_sound,
        is_voiced=np.isfinite(f0_hz),
        has_fixed_pitch=scipy.ndimage.median_filter(steps, PITCH_STEP_FRAMES) < FIXED_PITCH_STEP,
    )


def compute_pitch_steps(f0_hz: np.ndarray) -> np.ndarray:
    """Return the absolute change in semitones at each frame of `f0_hz`; NaN if it is unvoiced."""
    semitones = 12 * np.log2(f0_hz)
    return np.asarray(abs(np.diff(semitones, prepend=np.nan)))


def _detect_bursts(level_db: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return a mask of the brief sounds that are far louder than the speech, and are not speech."""
    is_loud = level_db > estimate_sustained_level(level_db) + BURST_DB
    is_burst = np.zeros(len(level_db), bool)
    if np.sum(~is_loud & (probabilities > WEAK_PROBABILITY)) >= MIN_SENTENCE_FRAMES:
        for start, length in zip(*find_runs(is_loud), strict=True):
            if probabilities[start : start + length].mean() < SPEECH_PROBABILITY:
                is_burst[max(start - 2, 0) : start + length + 2] = True
    return is_burst


def _detect_impulses(signal: Signal, level_db: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return a mask of the sounds with an abrupt onset and a free decay that are not syllables."""
    later_db = np.pad(level_db, (0, DECAY_LAG_FRAMES), "edge")[DECAY_LAG_FRAMES:]
    is_falling = later_db < level_db - DECAY_STEP_DB
    is_impulse = np.zeros(len(level_db), bool)
    for decay_start, length in zip(*find_runs(is_falling), strict=True):
        decay_db = level_db[decay_start : decay_start + length + DECAY_LAG_FRAMES]
        peak = decay_start + int(decay_db.argmax())
        stop = decay_start + int(decay_db.argmin()) + 1
        start = max(peak - ATTACK_FRAMES, 0)
        has_attack = start == 0 or level_db[peak] - level_db[start:peak].min() > ATTACK_DB
        # A sound that stops abruptly has few frames between its own level and the floor.
        is_intermediate = (decay_db < decay_db.max() - 3) & (decay_db > decay_db.min() + 6)
        has_decay = is_intermediate.sum() >= MIN_DECAY_FRAMES and np.ptp(decay_db) > MIN_DECAY_DB
        if has_attack and has_decay and not _is_syllable(signal, probabilities, peak, stop):
            is_impulse[start:stop] = True
    return is_impulse


def _is_syllable(signal: Signal, probabilities: np.ndarray, start: int, stop: int) -> bool:
    """Return whether frames `start` to `stop` are detected speech without a fixed pitch.

    The detector alone takes the resonance of a knock for a short vowel.
    """
    if probabilities[start:stop].max() < WEAK_PROBABILITY:
        return False
    excerpt = signal[start * HOP : stop * HOP]
    steps = compute_pitch_steps(track_pitch(excerpt, np.ones(stop - start, bool)).f0_hz)
    if np.isfinite(steps).sum() < 3:
        return bool(probabilities[start:stop].mean() > SPEECH_PROBABILITY)
    return bool(np.nanmedian(steps) > MIN_SYLLABLE_PITCH_STEP)
