"""Data augmentation: synthetic reverberation, noise, microphone response and telephone channel."""

import io

import numpy as np
import scipy
import soundfile
import soxr

from voxstate.audio.framing import SAMPLES_PER_BLOCK, extract_segments
from voxstate.core.chunks import compute_in_chunks, iter_chunks

# The probability of each effect in an augmentation of another type.
EXTRA_EFFECT_PROBABILITIES = {"noise": 0.4, "echo": 0.3, "telephone": 0.1}
FILTER_PROBABILITY = 0.7  # of a random microphone response
FILTER_SD_DB = 4
FILTER_SECONDS = 0.03
KNOTS_HZ = np.geomspace(60, 8000, 9)  # the frequencies at which random gains are drawn
# Ranges of uniform distributions.
NOISE_BELOW_SPEECH_DB = (10, 32)
REVERB_BELOW_DIRECT_DB = (0, 14)
REVERBERATION_SECONDS = (0.2, 0.9)
CODECS = ("ULAW", "IMA_ADPCM", "GSM610", "GSM610")  # GSM twice: it represents all mobile codecs
TELEPHONE_RATE = 8000
TELEPHONE_FILTER_TAPS = 1024


def augment_audio(samples: np.ndarray, rate: int, augmentation_type: str, seed: int) -> np.ndarray:
    """Return `samples`, at `rate` Hz, with random effects and an unchanged length and level.

    The effect `augmentation_type` is always applied, and the others at random. `seed` determines
    the acoustic environment, independently of `samples`.
    """
    rng = np.random.default_rng(seed)
    is_enabled = {
        effect: rng.random() < probability or effect == augmentation_type
        for effect, probability in EXTRA_EFFECT_PROBABILITIES.items()
    }
    reverb_rng, noise_rng, microphone_rng, telephone_rng = rng.spawn(4)
    augmented = samples
    if is_enabled["echo"]:
        augmented = _add_reverb(augmented, rate, reverb_rng)
    if is_enabled["noise"]:
        speech_rms = _compute_speech_rms(augmented, rate)
        augmented = augmented + _generate_noise(len(augmented), rate, noise_rng) * speech_rms
    if microphone_rng.random() < FILTER_PROBABILITY:
        gains_db = microphone_rng.normal(0, FILTER_SD_DB, len(KNOTS_HZ))
        augmented = _apply_equalizer(augmented, rate, gains_db)
    if is_enabled["telephone"]:
        augmented = _simulate_telephone(augmented, rate, telephone_rng)
    gain = min(samples.std() / augmented.std(), 0.99 / abs(augmented).max())
    return np.asarray(augmented * gain, np.float32)


