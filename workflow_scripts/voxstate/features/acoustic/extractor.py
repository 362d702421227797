"""The built-in named features of one recording. A feature's name is `GROUP.MEASURE`."""

import functools
import itertools
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from voxstate.audio import spectrum
from voxstate.audio.clip import Clip
from voxstate.audio.framing import (
    Signal,
    compute_level_db,
    detect_speech_frames,
    estimate_speech_level,
    to_standard_rate,
)
from voxstate.audio.pitch import PitchTrack, track_pitch
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.features.acoustic import timing
from voxstate.features.acoustic.contours import (
    compute_activity_features,
    compute_contour_statistics,
    compute_peak_statistics,
    flatten_statistics,
)
from voxstate.features.acoustic.perturbation import compute_perturbation
from voxstate.features.base import CLIPS, FeatureExtractor
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only

if TYPE_CHECKING:
    from voxstate.config.schema import System

SEMITONE_BASE_HZ = 100
CEPSTRAL_PEAK_OF_NOISE_DB = 12
PERCENTILES = (10, 50, 90)
DYNAMICS_BAND_COUNT = 10

type NamedFeatures = dict[str, float]
type Tracks = dict[str, np.ndarray]  # each (frames,)


class AcousticExtractor(FeatureExtractor):
    """Extractor of `compute_acoustic_features`."""

    description = "named measures of pitch, voice quality, loudness, spectrum and timing"
    apply_inputs = (CLIPS,)
    has_named_features = True

    def apply(self, clips: Iterable[Clip]) -> FeatureMatrix:
        """Return one row of named features for each of `clips`."""
        rows = {}
        names = []
        for clip in clips:
            features = compute_acoustic_features(clip.samples, clip.rate)
            rows[clip.id] = list(features.values())
            names = list(features)
        feature_groups = [name.partition(".")[0] for name in names]
        return FeatureMatrix.from_rows(rows, feature_groups, names)

    @classmethod
    @planning_only
    def estimate_column_count(cls, system: System) -> int:
        """Return the approximate number of features, which does not depend on `system`."""
        return 1350

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources for audio of `size`, which do not depend on `system`."""
        return resources.estimate_audio_pass(size, 20)


def compute_acoustic_features(samples: np.ndarray, rate: int) -> NamedFeatures:
    """Return the named features of `samples` at `rate` Hz.

    Every recording has the same names. An undefined feature, such as pitch in a whisper, is NaN.
    """
    signal = to_standard_rate(samples, rate)
    level_db = compute_level_db(signal)
    is_speech = detect_speech_frames(level_db)
    pitch = track_pitch(signal, is_speech, cepstral=True)
    is_voiced = np.isfinite(pitch.f0_hz)
    span = timing.find_speech_span(is_speech, is_voiced)

    mel_power = spectrum.compute_mel_power(signal)
    vowel_bands = spectrum.get_band_slice(250, 3000)
    vowel_level_db = spectrum.to_decibels(mel_power[span, vowel_bands].sum(axis=1))
    nuclei = timing.find_syllable_nuclei(vowel_level_db, is_voiced[span])
    dynamics_features = _compute_dynamics_features(mel_power)
    mfccs = spectrum.compute_mfccs(mel_power)
    shape_tracks = spectrum.compute_shape_tracks(mel_power)
    relative_db = np.maximum(level_db - estimate_speech_level(level_db), -60)
    broadband_tracks = _compute_source_tracks(relative_db, pitch) | shape_tracks
    band_tracks = _compute_band_tracks(mel_power, mfccs)
    del mel_power  # 115 MB for two hours

    features_by_group = {
        "pitch": _compute_pitch_features(pitch.f0_hz[span], nuclei),
        "voice": _compute_voice_features(signal, pitch),
        "loudness": _compute_loudness_features(level_db[span], is_speech[span], nuclei),
        "spectrum": _compute_spectrum_features(shape_tracks, is_speech, is_voiced),
        "mfcc": {
            **_compute_mfcc_features(mfccs, is_speech),
            **_compute_articulation_features(mfccs[span], is_speech[span], is_voiced[span]),
        },
        "timing": timing.compute_timing_features(is_speech[span], is_voiced[span], nuclei),
        "activity": compute_activity_features(relative_db),
        "contour": compute_contour_statistics(broadband_tracks),
        "bands": compute_contour_statistics(band_tracks),
        "peaks": compute_peak_statistics(broadband_tracks | band_tracks),
        "dynamics": dynamics_features,
    }
    return _flatten_groups(features_by_group)


def _flatten_groups(features_by_group: dict[str, NamedFeatures]) -> NamedFeatures:
    """Return all features as Python floats, keyed by `GROUP.MEASURE`."""
    names: list[str] = []
    values: list[float] = []
    for group, features in features_by_group.items():
        names += _build_qualified_names(group, tuple(features))
        values += features.values()
    return dict(zip(names, np.array(values, float).tolist(), strict=True))


@functools.cache
def _build_qualified_names(group: str, names: tuple[str, ...]) -> list[str]:
    return [f"{group}.{name}" for name in names]


def _compute_summary(name: str, values: np.ndarray) -> NamedFeatures:
    """Return the mean, s.d. and PERCENTILES of the finite `values`, or NaN if there are none."""
    sorted_values = np.sort(values[np.isfinite(values)])
    if not len(sorted_values):
        sorted_values = np.full(1, np.nan)
    count = len(sorted_values)
    mean = sorted_values.sum() / count
    deviations = sorted_values - mean
    summary = {f"{name}_mean": mean, f"{name}_sd": math.sqrt(deviations @ deviations / count)}
    for percent in PERCENTILES:
        summary[f"{name}_p{percent}"] = _get_percentile(sorted_values, percent)
    return summary


def _get_percentile(sorted_values: np.ndarray, percent: int) -> Any:
    """Return the nearest-rank percentile along the first axis of `sorted_values`.

    np.percentile(method="nearest") measured 2 to 4 times slower than sorting and indexing.
    """
    return sorted_values[round((len(sorted_values) - 1) * percent / 100)]


def _compute_log_magnitude(values: np.ndarray, offset: float) -> float:
    """Return log(mean |values| + offset) over the finite `values`.

    The mean magnitude spans orders of magnitude between a sustained vowel and running speech.
    """
    values = values[np.isfinite(values)]
    return math.log(abs(values).sum() / len(values) + offset) if len(values) else np.nan


def _compute_modulation_features(track: np.ndarray) -> NamedFeatures:
    bands = itertools.pairwise(timing.MODULATION_EDGES_HZ)
    names = [f"modulation_{low_hz}_{high_hz}_hz" for low_hz, high_hz in bands]
    return dict(zip(names, timing.compute_modulation_spectrum(track), strict=True))


def _compute_trend(track: np.ndarray) -> float:
    """Return the change of a least-squares line from the start to the end of `track`."""
    finite_indices = np.flatnonzero(np.isfinite(track))
    if len(finite_indices) < 2:
        return np.nan
    times = (finite_indices - finite_indices.mean()) / len(track)
    return float(times @ track[finite_indices] / (times @ times))


def _compute_pitch_features(f0_hz: np.ndarray, nuclei: np.ndarray) -> NamedFeatures:
    semitones = 12 * np.log2(f0_hz / SEMITONE_BASE_HZ)
    voiced_indices = np.flatnonzero(np.isfinite(semitones))
    summary = _compute_summary("semitones", semitones)
    steps = np.diff(semitones)
    steps = steps[abs(steps) < 2]
    interpolated = np.zeros(len(f0_hz))
    if len(voiced_indices):
        interpolated = np.interp(np.arange(len(f0_hz)), voiced_indices, semitones[voiced_indices])
    return {
        **summary,
        "range_log_st": np.log(summary["semitones_p90"] - summary["semitones_p10"] + 0.05),
        "deviation_log_st": _compute_log_magnitude(semitones - summary["semitones_p50"], 0.01),
        "step_log_st": _compute_log_magnitude(steps, 0.002),
        "glide_50ms_log_st": _compute_log_magnitude(semitones[5:] - semitones[:-5], 0.01),
        "rising_share": (steps > 0).mean() if len(steps) else np.nan,
        "syllable_step_log_st": _compute_log_magnitude(np.diff(semitones[nuclei]), 0.05),
        "trend_st": _compute_trend(semitones),
        **_compute_modulation_features(interpolated),
    }


def _compute_voice_features(signal: Signal, pitch: PitchTrack) -> NamedFeatures:
    perturbation = compute_perturbation(signal, pitch.f0_hz)
    return {
        **{f"{name}_log_percent": np.log(percent + 0.01) for name, percent in perturbation.items()},
        **_compute_summary("harmonicity_db", pitch.harmonicity_db),
        **_compute_summary("cepstral_peak_db", pitch.cepstral_peak_db),
    }


def _compute_loudness_features(
    level_db: np.ndarray, is_speech: np.ndarray, nuclei: np.ndarray
) -> NamedFeatures:
    # The absolute level depends mostly on the microphone, so levels are relative to the speech.
    relative_db = np.maximum(level_db - estimate_speech_level(level_db), -40)
    steps = np.diff(relative_db)[is_speech[1:]]
    return {
        **_compute_summary("relative_db", relative_db[is_speech]),
        "rise_log_db": _compute_log_magnitude(steps[steps > 0], 0.01),
        "fall_log_db": _compute_log_magnitude(steps[steps < 0], 0.01),
        "syllable_step_log_db": _compute_log_magnitude(np.diff(relative_db[nuclei]), 0.1),
        "trend_db": _compute_trend(np.where(is_speech, relative_db, np.nan)),
        **_compute_modulation_features(relative_db),
    }


def _compute_spectrum_features(
    shape_tracks: Tracks, is_speech: np.ndarray, is_voiced: np.ndarray
) -> NamedFeatures:
    features: NamedFeatures = {}
    voiced_count = np.count_nonzero(is_voiced)
    for name, track in shape_tracks.items():
        features |= _compute_summary(name, track[is_speech])
        voiced_mean = track[is_voiced].sum() / voiced_count if voiced_count else np.nan
        features[f"{name}_voiced_mean"] = voiced_mean
    return features


def _compute_mfcc_features(mfccs: np.ndarray, is_speech: np.ndarray) -> NamedFeatures:
    speech_mfccs = mfccs[is_speech]
    statistics = {
        "mean": speech_mfccs.mean(axis=0),
        "log_sd": np.log(speech_mfccs.std(axis=0) + 0.01),
    }
    return {
        f"c{index}_{name}": value
        for name, values in statistics.items()
        for index, value in enumerate(values, start=1)
    }


def _compute_articulation_features(
    mfccs: np.ndarray, is_speech: np.ndarray, is_voiced: np.ndarray
) -> NamedFeatures:
    """Return the MFCC distances at several lags, which are lower in slow or slurred speech."""
    features: NamedFeatures = {}
    for lag in (2, 5, 10, 20):
        deltas = mfccs[lag:, :12] - mfccs[:-lag, :12]
        distances = np.sqrt(np.einsum("fc,fc->f", deltas, deltas))
        is_speech_pair = is_speech[lag:] & is_speech[:-lag]
        is_voiced_pair = is_voiced[lag:] & is_voiced[:-lag]
        prefix = f"change_{10 * lag}ms"
        features |= _compute_summary(f"{prefix}_log", np.log(distances[is_speech_pair] + 0.01))
        features[f"{prefix}_voiced_log"] = _compute_log_magnitude(distances[is_voiced_pair], 0.01)
        if lag == 5:
            for index, column in enumerate(deltas[is_speech_pair].T, start=1):
                features[f"{prefix}_c{index}_log"] = _compute_log_magnitude(column, 0.01)
    return features


def _compute_source_tracks(relative_db: np.ndarray, pitch: PitchTrack) -> Tracks:
    """Return the level and voice-source tracks, with no NaN in unvoiced frames."""
    return {
        "level_db": relative_db,
        "loudness": 10 ** (relative_db / 33),
        "voicing": np.isfinite(pitch.f0_hz),
        "harmonicity_db": np.nan_to_num(pitch.harmonicity_db),
        "cepstral_peak_db": np.nan_to_num(pitch.cepstral_peak_db, nan=CEPSTRAL_PEAK_OF_NOISE_DB),
    }


def _compute_band_tracks(mel_power: np.ndarray, mfccs: np.ndarray) -> Tracks:
    """Return the loudness of each pair of mel bands, and the first 14 MFCCs."""
    paired_power = mel_power[:, ::2] + mel_power[:, 1::2]
    loudness = np.cbrt(paired_power, out=paired_power).T
    loudness_tracks = dict(zip(_build_band_names("loudness", len(loudness)), loudness, strict=True))
    mfcc_tracks = {f"c{index + 1}": mfccs[:, index] for index in range(14)}
    return loudness_tracks | mfcc_tracks


def _compute_dynamics_features(mel_power: np.ndarray) -> NamedFeatures:
    """Return percentiles of the level in each band, relative to the strongest band."""
    band_shape = (len(mel_power), DYNAMICS_BAND_COUNT, -1)
    sorted_db = np.sort(spectrum.to_decibels(mel_power.reshape(band_shape).sum(axis=2)), axis=0)
    statistics = {
        f"p{percent}_db": _get_percentile(sorted_db, percent)
        for percent in (1, 10, 25, 50, 75, 90, 99)
    }
    statistics["range_db"] = statistics["p90_db"] - statistics["p10_db"]
    statistics["quiet_range_db"] = statistics["p25_db"] - statistics["p1_db"]
    return flatten_statistics(_build_band_names("band", DYNAMICS_BAND_COUNT), statistics)


@functools.cache
def _build_band_names(prefix: str, band_count: int) -> tuple[str, ...]:
    centers_hz = spectrum.BAND_CENTERS_HZ.reshape(band_count, -1).mean(axis=1)
    return tuple(f"{prefix}_{center_hz:.0f}_hz" for center_hz in centers_hz)
