"""Decode a file into blocks of samples on the playback timeline.

The format is detected from the content, never from the suffix. A library's exception becomes a
BadAudioError only at the call that raises it for a malformed file. Any other exception is a bug,
and propagates so that `bad_audio: skip` cannot hide it.
"""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile

from voxstate.audio.containers import detect_container_state
from voxstate.core.errors import BadAudioError

MAX_SECONDS = 2 * 3600
BLOCK_SECONDS = 30
SNDFILE_FORMATS = {"WAV", "WAVEX", "RF64", "FLAC", "OGG"}
SNDFILE_MAGIC_NUMBERS = (b"RIFF", b"RIFX", b"RF64", b"fLaC", b"OggS")
PREROLL_SECONDS = 1.0  # decoders need some packets to converge after a seek
CLOCK_JITTER_SECONDS = 0.1  # browsers take packet timestamps from the wall clock
PACKET_LOSS_JITTER_SECONDS = 0.005  # after a corrupt packet, even a short gap is real
# Codecs pad, so a stream may be this much shorter than its declared duration.
SHORTFALL_SECONDS = 0.25
SHORTFALL_FRACTION = 0.01
# Of the bytes. A fraction of the duration would count the empty packets in a telephone's pauses.
MAX_CORRUPT_FRACTION = 0.1
TRUNCATED_MESSAGE = "the file is truncated; copy or export it again"
DAMAGED_MESSAGE = (
    f"the file is damaged: over {MAX_CORRUPT_FRACTION:.0%} of its bytes cannot be decoded; "
    "copy or export it again"
)
TOO_LONG_MESSAGE = (
    f"longer than the limit of {MAX_SECONDS // 3600} hours; select a segment with start and end"
)


@dataclass(frozen=True)
class AudioBlock:
    """Consecutive decoded samples. All blocks of a file have the same rate and channel count."""

    samples: np.ndarray  # (samples, channels) float32
    rate: int
    is_lossy: bool


class _SndfileUnsupportedError(Exception):
    """libsndfile cannot or should not decode the file, so FFmpeg must."""


def decode_file[Result](
    path: Path, start: float, end: float | None, consume: Callable[[Iterator[AudioBlock]], Result]
) -> Result:
    """Return `consume(blocks)` for the audio in `path` from `start` to `end`, in seconds.

    libsndfile decodes complete files in SNDFILE_FORMATS, because it is sample-exact and faster.
    FFmpeg decodes the rest. If libsndfile fails partway, `consume` is called a second time.
    Raises BadAudioError if the file cannot be decoded.
    """
    with _open_file(path) as file:
        try:
            state = detect_container_state(file)
        except OSError as error:
            raise _build_unreadable_error(error.strerror) from None
    if state == "truncated":
        raise BadAudioError(TRUNCATED_MESSAGE)
    if state == "complete":
        with contextlib.suppress(_SndfileUnsupportedError):
            return consume(_iter_sndfile_blocks(path, start, end))
    return consume(_iter_ffmpeg_blocks(path, start, end, is_open_ended=state == "open_ended"))


def read_header_duration(path: Path) -> float | None:
    """Return the seconds that `path` declares: 0 if it declares none, None if it is not audio."""
    with contextlib.suppress(BadAudioError):
        with contextlib.suppress(_SndfileUnsupportedError), _open_sndfile(path) as sound_file:
            return float(sound_file.frames / sound_file.samplerate)
        with _open_audio_stream(path) as (container, stream):
            return _get_declared_end(container, stream) or 0.0
    return None


def _build_unreadable_error(reason: str | None) -> BadAudioError:
    return BadAudioError(f"not readable as audio ({reason})")


