"""Test whether all channels of a file record one source, so that no `channel` must be declared."""

import numpy as np

from voxstate.audio.framing import RATE, estimate_speech_level, extract_segments, to_standard_rate
from voxstate.audio.stationary_noise import has_signal

FRAME_LENGTH = 2048
MAX_FRAME_COUNT = 3000
BAND_EDGES_HZ = np.array([150, 400, 800, 1500, 2500, 3600])
DEAD_CHANNEL_DB = 50  # this far below the strongest channel, there is only electrical crosstalk
LOUD_RANGE_DB = 15  # frames within this range of their channel's speech level are compared
# Two microphones on one speaker have a stable level difference over time and over frequency.
BALANCE_IN_TIME_DB = 17
BALANCE_IN_SPECTRUM_DB = 20
MIN_COHERENCE = 0.1


def has_single_source(samples: np.ndarray, rate: int, strongest_index: int) -> bool:
    """Return whether no channel has speech that differs from that of column `strongest_index`.

    `samples` is (samples, channels) at `rate` Hz. Duplicated channels, dead channels and stereo
    pairs count as one source.
    """
    reference = samples[:, strongest_index]
    return all(
        channel.std() < reference.std() * 10 ** (-DEAD_CHANNEL_DB / 20)
        or _is_same_source(_compute_stft(reference, rate), _compute_stft(channel, rate))
        or not has_signal(to_standard_rate(channel, rate))
        for index, channel in enumerate(samples.T)
        if index != strongest_index and not np.array_equal(channel, reference)
    )


def _compute_stft(samples: np.ndarray, rate: int) -> np.ndarray:
    """Return (frames, bins) spectra within BAND_EDGES_HZ, of evenly spaced frames."""
    signal = to_standard_rate(samples, rate)
    hop = max(FRAME_LENGTH // 4, len(signal) // MAX_FRAME_COUNT)
    starts = np.arange(0, max(len(signal) - FRAME_LENGTH, 0) + 1, hop)
    frames = extract_segments(signal, starts, FRAME_LENGTH)
    low_bin, high_bin = BAND_EDGES_HZ[[0, -1]] * FRAME_LENGTH // RATE
    return np.fft.rfft(frames * np.hanning(FRAME_LENGTH))[:, low_bin:high_bin]


def _is_same_source(first_stft: np.ndarray, second_stft: np.ndarray) -> bool:
    """Return whether two channels have a stable level difference and are coherent."""
    power = abs(np.stack([first_stft, second_stft])) ** 2 + 1e-20  # (2, frames, bins)
    levels_db = 10 * np.log10(power.sum(axis=2))
    is_loud = np.any(
        [level_db > estimate_speech_level(level_db) - LOUD_RANGE_DB for level_db in levels_db],
        axis=0,
    )
    range_over_time_db = np.ptp(np.percentile((levels_db[0] - levels_db[1])[is_loud], [3, 97]))

    auto_spectra = power[:, is_loud].sum(axis=1)
    band_starts = (BAND_EDGES_HZ[:-1] - BAND_EDGES_HZ[0]) * FRAME_LENGTH // RATE
    bands_db = 10 * np.log10(np.add.reduceat(auto_spectra, band_starts, axis=1))
    range_over_bands_db = np.ptp(bands_db[0] - bands_db[1])

    cross_spectrum = np.sum(first_stft[is_loud] * second_stft[is_loud].conj(), axis=0)
    power_product = auto_spectra.prod(axis=0)
    coherence = abs(cross_spectrum) ** 2 / power_product
    return bool(
        range_over_time_db < BALANCE_IN_TIME_DB
        and range_over_bands_db < BALANCE_IN_SPECTRUM_DB
        and np.average(coherence, weights=np.sqrt(power_product)) > MIN_COHERENCE
    )
