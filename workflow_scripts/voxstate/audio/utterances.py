"""Group frames into utterances by their level and pitch, and measure how steady they are."""

import math

import numpy as np

from voxstate.audio.framing import (
    SPEECH_RANGE_DB,
    Signal,
    estimate_noise_floor,
    estimate_speech_level,
    find_runs,
    remove_short_runs,
)
from voxstate.audio.pitch import track_pitch

MIN_SYLLABLE_FRAMES = 5
MIN_UTTERANCE_FRAMES = 10
MIN_PAUSE_FRAMES = 15
SOFT_VOICE_DB = 20  # above the noise floor
SOFT_VOICE_FRAMES = 15  # longer than a room's reverberation
STEADY_LAG_FRAMES = 15
# The MFCC distance over that lag is 7 to 28 dB in sustained vowels, and 32 to 96 dB in sentences.
MAX_STEADY_CHANGE_DB = 30
MAX_BREATH_FRAMES = 100  # a longer unvoiced run counts as a hoarse or whispered vowel


def detect_utterances(is_speech: np.ndarray) -> np.ndarray:
    """Return the mask `is_speech` without clicks, and with the gaps between syllables filled."""
    is_gap = ~remove_short_runs(is_speech, MIN_SYLLABLE_FRAMES)
    is_gap = np.pad(is_gap, MIN_PAUSE_FRAMES, constant_values=True)
    is_pause = remove_short_runs(is_gap, MIN_PAUSE_FRAMES)[MIN_PAUSE_FRAMES:-MIN_PAUSE_FRAMES]
    return remove_short_runs(~is_pause, MIN_UTTERANCE_FRAMES)


def detect_soft_voice(signal: Signal, level_db: np.ndarray, is_utterance: np.ndarray) -> np.ndarray:
    """Return a mask of the quiet voiced frames before the first utterance and after the last.

    They belong to a voice that fades, or that is far below a louder sound such as a cough.
    """
    is_after_start = np.maximum.accumulate(is_utterance)
    is_before_end = np.maximum.accumulate(is_utterance[::-1])[::-1]
    threshold_db = min(
        estimate_speech_level(level_db) - SPEECH_RANGE_DB,
        estimate_noise_floor(level_db) + SOFT_VOICE_DB,
    )
    is_candidate = ~(is_after_start & is_before_end) & (level_db > threshold_db)
    is_candidate = remove_short_runs(is_candidate, SOFT_VOICE_FRAMES)
    if not is_candidate.any():
        return is_candidate
    is_voiced = np.isfinite(track_pitch(signal, is_candidate).f0_hz)
    return remove_short_runs(is_voiced, SOFT_VOICE_FRAMES)


def detect_phonation(signal: Signal, is_utterance: np.ndarray) -> np.ndarray:
    """Return the mask `is_utterance` without short unvoiced runs, such as breaths and knocks."""
    run_starts, run_lengths = find_runs(is_utterance)
    is_voiced = np.isfinite(track_pitch(signal, is_utterance).f0_hz)
    voiced_counts = np.add.reduceat(is_voiced.astype(int), run_starts)
    is_vowel_run = (voiced_counts >= MIN_UTTERANCE_FRAMES) | (run_lengths > MAX_BREATH_FRAMES)
    is_phonation = is_utterance.copy()
    is_phonation[is_utterance] = np.repeat(is_vowel_run, run_lengths)
    return is_phonation


def compute_envelope_change(mfccs: np.ndarray) -> float:
    """Return the median distance in dB between rows of `mfccs` that are STEADY_LAG_FRAMES apart.

    It is infinite if there are too few rows.
    """
    differences = mfccs[STEADY_LAG_FRAMES:, :12] - mfccs[:-STEADY_LAG_FRAMES, :12]
    if not len(differences):
        return math.inf
    return float(np.median(np.linalg.norm(differences, axis=1)))
