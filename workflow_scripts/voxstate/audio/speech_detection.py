"""Decide whether a recording contains speech, and whether that is a vowel or connected speech.

The trained detector misses sustained vowels and aphonic voices, so those have their own tests.
Those use statistics of the entire recording, so `SoundFrames.connected_span` overrides them.
"""

import numpy as np
import scipy

from voxstate.audio import spectrum
from voxstate.audio.framing import (
    HOP,
    estimate_noise_floor,
    estimate_speech_level,
    extract_frames,
)
from voxstate.audio.pitch import track_pitch
from voxstate.audio.sound_frames import (
    CONFIDENT_PROBABILITY,
    FIXED_PITCH_STEP,
    MIN_ARTICULATED_CHANGE_DB,
    SPEECH_PROBABILITY,
    SoundFrames,
    compute_pitch_steps,
)
from voxstate.audio.speech_types import CONNECTED_TYPE, VOWEL_TYPE
from voxstate.audio.stationary_noise import SPEECH_BAND_HZ, has_formants
from voxstate.audio.utterances import MAX_STEADY_CHANGE_DB

MIN_SOUND_FRAMES = 10
MIN_DETECTED_FRAMES = 20
MIN_CONTRAST_DB = 12  # from the noise floor to the speech level; noise and babble have less
MIN_CONFIDENT_FRACTION = 0.3  # of the sound, where there is less contrast
MIN_APHONIC_FRAMES = 50
MAX_VOWEL_DETECTED_FRACTION = 0.6  # the detector marks only the onset of a vowel
MAX_CLEAR_VOWEL_CHANGE_DB = 20

EXCERPT_FRAMES = 1000  # enough to classify a steady sound
MIN_VOICED_FRACTION = 0.5
CLEAR_VOICED_FRACTION = 0.75  # then the pitch may be erratic
FORMANT_DB = 6.5  # the minimum height of a formant above the valleys on both sides
WEAK_FORMANT_DB = 3.25  # the same, in a sound that is steadier than traffic or babble
TONE_RANGE_DB = 30
MAX_VOWEL_PITCH_STEP = 0.15  # semitones per frame; babble and rumble have more

PARTIALS_FFT_SIZE = 1024
PARTIALS_BINS = slice(6, 160)  # 90 to 2,500 Hz
PARTIALS_HOP_FRAMES = 5
MIN_NOTE_SIMILARITY = 0.6  # of the partials, 0.1 s apart
MAX_MELODY_SIMILARITY = 0.3  # of the partials, at any two times
MIN_NOTE_CHANGE_FRACTION = 0.08
MAX_MUSIC_DETECTED_FRACTION = 0.25
MIN_LEGATO_FRACTION = 0.95  # of the frames have sound; syllables leave more gaps
MIN_MUSIC_SPREAD_DB = 22  # the median distance of the MFCCs from their median


def has_speech(frames: SoundFrames) -> bool:
    """Return whether `frames` hold a voice, and not only noise, music or impulsive events."""
    if frames.connected_span:
        return True
    if frames.is_sound.sum() < MIN_SOUND_FRAMES or _is_music(frames):
        return False
    if frames.get_detected_fraction(CONFIDENT_PROBABILITY) > MIN_CONFIDENT_FRACTION:
        return True
    contrast_db = estimate_speech_level(frames.level_db) - estimate_noise_floor(frames.level_db)
    detected_count = np.sum(frames.is_sound & (frames.probabilities > SPEECH_PROBABILITY))
    if contrast_db > MIN_CONTRAST_DB and detected_count >= MIN_DETECTED_FRAMES:
        return True
    if MIN_ARTICULATED_CHANGE_DB < frames.envelope_change_db < np.inf:
        return bool(frames.is_sound.sum() >= MIN_APHONIC_FRAMES)
    return _is_vowel(frames)


def is_steady(frames: SoundFrames) -> bool:
    """Return whether the sound of `frames` is as steady as a vowel, and is not speech in noise."""
    if frames.connected_span:
        return False
    if frames.envelope_change_db < MAX_CLEAR_VOWEL_CHANGE_DB:
        return True
    is_detected = frames.get_detected_fraction() > MAX_VOWEL_DETECTED_FRACTION
    return frames.envelope_change_db < MAX_STEADY_CHANGE_DB and not is_detected


