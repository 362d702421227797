"""The background spectrum of a recording, which characterizes its room and microphone."""

import math

import numpy as np

from voxstate.audio.framing import Signal, estimate_speech_level, extract_frames
from voxstate.audio.spectrum import to_decibels

FRAME_LENGTH = 1024
# In FFT bins. Bands are narrow at low frequencies, where hum and rumble distinguish rooms.
_BAND_EDGES = np.unique([0, *np.geomspace(1, FRAME_LENGTH // 2, 48).astype(int)])
BACKGROUND_BAND_COUNT = len(_BAND_EDGES) - 1
QUIETEST_FRACTION = 0.05
MIN_FRAME_COUNT = 5
MAX_FRAME_COUNT = 500
MIN_BELOW_SPEECH_DB = 20  # louder frames still contain speech
PADDED_FRAMES = 4  # at each end, where a frame includes zero padding


def compute_background_spectrum(samples: Signal, level_db: np.ndarray) -> np.ndarray:
    """Return the (BACKGROUND_BAND_COUNT,) zero-mean spectrum in dB of the quietest frames.

    `level_db` is the level of each frame of `samples`. The result is NaN if too few frames are
    free of speech.
    """
    nonsilent_indices = np.flatnonzero(level_db > level_db.max() - 100)
    nonsilent_indices = nonsilent_indices[PADDED_FRAMES:-PADDED_FRAMES]
    frame_count = max(round(QUIETEST_FRACTION * len(nonsilent_indices)), MIN_FRAME_COUNT)
    order = np.argsort(level_db[nonsilent_indices], kind="stable")
    indices = nonsilent_indices[order[:frame_count]]
    indices = indices[level_db[indices] < estimate_speech_level(level_db) - MIN_BELOW_SPEECH_DB]
    if len(indices) < MIN_FRAME_COUNT:
        return np.full(BACKGROUND_BAND_COUNT, np.nan, np.float32)
    step = math.ceil(len(indices) / MAX_FRAME_COUNT)
    frames = extract_frames(samples, np.sort(indices[::step]), FRAME_LENGTH)
    power = abs(np.fft.rfft(frames * np.hanning(FRAME_LENGTH))) ** 2
    bins_db = to_decibels(power + 1e-12).mean(axis=0)
    bands_db = np.add.reduceat(bins_db[:-1], _BAND_EDGES[:-1]) / np.diff(_BAND_EDGES)
    return np.asarray(bands_db - bands_db.mean(), np.float32)
