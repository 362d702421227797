"""Read one channel of an audio file at the analysis rate, and reject unusable audio."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soxr

from voxstate.audio.channels import has_single_source
from voxstate.audio.decoding import MAX_SECONDS, TOO_LONG_MESSAGE, AudioBlock, decode_file
from voxstate.audio.framing import compute_std
from voxstate.core.errors import BadAudioError, UndeclaredChannelError

MIN_SECONDS = 0.1
MAX_AMPLITUDE = 0.999  # openSMILE overflows at 1.0
# Float files may be scaled like 32-bit integers. Far larger values are corrupt, and their power
# would overflow float32.
MAX_SOURCE_AMPLITUDE = 1e12
SILENCE_STD = 1e-6
END_TOLERANCE_SECONDS = 0.5
MAX_MULTICHANNEL_SECONDS = 3600  # summed over channels; longer audio would not fit in memory
# The channel of longer audio is selected on one excerpt per interval.
EXCERPT_SECONDS = 5
EXCERPT_INTERVAL_SECONDS = 30


class _MultichannelLimitError(Exception):
    """The channels together are too long to hold in memory."""


@dataclass(frozen=True)
class Audio:
    """One channel at the analysis rate, and the properties of its source file."""

    samples: np.ndarray  # (samples,) float32 within ±1
    source_rate: int
    channel_count: int
    clipped_fraction: float  # of the source's samples, at full scale
    is_lossy: bool = False


@dataclass(frozen=True)
class _ResampledChannels:
    samples: np.ndarray  # (samples, selected channels)
    clipped_fractions: np.ndarray  # (selected channels,)
    first_block: AudioBlock  # has the format of the source file


def read_audio(
    path: Path, rate: int, start: float = 0.0, end: float | None = None, channel: int | None = None
) -> Audio:
    """Read `path` from `start` to `end`, in seconds, and resample it to `rate` Hz.

    `channel` is 1-based. If it is None, all channels must record one source, and the strongest is
    used, because a downmix could cancel. Raises BadAudioError if the audio is unusable.
    """
    if not path.is_file():
        raise BadAudioError("the file is missing; check the path")
    try:
        resampled = decode_file(
            path,
            start,
            end,
            lambda blocks: _resample_blocks(blocks, rate, channel, MAX_MULTICHANNEL_SECONDS),
        )
    except _MultichannelLimitError:
        resampled = None  # handled below, once the traceback has released the decoded samples
    if resampled is None:
        channel_index = decode_file(
            path, start, end, lambda blocks: _select_channel_on_excerpts(blocks, rate)
        )
        return read_audio(path, rate, start, end, channel_index + 1)

    seconds = len(resampled.samples) / rate
    if end is not None and start + seconds < end - END_TOLERANCE_SECONDS:
        raise BadAudioError(
            f"the audio stops at {start + seconds:.1f} s, before end = {end:g}; "
            "start and end are in seconds"
        )
    if seconds < MIN_SECONDS:
        raise BadAudioError(f"{seconds:.3f} s of audio is shorter than {MIN_SECONDS} s")
    channel_index = _select_channel(resampled.samples, rate)
    samples = np.ascontiguousarray(resampled.samples[:, channel_index])
    peak = max(samples.max(), -samples.min())
    if peak > MAX_AMPLITUDE:
        samples *= MAX_AMPLITUDE / peak
    return Audio(
        samples=samples,
        source_rate=resampled.first_block.rate,
        channel_count=resampled.first_block.samples.shape[1],
        clipped_fraction=float(resampled.clipped_fractions[channel_index]),
        is_lossy=resampled.first_block.is_lossy,
    )


def _select_channel(samples: np.ndarray, rate: int) -> int:
    """Return the index of the strongest column of `samples`, if all record one source."""
    channel_stds = [compute_std(channel) for channel in samples.T]
    if max(channel_stds) < SILENCE_STD:
        raise BadAudioError("digital silence; check the microphone and the export")
    strongest_index = int(np.argmax(channel_stds))
    if not has_single_source(samples, rate, strongest_index):
        raise UndeclaredChannelError(
            f"its {len(channel_stds)} channels hold different sounds; set `channel`"
        )
    return strongest_index


def _select_channel_on_excerpts(blocks: Iterator[AudioBlock], rate: int) -> int:
    excerpts = _resample_blocks(_iter_excerpts(blocks), rate, None, math.inf)
    return _select_channel(excerpts.samples, rate)


def _iter_excerpts(blocks: Iterator[AudioBlock]) -> Iterator[AudioBlock]:
    """Yield the first EXCERPT_SECONDS of every EXCERPT_INTERVAL_SECONDS."""
    start = 0
    for block in blocks:
        stop = start + len(block.samples)
        offsets = np.arange(start, stop) % (EXCERPT_INTERVAL_SECONDS * block.rate)
        yield replace(block, samples=block.samples[offsets < EXCERPT_SECONDS * block.rate])
        start = stop


def _resample_blocks(
    blocks: Iterator[AudioBlock], rate: int, channel: int | None, max_multichannel_seconds: float
) -> _ResampledChannels:
    """Concatenate the 1-based `channel` of `blocks`, or all if it is None, at `rate` Hz."""
    first_block = next(blocks, None)
    if first_block is None:
        raise BadAudioError("no samples; the file is empty, or start is past its end")
    source_rate = first_block.rate
    source_channel_count = first_block.samples.shape[1]
    if channel and channel > source_channel_count:
        raise BadAudioError(f"it has {source_channel_count} channel(s), so no channel {channel}")
    columns = slice(channel - 1, channel) if channel else slice(None)
    channel_count = 1 if channel else source_channel_count
    resampler = None
    if source_rate != rate:
        resampler = soxr.ResampleStream(source_rate, rate, channel_count)

    buffer = bytearray()  # grows in place, unlike a concatenation of arrays
    clipped_counts = np.zeros(channel_count)
    sample_count = 0
    for block in itertools.chain([first_block], blocks):
        samples = np.ascontiguousarray(block.samples[:, columns])
        if not (abs(samples) <= MAX_SOURCE_AMPLITUDE).all():
            raise BadAudioError(
                f"NaN samples, or samples beyond ±{MAX_SOURCE_AMPLITUDE:g}; export the file again"
            )
        sample_count += len(samples)
        if sample_count > MAX_SECONDS * source_rate:
            raise BadAudioError(TOO_LONG_MESSAGE)
        clipped_counts += [np.count_nonzero(abs(abs(column) - 1) < 1e-3) for column in samples.T]
        buffer += (resampler.resample_chunk(samples) if resampler else samples).tobytes()
        exceeds_limit = channel_count * sample_count > max_multichannel_seconds * source_rate
        if channel_count > 1 and exceeds_limit:
            raise _MultichannelLimitError
    if resampler:
        no_samples = np.zeros((0, channel_count), np.float32)
        buffer += resampler.resample_chunk(no_samples, last=True).tobytes()
    return _ResampledChannels(
        samples=np.frombuffer(buffer, np.float32).reshape(-1, channel_count),
        clipped_fractions=clipped_counts / sample_count,
        first_block=first_block,
    )
