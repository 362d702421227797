"""Never regenerate tests/fixtures/models: each represents the models that users saved then."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

import voxstate
from helpers.audio_files import synthesize_vowel
from helpers.studies import read_rows
from voxstate.audio.preprocessing import LoadedRecording
from voxstate.audio.quality import analyze_recording
from voxstate.audio.reading import Audio
from voxstate.audio.source import AudioSource
from voxstate.inference.serialization import FORMAT_VERSION
from voxstate.synthetic import Voice, synthesize_utterance

MODELS_ROOT = Path(__file__).parents[2] / "fixtures" / "models"
MODEL_DIRECTORIES = sorted(path.parent for path in MODELS_ROOT.glob("*/*/model.json"))


def test_version_1_model_keeps_joint_intervals():
    directory = MODELS_ROOT / "v1" / "score"
    tree = json.loads((directory / "model.json").read_bytes())["model"]
    stored_fields = tree["fields"]["intervals"]["fields"]
    intervals = voxstate.load_model(directory).model.intervals
    half_widths = [intervals.compute_half_width(70, count) for count in stored_fields["counts"]]
    assert half_widths == stored_fields["joint"]


def test_version_3_model_does_not_trim(tmp_path, speech):
    scorer = voxstate.load_model(MODELS_ROOT / "v3" / "grades")
    soundfile.write(tmp_path / "a.flac", speech, 16000)
    soundfile.write(tmp_path / "b.flac", np.pad(speech, 48000), 16000)
    original, padded = scorer.predict(tmp_path)
    assert abs(original.prediction - padded.prediction) > 1
    assert "length" in padded.note
    assert "silence" not in padded.note


@pytest.mark.parametrize(("version", "decodes_vowels"), [("v2", True), ("v5", False)])
def test_models_before_version_5_decode_sustained_vowels(rng, version, decodes_vowels):
    pytest.importorskip("transformers")
    pipeline = voxstate.load_model(MODELS_ROOT / version / "whisper").model.feature_pipeline
    audio = Audio(synthesize_vowel(rng).astype(np.float32), 16000, 1, 0)
    source = AudioSource(id="a", path="a.wav")
    recording = LoadedRecording(source, audio, analyze_recording(audio, 16000), 0)
    features = pipeline.extract_features([recording.to_clip(16000, None)])
    decoder_features = features.matrix[:, features.blocks == "decoder_doubt"]
    assert np.isfinite(decoder_features).all() == decodes_vowels


@pytest.mark.parametrize(("model", "keeps_dropouts"), [("v4/trimmed", True), ("v6/default", False)])
def test_models_before_version_6_keep_dropouts(tmp_path, speech, model, keeps_dropouts):
    speech_with_dropout = np.insert(speech, len(speech) // 2, np.zeros(32000))
    soundfile.write(tmp_path / "a.flac", speech, 16000)
    soundfile.write(tmp_path / "b.flac", speech_with_dropout, 16000)
    original, with_dropout = voxstate.load_model(MODELS_ROOT / model).predict(tmp_path)
    assert (abs(original.prediction - with_dropout.prediction) > 0.1) == keeps_dropouts


def test_every_format_version_has_stored_model():
    expected = {f"v{version}" for version in range(1, FORMAT_VERSION + 1)}
    assert {directory.parent.name for directory in MODEL_DIRECTORIES} == expected


@pytest.mark.parametrize(
    "directory", MODEL_DIRECTORIES, ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_stored_model_reproduces_scores(directory, tmp_path):
    scorer = voxstate.load_model(directory)
    if "weights" in scorer.model.feature_pipeline.fitted_states:
        pytest.importorskip("transformers")
    rng = np.random.default_rng(9)
    audio_path = tmp_path / "synthetic.flac"
    soundfile.write(audio_path, synthesize_utterance(Voice.from_rng(rng, 0.6), 6, rng), 16000)
    (score,) = scorer.predict(audio_path)
    if score.probabilities:
        actual = {f"p_{name}": value for name, value in score.probabilities.items()}
    else:
        actual = {"prediction": score.prediction, "low": score.low, "high": score.high}
    (stored_row,) = read_rows(directory.with_suffix(".csv"))
    expected = {column: float(stored_row[column]) for column in actual}
    assert actual == pytest.approx(expected, rel=2e-3, abs=2e-3)


def test_model_that_keeps_margins_warns_of_longer_ones(tmp_path, speech):
    padded = np.append(np.resize(speech[:1500], 32000), speech)
    soundfile.write(tmp_path / "padded.wav", padded, 16000)
    (directory,) = (path for path in MODEL_DIRECTORIES if path.parent.name == "v6")
    (score,) = voxstate.load_model(directory).predict(tmp_path / "padded.wav")
    assert "more silence around the speech" in score.note
