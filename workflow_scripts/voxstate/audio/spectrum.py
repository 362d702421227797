"""The mel spectrogram on the 10 ms grid, and the MFCCs and spectral shape derived from it."""

import numpy as np
import scipy
from python_speech_features import get_filterbanks, hz2mel, mel2hz

from voxstate.audio.framing import HOP, RATE, Signal, extract_frames, extract_segments
from voxstate.core.chunks import compute_in_chunks

FRAME_LENGTH = 400
FFT_SIZE = 512
BAND_COUNT = 40
MFCC_COUNT = 20
AVERAGED_FRAMES = 400
CHUNK_FRAMES = 2**15
FLOOR_DB = 70  # below the strongest band; anything lower is a codec's or resampler's artifact
BAND_CENTERS_HZ: np.ndarray = mel2hz(np.linspace(hz2mel(50), hz2mel(7600), BAND_COUNT + 2))[1:-1]

_MEL_FILTERS = get_filterbanks(BAND_COUNT, FFT_SIZE, RATE, 50, 7600).T.astype(np.float32)
_HANN_WINDOW = np.hanning(FRAME_LENGTH).astype(np.float32)
_KAISER_WINDOW = np.kaiser(FFT_SIZE, 12).astype(np.float32)
_BINS_HZ = np.fft.rfftfreq(FFT_SIZE, 1 / RATE)
_DCT_BASIS = scipy.fft.dct(np.eye(BAND_COUNT, dtype=np.float32), norm="ortho")[
    :, 1 : MFCC_COUNT + 1
]


def compute_mel_power(samples: Signal) -> np.ndarray:
    """Return the (frames, BAND_COUNT) power of `samples`, relative to the largest band mean."""

    def compute_chunk(chunk: slice) -> np.ndarray:
        frames = extract_frames(samples, np.arange(chunk.start, chunk.stop), FRAME_LENGTH)
        return np.asarray(compute_power_spectra(frames, _HANN_WINDOW, FFT_SIZE) @ _MEL_FILTERS)

    mel_power = compute_in_chunks(compute_chunk, len(samples) // HOP)
    mel_power /= mel_power.mean(axis=0).max() + 1e-30
    mel_power += 10 ** (-FLOOR_DB / 10)
    return mel_power


def compute_power_spectra(frames: np.ndarray, window: np.ndarray, fft_size: int) -> np.ndarray:
    """Return (frames, fft_size / 2 + 1) float32 spectra of `frames` times `window`, zero-padded."""
    padded_frames = np.zeros((len(frames), fft_size), np.float32)
    np.multiply(frames, window, out=padded_frames[:, : len(window)])
    magnitudes = np.abs(scipy.fft.rfft(padded_frames))
    return np.asarray(np.square(magnitudes, out=magnitudes))


def compute_average_spectrum(samples: Signal) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequency in Hz and the mean power of each FFT bin of `samples`.

    Unpadded frames and a Kaiser window keep spectral leakage low.
    """
    hop = max(FFT_SIZE // 2, len(samples) // AVERAGED_FRAMES)
    frames = extract_segments(samples, np.arange(0, len(samples) - FFT_SIZE + 1, hop), FFT_SIZE)
    power = compute_power_spectra(frames, _KAISER_WINDOW, FFT_SIZE).mean(axis=0)
    return _BINS_HZ, power + np.float32(1e-20)


def to_decibels(power: np.ndarray) -> np.ndarray:
    """Return `power` in dB."""
    return np.asarray(10 * np.log10(power))


def get_band_slice(low_hz: float, high_hz: float) -> slice:
    """Return the mel bands whose centers lie from `low_hz` up to, but excluding, `high_hz`."""
    start, stop = np.searchsorted(BAND_CENTERS_HZ, [low_hz, high_hz])
    return slice(start, stop)


def compute_mfccs(mel_power: np.ndarray) -> np.ndarray:
    """Return the (frames, MFCC_COUNT) MFCCs of `mel_power`, without the gain-dependent MFCC 0."""
    return compute_in_chunks(
        lambda chunk: to_decibels(mel_power[chunk]) @ _DCT_BASIS, len(mel_power), CHUNK_FRAMES
    )


def compute_shape_tracks(mel_power: np.ndarray) -> dict[str, np.ndarray]:
    """Return (frames,) tracks of the spectral shape of `mel_power`, by name."""
    chunks = [
        _compute_shape_chunk(mel_power[start : start + CHUNK_FRAMES], mel_power[max(start - 1, 0)])
        for start in range(0, len(mel_power), CHUNK_FRAMES)
    ]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _compute_shape_chunk(power: np.ndarray, previous_frame: np.ndarray) -> dict[str, np.ndarray]:
    total_power = power.sum(axis=1)
    fractions = power / total_power[:, None]
    levels_db = to_decibels(power)
    centers_khz = (BAND_CENTERS_HZ / 1000).astype(np.float32)
    centroid_khz = fractions @ centers_khz

    def select_bands(low_hz: float, high_hz: float) -> np.ndarray:
        return power[:, get_band_slice(low_hz, high_hz)]

    def compute_slope(low_hz: float, high_hz: float) -> np.ndarray:
        bands = get_band_slice(low_hz, high_hz)
        centered_khz = centers_khz[bands] - centers_khz[bands].mean()
        return np.asarray(levels_db[:, bands] @ centered_khz / (centered_khz @ centered_khz))

    alpha_ratio = select_bands(1000, 5000).sum(axis=1) / select_bands(0, 1000).sum(axis=1)
    hammarberg_ratio = select_bands(0, 2000).max(axis=1) / select_bands(2000, 5000).max(axis=1)
    deltas_db = levels_db - np.vstack([to_decibels(previous_frame), levels_db[:-1]])
    return {
        "centroid_log_khz": np.log(centroid_khz),
        "spread_khz": np.sqrt(np.maximum(fractions @ centers_khz**2 - centroid_khz**2, 0)),
        "flatness_db": levels_db.mean(axis=1) - to_decibels(total_power / BAND_COUNT),
        "entropy": -np.einsum("fb,fb->f", fractions, np.log(fractions)),
        "alpha_ratio_db": to_decibels(alpha_ratio),
        "hammarberg_db": to_decibels(hammarberg_ratio),
        "slope_0_500_db_per_khz": compute_slope(0, 500),
        "slope_500_1500_db_per_khz": compute_slope(500, 1500),
        "slope_1500_3500_db_per_khz": compute_slope(1500, 3500),
        "flux_db": np.sqrt(np.einsum("fb,fb->f", deltas_db, deltas_db) / BAND_COUNT),
    }
