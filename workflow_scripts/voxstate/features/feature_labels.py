"""Display labels of the interpretable features. Each label describes a high value."""

_ANY_TASK_LABELS = {
    "pitch.semitones_p50": "higher pitch",
    "pitch.deviation_log_st": "more varied pitch",
    "pitch.step_log_st": "less steady pitch from moment to moment",
    "pitch.modulation_4.5_6.5_hz": "more pitch movement at the rate of a tremor",
    "voice.jitter_local_log_percent": "rougher voice (more jitter)",
    "voice.shimmer_local_log_percent": "more uneven cycles (more shimmer)",
    "voice.harmonicity_db_mean": "clearer voice (less noise among the harmonics)",
    "voice.cepstral_peak_db_mean": "less breathy voice (higher cepstral peak)",
    "loudness.relative_db_sd": "more varied loudness",
    "loudness.trend_db": "loudness that fades less toward the end",
    "spectrum.centroid_log_khz_voiced_mean": "brighter sound",
    "spectrum.flatness_db_voiced_mean": "more hiss in voiced sounds",
    "timing.span_log_s": "longer from start to end",
    "timing.voiced_share_of_speech": "fewer breaks in voicing",
}
_RUNNING_SPEECH_LABELS = {
    "spectrum.flux_db_mean": "quicker changes of sound (crisper articulation)",
    "timing.syllables_per_s": "faster speech",
    "timing.syllables_per_talking_s": "faster articulation, pauses aside",
    "timing.pause_share": "more time in pauses",
    "timing.gap_longest_log_s": "a longer longest pause",
    "timing.syllable_npvi": "more uneven rhythm",
    "turns.log_turn_median_s": "longer answers",
    "turns.log_delay_median_s": "a longer delay before answering",
    "share.log_talk_share": "a larger share of the talk",
}
FEATURE_LABELS = _ANY_TASK_LABELS | _RUNNING_SPEECH_LABELS


def has_feature_label(name: str, is_vowel: bool) -> bool:
    """Return whether the feature `name`, which may have a `TASK: ` prefix, has a display label.

    With `is_vowel`, the labels of running speech are excluded: a sustained vowel has no syllables
    or pauses.
    """
    labels = _ANY_TASK_LABELS if is_vowel else FEATURE_LABELS
    return name.rpartition(": ")[2] in labels


def get_feature_label(name: str) -> str:
    """Return the display label of the feature `name`, keeping any `TASK: ` prefix.

    A feature without a label, such as a column of the user's table, becomes "higher NAME".
    """
    task, separator, feature_name = name.rpartition(": ")
    label = FEATURE_LABELS.get(feature_name, f"higher {feature_name}")
    return f"{task}{separator}{label}"