def _compute_speech_rms(samples: np.ndarray, rate: int) -> float:
    """Return the RMS of the 10 ms frames that are within 30 dB of the loudest."""
    hop = rate // 100
    frames = samples[: len(samples) // hop * hop].reshape(-1, hop)
    power = np.mean(frames**2, axis=1)
    return float(np.sqrt(power[power >= power.max() / 1000].mean()))


def _convolve_fir(samples: np.ndarray, impulse_response: np.ndarray, delay: int = 0) -> np.ndarray:
    """Return `len(samples)` values of the convolution from index `delay`, by overlap-save.

    scipy.signal.oaconvolve takes twice as long (4 ms against 2 ms for 10 s of audio and 480 taps),
    and importing scipy.signal would add 0.7 s to each job.
    """
    fft_size = 1 << (2 * len(impulse_response)).bit_length()
    overlap = len(impulse_response) - 1
    frequency_response = scipy.fft.rfft(impulse_response.astype(np.float32), fft_size)
    starts = np.arange(0, len(samples), fft_size - overlap) + delay - overlap

    def convolve_chunk(chunk: slice) -> np.ndarray:
        spectra = scipy.fft.rfft(extract_segments(samples, starts[chunk], fft_size))
        return np.asarray(scipy.fft.irfft(spectra * frequency_response)[:, overlap:])

    return compute_in_chunks(convolve_chunk, len(starts), 64).ravel()[: len(samples)]


def _apply_equalizer(samples: np.ndarray, rate: int, gains_db: np.ndarray) -> np.ndarray:
    """Apply a zero-phase filter that has `gains_db` at KNOTS_HZ."""
    half_length = round(FILTER_SECONDS * rate / 2)
    frequencies_hz = np.fft.rfftfreq(2 * half_length, 1 / rate) + 1
    response_db = np.interp(np.log(frequencies_hz), np.log(KNOTS_HZ), gains_db)
    impulse_response = np.roll(np.fft.irfft(10 ** (response_db / 20)), half_length)
    window = np.hanning(2 * half_length + 1)[:-1]
    return _convolve_fir(samples, impulse_response * window, half_length)


def _draw_gains_db(rng: np.random.Generator, max_slope_db: float, std_db: float) -> np.ndarray:
    """Draw gains at KNOTS_HZ: a fall of up to `max_slope_db` per octave, plus normal deviations."""
    slope_db = -rng.uniform(0, max_slope_db)
    return np.asarray(slope_db * np.log2(KNOTS_HZ / 500) + rng.normal(0, std_db, len(KNOTS_HZ)))


def _generate_noise(sample_count: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Return white to brown noise with a time-varying level, scaled for speech of unit RMS."""
    gains_db = _draw_gains_db(rng, max_slope_db=7, std_db=4)
    snr_db = rng.uniform(*NOISE_BELOW_SPEECH_DB)
    envelope_std_db = rng.uniform(0, 5)
    # Without the length in the seed, all recordings of a visit would share their noise samples.
    rng = np.random.default_rng([int(rng.integers(2**32)), sample_count])
    noise = _apply_equalizer(rng.standard_normal(sample_count, np.float32), rate, gains_db)
    envelope = 10 ** (rng.normal(0, envelope_std_db, 2 + 4 * sample_count // rate) / 20)
    knots = np.linspace(0, sample_count - 1, len(envelope))
    for chunk in iter_chunks(sample_count, SAMPLES_PER_BLOCK):
        noise[chunk] *= np.interp(np.arange(*chunk.indices(sample_count)), knots, envelope)
    return np.asarray(noise / noise.std() * 10 ** (-snr_db / 20), np.float32)


def _add_reverb(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Add reverberation. Its impulse response is decaying noise with sparse early reflections."""
    rt60_seconds = rng.uniform(*REVERBERATION_SECONDS)
    times = np.arange(round(rt60_seconds * rate)) / rate
    density = np.clip((times / rng.uniform(0.01, 0.06)) ** 2, 0.01, 1)
    amplitudes = rng.standard_normal(len(times))
    is_reflection = rng.random(len(times)) < density
    impulse_response = amplitudes * is_reflection / np.sqrt(density)
    impulse_response *= 10 ** (-3 * times / rt60_seconds) * (times > 0.002)
    gains_db = _draw_gains_db(rng, max_slope_db=3, std_db=2)
    impulse_response = _apply_equalizer(impulse_response.astype(np.float32), rate, gains_db)
    reverb = _convolve_fir(samples, impulse_response)
    gain = 10 ** (-rng.uniform(*REVERB_BELOW_DIRECT_DB) / 20) * samples.std() / reverb.std()
    return np.asarray(samples + gain * reverb, np.float32)


def _simulate_telephone(samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Pass `samples` through a random telephone band-pass filter and codec."""
    narrowband = _convolve_fir(
        soxr.resample(samples, rate, TELEPHONE_RATE), _design_telephone_filter(rng)
    )
    codec = CODECS[rng.integers(len(CODECS))]
    buffer = io.BytesIO()
    soundfile.write(
        buffer, 0.7 * narrowband / abs(narrowband).max(), TELEPHONE_RATE, codec, format="WAV"
    )
    buffer.seek(0)
    with soundfile.SoundFile(buffer) as encoded_file:
        narrowband = encoded_file.read(len(narrowband))
    resampled = soxr.resample(narrowband, TELEPHONE_RATE, rate)
    return np.asarray(np.resize(resampled, len(samples)), np.float32)


def _design_telephone_filter(rng: np.random.Generator) -> np.ndarray:
    """Return the impulse response of a random Butterworth band-pass filter at TELEPHONE_RATE.

    It includes the phase response, which reshapes the glottal cycles. It equals that of
    scipy.signal.butter, whose import would add 0.7 s to each job.
    """
    cutoffs_hz = np.array([rng.uniform(120, 400), rng.uniform(3100, 3900)])
    order = rng.integers(2, 8)
    # The bilinear transform's frequency warping, then the low-pass to band-pass transform.
    low, high = np.tan(np.pi * cutoffs_hz / TELEPHONE_RATE)
    warped = np.tan(np.pi * np.fft.rfftfreq(TELEPHONE_FILTER_TAPS)[1:-1, None])
    prototype_s = 1j * (warped**2 - low * high) / (warped * (high - low))
    poles = np.exp(1j * np.pi * (2 * np.arange(order) + order + 1) / (2 * order))
    return np.fft.irfft(np.pad(1 / np.prod(prototype_s - poles, axis=1), 1))
