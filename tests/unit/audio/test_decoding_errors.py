"""Bad files raise BadAudioError, and programming errors never do."""

import numpy as np
import pytest
import soundfile

from helpers.audio_files import encode_tracks, write_audio
from voxstate.audio.decoding import read_header_duration
from voxstate.audio.preprocessing import load_recording
from voxstate.audio.shard_analysis import analyze_shard
from voxstate.audio.source import AudioSource
from voxstate.core.errors import BadAudioError
from voxstate.core.file_signature import get_file_signature

RATE = 16000
SNDFILE_FORMATS = [
    ("WAV", "PCM_16"),
    ("WAV", "FLOAT"),
    ("WAV", "IMA_ADPCM"),
    ("RF64", "PCM_24"),
    ("W64", "PCM_16"),
    ("AIFF", "PCM_16"),
    ("AU", "ULAW"),
    ("CAF", "PCM_16"),
    ("NIST", "PCM_16"),
    ("FLAC", "PCM_16"),
    ("OGG", "VORBIS"),
    ("OGG", "OPUS"),
    ("MP3", "MPEG_LAYER_III"),
]
FFMPEG_FORMATS = [
    ("mp4", "aac"),
    ("adts", "aac"),
    ("mpegts", "aac"),
    ("webm", "libopus"),
    ("matroska", "flac"),
    ("caf", "alac"),
]
TRIALS_PER_FORMAT = 30


def make_source(path):
    return AudioSource(path.stem, str(path), file_signature=get_file_signature(str(path)))


def corrupt_bytes(content, rng):
    """Return `content` with 4 random bytes: in the first 60, in the first 600, or anywhere."""
    corrupted = np.frombuffer(content, np.uint8).copy()
    limit = rng.choice([60, 600, len(content)])
    corrupted[rng.integers(limit, size=4)] = rng.integers(256, size=4)
    return corrupted.tobytes()


@pytest.mark.parametrize(("container", "codec"), SNDFILE_FORMATS + FFMPEG_FORMATS)
def test_corrupt_file_loads_or_raises_bad_audio(tmp_path, speech, rng, container, codec):
    path = tmp_path / "audio"
    if (container, codec) in SNDFILE_FORMATS:
        soundfile.write(path, speech, RATE, codec, format=container)
    else:
        encode_tracks(path, [[(0, speech)]], codec, container)
    content = path.read_bytes()
    for _ in range(TRIALS_PER_FORMAT):
        path.write_bytes(corrupt_bytes(content, rng))
        read_header_duration(path)
        try:
            recording = load_recording(make_source(path), RATE)
        except BadAudioError as error:
            assert str(tmp_path) not in str(error)
        else:
            assert np.isfinite(recording.audio.samples).all()


@pytest.mark.parametrize("value", [np.inf, -3e38, 1e20])
@pytest.mark.parametrize("channel_count", [1, 2])
def test_overflowing_float_sample_raises_bad_audio(tmp_path, speech, value, channel_count):
    samples = np.outer(speech, [1, 0.5][:channel_count])
    samples[1000:1100] = value
    path = write_audio(tmp_path / "a.wav", samples, 22050, "FLOAT")
    with pytest.raises(BadAudioError, match="samples beyond"):
        load_recording(make_source(path), RATE)


def test_analyze_shard_continues_after_bad_file(tmp_path, speech):
    bad_path = tmp_path / "bad.wav"
    bad_path.write_bytes(b"RIFF" + bytes(100))
    good_path = write_audio(tmp_path / "good.wav", speech, RATE)
    analysis = analyze_shard([make_source(bad_path), make_source(good_path)], RATE)
    assert list(analysis.errors) == ["bad"]
    assert [source.id for source in analysis.sources] == ["good"]


@pytest.mark.parametrize("error_type", [TypeError, AttributeError, IndexError, ValueError])
@pytest.mark.parametrize(
    ("suffix", "target"),
    [
        ("wav", "voxstate.audio.containers._detect_wav_state"),
        ("wav", "soundfile.SoundFile.read"),
        ("wav", "soxr.ResampleStream"),
        ("wav", "voxstate.audio.preprocessing.remove_dropouts"),
        ("wav", "voxstate.audio.quality.find_endpoints"),
        ("m4a", "av.open"),
        ("m4a", "av.AudioResampler"),
        ("m4a", "voxstate.audio.decoding._get_frame_format"),
    ],
)
def test_analyze_shard_propagates_programming_error(
    tmp_path, speech, monkeypatch, suffix, target, error_type
):
    def raise_error(*_args, **_kwargs):
        raise error_type("injected")

    source = make_source(write_audio(tmp_path / f"a.{suffix}", speech, 22050))
    monkeypatch.setattr(target, raise_error)
    with pytest.raises(error_type, match="injected"):
        analyze_shard([source], RATE)