def classify_speech_type(frames: SoundFrames, is_sustained_vowel: bool) -> str:
    """Return VOWEL_TYPE or CONNECTED_TYPE for `frames`, or "" if they are not clearly either.

    Noise makes connected speech steadier, so `is_sustained_vowel` is not enough.
    """
    if frames.connected_span:
        return CONNECTED_TYPE
    if not is_sustained_vowel:
        is_articulated = MIN_ARTICULATED_CHANGE_DB < frames.envelope_change_db < np.inf
        return CONNECTED_TYPE if is_articulated else ""
    is_voiced = frames.is_voiced | (frames.probabilities >= CONFIDENT_PROBABILITY)
    is_clear = (
        frames.envelope_change_db < MAX_CLEAR_VOWEL_CHANGE_DB
        or is_voiced[frames.is_sound].mean() > 0.9
    )
    is_detected = frames.get_detected_fraction() > MAX_VOWEL_DETECTED_FRACTION
    return VOWEL_TYPE if is_clear and not is_detected else ""


def _is_music(frames: SoundFrames) -> bool:
    """Return whether the sound is a sequence of notes: partials that hold, and then jump."""
    is_mechanical = frames.has_fixed_pitch.sum() > frames.is_voiced.sum() / 3
    if frames.get_detected_fraction() > (0.6 if is_mechanical else MAX_MUSIC_DETECTED_FRACTION):
        return False
    indices = np.flatnonzero(frames.is_sound | frames.is_event)[:EXCERPT_FRAMES:PARTIALS_HOP_FRAMES]
    if len(indices) < 10:
        return False
    windows = extract_frames(frames.signal, indices, PARTIALS_FFT_SIZE)
    power = spectrum.compute_power_spectra(
        windows, np.hanning(PARTIALS_FFT_SIZE), PARTIALS_FFT_SIZE
    )
    partials = power[:, PARTIALS_BINS] ** 0.3
    partials -= scipy.ndimage.uniform_filter1d(partials, 15, axis=1)  # removes the envelope
    partials /= np.linalg.norm(partials, axis=1, keepdims=True) + 1e-20
    similarities = partials @ partials.T
    short_term = np.diagonal(similarities, 2)
    has_notes = np.median(short_term) > MIN_NOTE_SIMILARITY
    if not has_notes or np.median(similarities) > MAX_MELODY_SIMILARITY:
        return False
    # A glide has no jumps. The pitch breaks of a vowel leave its spectral envelope unchanged.
    has_jumps = np.mean(short_term < MAX_MELODY_SIMILARITY) > MIN_NOTE_CHANGE_FRACTION
    mfccs = frames.mfccs[indices, :12]
    spread_db = np.median(np.linalg.norm(mfccs - np.median(mfccs, axis=0), axis=1))
    sound_fraction = frames.is_sound[indices[0] : indices[-1]].mean()
    is_legato = has_jumps and sound_fraction > MIN_LEGATO_FRACTION
    return bool(spread_db > MIN_MUSIC_SPREAD_DB and (is_mechanical or is_legato))


def _is_vowel(frames: SoundFrames) -> bool:
    """Return whether a steady sound has the harmonics of a voice or, if whispered, formants."""
    indices = np.flatnonzero(frames.is_sound)[:EXCERPT_FRAMES]
    samples = extract_frames(frames.signal, indices, HOP).ravel()
    f0_hz = track_pitch(samples, np.ones(len(indices), bool)).f0_hz
    steps = compute_pitch_steps(f0_hz)
    steps = steps[np.isfinite(steps)]
    if len(steps) > MIN_VOICED_FRACTION * len(indices):
        if np.median(steps) < FIXED_PITCH_STEP:
            return _has_harmonics(samples)
        if (
            np.median(steps) < MAX_VOWEL_PITCH_STEP
            or np.isfinite(f0_hz).mean() > CLEAR_VOICED_FRACTION
        ):
            return True
    is_very_steady = frames.envelope_change_db < MAX_CLEAR_VOWEL_CHANGE_DB
    prominence_db = WEAK_FORMANT_DB if is_very_steady else FORMANT_DB
    # In both halves, so that a passing horn does not give its peaks to the noise around it.
    halves = np.array_split(samples, 2)
    return all(has_formants(half, prominence_db, SPEECH_BAND_HZ[1]) for half in halves)


def _has_harmonics(samples: np.ndarray) -> bool:
    """Return whether periodic `samples` are more than one tone or mains hum."""
    frequencies_hz, power = spectrum.compute_average_spectrum(samples)
    is_other = abs(frequencies_hz - frequencies_hz[power.argmax()]) > 125
    is_other &= frequencies_hz > SPEECH_BAND_HZ[0]
    return bool(power[is_other].max() > power.max() * 10 ** (-TONE_RANGE_DB / 10))
