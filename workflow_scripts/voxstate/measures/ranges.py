"""Fit Praat's pitch and formant ranges to a voice and to the bandwidth of its recording."""

from typing import Any

import numpy as np
import parselmouth
from parselmouth.praat import call

from voxstate.measures.dictionary import (
    CEILINGS_HZ,
    HIGH_VOICE_HZ,
    MAX_FORMANT_BANDWIDTH_HZ,
    STANDARD_CPPS_CEILING_HZ,
    STANDARD_FORMANT_COUNT,
    STANDARD_PITCH_RANGE_HZ,
    RangeSettings,
)

SEARCH_RANGE_HZ = (25, 1500)  # of the first pass, which locates the voice
LOW_MEDIAN_HZ = 75  # a voice with a median F0 outside these two can leave the standard range
HIGH_MEDIAN_HZ = 450
# A wider range also admits subharmonics and formants, so it needs evidence of periodicity: a gain
# in the mean autocorrelation for a lower floor, and a high autocorrelation for a higher ceiling.
MIN_STRENGTH_GAIN = 0.15
MIN_HIGH_VOICE_STRENGTH = 0.85
MIN_FORMANT_COUNT = 2.5
MIN_FORMANT_RATIO = 1.05  # two poles that are closer model one resonance


def fit_pitch_range(sound: parselmouth.Sound) -> tuple[float, float]:
    """Return the pitch floor and ceiling in Hz: the standard ones, unless `sound` needs more."""
    floor_hz, ceiling_hz = STANDARD_PITCH_RANGE_HZ
    try:
        frames = sound.to_pitch(None, *SEARCH_RANGE_HZ).selected_array
    except parselmouth.PraatError:  # `sound` is shorter than the analysis window
        return floor_hz, ceiling_hz
    voiced_frames = frames[frames["frequency"] > 0]
    if not len(voiced_frames):
        return floor_hz, ceiling_hz

    lower_quartile_hz, median_hz = np.quantile(voiced_frames["frequency"], [0.25, 0.5])
    if median_hz < LOW_MEDIAN_HZ:
        standard_frames = sound.to_pitch(None, floor_hz, ceiling_hz).selected_array
        if frames["strength"].mean() - standard_frames["strength"].mean() > MIN_STRENGTH_GAIN:
            floor_hz = min(floor_hz, max(SEARCH_RANGE_HZ[0], round(0.75 * lower_quartile_hz)))
    is_periodic = np.median(voiced_frames["strength"]) > MIN_HIGH_VOICE_STRENGTH
    if median_hz > HIGH_MEDIAN_HZ and is_periodic:
        ceiling_hz = round(1.5 * median_hz)
    return floor_hz, ceiling_hz


def fit_cpps_ceiling(f0_hz: np.ndarray) -> float:
    """Return the ceiling in Hz of the cepstral peak search, for the voiced frames `f0_hz`."""
    upper_quartile_hz = float(np.quantile(f0_hz, 0.75)) if len(f0_hz) else 0
    return max(STANDARD_CPPS_CEILING_HZ, round(1.15 * upper_quartile_hz))


def fit_formants(
    sound: parselmouth.Sound, median_f0_hz: float, bandwidth_hz: float, settings: RangeSettings
) -> tuple[Any, float, float]:
    """Return the Praat Formant object of `sound`, its ceiling in Hz and its formant count.

    If `bandwidth_hz` lowers the ceiling, the count falls in proportion, in Praat's steps of 0.5.
    A surplus pole shows as a very broad F1 or F2, as with a child's short vocal tract. Unless
    `settings` has a count, it then falls until neither is broad, and no two coincide.
    """
    nominal_ceiling_hz = settings.formant_ceiling_hz or (
        CEILINGS_HZ[1] if median_f0_hz >= HIGH_VOICE_HZ else CEILINGS_HZ[0]
    )
    ceiling_hz = round(min(nominal_ceiling_hz, bandwidth_hz))
    nominal_count = settings.formant_count or STANDARD_FORMANT_COUNT
    initial_count = max(round(2 * nominal_count * ceiling_hz / nominal_ceiling_hz) / 2, 1)
    reductions = (0,) if settings.formant_count else (0, 0.5, 1, 1.5)
    resampled = sound.resample(2 * ceiling_hz)  # else Praat resamples for each count
    candidates = []
    for reduction in reductions:
        count = initial_count - reduction
        if reduction and count < MIN_FORMANT_COUNT:
            break
        formants = call(resampled, "To Formant (burg)", 0, count, ceiling_hz, 0.025, 50)
        candidates.append((formants, ceiling_hz, count))
        if reduction and _has_double_pole(formants):
            continue
        if is_formant_narrow(formants, 1) and is_formant_narrow(formants, 2):
            return candidates[-1]
    return candidates[0]


def _has_double_pole(formants: Any) -> bool:
    """Return whether two of F1 to F3 of the Praat object `formants` nearly coincide."""
    medians_hz = np.array(
        [call(formants, "Get quantile", n, 0, 0, "hertz", 0.5) for n in (1, 2, 3)]
    )
    return bool(np.any(medians_hz[1:] < MIN_FORMANT_RATIO * medians_hz[:-1]))


def is_formant_narrow(formants: Any, number: int) -> bool:
    """Return whether formant `number` of the Praat object `formants` is a distinct resonance."""
    bandwidth_hz = call(formants, "Get quantile of bandwidth", number, 0, 0, "hertz", 0.5)
    return bool(bandwidth_hz < MAX_FORMANT_BANDWIDTH_HZ)
