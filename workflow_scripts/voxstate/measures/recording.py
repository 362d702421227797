"""Compute all measures that apply to a recording's task type."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxstate.audio.dropouts import remove_dropouts
from voxstate.audio.reading import Audio
from voxstate.measures import segmentation, validity
from voxstate.measures.dictionary import (
    MEASURES,
    SHIMMER_MEASURES,
    SPEECH,
    VOWEL,
    RangeSettings,
    parse_task_type,
)
from voxstate.measures.rates import compute_rate_measures

# A task name that ends in a corner vowel, such as vowel_a or i_2.
_CORNER_VOWEL_PATTERN = re.compile(r"(?<![a-z])([aiu])[\W_\d]*$")


@dataclass(frozen=True)
class RecordingMeasures:
    """The measures of one recording."""

    task_type: str
    values: dict[str, float]  # the valid measures and the ranges used, by column name
    empty_reasons: dict[str, str]  # by the name of each measure that applies, but is invalid


@dataclass(frozen=True)
class MeasureTable:
    """The measures of several recordings."""

    ids: list[str]
    recordings: list[RecordingMeasures]
    praat_version: str


def stack_values(recordings: Sequence[RecordingMeasures], names: Sequence[str]) -> np.ndarray:
    """Return the (len(recordings), len(names)) values of the columns `names`; NaN if empty."""
    rows = [[recording.values.get(name, np.nan) for name in names] for recording in recordings]
    return np.array(rows, float).reshape(-1, len(names))


def measure_audio(
    audio: Audio, task: str, bandwidth_hz: float, is_sustained_vowel: bool, settings: RangeSettings
) -> RecordingMeasures:
    """Return the measures of `audio`, without its margins and dropouts. Overwrites its samples.

    The samples are at `audio.source_rate`, so that the values match those of Praat. The name `task`
    sets the task type, or else the sound does. `bandwidth_hz` and `is_sustained_vowel` are from
    the recording's analysis.
    """
    from voxstate.measures.praat import compute_praat_measures  # Parselmouth is optional

    rate = audio.source_rate
    samples = remove_dropouts(audio.samples, rate)
    frames = segmentation.FrameAnalysis.from_samples(samples, rate)
    task_type, is_type_known = _select_task_type(task, frames, is_sustained_vowel)
    span = frames.find_span(task_type)
    samples = segmentation.slice_frames(samples, rate, span)

    values, reasons = compute_praat_measures(
        samples, rate, task_type, bandwidth_hz, frames.f0_hz[span], settings
    )
    reasons |= {name: validity.UNDEFINED for name, value in values.items() if np.isnan(value)}
    rates = compute_rate_measures(frames, span, task_type)
    for name, value in rates.items():
        if not is_type_known:
            reasons[name] = validity.UNKNOWN_TASK_TYPE
        elif np.isnan(value):
            is_pause = name == "pause_mean_s"
            reasons[name] = validity.NO_PAUSE if is_pause else validity.TOO_FEW_SYLLABLES
    if task_type == VOWEL and (
        audio.clipped_fraction > validity.MAX_CLIPPED_FRACTION or validity.is_clipped(samples)
    ):
        reasons |= dict.fromkeys(SHIMMER_MEASURES, validity.CLIPPED)

    return RecordingMeasures(
        task_type,
        {name: float(value) for name, value in (values | rates).items() if name not in reasons},
        {
            name: reasons[name]
            for name, measure in MEASURES.items()
            if name in reasons and task_type in measure.task_types
        },
    )


def _select_task_type(
    task: str, frames: segmentation.FrameAnalysis, is_sustained_vowel: bool
) -> tuple[str, bool]:
    """Return the task type by the name `task` or else by the sound, and whether it is certain."""
    if task_type := parse_task_type(task):
        return task_type, True
    if is_sustained_vowel:
        return VOWEL, True
    spread_db = frames.compute_spectral_spread()
    if spread_db < segmentation.MAX_VOWEL_SPREAD_DB and not frames.has_syllables():
        return VOWEL, True
    return SPEECH, spread_db >= segmentation.MIN_SPEECH_SPREAD_DB


def add_vowel_space(matrix: np.ndarray, visits: np.ndarray, tasks: np.ndarray) -> np.ndarray:
    """Return a copy of `matrix` with each visit's vowel space area in the rows of its vowel a.

    `matrix` is (recordings, len(MEASURES)). `visits` has each recording's visit code, and `tasks`
    its task name.
    """
    names = list(MEASURES)
    formants = matrix[:, [names.index("f1_hz"), names.index("f2_hz")]]
    vowel_rows = defaultdict(list)  # by visit and vowel
    for row, (visit, task) in enumerate(zip(visits.tolist(), tasks.tolist(), strict=True)):
        match = _CORNER_VOWEL_PATTERN.search(task)
        if match and np.isfinite(formants[row]).all():
            vowel_rows[visit, match[1]].append(row)
    result = matrix.copy()
    for visit in set(visits.tolist()):
        if all(vowel_rows[visit, vowel] for vowel in "aiu"):
            corners = np.array([formants[vowel_rows[visit, vowel]].mean(axis=0) for vowel in "aiu"])
            area = abs(np.linalg.det(corners[1:] - corners[0])) / 2
            result[vowel_rows[visit, "a"], names.index("vowel_space_hz2")] = area
    return result
