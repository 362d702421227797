"""Decoding of files as recorders, browsers and converters write them."""

import struct

import numpy as np
import pytest
import soundfile

from helpers.audio_files import encode_tracks, measure_delay, write_audio
from voxstate.audio import decoding
from voxstate.audio.discovery import FileFinder, find_audio_files
from voxstate.audio.reading import read_audio
from voxstate.core.errors import BadAudioError
from voxstate.synthetic import Voice, synthesize_utterance

RATE = 16000


@pytest.fixture(scope="module")
def long_speech():
    """8 s of speech."""
    rng = np.random.default_rng(2)
    return synthesize_utterance(Voice.from_rng(rng, 0.3), 30, rng)[: 8 * RATE].astype("f4")


def assert_decodes_to(path, expected):
    samples = read_audio(path, RATE).samples
    delay, similarity = measure_delay(samples, expected)
    assert abs(delay) < 0.08
    assert similarity > 0.8
    assert abs(len(samples) - len(expected)) < 0.15 * RATE


@pytest.mark.parametrize(
    ("name", "codec", "container", "options"),
    [
        ("webm.wav", "libopus", "webm", {"live": "1"}),
        ("g722.wav", "g722", "wav", {}),
        ("alac.caf", "alac", "caf", {}),
        ("mp3.flac", "mp3", "mp3", {"write_xing": "0"}),
        ("no_suffix", "aac", "adts", {}),
        ("a.3gp", "aac", "mpegts", {}),
    ],
)
def test_decoding_detects_format_from_content(tmp_path, speech, name, codec, container, options):
    path = encode_tracks(tmp_path / name, [[(0, speech)]], codec, container, **options)
    assert_decodes_to(path, speech)


@pytest.mark.parametrize("subtype", ["PCM_S8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "ULAW"])
@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC"])
def test_lossless_decoding_matches_libsndfile(tmp_path, long_speech, container, subtype):
    if not soundfile.check_format(container, subtype):
        subtype = "PCM_16"
    path = tmp_path / "a"
    soundfile.write(path, long_speech, RATE, subtype, format=container)
    expected, _ = soundfile.read(path, dtype="float32")
    np.testing.assert_array_equal(read_audio(path, RATE).samples, expected)
    np.testing.assert_array_equal(read_audio(path, RATE, 5, 6).samples, expected[80000:96000])


@pytest.mark.parametrize("declared", ["zero", "one second", "file size", "streaming"])
def test_decoding_tolerates_wrong_wav_data_size(tmp_path, speech, declared):
    path = write_audio(tmp_path / "a.wav", speech, RATE)
    expected = read_audio(path, RATE).samples
    content = bytearray(path.read_bytes())
    sizes = {"zero": 0, "one second": 32000, "file size": len(content), "streaming": 2**32 - 37}
    content[4:8] = struct.pack("<I", sizes[declared] + 36)  # of the RIFF chunk
    content[40:44] = struct.pack("<I", sizes[declared])  # of the data chunk
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(path, RATE).samples, expected)


def test_decoding_ignores_tag_after_wav_data(tmp_path, speech):
    path = write_audio(tmp_path / "a.wav", speech, RATE)
    path.write_bytes(path.read_bytes() + b"id3 " + struct.pack("<I", 5000) + b"\x7f" * 5000)
    assert len(read_audio(path, RATE).samples) == len(speech)


def test_decoding_accepts_ogg_without_end_of_stream_flag(tmp_path, long_speech):
    path = write_audio(tmp_path / "a.opus", long_speech, RATE)
    content = path.read_bytes()
    path.write_bytes(content[: content.rfind(b"OggS")])  # drops exactly the last page
    assert len(read_audio(path, RATE).samples) > 6.9 * RATE


@pytest.mark.parametrize(
    ("codec", "container"),
    [
        ("libopus", "webm"),
        ("flac", "matroska"),
        ("mp3", "mp3"),
        ("pcm_s16be", "aiff"),
        ("pcm_s16le", "caf"),
        ("pcm_s16le", "w64"),
    ],
)
def test_decoding_rejects_truncated_file(tmp_path, long_speech, codec, container):
    path = encode_tracks(tmp_path / "a", [[(0, long_speech)]], codec, container)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(BadAudioError, match="truncated"):
        read_audio(path, RATE)


def test_decoding_accepts_video_longer_than_audio(tmp_path, speech):
    path = encode_tracks(tmp_path / "a.mkv", [[(0, speech)]], "flac", video_seconds=9)
    assert_decodes_to(path, speech)


@pytest.mark.parametrize(("codec", "container"), [("mp3", "mp3"), ("libopus", "ogg")])
def test_decoding_reads_all_of_concatenated_files(tmp_path, speech, codec, container):
    path = tmp_path / "a"
    options = {"write_xing": "0", "id3v2_version": "0"} if codec == "mp3" else {}
    second_samples = np.column_stack([speech, speech]) if codec == "mp3" else speech
    contents = [
        encode_tracks(path, [[(0, samples)]], codec, container, **options).read_bytes()
        for samples in (speech, second_samples)
    ]
    path.write_bytes(b"".join(contents))
    decoded = read_audio(path, RATE).samples
    assert len(decoded) == pytest.approx(2 * len(speech), abs=0.3 * RATE)
    _, similarity = measure_delay(decoded[len(speech) :], speech)
    assert similarity > 0.7


@pytest.mark.parametrize("corrupt_fraction", [0.01, 0.4])
def test_decoding_fills_corrupt_packets_up_to_limit(tmp_path, long_speech, corrupt_fraction):
    path = encode_tracks(tmp_path / "a.m4a", [[(0, long_speech)]], "aac")
    content = bytearray(path.read_bytes())
    offset = len(content) // 4
    byte_count = int(corrupt_fraction * len(content))
    content[offset : offset + byte_count] = bytes(byte_count)
    path.write_bytes(content)
    if corrupt_fraction > decoding.MAX_CORRUPT_FRACTION:
        with pytest.raises(BadAudioError, match="damaged"):
            read_audio(path, RATE)
    else:
        delay, similarity = measure_delay(read_audio(path, RATE).samples, long_speech[6 * RATE :])
        assert delay == pytest.approx(6, abs=0.002)
        assert similarity > 0.8


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "flac")])
@pytest.mark.parametrize("first_start", [0, 3])
def test_start_and_end_follow_playback_timeline(tmp_path, long_speech, name, codec, first_start):
    segments = [(first_start, long_speech[: 2 * RATE]), (5, long_speech[2 * RATE :])]
    path = encode_tracks(tmp_path / name, [segments], codec, video_seconds=11)
    for start in (0, 6):
        samples = read_audio(path, RATE, start, 8).samples
        delay, similarity = measure_delay(samples, long_speech[3 * RATE : 5 * RATE])
        assert len(samples) == (8 - start) * RATE
        assert delay == pytest.approx(6 - start, abs=0.002)
        assert similarity > 0.8


