"""Detection of duplicate recordings."""

import numpy as np
import soxr

from helpers.audio_files import synthesize_sentence, synthesize_vowel, write_audio
from voxstate.audio.preprocessing import load_recording
from voxstate.audio.source import AudioSource
from voxstate.synthetic import RATE, Voice, synthesize_utterance
from voxstate.validation.duplicates import find_duplicate_audio, find_overlapping_segments


def test_find_duplicate_audio_matches_edited_copies_but_not_other_takes(tmp_path, rng):
    def analyze_samples(samples, rate=RATE, suffix="wav"):
        path = write_audio(tmp_path / f"a.{suffix}", samples, rate)
        return load_recording(AudioSource("a", str(path)), RATE).quality

    voice = Voice.from_rng(rng, 0.5)
    takes = [synthesize_utterance(voice, 12, rng) for _ in range(6)]
    takes += [synthesize_vowel(rng) for _ in range(3)]
    analyses = [analyze_samples(take) for take in takes] + [
        analyze_samples(takes[0]),
        analyze_samples(soxr.resample(takes[1], RATE, 44100) / 2, 44100, "mp3"),
        analyze_samples(np.append(rng.normal(0, 1e-4, 12345), takes[2])),
        analyze_samples(soxr.resample(takes[3][20011:], RATE, 8000), 8000),
        analyze_samples(np.append(synthesize_sentence(rng), takes[4][:-9000]), suffix="opus"),
    ]
    checksums = np.array([analysis.checksum for analysis in analyses])
    pairs = find_duplicate_audio(checksums, [analysis.fingerprint for analysis in analyses])
    assert pairs == [(index, index + len(takes)) for index in range(5)]


def test_find_overlapping_segments_requires_majority_overlap_on_same_channel():
    segments = [(0, 1), (10, 1), (2, 1), (12, 1), (0, 2)]
    sources = [AudioSource("a", "a.wav", channel, start) for start, channel in segments]
    assert list(find_overlapping_segments(sources, np.array([10, 10, 9, 1, 10]))) == [(0, 2)]
