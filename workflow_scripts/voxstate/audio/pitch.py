"""Frame-level pitch, harmonicity and cepstral peak prominence.

Pitch and harmonicity follow Boersma (1993): a frame's autocorrelation, divided by the window's.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from voxstate.audio.framing import RATE, Signal, extract_frames, interpolate_peak, remove_short_runs
from voxstate.audio.spectrum import compute_power_spectra
from voxstate.core.chunks import iter_chunks

FLOOR_HZ = 64
CEILING_HZ = 600
FFT_SIZE = 1024
MIN_LAG = RATE // CEILING_HZ
MAX_LAG = RATE // FLOOR_HZ
FRAME_LENGTH = 3 * MAX_LAG  # FRAME_LENGTH + MAX_LAG <= FFT_SIZE, so the correlation does not wrap
CANDIDATE_COUNT = 6
VOICING_THRESHOLD = 0.45
OCTAVE_COST = 0.03  # a periodic signal correlates as well at two periods as at one
JUMP_COST = 0.35  # per octave of distance from the neighboring frames
MIN_VOICED_FRAMES = 3
CPP_BAND_HZ = 4000  # the telephone band, so that the source rate matters little

_WINDOW = np.hanning(FRAME_LENGTH + 2)[1:-1].astype(np.float32)
_WINDOW_CORRELATION = np.correlate(_WINDOW, _WINDOW, "full")[FRAME_LENGTH - 1 :][: MAX_LAG + 2]
_MEDIAN_RADIUS = 15  # frames
_MIN_QUEFRENCY_BIN = 8  # 1 ms, where the cepstrum's trend line starts


@dataclass(frozen=True)
class PitchTrack:
    """Tracks with one value per 10 ms frame."""

    f0_hz: np.ndarray  # NaN where unvoiced
    harmonicity_db: np.ndarray  # NaN where unvoiced
    cepstral_peak_db: np.ndarray  # NaN outside speech, and everywhere without `cepstral`


def track_pitch(samples: Signal, is_speech: np.ndarray, cepstral: bool = False) -> PitchTrack:
    """Track the pitch of `samples`, at the standard rate, in the frames of the mask `is_speech`.

    With `cepstral`, also compute the cepstral peak prominence.
    """
    speech_indices = np.flatnonzero(is_speech)
    candidate_lags = np.empty((len(speech_indices), CANDIDATE_COUNT), np.float32)
    candidate_strengths = np.empty_like(candidate_lags)
    f0_hz, harmonicity_db, cepstral_peak_db = np.full((3, len(is_speech)), np.nan)
    for chunk in iter_chunks(len(speech_indices)):
        frames = extract_frames(samples, speech_indices[chunk], FRAME_LENGTH)
        frames -= frames.mean(axis=1, keepdims=True)
        power = compute_power_spectra(frames, _WINDOW, FFT_SIZE)
        power += 1e-20
        candidate_lags[chunk], candidate_strengths[chunk] = _find_candidates(power)
        if cepstral:
            cepstral_peak_db[speech_indices[chunk]] = _compute_cepstral_peak(power)

    lags, strengths = _select_candidates(candidate_lags, candidate_strengths)
    is_voiced = np.zeros(len(is_speech), bool)
    is_voiced[speech_indices] = strengths > VOICING_THRESHOLD
    is_voiced = remove_short_runs(is_voiced, MIN_VOICED_FRAMES)
    is_speech_frame_voiced = is_voiced[speech_indices]
    periodicity = np.clip(strengths[is_speech_frame_voiced], None, 1 - 1e-4)
    f0_hz[is_voiced] = RATE / lags[is_speech_frame_voiced]
    harmonicity_db[is_voiced] = 10 * np.log10(periodicity / (1 - periodicity))
    return PitchTrack(f0_hz, harmonicity_db, cepstral_peak_db)


def _find_candidates(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lags in samples and strengths of the best peaks: (frames, CANDIDATE_COUNT)."""
    # A power spectrum is real, so its inverse Fourier transform is a cosine transform.
    correlation = scipy.fft.dct(power, 1)[:, : MAX_LAG + 2] / _WINDOW_CORRELATION
    correlation = correlation[:, MIN_LAG - 1 :] / correlation[:, :1]
    left = correlation[:, :-2]
    center = correlation[:, 1:-1]
    right = correlation[:, 2:]
    scores = center - OCTAVE_COST * np.log2(np.arange(MIN_LAG, MAX_LAG + 1, dtype=np.float32))
    # This penalty ranks lags that are not local maxima last. They then score below -9.
    scores -= np.float32(20) * ((center <= left) | (center < right))
    rows = np.arange(len(power))
    best_columns = np.empty((len(power), CANDIDATE_COUNT), int)
    is_peak = np.empty(best_columns.shape, bool)
    for rank in range(CANDIDATE_COUNT):
        columns = scores.argmax(axis=1)
        best_columns[:, rank] = columns
        is_peak[:, rank] = scores[rows, columns] > -9
        scores[rows, columns] = -np.inf
    peaks = (rows[:, None], best_columns)
    offsets, heights = interpolate_peak(left[peaks], center[peaks], right[peaks])
    heights = np.where(heights > 1, 1 / np.maximum(heights, 1), heights)  # overshoot at onsets
    return MIN_LAG + best_columns + offsets, np.where(is_peak, heights, -1)


def _select_candidates(lags: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one lag and strength per frame. A running median replaces a slower Viterbi search."""
    rows = np.arange(len(lags))
    octaves = np.log2(lags)
    scores = strengths - OCTAVE_COST * octaves
    best_columns = scores.argmax(axis=1)
    reliable_rows = np.flatnonzero(strengths[rows, best_columns] > VOICING_THRESHOLD + 0.1)
    if len(reliable_rows):
        reliable_octaves = octaves[reliable_rows, best_columns[reliable_rows]]
        padded_octaves = np.pad(reliable_octaves, _MEDIAN_RADIUS, "symmetric")
        medians = scipy.ndimage.median_filter(padded_octaves, 2 * _MEDIAN_RADIUS + 1)
        expected_octaves = np.interp(rows, reliable_rows, medians[_MEDIAN_RADIUS:-_MEDIAN_RADIUS])
        distances = abs(octaves - expected_octaves[:, None])
        best_columns = (scores - JUMP_COST * np.maximum(distances - 0.2, 0)).argmax(axis=1)
        # A peak that is far from those of the neighboring frames is a formant or a subharmonic.
        strengths = np.where(distances > 0.85, 0, strengths)
    return lags[rows, best_columns], strengths[rows, best_columns]


def _compute_cepstral_peak(power: np.ndarray) -> np.ndarray:
    """Return the (frames,) height in dB of the cepstral peak above the cepstrum's trend line."""
    last_bin = FFT_SIZE * CPP_BAND_HZ // RATE
    decimation = RATE // (2 * CPP_BAND_HZ)
    cepstrum = scipy.fft.irfft(np.log(power[:, : last_bin + 1]))
    cepstrum = cepstrum[:, _MIN_QUEFRENCY_BIN : MAX_LAG // decimation + 1]
    cepstrum_db = 10 * np.log10(cepstrum**2 + np.float32(1e-12))
    quefrency = np.linspace(-1, 1, cepstrum_db.shape[1], dtype=np.float32)
    slopes = cepstrum_db @ quefrency / (quefrency @ quefrency)
    centered_db = cepstrum_db - cepstrum_db.mean(axis=1, keepdims=True)
    residual_db = centered_db - slopes[:, None] * quefrency
    return np.asarray(residual_db[:, MIN_LAG // decimation - _MIN_QUEFRENCY_BIN :].max(axis=1))
