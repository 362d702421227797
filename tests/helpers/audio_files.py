"""Synthesize test audio, write it in the formats that users have, and compare signals."""

import av
import numpy as np
import scipy.signal
import soundfile

from voxstate.synthetic import RATE, Voice, synthesize_utterance

CODECS = {".m4a": "aac", ".mp4": "aac"}
LAYOUTS = {1: "mono", 2: "stereo", 8: "7.1"}


def write_audio(path, samples, rate, subtype=None):
    """Write `samples` at `rate` Hz in the format of the suffix of `path`, and return `path`.

    `subtype` is libsndfile's sample encoding. An .mp4 file also gets a video stream.
    """
    suffix = path.suffix.lower()
    if suffix in CODECS:
        with av.open(str(path), "w") as container:
            video_stream = _add_video_stream(container) if suffix == ".mp4" else None
            stream = container.add_stream(CODECS[suffix], rate=rate, layout="mono")
            frame = av.AudioFrame.from_ndarray(samples.astype("f4")[None], "fltp", "mono")
            frame.sample_rate = rate
            frame.pts = 0
            container.mux(stream.encode(frame) + stream.encode(None))
            if video_stream:
                _encode_black_video(container, video_stream, seconds=1)
    elif suffix == ".opus":
        soundfile.write(path, samples, rate, "OPUS", format="OGG")
    else:
        soundfile.write(path, samples, rate, subtype)
    return path


def synthesize_vowel(rng, seconds=2):
    """Return a sustained vowel of `seconds` at 16 kHz, with a pitch drawn from `rng`."""
    excitation = rng.normal(0, 0.01, round(seconds * RATE))
    excitation[:: rng.integers(70, 160)] += 1
    return scipy.signal.lfilter([0.02], [1, -1.8, 0.9], excitation - excitation.mean())


def synthesize_sentence(rng, severity=0.4):
    """Return 0.1 s of noise, then 8 syllables by a voice of `severity` drawn from `rng`."""
    return synthesize_utterance(Voice.from_rng(rng, severity), 8, rng)


def encode_tracks(
    path, tracks, codec, container=None, rate=RATE, video_seconds=0, default_track=0, **options
):
    """Encode `tracks` at `rate` Hz with FFmpeg's `codec`, `container` and `options`; return `path`.

    Each track is a list of (start in seconds, samples), where samples may be (samples, channels).
    `default_track` is the index of the track that players choose. `video_seconds` adds a video.
    """
    with av.open(str(path), "w", format=container, options=options) as file:
        video_stream = _add_video_stream(file) if video_seconds else None
        streams = []
        for index, segments in enumerate(tracks):
            channel_count = len(np.atleast_2d(segments[0][1].T))
            stream = file.add_stream(codec, rate=rate, layout=LAYOUTS[channel_count])
            if len(tracks) > 1:
                stream.disposition = av.stream.Disposition(int(index == default_track))
            streams.append(stream)
        for stream, segments in zip(streams, tracks, strict=True):
            _encode_segments(file, stream, segments, rate)
        if video_stream:
            _encode_black_video(file, video_stream, video_seconds)
    return path


def _encode_segments(container, stream, segments, rate):
    """Encode the concatenated `segments`, and shift each one's packets to its start time."""
    interleaved = np.concatenate([samples for _, samples in segments]).astype("f4").reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(interleaved, "flt", stream.codec_context.layout.name)
    frame.sample_rate = rate
    frame.pts = 0
    boundaries = np.cumsum([len(samples) / rate for _, samples in segments])[:-1]
    delays = np.subtract([start for start, _ in segments], [0, *boundaries]).tolist()
    for packet in stream.encode(frame) + stream.encode(None):
        if packet.pts is not None:
            index = np.searchsorted(boundaries, float(packet.pts * packet.time_base), "right")
            packet.pts = packet.dts = packet.pts + round(delays[index] / packet.time_base)
        container.mux(packet)


def _add_video_stream(container):
    return container.add_stream("mpeg4", rate=1, width=32, height=32)


def _encode_black_video(container, stream, seconds):
    for _ in range(seconds):
        frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
        container.mux(stream.encode(frame))
    container.mux(stream.encode(None))


def measure_delay(samples, reference):
    """Return the seconds at which `reference` starts in `samples`, and their similarity, near 1."""
    correlation = scipy.signal.correlate(samples, reference)
    delay_seconds = (correlation.argmax() - len(reference) + 1) / RATE
    return delay_seconds, correlation.max() / (reference @ reference)
