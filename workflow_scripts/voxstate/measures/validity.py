"""Detect the conditions under which a measure is invalid, and name the reasons."""

import numpy as np

from voxstate.audio.pitch import CEILING_HZ
from voxstate.measures.dictionary import VOWEL

# The reasons, as in measures.csv. They contain no semicolon or colon, which separate them there.
TOO_SHORT = "too short for the analysis window"
UNVOICED = "too little voicing"
TRACKERS_DISAGREE = "two pitch trackers disagree"
OCTAVE_JUMPS = "octave jumps in the F0 track"
CLIPPED = "the audio is clipped"
SPARSE_HARMONICS = "F0 is too high to resolve formants"
BROAD_FORMANT = "no distinct resonance"
NARROW_BAND = "the bandwidth is too narrow"
UNKNOWN_TASK_TYPE = "the kind of task is unclear, so name it in a task column"
NO_PAUSE = "no pause"
TOO_FEW_SYLLABLES = "too few syllables"
UNDEFINED = "undefined in Praat"

MIN_VOICED_SECONDS = 0.1
MIN_VOICED_FRACTIONS = (0.5, 0.15)  # of a vowel, and of another task type
JUMP_SEMITONES = 7  # between successive voiced frames, and from the median
MAX_TRACKER_DIFFERENCE_SEMITONES = 6
MAX_CLIPPED_FRACTION = 0.001
MAX_PEAK_DENSITY_RATIO = 6  # a steady sinusoid has under 3


def has_enough_voicing(f0_hz: np.ndarray, time_step: float, task_type: str) -> bool:
    """Return whether the track `f0_hz` supports statistics of F0 for `task_type`.

    `f0_hz` is (frames,), at intervals of `time_step` seconds, and 0 where unvoiced.
    """
    min_fraction = MIN_VOICED_FRACTIONS[task_type != VOWEL]
    min_frame_count = max(MIN_VOICED_SECONDS / time_step, min_fraction * len(f0_hz))
    return bool(np.count_nonzero(f0_hz) >= min_frame_count)


def has_octave_jumps(f0_hz: np.ndarray) -> bool:
    """Return whether the track `f0_hz` leaves its median by a jump, unlike a glide."""
    semitones = 12 * np.log2(f0_hz[f0_hz > 0])
    is_distant = abs(semitones - np.quantile(semitones, 0.5, method="lower")) > JUMP_SEMITONES
    return bool(is_distant.any() and abs(np.diff(semitones)).max() > JUMP_SEMITONES)


def select_reference_f0(f0_hz: np.ndarray, second_f0_hz: np.ndarray) -> float:
    """Return the median F0 in Hz by voxstate's track `second_f0_hz`, to verify Praat's `f0_hz`.

    Returns the median of `f0_hz` if the voice is outside the range of voxstate's tracker, which
    then finds little voicing, or a subharmonic. Unvoiced frames are 0 or NaN.
    """
    median_hz = float(np.median(f0_hz[f0_hz > 0]))
    is_voiced = second_f0_hz > 0
    if median_hz > 0.9 * CEILING_HZ or is_voiced.mean() < 0.5 * np.mean(f0_hz > 0):
        return median_hz
    return float(np.median(second_f0_hz[is_voiced]))


def matches_reference_f0(f0_hz: np.ndarray, reference_hz: float) -> bool:
    """Return whether the median of the voiced frames of `f0_hz` is near `reference_hz`."""
    ratio = np.median(f0_hz[f0_hz > 0]) / reference_hz
    return bool(12 * abs(np.log2(ratio)) <= MAX_TRACKER_DIFFERENCE_SEMITONES)


def is_clipped(samples: np.ndarray) -> bool:
    """Return whether the peaks of `samples` are limited on either side, at any gain.

    Clipping leaves runs of equal samples at the extreme. Resampling or lossy coding removes those
    runs, but heavy clipping still concentrates the amplitudes just below the extreme.
    """
    for signed_samples in (samples, -samples):
        is_extreme = signed_samples == signed_samples.max()
        has_runs = (is_extreme[1:] & is_extreme[:-1]).sum() > 2
        if has_runs and is_extreme.mean() > MAX_CLIPPED_FRACTION:
            return True
        # The lower quantile is below the overshoot that resampling adds at each clipped peak.
        for peak in np.quantile(signed_samples, [0.95, 0.999]):
            top_count = np.sum(abs(signed_samples - peak) < 0.1 * peak)
            next_count = np.sum(abs(signed_samples - 0.85 * peak) < 0.05 * peak)
            if top_count > MAX_PEAK_DENSITY_RATIO * max(next_count, 10):
                return True
    return False