def _open_file(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise BadAudioError(f"the file cannot be opened ({error.strerror})") from None


@contextlib.contextmanager
def _open_sndfile(path: Path) -> Iterator[soundfile.SoundFile]:
    """Open `path` with libsndfile, or raise _SndfileUnsupportedError."""
    with _open_file(path) as file:
        try:
            # libsndfile's MP3 decoder would print warnings to the terminal.
            if file.read(4) not in SNDFILE_MAGIC_NUMBERS:
                raise _SndfileUnsupportedError
            os.lseek(file.fileno(), 0, os.SEEK_SET)
            sound_file = soundfile.SoundFile(os.dup(file.fileno()))
        except soundfile.LibsndfileError, OSError:
            raise _SndfileUnsupportedError from None
    with sound_file:
        has_length = 0 < sound_file.frames < 2**62
        is_supported = sound_file.format in SNDFILE_FORMATS and "MPEG" not in sound_file.subtype
        if not (has_length and is_supported):
            raise _SndfileUnsupportedError
        yield sound_file


def _iter_sndfile_blocks(path: Path, start: float, end: float | None) -> Iterator[AudioBlock]:
    with _open_sndfile(path) as sound_file:
        rate = sound_file.samplerate
        start_index = min(round(start * rate), sound_file.frames)
        stop_index = sound_file.frames if end is None else min(round(end * rate), sound_file.frames)
        remaining_count = stop_index - start_index
        if remaining_count > MAX_SECONDS * rate:
            raise BadAudioError(TOO_LONG_MESSAGE)
        if start_index:
            try:
                sound_file.seek(start_index)
            except soundfile.LibsndfileError:
                raise _SndfileUnsupportedError from None
        while remaining_count > 0:
            block_length = min(remaining_count, BLOCK_SECONDS * rate)
            try:
                samples = sound_file.read(block_length, "float32", always_2d=True)
            except soundfile.LibsndfileError:
                raise _SndfileUnsupportedError from None
            if not len(samples):
                raise _SndfileUnsupportedError
            remaining_count -= len(samples)
            yield AudioBlock(samples, rate, is_lossy=sound_file.format == "OGG")


@contextlib.contextmanager
def _open_audio_stream(path: Path, is_open_ended: bool = False) -> Iterator[tuple[Any, Any]]:
    """Yield the PyAV container of `path`, and the audio stream that a player would choose."""
    import av

    # A playlist must not make FFmpeg open other files or hosts.
    options = {"protocol_whitelist": "none", "ignore_length": str(int(is_open_ended))}
    with _open_file(path) as file:
        try:
            container = av.open(file, "r", options=options)
        except (av.FFmpegError, OSError) as error:
            raise _build_unreadable_error(error.strerror) from None
        with container:
            stream = container.streams.best("audio")
            if stream is None:
                raise BadAudioError("the file has no sound track")
            if stream.codec_context is None:
                raise _build_unreadable_error("its codec is unknown")
            yield container, stream


def _get_start_time(container: Any) -> float:
    """Return the timestamp, in seconds, at which playback starts."""
    return float((container.start_time or 0) / 1e6)


def _get_declared_end(container: Any, stream: Any) -> float | None:
    """Return the playback time in seconds at which `stream` ends, or else `container`."""
    if stream.duration:
        end_ticks = (stream.start_time or 0) + stream.duration
        return float(end_ticks * stream.time_base) - _get_start_time(container)
    return container.duration / 1e6 if container.duration else None


def _get_packet_end(packet: Any) -> float:
    """Return the timestamp in seconds at which `packet` ends, or 0 if it has none."""
    if packet.pts is None:
        return 0.0
    return float((packet.pts + (packet.duration or 0)) * packet.time_base)


def _iter_ffmpeg_blocks(
    path: Path, start: float, end: float | None, is_open_ended: bool
) -> Iterator[AudioBlock]:
    with _open_audio_stream(path, is_open_ended) as (container, stream):
        codec = stream.codec_context.codec
        is_lossy = not (codec.lossless or codec.name.startswith("pcm_"))
        declared_end = _get_declared_end(container, stream) or 0
        if min(declared_end, end or declared_end) - start > MAX_SECONDS:
            raise BadAudioError(TOO_LONG_MESSAGE)
        decoder = _StreamDecoder(container, stream, start)
        next_index = 0  # of the next sample to yield, on the playback timeline
        for position, samples in decoder.iter_positioned_samples():
            rate = decoder.rate
            next_index = max(next_index, round(start * rate))
            stop_index = position + len(samples) if end is None else round(end * rate)
            gap_end = min(position, stop_index)
            if gap_end - next_index > MAX_SECONDS * rate:
                raise BadAudioError(TOO_LONG_MESSAGE)
            while next_index < gap_end:  # like a player, fill gaps in the stream with silence
                gap_length = min(gap_end - next_index, BLOCK_SECONDS * rate)
                next_index += gap_length
                silence = np.zeros((gap_length, samples.shape[1]), np.float32)
                yield AudioBlock(silence, rate, is_lossy)
            selected = samples[max(next_index - position, 0) : max(stop_index - position, 0)]
            if len(selected):
                next_index += len(selected)
                yield AudioBlock(selected, rate, is_lossy)
            if end is not None and next_index >= stop_index:
                break
        else:
            if not is_open_ended and decoder.is_truncated(declared_end):
                raise BadAudioError(TRUNCATED_MESSAGE)
        if decoder.corrupt_bytes > MAX_CORRUPT_FRACTION * decoder.total_bytes:
            raise BadAudioError(DAMAGED_MESSAGE)


class _DecodedFrame(NamedTuple):
    frame: Any  # av.AudioFrame
    follows_loss: bool  # the preceding packet was corrupt


def _get_frame_format(decoded: _DecodedFrame) -> tuple[str, int, int]:
    """Return the sample format, sample rate and channel count."""
    frame = decoded.frame
    return frame.format.name, frame.sample_rate, frame.layout.nb_channels


class _StreamDecoder:
    """One pass over an audio stream, from shortly before `start` seconds."""

    def __init__(self, container: Any, stream: Any, start: float) -> None:
        self.container = container
        self.stream = stream
        self.start = start
        self.rate = 0  # of the first frame
        self.channel_count = 0  # of the first frame
        self.header_bytes = 0
        self.total_bytes = 0
        self.corrupt_bytes = 0
        self.last_packet_end = 0.0  # seconds
        self.last_corrupt_packet_end = 0.0  # seconds

    def is_truncated(self, declared_end: float) -> bool:
        """Return whether the packets ended well before `declared_end` seconds."""
        # If a file declares no duration, FFmpeg estimates one from its size and first bit rate.
        implied_bytes = declared_end * (self.stream.codec_context.bit_rate or 0) / 8
        payload_bytes = self.container.size - self.header_bytes
        is_estimate = abs(payload_bytes - implied_bytes) < 0.01 * implied_bytes + 256
        tolerance = SHORTFALL_SECONDS + SHORTFALL_FRACTION * declared_end
        return not is_estimate and declared_end - self.last_packet_end > tolerance

    def iter_positioned_samples(self) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each frame's first index on the playback timeline, and its (samples, channels)."""
        origin = _get_start_time(self.container)
        position = None
        for timestamp, samples, follows_loss in self._iter_float_samples():
            if position is None:
                starts_at_origin = timestamp is None or timestamp - origin < CLOCK_JITTER_SECONDS
                position = 0 if starts_at_origin else -1  # negative: take it from the timestamp
            if timestamp is not None:
                gap_seconds = timestamp - origin - position / self.rate
                tolerance = PACKET_LOSS_JITTER_SECONDS if follows_loss else CLOCK_JITTER_SECONDS
                if position < 0 or gap_seconds > tolerance:
                    position = round((timestamp - origin) * self.rate)
                elif gap_seconds < -CLOCK_JITTER_SECONDS:  # concatenated files restart timestamps
                    origin += gap_seconds
            yield position, samples
            position += len(samples)
            self.last_packet_end = max(self.last_packet_end, position / self.rate)
        # Corrupt packets at the end of the stream become silence too.
        corrupt_end_index = round((self.last_corrupt_packet_end - origin) * self.rate)
        if position is not None and corrupt_end_index > position:
            yield corrupt_end_index, np.zeros((0, self.channel_count), np.float32)

    def _iter_float_samples(self) -> Iterator[tuple[float | None, np.ndarray, bool]]:
        """Yield (timestamp, samples, follows_loss) at the first frame's rate and channel count.

        Both can change within a concatenation of files.
        """
        import av

        format_groups = itertools.groupby(self._iter_frames(), _get_frame_format)
        for (_, rate, channel_count), decoded_frames in format_groups:
            self.rate = self.rate or rate
            self.channel_count = self.channel_count or channel_count
            resampler = av.AudioResampler(format="flt", rate=self.rate)
            for frame, follows_loss in decoded_frames:
                try:
                    float_frames = resampler.resample(frame)
                except av.FFmpegError as error:
                    raise _build_unreadable_error(error.strerror) from None
                for float_frame in float_frames:
                    samples = float_frame.to_ndarray().reshape(-1, channel_count)
                    if channel_count != self.channel_count:
                        samples = np.tile(samples.mean(axis=1, keepdims=True), self.channel_count)
                    yield frame.time, samples, follows_loss

    def _iter_frames(self) -> Iterator[_DecodedFrame]:
        """Yield the decoded frames, and count the bytes of corrupt packets."""
        import av

        # A corrupt packet counts only once another follows: the last is often a cover art tag.
        pending_corrupt_bytes = 0
        is_padding = False  # the corrupt packet ends in zeros, as some recorders pad an MP3 file
        for packet in self._iter_packets():
            self.total_bytes += packet.size
            if packet.size or not is_padding:  # the empty packet at the end flushes the decoder
                self.corrupt_bytes += pending_corrupt_bytes
            try:
                frames = packet.decode()
            except av.FFmpegError:
                pending_corrupt_bytes = packet.size or 1
                is_padding = self.container.format.name == "mp3" and bytes(packet)[-1:] == b"\0"
                self.last_corrupt_packet_end = _get_packet_end(packet)
                continue
            for frame in frames:
                yield _DecodedFrame(frame, follows_loss=bool(pending_corrupt_bytes))
                pending_corrupt_bytes = 0

    def _iter_packets(self) -> Iterator[Any]:
        """Yield the stream's packets, and record the header size and the last packet's end."""
        packets = self._iter_container_packets()
        first_packet = next(packets, None)
        if first_packet is None:
            return
        self.header_bytes = first_packet.pos or 0
        if self.start > 2 * PREROLL_SECONDS and self._try_seek(self.start - PREROLL_SECONDS):
            packets = self._iter_container_packets()
        else:
            packets = itertools.chain([first_packet], packets)
        for packet in packets:
            if not self.stream.duration:
                self.last_packet_end = max(self.last_packet_end, _get_packet_end(packet))
            if packet.stream.index == self.stream.index:
                yield packet

    def _iter_container_packets(self) -> Iterator[Any]:
        import av

        # If only the container declares a duration, it is that of its longest stream, so the
        # packets of all streams are needed.
        packets = (
            self.container.demux(self.stream) if self.stream.duration else self.container.demux()
        )
        try:
            yield from packets
        except (av.FFmpegError, OSError) as error:
            raise _build_unreadable_error(error.strerror) from None

    def _try_seek(self, seconds: float) -> bool:
        """Seek to the playback time `seconds`, and return whether that succeeded."""
        import av

        ticks = int((_get_start_time(self.container) + seconds) / self.stream.time_base)
        try:
            self.container.seek(ticks, stream=self.stream)
        except av.FFmpegError:
            return False
        except OSError as error:  # from the file object, for a corrupt index
            raise _build_unreadable_error(error.strerror) from None
        return True
