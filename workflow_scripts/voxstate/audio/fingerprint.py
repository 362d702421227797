"""An audio fingerprint that is robust to cropping, gain and codecs (Haitsma and Kalker 2002).

Each frame has a 32-bit code. A bit is set if the difference between two mel bands increases over
time. Another take of the same words agrees in little more than half of the bits.
"""

import numpy as np

from voxstate.audio.spectrum import CHUNK_FRAMES, to_decibels
from voxstate.core.chunks import compute_in_chunks

BANDS = slice(3, 28)  # 250 to 3,400 Hz, which every format preserves
SMOOTHING_FRAMES = 10
SHORT_LAG = 4  # frames
LONG_LAG = 12  # frames
NON_SPEECH_CODE = 0  # non-speech frames are masked, because codecs differ there

_SMOOTHING_WINDOW = np.hanning(SMOOTHING_FRAMES + 2)[1:-1].astype(np.float32)


def compute_fingerprint(mel_power: np.ndarray, is_speech: np.ndarray) -> np.ndarray:
    """Return (frames,) uint32 codes of the spectrogram `mel_power`, masked by `is_speech`."""
    band_power = mel_power[:, BANDS]
    codes = compute_in_chunks(
        lambda chunk: _compute_codes(band_power, chunk), len(band_power), CHUNK_FRAMES
    )
    return np.where(is_speech, codes, NON_SPEECH_CODE).astype(np.uint32)


def _compute_codes(band_power: np.ndarray, chunk: slice) -> np.ndarray:
    frame_count = chunk.stop - chunk.start + LONG_LAG
    context_start = chunk.start - LONG_LAG - SMOOTHING_FRAMES // 2
    context_indices = context_start + np.arange(frame_count + SMOOTHING_FRAMES)
    levels_db = to_decibels(band_power[context_indices.clip(0, len(band_power) - 1)])
    # scipy.ndimage.correlate1d takes 2.5 times as long as this loop.
    smoothed_db = np.zeros((frame_count, levels_db.shape[1]), np.float32)
    for offset, weight in enumerate(_SMOOTHING_WINDOW):
        smoothed_db += weight * levels_db[offset : offset + frame_count]
    fine_slopes = np.diff(smoothed_db, axis=1)
    coarse_slopes = np.diff(smoothed_db[:, ::3], axis=1)
    bits = np.hstack(
        [
            fine_slopes[LONG_LAG:] > fine_slopes[LONG_LAG - SHORT_LAG : -SHORT_LAG],
            coarse_slopes[LONG_LAG:] > coarse_slopes[:-LONG_LAG],
        ]
    )
    return np.packbits(bits, axis=1).view("<u4")[:, 0]
