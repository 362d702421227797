"""Run the Praat commands of the measure dictionary through Parselmouth."""

from typing import Any

import numpy as np
import parselmouth
import soxr
from parselmouth.praat import call

from voxstate.audio.framing import FRAMES_PER_SECOND
from voxstate.measures import validity
from voxstate.measures.dictionary import (
    F0_MEASURES,
    FORMANT_MEASURES,
    FORMANTS,
    MAX_PRAAT_SECONDS,
    MEASURES,
    PERIOD_MEASURES,
    PITCH,
    STANDARD_PITCH_RANGE_HZ,
    VOWEL,
    Measure,
    PraatCommand,
    RangeSettings,
)
from voxstate.measures.ranges import (
    fit_cpps_ceiling,
    fit_formants,
    fit_pitch_range,
    is_formant_narrow,
)

PRAAT_VERSION = f"Praat {parselmouth.PRAAT_VERSION} (Parselmouth {parselmouth.VERSION})"
NARROW_RANGE_RATIO = 1.5  # on each side of the median F0, which excludes the adjacent octaves
TELEPHONE_RATE = 8000
MIN_COUNT_FOR_F3 = 3.5  # with fewer formants, the third pole also models the edge of the band
MAX_FORMANT_F0_HZ = 450  # above it, linear prediction finds harmonics, and not formants


def compute_praat_measures(
    samples: np.ndarray,
    rate: int,
    task_type: str,
    bandwidth_hz: float,
    second_f0_hz: np.ndarray,
    settings: RangeSettings,
) -> tuple[dict[str, float], dict[str, str]]:
    """Return the Praat measures for `task_type` of `samples`, which are at `rate` Hz.

    `second_f0_hz` is voxstate's own track of `samples`. The first result has the values and the
    ranges used, by column name. The second has the reason for each invalid measure, by its name.
    """
    second_f0_hz = second_f0_hz[: MAX_PRAAT_SECONDS * FRAMES_PER_SECOND]
    sound = parselmouth.Sound(samples[: MAX_PRAAT_SECONDS * rate].astype(float), rate)
    floor_hz, ceiling_hz = settings.pitch_range_hz or fit_pitch_range(sound)
    values = {"pitch_floor_hz": floor_hz, "pitch_ceiling_hz": ceiling_hz}
    analyses: dict[PraatCommand, Any] = {}  # Praat objects, shared between measures
    measures = [
        measure
        for measure in MEASURES.values()
        if measure.commands and task_type in measure.task_types
    ]
    try:
        pitch = sound.to_pitch(None, floor_hz, ceiling_hz)
    except parselmouth.PraatError:
        names = ["voiced_share_percent", *(measure.name for measure in measures)]
        return values, dict.fromkeys(names, validity.TOO_SHORT)

    is_voiced = pitch.selected_array["frequency"] > 0
    values["voiced_share_percent"] = 100 * is_voiced.mean()
    pitch, f0_range_hz, reasons = _verify_pitch(
        sound, pitch, (floor_hz, ceiling_hz), second_f0_hz, task_type, settings
    )
    analyses[PITCH] = pitch
    values["f0_floor_hz"], values["f0_ceiling_hz"] = f0_range_hz
    f0_hz = pitch.selected_array["frequency"]
    voiced_f0_hz = f0_hz[f0_hz > 0]
    values["cpps_ceiling_hz"] = fit_cpps_ceiling(voiced_f0_hz)
    if task_type == VOWEL:
        median_f0_hz = float(np.median(voiced_f0_hz)) if len(voiced_f0_hz) else 0
        analyses[FORMANTS], values["formant_ceiling_hz"], values["formant_count"] = fit_formants(
            sound, median_f0_hz, bandwidth_hz, settings
        )
        reasons |= _check_formants(analyses[FORMANTS], values["formant_count"], median_f0_hz)

    arguments = values | {"max_period_s": 1.2 / floor_hz}
    for measure in measures:
        if measure.name in reasons:
            continue
        if measure.name == "cpps_db" and bandwidth_hz <= TELEPHONE_RATE / 2 < rate / 2:
            # CPPS spans 5 kHz, so it would include the quantization noise above the telephone band.
            narrowband_samples = soxr.resample(sound.values[0], rate, TELEPHONE_RATE)
            narrowband_sound = parselmouth.Sound(narrowband_samples, TELEPHONE_RATE)
            values[measure.name] = _query_measure(narrowband_sound, measure, arguments, analyses)
        else:
            values[measure.name] = _query_measure(sound, measure, arguments, analyses)
    return values, reasons


