"""Timing measures: durations, syllable rates and pauses."""

import numpy as np

from voxstate.audio import spectrum
from voxstate.audio.framing import FRAMES_PER_SECOND, find_runs
from voxstate.features.acoustic.timing import MIN_PAUSE_FRAMES, find_syllable_nuclei
from voxstate.measures.dictionary import SYLLABLES, VOWEL
from voxstate.measures.segmentation import FrameAnalysis

BAND_HZ = (300, 1200)
# The minimum dip in level between syllables. Stop consonants make it deep in repeated syllables.
SPEECH_DIP_DB = 1.0
REPETITION_DIP_DB = 4.0
ONSET_DB = 8  # below a syllable's peak
MAX_INTERVAL_RATIO = 3  # relative to the median; a longer interval contains a breath


def compute_rate_measures(frames: FrameAnalysis, span: slice, task_type: str) -> dict[str, float]:
    """Return the timing measures for `task_type` of the `span` of `frames`, by name."""
    is_speech = frames.is_speech
    seconds = (span.stop - span.start) / FRAMES_PER_SECOND
    if task_type == VOWEL:
        return {"phonation_time_s": seconds}

    mel_power = spectrum.compute_mel_power(frames.signal)
    band_power = mel_power[span, spectrum.get_band_slice(*BAND_HZ)]
    level_db = spectrum.to_decibels(band_power.sum(axis=1))
    if task_type == SYLLABLES:
        # Such short syllables may have no measurable pitch, so voicing is not required.
        nuclei = find_syllable_nuclei(level_db, is_speech[span], REPETITION_DIP_DB)
        return _compute_ddk_measures(nuclei, level_db)

    syllable_count = len(find_syllable_nuclei(level_db, frames.is_voiced[span], SPEECH_DIP_DB))
    _, gap_lengths = find_runs(~is_speech[span])
    pause_seconds = gap_lengths[gap_lengths >= MIN_PAUSE_FRAMES] / FRAMES_PER_SECOND
    speaking_seconds = seconds - pause_seconds.sum()
    return {
        "speech_time_s": seconds,
        "speech_rate_per_s": syllable_count / seconds if syllable_count else np.nan,
        "articulation_rate_per_s": syllable_count / speaking_seconds if syllable_count else np.nan,
        "pause_rate_per_min": 60 * len(pause_seconds) / seconds,
        "pause_mean_s": pause_seconds.mean() if len(pause_seconds) else np.nan,
        "pause_share_percent": 100 * pause_seconds.sum() / seconds,
    }


def _compute_ddk_measures(nuclei: np.ndarray, level_db: np.ndarray) -> dict[str, float]:
    """Return the diadochokinetic rate and irregularity, from the frame indices `nuclei`."""
    if len(nuclei) < 4:
        return {"ddk_rate_per_s": np.nan, "ddk_irregularity_percent": np.nan}
    # The burst of a stop consonant is a weaker peak than a vowel.
    nuclei = nuclei[level_db[nuclei] > np.quantile(level_db[nuclei], 0.75) - 15]
    # Intervals are measured between onsets, because a long syllable can peak anywhere.
    onsets = []
    for previous_peak, peak in zip([0, *nuclei[:-1]], nuclei, strict=True):
        trough = previous_peak + np.argmin(level_db[previous_peak : peak + 1])
        onsets.append(trough + np.argmax(level_db[trough : peak + 1] >= level_db[peak] - ONSET_DB))
    intervals = np.diff(onsets) / FRAMES_PER_SECOND
    intervals = intervals[intervals <= MAX_INTERVAL_RATIO * np.median(intervals)]
    return {
        "ddk_rate_per_s": 1 / intervals.mean(),
        "ddk_irregularity_percent": 100 * intervals.std() / intervals.mean(),
    }
