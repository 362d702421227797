"""The name, unit, definition and settings of each measure, and the task types it applies to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

type PraatCommand = tuple[str | float, ...]  # its name, then its arguments in the order of its form

# Task types.
VOWEL = "held vowel"
SYLLABLES = "repeated syllables"
SPEECH = "speech"
VOICED_TASK_TYPES = (VOWEL, SPEECH)
ALL_TASK_TYPES = (VOWEL, SYLLABLES, SPEECH)

MAX_PRAAT_SECONDS = 60  # Praat gets no more audio, because CPPS takes a ninth of real time
HIGH_VOICE_HZ = 165
CEILINGS_HZ = (5000, 5500)  # the formant ceiling for a median F0 below and from HIGH_VOICE_HZ
STANDARD_PITCH_RANGE_HZ = (60, 600)
STANDARD_CPPS_CEILING_HZ = 330
STANDARD_FORMANT_COUNT = 5
MAX_FORMANT_BANDWIDTH_HZ = 1000
# The ranges used for a recording, as columns of measures.csv.
RANGE_COLUMNS = (
    "pitch_floor_hz",
    "pitch_ceiling_hz",
    "f0_floor_hz",  # the same range, unless it is narrowed to exclude octave jumps in a vowel
    "f0_ceiling_hz",
    "cpps_ceiling_hz",
    "formant_ceiling_hz",
    "formant_count",
)

# Praat commands and argument lists. The placeholders are RANGE_COLUMNS and "max_period_s".
_FLOOR = "pitch_floor_hz"
PITCH = ("To Pitch", 0, "f0_floor_hz", "f0_ceiling_hz")
PULSES = ("To PointProcess (periodic, cc)", _FLOOR, "pitch_ceiling_hz")
PERIODS = (0, 0, 0.0001, "max_period_s", 1.3)
AMPLITUDES = (*PERIODS, 1.6)
HARMONICITY = ("To Harmonicity (cc)", 0.01, _FLOOR, 0.1, 1.0)
CEPSTROGRAM = ("To PowerCepstrogram", _FLOOR, 0.002, 5000, 50)
_CPPS_PEAK_SEARCH = (_FLOOR, "cpps_ceiling_hz", 0.05, "Parabolic")
CPPS = ("Get CPPS", False, 0.01, 0.001, *_CPPS_PEAK_SEARCH, 0.001, 0, "Straight", "Robust")
FORMANTS = ("To Formant (burg)", 0, "formant_count", "formant_ceiling_hz", 0.025, 50)
_MEAN_QUERY = ("Get mean", 0, 0, "Hertz")
_STD_QUERY = ("Get standard deviation", 0, 0)


@dataclass(frozen=True)
class RangeSettings:
    """The study's section `measures`. A range that is None is fitted to each recording."""

    pitch_range_hz: Sequence[float] | None = None  # the floor and the ceiling
    formant_ceiling_hz: float | None = None
    formant_count: float | None = None  # below that ceiling


@dataclass(frozen=True)
class Measure:
    """One entry of the data dictionary."""

    name: str  # the column in measures.csv
    unit: str
    label: str  # the display name
    definition: str
    task_types: tuple[str, ...]
    # Each command runs on the result of the previous one. Empty if voxstate computes the measure.
    commands: tuple[PraatCommand, ...] = ()

    @property
    def settings(self) -> str:
        """The Praat commands and their arguments as text."""
        lines = (f"{name}: {', '.join(map(str, arguments))}" for name, *arguments in self.commands)
        return "; ".join(lines).replace("False", "no") or "voxstate, on 10 ms frames"


def _define_perturbation(name: str, query_name: str, definition: str) -> Measure:
    """Return a jitter or shimmer measure. `name` is such as "jitter_rap"."""
    quantity, variant = name.split("_")
    query = (query_name, *(PERIODS if quantity == "jitter" else AMPLITUDES))
    label = f"{quantity.capitalize()}, {variant if variant == 'local' else variant.upper()}"
    return Measure(f"{name}_percent", "%", label, definition, (VOWEL,), (PULSES, query))


def _define_formant(number: int, definition: str) -> Measure:
    query = ("Get quantile", number, 0, 0, "hertz", 0.5)
    return Measure(f"f{number}_hz", "Hz", f"F{number}", definition, (VOWEL,), (FORMANTS, query))


