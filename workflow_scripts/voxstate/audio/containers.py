"""Compare a container's declared length with its size, because decoders ignore truncation."""

import os
import re
import struct
from typing import BinaryIO, Literal

# Streaming recorders do not know the length in advance, and write at least this into the header.
STREAMING_LENGTH = 0x7FFF0000
SIZE_TOLERANCE_BYTES = 1024  # some recorders count the header as data
MAX_OGG_PAGE_BYTES = 65307
OGG_HEADER_BYTES = 27
MAX_MP3_FRAME_BYTES = 2048
MAX_XING_OFFSET = 38  # bytes from the start of the stream
# Flags, the frame count, and the byte count of the stream.
_XING_HEADER = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0f].{4}(.{4})", re.DOTALL)
_OGG_SERIAL_NUMBER = slice(14, 18)  # identifies the stream in a page header

# "open_ended": the audio continues past the end that the container declares first.
type ContainerState = Literal["complete", "truncated", "open_ended"]


def detect_container_state(file: BinaryIO) -> ContainerState:
    """Return the state of a WAV, Wave64, CAF, Ogg or MP3 `file`, and "complete" for others."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(OGG_HEADER_BYTES + 9)
    match header[:4]:
        case b"RIFF" | b"RIFX" | b"RF64" if header[8:12] == b"WAVE":
            return _detect_wav_state(file, header, file_size)
        case b"riff":
            return _detect_wave64_state(header, file_size)
        case b"caff":
            return _detect_caf_state(file, file_size)
        case b"OggS":
            return _detect_ogg_state(file, header, file_size)
        case _ if header.startswith((b"ID3", b"\xff")):
            return _detect_mp3_state(file)
    return "complete"


def _detect_wav_state(file: BinaryIO, header: bytes, file_size: int) -> ContainerState:
    chunk_format = ">4sI" if header[:4] == b"RIFX" else "<4sI"
    offset = 12
    while offset + 8 <= file_size:
        file.seek(offset)
        chunk_id, chunk_size = struct.unpack(chunk_format, file.read(8))
        if chunk_id == b"data":
            break
        offset += 8 + chunk_size + chunk_size % 2
    else:
        return "complete"

    if header[:4] == b"RF64":
        chunk_size = int.from_bytes(header[28:36], "little")
    elif chunk_size >= STREAMING_LENGTH:
        return "complete"
    data_end = offset + 8 + chunk_size
    trailing_size = file_size - data_end
    if abs(trailing_size) <= SIZE_TOLERANCE_BYTES and chunk_size:
        return "complete"
    if trailing_size < 0:
        return "truncated"
    # A recorder that crashed leaves samples where another chunk or a tag would start.
    file.seek(data_end)
    trailer = file.read(9).removeprefix(b"\0" * (chunk_size % 2))
    is_chunk = (
        len(trailer) >= 8
        and struct.unpack(chunk_format, trailer[:8])[1] <= trailing_size
        and trailer[:4].rstrip().replace(b"_", b"").isalnum()
    )
    return "complete" if is_chunk or trailer.startswith((b"ID3", b"APETAG")) else "open_ended"


def _detect_mp3_state(file: BinaryIO) -> ContainerState:
    """Check that the declared stream does not end in zeros, as an interrupted download does."""
    file.seek(0)
    match = _XING_HEADER.search(file.read(2 * MAX_MP3_FRAME_BYTES))
    if match is None:
        return "complete"
    declared_end = match.start() - MAX_XING_OFFSET + int.from_bytes(match[1])
    file.seek(max(declared_end - MAX_MP3_FRAME_BYTES, 0))
    is_zero_filled = file.read(MAX_MP3_FRAME_BYTES) == bytes(MAX_MP3_FRAME_BYTES)
    return "truncated" if is_zero_filled else "complete"


def _detect_wave64_state(header: bytes, file_size: int) -> ContainerState:
    declared_size = int.from_bytes(header[16:24], "little")
    return "truncated" if file_size + SIZE_TOLERANCE_BYTES < declared_size < 2**48 else "complete"


def _detect_caf_state(file: BinaryIO, file_size: int) -> ContainerState:
    offset = 8
    while offset + 12 <= file_size:
        file.seek(offset + 4)
        chunk_size = int.from_bytes(file.read(8), signed=True)
        if chunk_size < 0:  # the size is unknown while recording
            return "complete"
        offset += 12 + chunk_size
    return "truncated" if offset > file_size + SIZE_TOLERANCE_BYTES else "complete"


def _detect_ogg_state(file: BinaryIO, header: bytes, file_size: int) -> ContainerState:
    """Check the size of the last page. Its end-of-stream flag is ignored: Android never sets it."""
    file.seek(max(file_size - 2 * MAX_OGG_PAGE_BYTES, 0))
    tail = file.read()
    last_page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    if len(last_page) < OGG_HEADER_BYTES:
        return "truncated"
    body_offset = OGG_HEADER_BYTES + last_page[OGG_HEADER_BYTES - 1]
    if len(last_page) < body_offset + sum(last_page[OGG_HEADER_BYTES:body_offset]):
        return "truncated"
    is_chained = last_page[_OGG_SERIAL_NUMBER] != header[_OGG_SERIAL_NUMBER]
    return "open_ended" if is_chained else "complete"
