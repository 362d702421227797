"""Tell a channel with only stationary noise from one that records a source."""

import numpy as np

from voxstate.audio import spectrum
from voxstate.audio.framing import (
    HOP,
    RATE,
    Signal,
    estimate_noise_floor,
    estimate_speech_level,
    remove_short_runs,
)
from voxstate.audio.pitch import track_pitch

SPEECH_BAND_HZ = (250, 4000)  # mains hum and rumble lie below it
MIN_CONTRAST_DB = 10  # from the noise floor to the speech level; stationary noise has less
MIN_VOICED_FRAMES = 10
EXCERPT_SECONDS = 10  # enough to classify a stationary signal
FORMANT_BINS = 5  # the spectrum is smoothed over 150 Hz
FORMANT_DB = 3.0  # the minimum height of a formant above the valleys on both sides


def has_signal(samples: Signal) -> bool:
    """Return whether `samples`, at the standard rate, contain more than stationary noise.

    A sustained vowel is stationary too, but has a pitch or, if whispered, formants.
    """
    mel_power = spectrum.compute_mel_power(samples)
    band_power = mel_power[:, spectrum.get_band_slice(*SPEECH_BAND_HZ)].sum(axis=1)
    smoothed_power = np.convolve(np.pad(band_power, 2, "edge"), np.ones(5), "valid")
    level_db = spectrum.to_decibels(smoothed_power)
    if estimate_speech_level(level_db) - estimate_noise_floor(level_db) > MIN_CONTRAST_DB:
        return True
    start = max(int(level_db.argmax()) * HOP - EXCERPT_SECONDS * RATE // 2, 0)
    excerpt = samples[start : start + EXCERPT_SECONDS * RATE]
    return has_formants(excerpt, FORMANT_DB, SPEECH_BAND_HZ[1] + 1000) or _has_pitch(excerpt)


def _has_pitch(samples: np.ndarray) -> bool:
    """Return whether `samples` have a voiced run after a high-pass filter that removes hum."""
    is_passband = np.fft.rfftfreq(len(samples), 1 / RATE) > SPEECH_BAND_HZ[0]
    filtered = np.fft.irfft(np.fft.rfft(samples) * is_passband, len(samples))
    pitch = track_pitch(filtered.astype(np.float32), np.ones(len(samples) // HOP, bool))
    is_voiced = np.isfinite(pitch.f0_hz)
    return bool(remove_short_runs(is_voiced, min(MIN_VOICED_FRAMES, len(is_voiced) // 2)).any())


def has_formants(samples: np.ndarray, min_prominence_db: float, max_hz: float) -> bool:
    """Return whether `samples` have two spectral peaks of `min_prominence_db` below `max_hz`."""
    frequencies_hz, power = spectrum.compute_average_spectrum(samples)
    envelope_db = spectrum.to_decibels(np.convolve(power, np.hanning(FORMANT_BINS + 2), "same"))
    is_in_band = (frequencies_hz > SPEECH_BAND_HZ[0]) & (frequencies_hz < max_hz)
    return _count_peaks(envelope_db[is_in_band], min_prominence_db) >= 2


def _count_peaks(values: np.ndarray, min_prominence: float) -> int:
    """Count peaks by hysteresis. Importing scipy.signal.find_peaks would add 0.7 s to each job."""
    peak_count = 0
    is_rising = False
    extremum = np.inf  # the maximum so far while rising, and the minimum while falling
    for value in values:
        reversal = extremum - value if is_rising else value - extremum
        if reversal > min_prominence:
            if is_rising:
                peak_count += 1
            is_rising = not is_rising
            extremum = value
        extremum = max(extremum, value) if is_rising else min(extremum, value)
    return peak_count