_MEASURES = [
    Measure(
        "f0_mean_hz",
        "Hz",
        "Mean F0",
        "The mean fundamental frequency",
        ALL_TASK_TYPES,
        (PITCH, _MEAN_QUERY),
    ),
    Measure(
        "f0_median_hz",
        "Hz",
        "Median F0",
        "Less moved by errors of an octave",
        ALL_TASK_TYPES,
        (PITCH, ("Get quantile", 0, 0, 0.5, "Hertz")),
    ),
    Measure(
        "f0_sd_hz",
        "Hz",
        "F0 s.d.",
        "Unsteadiness in a vowel, and melody in speech",
        VOICED_TASK_TYPES,
        (PITCH, (*_STD_QUERY, "Hertz")),
    ),
    Measure(
        "f0_sd_semitones",
        "semitones",
        "F0 s.d. in semitones",
        "The same, on a scale that suits high and low voices alike",
        VOICED_TASK_TYPES,
        (PITCH, (*_STD_QUERY, "semitones")),
    ),
    _define_perturbation(
        "jitter_local",
        "Get jitter (local)",
        "The mean difference between neighbouring periods, over the mean period",
    ),
    _define_perturbation("jitter_rap", "Get jitter (rap)", "Each period against the mean of three"),
    _define_perturbation(
        "jitter_ppq5", "Get jitter (ppq5)", "Each period against the mean of five"
    ),
    _define_perturbation(
        "shimmer_local",
        "Get shimmer (local)",
        "The mean difference between neighbouring amplitudes, over the mean amplitude",
    ),
    _define_perturbation(
        "shimmer_apq3", "Get shimmer (apq3)", "Each amplitude against the mean of three"
    ),
    _define_perturbation(
        "shimmer_apq11", "Get shimmer (apq11)", "Each amplitude against the mean of eleven"
    ),
    Measure(
        "hnr_db",
        "dB",
        "Harmonics-to-noise ratio",
        "Low in a breathy or rough voice",
        (VOWEL,),
        (HARMONICITY, ("Get mean", 0, 0)),
    ),
    Measure(
        "cpps_db",
        "dB",
        "CPPS",
        "Smoothed cepstral peak prominence, inner pauses included. Low in dysphonia",
        VOICED_TASK_TYPES,
        (CEPSTROGRAM, CPPS),
    ),
    _define_formant(1, "The median first formant, which rises as the mouth opens"),
    _define_formant(2, "The median second formant, which rises as the tongue moves forward"),
    _define_formant(3, "The median third formant"),
    Measure(
        "vowel_space_hz2",
        "Hz²",
        "Vowel space",
        "The triangle of F1 and F2 of a visit's tasks "
        "whose names end in a, i and u. It stands in the rows of a",
        (VOWEL,),
    ),
    Measure(
        "phonation_time_s",
        "s",
        "Phonation time",
        "From the start of the longest attempt to its end. It is "
        "the maximum phonation time only if that was asked for, and not cut",
        (VOWEL,),
    ),
    Measure("speech_time_s", "s", "Speech time", "From the first word to the last", (SPEECH,)),
    Measure(
        "speech_rate_per_s",
        "syllables/s",
        "Speech rate",
        "Voiced peaks of the level between 300 and 1,200 Hz, over the speech time",
        (SPEECH,),
    ),
    Measure(
        "articulation_rate_per_s",
        "syllables/s",
        "Articulation rate",
        "The same, without the pauses",
        (SPEECH,),
    ),
    Measure("pause_rate_per_min", "1/min", "Pause rate", "Silences of 0.15 s or more", (SPEECH,)),
    Measure("pause_mean_s", "s", "Mean pause", "Empty without a pause", (SPEECH,)),
    Measure("pause_share_percent", "%", "Share of pauses", "Of the speech time", (SPEECH,)),
    Measure(
        "ddk_rate_per_s",
        "syllables/s",
        "Rate of repeated syllables",
        "From the intervals between onsets, without those of over three times the median",
        (SYLLABLES,),
    ),
    Measure(
        "ddk_irregularity_percent",
        "%",
        "Irregularity of repeated syllables",
        "The s.d. of those intervals over their mean",
        (SYLLABLES,),
    ),
    Measure("turn_median_s", "s", "Median turn", "Of the participant's answers", (SPEECH,)),
    Measure("turn_mean_s", "s", "Mean turn", "Of the same", (SPEECH,)),
    Measure(
        "delay_median_s",
        "s",
        "Median delay",
        "From the end of a question to the answer, if that is up to 10 s",
        (SPEECH,),
    ),
    Measure("delay_mean_s", "s", "Mean delay", "Of the same", (SPEECH,)),
    Measure("talk_share_percent", "%", "Share of the talk", "The participant's", (SPEECH,)),
    Measure(
        "voiced_share_percent",
        "%",
        "Voiced share",
        "The frames in which Praat's pitch analysis finds an F0, of all between the margins",
        ALL_TASK_TYPES,
    ),
]
MEASURES = {measure.name: measure for measure in _MEASURES}
F0_MEASURES = tuple(name for name in MEASURES if name.startswith("f0"))
SHIMMER_MEASURES = tuple(name for name in MEASURES if name.startswith("shimmer"))
PERIOD_MEASURES = tuple(name for name in MEASURES if name.startswith(("jitter", "shimmer")))
FORMANT_MEASURES = ("f1_hz", "f2_hz", "f3_hz")

_TASK_NAME_PATTERNS = {
    SYLLABLES: r"ddk|diadocho\w*|amr|smr|(?:[ptk](?:a|uh))+|petaka",
    VOWEL: r"vowels?|vocale?s?|sustained|prolonged|phonation|mpt|^a+h*$|^[eiou]$",
    SPEECH: r"read\w*|sentences?|phrases?|words?|text|passage|monologue|interview|speech|story",
}


def parse_task_type(task: str) -> str | None:
    """Return the task type that a word in the name `task` implies, or None."""
    for task_type, pattern in _TASK_NAME_PATTERNS.items():
        if re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", task.casefold()):
            return task_type
    return None


def infer_task_type(task: str, is_sustained_vowel: bool) -> str:
    """Return the task type that a word in `task` implies, or else `is_sustained_vowel`."""
    return parse_task_type(task) or (VOWEL if is_sustained_vowel else SPEECH)
