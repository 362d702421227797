"""Synthetic held vowels with known parameters, and their measures."""

import numpy as np
import scipy
import soxr

from voxstate.audio.quality import QUALITY_METRIC_NAMES, analyze_recording
from voxstate.audio.reading import Audio
from voxstate.measures.dictionary import RangeSettings
from voxstate.measures.recording import RecordingMeasures, measure_audio

RATE = 16000
ADULT_FORMANTS_HZ = (700, 1200, 2600, 3500, 4500)


def synthesize_vowel(rng, f0_hz, formants_hz=ADULT_FORMANTS_HZ, seconds=0.6, jitter=0.004):
    """Return a vowel at RATE with a peak of 0.5. `f0_hz` is a number, or one for each cycle."""
    cycle_count = len(f0_hz) if np.ndim(f0_hz) else round(seconds * f0_hz)
    oversampled_rate = 8 * RATE  # for periods that are not whole samples
    periods = oversampled_rate / np.asarray(f0_hz) * rng.normal(1, jitter, cycle_count)
    pulse_indices = np.cumsum(periods).astype(int)
    pulses = np.zeros(pulse_indices[-1])
    pulses[pulse_indices - pulse_indices[0]] = rng.normal(1, 0.03, cycle_count)
    samples = soxr.resample(pulses, oversampled_rate, RATE)
    samples = scipy.signal.lfilter([1], [1, -0.95], samples - samples.mean())
    for formant_hz in formants_hz:
        radius = np.exp(-np.pi * (70 + formant_hz / 40) / RATE)
        denominator = [1, -2 * radius * np.cos(2 * np.pi * formant_hz / RATE), radius**2]
        samples = scipy.signal.lfilter([sum(denominator)], denominator, samples)
    return 0.5 * samples / abs(samples).max() + rng.normal(0, 1e-4, len(samples))


def measure_samples(samples, rate=RATE, task="vowel", **ranges) -> RecordingMeasures:
    """Return the measures of `samples` at `rate` Hz, with the `ranges` of RangeSettings."""
    samples = samples.astype(np.float32)
    analysis = analyze_recording(Audio(soxr.resample(samples, rate, RATE), rate, 1, 0), RATE)
    bandwidth_hz = float(analysis.quality_metrics[QUALITY_METRIC_NAMES.index("bandwidth")])
    return measure_audio(
        Audio(samples, rate, 1, 0), task, bandwidth_hz, False, RangeSettings(**ranges)
    )
