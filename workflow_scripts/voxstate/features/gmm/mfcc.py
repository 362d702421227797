"""MFCCs with deltas of the speech frames, as input to the UBM."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import python_speech_features
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from voxstate.audio.clip import Clip
from voxstate.audio.framing import compute_std, detect_speech_frames, estimate_speech_level
from voxstate.audio.spectrum import compute_power_spectra
from voxstate.core.chunks import compute_in_chunks
from voxstate.features.base import CLIPS, FeatureExtractor
from voxstate.features.frames import Frames, FrameShard
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only

if TYPE_CHECKING:
    from voxstate.config.schema import System

PRE_EMPHASIS = 0.97
DB_PER_NEPER = 10 / np.log(10)

# Fixed low-level noise. Without it, digital silence and empty bands would have extreme logs.
_DITHER = np.random.default_rng(0).standard_normal(8191, np.float32) / 3e3


def compute_mfcc_frames(
    samples: np.ndarray,
    rate: int,
    *,
    cepstra: int,
    filters: int,
    frame_ms: float,
    hop_ms: float,
    remove_mean: bool,
) -> Frames:
    """Return the MFCCs, deltas and double deltas of the speech frames of `samples` at `rate` Hz.

    A frame of `frame_ms`, taken every `hop_ms`, has `cepstra` coefficients from `filters` mel
    filters. The first coefficient is the log energy relative to the speech level. Non-speech frames
    are dropped after the deltas are computed. `remove_mean` subtracts the recording's mean frame.
    """
    frame_length = round(rate * frame_ms / 1000)
    hop_length = round(rate * hop_ms / 1000)
    frame_count = (len(samples) - frame_length) // hop_length + 1
    mean = samples.mean()
    std = compute_std(samples)

    def compute_chunk(frame_slice: slice) -> np.ndarray:
        """Return (frames, cepstra + 1): the MFCCs, and the level in dB."""
        start = frame_slice.start * hop_length
        stop = (frame_slice.stop - 1) * hop_length + frame_length
        context_length = min(start, 1)  # pre-emphasis needs the preceding sample
        signal = (samples[start - context_length : stop] - mean) / std
        level_db = _compute_frame_levels(signal[context_length:], frame_length, hop_length)
        # scipy.signal.lfilter measured 4 times slower, and its import takes 0.6 s.
        signal[1:] -= PRE_EMPHASIS * signal[:-1]
        signal = signal[context_length:] + np.resize(np.roll(_DITHER, -start), stop - start)
        frames = sliding_window_view(signal, frame_length)[::hop_length]
        return np.column_stack([_compute_cepstra(frames, rate, cepstra, filters), level_db])

    mfccs_and_level = compute_in_chunks(compute_chunk, frame_count)
    mfccs = mfccs_and_level[:, :-1]
    is_speech = detect_speech_frames(mfccs_and_level[:, -1])
    mfccs[:, 0] -= estimate_speech_level(mfccs[:, 0] * DB_PER_NEPER) / DB_PER_NEPER
    deltas = compute_deltas(mfccs)
    values = np.hstack([mfccs[is_speech], deltas[is_speech], compute_deltas(deltas)[is_speech]])
    if remove_mean:
        values -= values.mean(axis=0)
    times = (np.flatnonzero(is_speech) * hop_length / rate).astype(np.float32)
    return Frames(values, times, duration_seconds=len(samples) / rate)


def compute_deltas(frames: np.ndarray) -> np.ndarray:
    """Return the regression slope of `frames` (frames, dimensions) over ±2 frames."""
    # scipy.ndimage.correlate1d measured 1.5 to 3.6 times slower, and it rounds differently.
    padded = np.concatenate([frames[[0, 0]], frames, frames[[-1, -1]]])
    return (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10


def _compute_cepstra(
    frames: np.ndarray, rate: int, cepstrum_count: int, filter_count: int
) -> np.ndarray:
    """Return the MFCCs of `frames` (frames, samples), as python_speech_features.mfcc defines them.

    That function's framing and float64 arithmetic would triple the time.
    """
    frame_length = frames.shape[1]
    fft_size = 1 << (frame_length - 1).bit_length()
    window, filterbank = _build_window_and_filterbank(frame_length, filter_count, fft_size, rate)
    power = compute_power_spectra(frames, window, fft_size)
    mel_power = power @ filterbank
    log_mel_power = np.log(np.where(mel_power > 0, mel_power, np.finfo(float).eps), dtype=float)
    cepstra = scipy.fft.dct(log_mel_power, norm="ortho")[:, :cepstrum_count]
    cepstra = python_speech_features.lifter(cepstra)
    cepstra[:, 0] = np.log(power.sum(axis=1))
    return np.asarray(cepstra, np.float32)


@functools.cache
def _build_window_and_filterbank(
    frame_length: int, filter_count: int, fft_size: int, rate: int
) -> tuple[np.ndarray, np.ndarray]:
    # This scaling divides the power spectrum by `fft_size`.
    window = np.hamming(frame_length) / fft_size**0.5
    filterbank = python_speech_features.get_filterbanks(filter_count, fft_size, rate).T
    return window.astype(np.float32), filterbank.astype(np.float32)


def _compute_frame_levels(signal: np.ndarray, frame_length: int, hop_length: int) -> np.ndarray:
    """Return the mean power of each frame, in dB."""
    frames = sliding_window_view(signal, frame_length)[::hop_length]
    return np.asarray(10 * np.log10(np.einsum("ij,ij->i", frames, frames) / frame_length + 1e-12))


class MfccExtractor(FeatureExtractor):
    """Stage that computes the MFCC frames of each recording."""

    apply_inputs = (CLIPS,)

    def apply(self, clips: Iterable[Clip]) -> FrameShard:
        """Return the MFCC frames of `clips`."""
        frames_by_id = {
            clip.id: compute_mfcc_frames(clip.samples, clip.rate, **self.settings) for clip in clips
        }
        return FrameShard.from_recordings(frames_by_id)

    @classmethod
    def get_settings(cls, system: System) -> dict[str, Any]:
        """Return the `mfcc` settings of `system`."""
        return system.mfcc.model_dump()

    @classmethod
    @planning_only
    def format_label(cls, system: System) -> str:
        """Return the number of cepstral coefficients of `system`."""
        return str(system.mfcc.cepstra)

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources for audio of `size`, which do not depend on `system`."""
        return resources.estimate_audio_pass(size, 6, megabytes=150)
