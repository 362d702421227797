"""Per-recording analysis: quality metrics, background spectrum, fingerprint and endpoints."""

import hashlib
from dataclasses import dataclass

import numpy as np

from voxstate.audio import spectrum
from voxstate.audio.background import compute_background_spectrum
from voxstate.audio.endpointing import SpeechEndpoints, find_endpoints
from voxstate.audio.fingerprint import compute_fingerprint
from voxstate.audio.framing import (
    Signal,
    compute_level_db,
    detect_speech_frames,
    estimate_noise_floor,
    estimate_speech_level,
    to_standard_rate,
)
from voxstate.audio.level_endpointing import find_level_endpoints
from voxstate.audio.reading import Audio

QUALITY_METRIC_NAMES = (
    "duration",  # seconds
    "rate",  # Hz, of the source file
    "channels",  # of the source file
    "level",  # dB relative to full scale
    "clipping",  # fraction of samples
    "speech_share",  # fraction of frames
    "noise_floor",  # dB relative to full scale
    "bandwidth",  # Hz
)
MAX_FREQUENCY_RANGE_DB = 60
# Only a low-pass filter makes the spectrum fall by CUTOFF_DB within CUTOFF_BINS, which is 375 Hz.
CUTOFF_DB = 25
CUTOFF_BINS = 12
MIN_CUTOFF_HZ = 2000


@dataclass(frozen=True)
class RecordingAnalysis:
    """The properties of a recording that are computed before feature extraction."""

    quality_metrics: np.ndarray  # (len(QUALITY_METRIC_NAMES),)
    max_frequency_hz: float  # the highest band within MAX_FREQUENCY_RANGE_DB of the strongest
    has_speech: bool
    background_spectrum: np.ndarray  # (BACKGROUND_BAND_COUNT,)
    checksum: str  # of the samples
    fingerprint: np.ndarray  # (frames,)
    cepstral_statistics: np.ndarray  # (2 * MFCC_COUNT,) mean and log std of the speech frames
    endpoints: SpeechEndpoints


def analyze_recording(audio: Audio, rate: int, trim_by_level: bool = False) -> RecordingAnalysis:
    """Return the analysis of `audio`, whose samples are at `rate` Hz.

    `trim_by_level` selects the endpoints of the models of formats 4 to 6.
    """
    signal = to_standard_rate(audio.samples, rate)
    level_db = compute_level_db(signal)
    is_speech = detect_speech_frames(level_db)
    metrics = {
        "duration": len(audio.samples) / rate,
        "rate": audio.source_rate,
        "channels": audio.channel_count,
        "level": estimate_speech_level(level_db),
        "clipping": audio.clipped_fraction,
        "speech_share": is_speech.mean(),
        "noise_floor": estimate_noise_floor(level_db),
        "bandwidth": min(_estimate_cutoff_hz(signal), audio.source_rate / 2, rate / 2),
    }

    mel_power = spectrum.compute_mel_power(signal)
    average_db = spectrum.to_decibels(mel_power.mean(axis=0))
    mfccs = spectrum.compute_mfccs(mel_power)
    fingerprint = compute_fingerprint(mel_power, is_speech)
    del mel_power  # 115 MB for two hours

    endpoints = find_endpoints(audio.samples, rate, mfccs)
    has_speech = endpoints is not None
    mfccs = mfccs[is_speech]
    if endpoints is None or trim_by_level:
        endpoints = find_level_endpoints(audio.samples, rate, mfccs)

    is_band_present = average_db > average_db.max() - MAX_FREQUENCY_RANGE_DB
    return RecordingAnalysis(
        quality_metrics=np.array([metrics[name] for name in QUALITY_METRIC_NAMES], np.float32),
        max_frequency_hz=float(spectrum.BAND_CENTERS_HZ[is_band_present][-1]),
        has_speech=has_speech,
        background_spectrum=compute_background_spectrum(signal, level_db),
        checksum=hashlib.sha1(audio.samples.data, usedforsecurity=False).hexdigest(),
        fingerprint=fingerprint,
        cepstral_statistics=np.concatenate([mfccs.mean(axis=0), np.log(mfccs.std(axis=0) + 0.01)]),
        endpoints=endpoints,
    )


def _estimate_cutoff_hz(signal: Signal) -> float:
    """Return the cutoff of a low-pass filter in `signal`, or else the Nyquist frequency."""
    frequencies_hz, power = spectrum.compute_average_spectrum(signal)
    # The maximum over all higher bins, so that a notch does not count as a cutoff.
    envelope_db = spectrum.to_decibels(np.maximum.accumulate(power[::-1])[::-1])
    is_candidate: np.ndarray = frequencies_hz[:-CUTOFF_BINS] > MIN_CUTOFF_HZ
    difference_db: np.ndarray = envelope_db[:-CUTOFF_BINS] - envelope_db[CUTOFF_BINS:]
    drop_db = np.where(is_candidate, difference_db, 0)
    if drop_db.max() < CUTOFF_DB:
        return float(frequencies_hz[-1])
    threshold_db = envelope_db[drop_db.argmax()] - CUTOFF_DB / 2
    return float(frequencies_hz[np.argmax(envelope_db < threshold_db)])
