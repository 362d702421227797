"""Synthesize sounds that are not speech, at 16 kHz and with a standard deviation of 1."""

import numpy as np
import scipy.signal

RATE = 16000


def _normalize_std(samples):
    return samples / samples.std()


def synthesize_cough(rng):
    """Return a burst of low-pass noise with a fast attack and an exponential decay."""
    times = np.arange(round(rng.uniform(0.25, 0.45) * RATE)) / RATE
    noise = scipy.signal.lfilter([1], [1, -rng.uniform(0.5, 0.95)], rng.normal(size=len(times)))
    envelope = np.minimum(times / 0.015, 1) * np.exp(-times / rng.uniform(0.06, 0.14))
    return _normalize_std(noise * envelope)


def synthesize_knock(rng):
    """Return 0.25 s of three damped resonances."""
    times = np.arange(RATE // 4) / RATE
    modes = np.sin(2 * np.pi * rng.uniform([80, 200, 500], [200, 500, 1500]) * times[:, None])
    return _normalize_std(modes @ [1, 0.6, 0.3] * np.exp(-times / rng.uniform(0.015, 0.06)))


def synthesize_noise(rng, seconds=3, modulation_db=0):
    """Return white to brown noise, whose level varies with an s.d. of `modulation_db`."""
    sample_count = round(seconds * RATE)
    noise = scipy.signal.lfilter([1], [1, -rng.uniform(0, 0.98)], rng.normal(size=sample_count))
    knots_db = rng.normal(0, modulation_db, 2 + round(3 * seconds))
    gains_db = np.interp(
        np.linspace(0, len(knots_db) - 1, sample_count), np.r_[: len(knots_db)], knots_db
    )
    return _normalize_std(noise * 10 ** (gains_db / 20))


def synthesize_music(rng, seconds=4):
    """Return a melody or a sequence of chords, with a random tempo, timbre and decay."""
    times = np.arange(round(rng.uniform(0.2, 0.7) * RATE)) / RATE
    envelope = np.exp(-times * rng.choice([0, 3, 6])) * scipy.signal.windows.tukey(len(times), 0.05)
    intervals = [[0], [0, 4, 7]][rng.integers(2)]
    harmonics = np.arange(1, rng.integers(2, 9))
    amplitudes = harmonics ** -rng.uniform(0.5, 2)
    base_hz = rng.uniform(130, 330)
    notes = []
    for semitone in np.resize(rng.permutation([0, 2, 4, 5, 7, 9, 12]), round(seconds / times[-1])):
        frequencies_hz = base_hz * 2 ** ((semitone + np.array(intervals)) / 12)
        partials = np.sin(2 * np.pi * times[:, None, None] * frequencies_hz[:, None] * harmonics)
        notes.append(envelope * (partials @ amplitudes).sum(axis=1))
    samples = _normalize_std(np.concatenate(notes))
    return samples + rng.normal(0, 0.003, len(samples))