def _verify_pitch(
    sound: parselmouth.Sound,
    pitch: parselmouth.Pitch,
    range_hz: tuple[float, float],
    second_f0_hz: np.ndarray,
    task_type: str,
    settings: RangeSettings,
) -> tuple[parselmouth.Pitch, tuple[float, float], dict[str, str]]:
    """Return the track for the F0 measures, its range, and the reason for each invalid measure.

    `pitch` is the track of `sound` in `range_hz`. A vowel with octave jumps is tracked again near
    the median of `second_f0_hz`. A range in `settings` is neither narrowed nor verified.
    """
    f0_hz = pitch.selected_array["frequency"]  # 0 where unvoiced
    if not validity.has_enough_voicing(f0_hz, pitch.time_step, task_type):
        return pitch, range_hz, dict.fromkeys(F0_MEASURES + PERIOD_MEASURES, validity.UNVOICED)
    has_jumps = task_type == VOWEL and validity.has_octave_jumps(f0_hz)
    jump_reasons = dict.fromkeys(F0_MEASURES, validity.OCTAVE_JUMPS)
    if settings.pitch_range_hz:
        del jump_reasons["f0_median_hz"]
        return pitch, range_hz, jump_reasons if has_jumps else {}

    reference_hz = validity.select_reference_f0(f0_hz, second_f0_hz)
    if not validity.matches_reference_f0(f0_hz, reference_hz):
        names = F0_MEASURES + PERIOD_MEASURES
        if range_hz[0] != STANDARD_PITCH_RANGE_HZ[0]:  # the doubtful floor sets their windows
            names += ("hnr_db", "cpps_db")
        return pitch, range_hz, dict.fromkeys(names, validity.TRACKERS_DISAGREE)
    if not has_jumps:
        return pitch, range_hz, {}

    narrow_range_hz = (
        max(range_hz[0], round(reference_hz / NARROW_RANGE_RATIO)),
        round(reference_hz * NARROW_RANGE_RATIO),
    )
    narrow_pitch = sound.to_pitch(None, *narrow_range_hz)
    f0_hz = narrow_pitch.selected_array["frequency"]
    if not validity.has_enough_voicing(f0_hz, narrow_pitch.time_step, task_type):
        return pitch, range_hz, jump_reasons
    return narrow_pitch, narrow_range_hz, {}


def _query_measure(
    sound: parselmouth.Sound,
    measure: Measure,
    arguments: dict[str, float],
    analyses: dict[PraatCommand, Any],
) -> float:
    """Return `measure` of `sound`, or NaN, with `arguments` for the placeholders of its commands.

    The result of the first command is cached in `analyses`.
    """
    command, query = measure.commands

    def substitute(template: PraatCommand) -> list[str | float]:
        return [arguments.get(item, item) if isinstance(item, str) else item for item in template]

    try:
        if command not in analyses:
            analyses[command] = call(sound, *substitute(command))
        objects = [sound, analyses[command]] if "shimmer" in measure.name else analyses[command]
        return float(call(objects, *substitute(query))) * (100 if measure.unit == "%" else 1)
    except parselmouth.PraatError:  # `sound` is shorter than the analysis window
        return np.nan


def _check_formants(formants: Any, formant_count: float, median_f0_hz: float) -> dict[str, str]:
    """Return the reason for each invalid formant of the Praat object `formants`, by name."""
    if median_f0_hz > MAX_FORMANT_F0_HZ:
        return dict.fromkeys(FORMANT_MEASURES, validity.SPARSE_HARMONICS)
    for index in range(len(FORMANT_MEASURES)):
        if not is_formant_narrow(formants, index + 1):
            # A spurious pole also shifts the numbers of the formants above it.
            return dict.fromkeys(FORMANT_MEASURES[index:], validity.BROAD_FORMANT)
    return {"f3_hz": validity.NARROW_BAND} if formant_count < MIN_COUNT_FOR_F3 else {}