def test_decoding_seeks_to_late_segment(tmp_path, long_speech, monkeypatch):
    path = encode_tracks(tmp_path / "a.m4a", [[(0, np.tile(long_speech, 8))]], "aac")
    frame_lengths = []
    iter_frames = decoding._StreamDecoder._iter_frames

    def record_frames(decoder):
        for decoded in iter_frames(decoder):
            frame_lengths.append(decoded.frame.samples)
            yield decoded

    monkeypatch.setattr(decoding._StreamDecoder, "_iter_frames", record_frames)
    samples = read_audio(path, RATE, 60, 63).samples
    delay, similarity = measure_delay(samples, long_speech[4 * RATE : 5 * RATE])
    assert delay == 0
    assert similarity > 0.8
    assert 0 < sum(frame_lengths) < 5 * RATE


def test_decoding_selects_default_track(tmp_path, speech):
    tracks = [[(0, speech[::-1])], [(0, speech)]]
    assert_decodes_to(encode_tracks(tmp_path / "a.mkv", tracks, "flac", default_track=1), speech)


def test_decoding_supports_eight_channels(tmp_path, speech):
    samples = np.zeros((len(speech), 8))
    samples[:, 6] = speech
    assert_decodes_to(encode_tracks(tmp_path / "a.mkv", [[(0, samples)]], "pcm_f32le"), speech)


def test_find_audio_files_checks_content_and_counts_other_files(tmp_path, speech):
    data = (speech * 32767).astype("<i2").tobytes()
    header = b"Jan 01 00:00:00 2020" + struct.pack("<II", RATE, len(speech)) + bytes(4)
    body = b"HEDR" + struct.pack("<I", 32) + header + b"SDA_" + struct.pack("<I", len(data)) + data
    (tmp_path / "a.nsp").write_bytes(b"FORMDS16" + struct.pack("<I", len(body)) + body)
    for name in ("broken.wav", "a.txt", "b.txt", "notes"):
        (tmp_path / name).write_text("words")
    paths, skipped_message = find_audio_files(tmp_path)
    assert [path.name for path in paths] == ["a.nsp", "broken.wav"]
    assert skipped_message.endswith("2 .txt, 1 without suffix.")
    assert_decodes_to(paths[0], speech)


def test_file_finder_ignores_case_unicode_form_and_missing_suffix(tmp_path, speech):
    (tmp_path / "Audio").mkdir()
    for name in ("Jose\N{COMBINING ACUTE ACCENT}.wav", "p1.wav", "p2.wav", "p2.flac"):
        write_audio(tmp_path / "Audio" / name, speech, RATE)
    (tmp_path / "Audio/p1.TextGrid").write_text("words")
    queries = ("JOSÉ.WAV", "p1", "p2", "p3")
    matches = [FileFinder().find_matches(f"{tmp_path}/audio/{query}") for query in queries]
    assert list(map(len, matches)) == [1, 1, 2, 0]
    assert matches[1] == [f"{tmp_path}/Audio/p1.wav"]


def test_decoding_reads_zero_padded_mp3_and_rejects_zero_filled_one(tmp_path, long_speech):
    path = encode_tracks(tmp_path / "a", [[(0, long_speech)]], "mp3", "mp3")
    content = path.read_bytes()
    path.write_bytes(content + bytes(len(content)))
    _, similarity = measure_delay(read_audio(path, RATE).samples, long_speech)
    assert similarity > 0.8
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(BadAudioError, match="truncated"):
        read_audio(path, RATE)
