"""Invariants 3 and 6: only speech moves a score, and the workflow and `predict` share one path."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import voxstate
from helpers import non_speech
from helpers.audio_files import synthesize_sentence, synthesize_vowel, write_audio
from voxstate.audio import sound_frames
from voxstate.audio.framing import HOP
from voxstate.audio.preprocessing import load_recording
from voxstate.audio.shard_analysis import analyze_shard
from voxstate.audio.source import AudioSource
from voxstate.audio.speech_types import CONNECTED_TYPE, VOWEL_TYPE, find_unseen_types
from voxstate.data.views import FoldView, RecordingsView
from voxstate.inference.scoring import Scorer
from voxstate.inference.unseen_recordings import exclude_unseen_recordings
from voxstate.validation.study_warnings import check_speech_types

RATE = 16000
MODELS_ROOT = Path(__file__).parents[2] / "fixtures" / "models"


def write_source(path, samples, gain=0.9):
    write_audio(path, gain * samples / abs(samples).max(), RATE, "PCM_24")
    return AudioSource(str(path), str(path))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("synthesize", [synthesize_sentence, synthesize_vowel])
def test_endpoints_ignore_gain_container_margins_and_events(tmp_path, synthesize, seed):
    rng = np.random.default_rng(seed)
    speech = synthesize(rng)
    expected = load_recording(write_source(tmp_path / "a.wav", speech), RATE).quality.endpoints
    cough = non_speech.synthesize_cough(rng) * speech.std() * rng.uniform(0.5, 4)
    knock = non_speech.synthesize_knock(rng) * speech.std() * 30
    before, after = (rng.normal(0, speech.std() / 200, rng.integers(5000, RATE)) for _ in range(2))
    for event in (np.zeros(0), cough, knock):
        prefix = np.concatenate([before, event, before])
        samples = np.concatenate([prefix, speech, after, event, after])
        source = write_source(tmp_path / "b.flac", samples, gain=rng.uniform(0.1, 0.9))
        endpoints = load_recording(source, RATE).quality.endpoints
        actual = np.subtract([endpoints.start, endpoints.stop], len(prefix))
        assert actual == pytest.approx([expected.start, expected.stop], abs=0.04 * RATE)


def mock_detector(monkeypatch, start, stop):
    """Detect speech from sample `start` to `stop`. Silero is unsure of synthetic syllables."""

    def compute_probabilities(signal, level_db):
        sample_indices = np.arange(len(level_db)) * HOP
        return np.where((start <= sample_indices) & (sample_indices < stop), 0.95, 0.05)

    monkeypatch.setattr(sound_frames, "compute_speech_probabilities", compute_probabilities)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gap_seconds", [0, 0.5])
@pytest.mark.parametrize("sound", ["noise", "music"])
def test_endpoints_exclude_long_surrounding_sounds(tmp_path, monkeypatch, sound, gap_seconds, seed):
    rng = np.random.default_rng(seed)
    speech = synthesize_sentence(rng)
    expected = load_recording(write_source(tmp_path / "a.wav", speech), RATE).quality.endpoints
    other = getattr(non_speech, f"synthesize_{sound}")(rng, seconds=6) * speech.std() / 3
    gap = rng.normal(0, speech.std() / 200, round(gap_seconds * RATE))
    for parts, offset in [((other, gap, speech), len(other) + len(gap)), ((speech, gap, other), 0)]:
        mock_detector(monkeypatch, offset + expected.start, offset + expected.stop)
        source = write_source(tmp_path / "b.wav", np.concatenate(parts))
        endpoints = load_recording(source, RATE).quality.endpoints
        actual = np.subtract([endpoints.start, endpoints.stop], offset)
        assert actual == pytest.approx([expected.start, expected.stop], abs=0.1 * RATE)
        assert endpoints.speech_type == CONNECTED_TYPE


@pytest.mark.parametrize("seed", range(3))
def test_vowels_before_sentence_are_kept_as_connected_speech(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    vowel = synthesize_vowel(rng)
    expected = load_recording(write_source(tmp_path / "a.wav", vowel), RATE).quality.endpoints
    sentence = synthesize_sentence(rng)
    samples = np.concatenate([np.tile(vowel, 4), sentence * vowel.std() / sentence.std()])
    mock_detector(monkeypatch, 4 * len(vowel), len(samples))
    endpoints = load_recording(write_source(tmp_path / "b.wav", samples), RATE).quality.endpoints
    assert endpoints.speech_type == CONNECTED_TYPE
    assert endpoints.start <= expected.start
    assert endpoints.stop > len(samples) - len(sentence) / 2


@pytest.mark.parametrize("model", ["v1/score", "v6/default", "v7/default"])
@pytest.mark.parametrize("sound", ["cough", "knock", "noise", "music"])
def test_non_speech_gets_no_score(tmp_path, model, sound):
    rng = np.random.default_rng(0)
    sources = []
    for index in range(3):
        samples = np.pad(getattr(non_speech, f"synthesize_{sound}")(rng), RATE // 2)
        samples += rng.normal(0, 0.003, len(samples))
        sources.append(write_source(tmp_path / f"{index}.wav", samples))
    scores = voxstate.load_model(MODELS_ROOT / model).predict(tmp_path)
    assert all(score.prediction is None and "no speech" in score.note for score in scores)
    assert analyze_shard(sources, RATE).errors == {score.id: score.note for score in scores}


@pytest.mark.parametrize("trained_index", [0, 1])
def test_workflow_and_predict_refuse_same_unseen_type(tmp_path, trained_index):
    rng = np.random.default_rng(0)
    sources = [
        write_source(tmp_path / "a.wav", synthesize_sentence(rng)),
        write_source(tmp_path / "b.wav", synthesize_vowel(rng)),
    ]
    type_by_id = analyze_shard(sources, RATE).get_speech_types()
    assert list(type_by_id.values()) == [CONNECTED_TYPE, VOWEL_TYPE]
    train_id = sources[trained_index].id
    model = voxstate.load_model(MODELS_ROOT / "v7/default").model
    unseen_types = find_unseen_types([type_by_id[train_id]])
    check = replace(model.distribution_check, unseen_speech_types=unseen_types)
    scores = Scorer(replace(model, distribution_check=check)).predict(tmp_path)
    assert [score.id for score in scores if score.prediction is not None] == [train_id]

    view = FoldView(RecordingsView(ids=[train_id]), RecordingsView(ids=list(type_by_id)))
    assert list(filter(None, exclude_unseen_recordings(view, type_by_id).test.ids)) == [train_id]
    (warning,) = check_speech_types(type_by_id, [train_id])
    assert scores[1 - trained_index].note in warning


@pytest.mark.parametrize(
    ("vowel_count", "expected"), [(0, [VOWEL_TYPE]), (1, [VOWEL_TYPE]), (9, [])]
)
def test_stray_recording_does_not_make_its_type_seen(vowel_count, expected):
    assert find_unseen_types([CONNECTED_TYPE] * 200 + [VOWEL_TYPE] * vowel_count) == expected
