"""Speech rate, rhythm and pauses, from the level and the voicing of each frame."""

import math

import numpy as np

from voxstate.audio.framing import FRAMES_PER_SECOND, find_runs

MIN_PAUSE_FRAMES = 15  # a shorter gap is the closure of a stop consonant
LONG_PAUSE_FRAMES = 40
MIN_WORD_VOICED_FRAMES = 5
SYLLABLE_DIP_DB = 2.0
MODULATION_EDGES_HZ = (0.5, 1, 2, 3, 4.5, 6.5, 9, 14)
MODULATION_FRAMES = 512  # FFT size


def find_speech_span(is_speech: np.ndarray, is_voiced: np.ndarray) -> slice:
    """Return the frames from the first to the last run of `is_speech` that has voicing.

    Both masks are (frames,). Runs with too few `is_voiced` frames, such as clicks and breaths,
    count only if no run has enough.
    """
    starts, lengths = find_runs(is_speech)
    has_voicing = np.add.reduceat(is_voiced.astype(int), starts) >= MIN_WORD_VOICED_FRAMES
    if has_voicing.any():
        starts = starts[has_voicing]
        lengths = lengths[has_voicing]
    return slice(starts[0], starts[-1] + lengths[-1])


def find_syllable_nuclei(
    level_db: np.ndarray, is_voiced: np.ndarray, min_dip_db: float = SYLLABLE_DIP_DB
) -> np.ndarray:
    """Return the frame indices of the peaks of `level_db` (frames,) at which `is_voiced` is True.

    Peaks are detected with hysteresis: a dip of more than `min_dip_db` separates any two. This
    differs from the prominence of scipy.signal.find_peaks, whose import also takes 0.6 s.
    """
    kernel = np.hanning(9)
    smoothed = np.convolve(np.pad(level_db, 4, "edge"), kernel / kernel.sum(), "valid")
    turning_points = np.flatnonzero(np.diff(np.diff(smoothed) > 0)) + 1
    peaks = []
    is_rising = True
    extremum_db = -np.inf
    extremum_index = 0
    for index in [0, *turning_points.tolist(), len(smoothed) - 1]:
        advance_db = (smoothed[index] - extremum_db) * (1 if is_rising else -1)
        if advance_db < -min_dip_db:
            if is_rising:
                peaks.append(extremum_index)
            is_rising = not is_rising
        if not -min_dip_db <= advance_db <= 0:
            extremum_db = smoothed[index]
            extremum_index = index
    if is_rising:
        peaks.append(extremum_index)
    peak_indices = np.array(peaks, int)
    return peak_indices[is_voiced[peak_indices]]


def compute_modulation_spectrum(track: np.ndarray) -> np.ndarray:
    """Return the log power of `track` (frames,) in each band of MODULATION_EDGES_HZ."""
    power = np.zeros(MODULATION_FRAMES // 2 + 1)
    for chunk in np.array_split(track, math.ceil(len(track) / MODULATION_FRAMES)):
        power += abs(np.fft.rfft(chunk - chunk.mean(), MODULATION_FRAMES)) ** 2 / len(track)
    edge_bins = np.round(np.array(MODULATION_EDGES_HZ) * MODULATION_FRAMES / FRAMES_PER_SECOND)
    return np.asarray(np.log(np.add.reduceat(power, edge_bins.astype(int))[:-1] + 1e-6))


def compute_timing_features(
    is_speech: np.ndarray, is_voiced: np.ndarray, nuclei: np.ndarray
) -> dict[str, float]:
    """Return the named timing features. Durations are skewed, so they are in log seconds.

    The masks `is_speech` and `is_voiced` cover the speech span, and `nuclei` are indices into it.
    """
    _, gap_lengths = find_runs(~is_speech)
    _, speech_lengths = find_runs(is_speech)
    _, voiced_lengths = find_runs(is_voiced)
    _, unvoiced_lengths = find_runs(~is_voiced)
    pause_lengths = gap_lengths[gap_lengths >= MIN_PAUSE_FRAMES]
    span_seconds = len(is_speech) / FRAMES_PER_SECOND
    speaking_seconds = span_seconds - pause_lengths.sum() / FRAMES_PER_SECOND
    return {
        "span_log_s": np.log(span_seconds),
        "talking_log_s": np.log(speaking_seconds),
        "voiced_log_s": _to_log_seconds(is_voiced.sum()),
        "voiced_share": is_voiced.mean(),
        "voiced_share_of_speech": is_voiced[is_speech].mean(),
        "syllables_log": np.log1p(len(nuclei)),
        "syllables_per_s": len(nuclei) / span_seconds,
        "syllables_per_talking_s": len(nuclei) / speaking_seconds,
        "voiced_stretches_log": np.log1p(len(voiced_lengths)),
        "voiced_stretches_per_s": len(voiced_lengths) / span_seconds,
        "pauses_log": np.log1p(len(pause_lengths)),
        "long_pauses_log": np.log1p(np.sum(pause_lengths >= LONG_PAUSE_FRAMES)),
        "pauses_per_s": len(pause_lengths) / span_seconds,
        "pauses_per_syllable": len(pause_lengths) / (len(nuclei) + 1),
        "pause_share": 1 - speaking_seconds / span_seconds,
        "pause_total_log_s": _to_log_seconds(pause_lengths.sum() + MIN_PAUSE_FRAMES),
        "silence_share": 1 - is_speech.mean(),
        **_compute_rhythm_features("gap", gap_lengths),
        **_compute_rhythm_features("sound", speech_lengths),
        **_compute_rhythm_features("voiced", voiced_lengths),
        **_compute_rhythm_features("unvoiced", unvoiced_lengths),
        **_compute_rhythm_features("syllable", np.diff(nuclei)),
    }


def _to_log_seconds(frame_count: float) -> float:
    """Return the log duration of `frame_count`, offset by 2 frames so that 0 stays finite."""
    return math.log((frame_count + 2) / FRAMES_PER_SECOND)


def _compute_rhythm_features(prefix: str, lengths: np.ndarray) -> dict[str, float]:
    """Return the mean, maximum, coefficient of variation and nPVI of `lengths` in frames.

    nPVI is the normalized pairwise variability index.
    """
    if not len(lengths):
        lengths = np.zeros(1)
    pair_differences = 2 * abs(lengths[1:] - lengths[:-1]) / (lengths[1:] + lengths[:-1])
    mean = lengths.sum() / len(lengths)
    std = math.sqrt((lengths - mean) @ (lengths - mean) / len(lengths))
    return {
        f"{prefix}_mean_log_s": _to_log_seconds(mean),
        f"{prefix}_longest_log_s": _to_log_seconds(lengths.max()),
        f"{prefix}_variation": std / max(mean, 1),
        f"{prefix}_npvi": pair_differences.sum() / max(len(pair_differences), 1),
    }
