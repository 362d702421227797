"""Saved models from real workflow runs, and their agreement with the workflow's predictions."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr

import voxstate
from helpers.audio_files import synthesize_vowel, write_audio
from helpers.studies import (
    VOXSTATE,
    Study,
    assert_predictions_close,
    read_rows,
    run_command,
    write_rows,
)
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.storage import load

pytestmark = pytest.mark.slow

SYSTEMS = {
    "windows": {
        "vectors": ["ivector", "kl"],
        "windows": {"seconds": 1, "hop": 0.5},
        "kl": {"iterations": 2},
        "transforms": ["nap", "standardize", "select", "wccn", "length_norm"],
        "select": {"counts": [20]},
        "models": ["svm", "gpr", "dnn"],
        "fusion": "borda_reference",
    }
}
SCORE_TOLERANCE = 0.02  # labels span 100


def run_without_test_labels(directory, corpus, **settings):
    """Run a study whose saved model has the training set of the model that scored `test`."""
    study = Study(directory, corpus, **settings)
    study.rows = [row | ({"severity": ""} if row["split"] == "test" else {}) for row in study.rows]
    study.run("predictions", "models")
    return study


@pytest.fixture(scope="module")
def trained_study(tmp_path_factory, corpus):
    return run_without_test_labels(
        tmp_path_factory.mktemp("trained"), corpus, run=["default", "windows"], systems=SYSTEMS
    )


@pytest.fixture
def default_scorer(trained_study):
    return voxstate.load_model(trained_study.output_directory / "models/default")


def get_test_paths(study):
    return {
        row["id"]: study.directory / row["path"] for row in study.rows if row["split"] == "test"
    }


def concatenate_recordings(paths, rng):
    """Return the samples of `paths`, with a short pause after each."""
    pieces = [np.append(soundfile.read(path)[0], rng.normal(0, 1.5e-4, 3000)) for path in paths]
    return np.concatenate(pieces)


def assert_predict_matches_workflow(study, system, model_copy_directory):
    paths = get_test_paths(study)
    shutil.copytree(study.output_directory / "models" / system, model_copy_directory)
    scorer = voxstate.load_model(model_copy_directory)
    scores = scorer.predict(paths.values())
    predictions = dict(zip(paths, (score.prediction for score in scores), strict=True))
    expected = study.read_predictions(system, split="test")
    assert_predictions_close(predictions, expected, SCORE_TOLERANCE)
    (single_score,) = scorer.predict(paths["s05_1"])
    assert single_score.prediction == pytest.approx(predictions["s05_1"], abs=1e-3)


@pytest.mark.parametrize("system", ["default", "windows"])
def test_predict_matches_workflow_for_single_file_and_batch(trained_study, tmp_path, system):
    assert_predict_matches_workflow(trained_study, system, tmp_path / "moved")


def test_predict_matches_workflow_for_long_test_recording(tmp_path, corpus, rng):
    corpus_copy = shutil.copytree(corpus.parent, tmp_path / "corpus")
    samples = concatenate_recordings(sorted(corpus_copy.glob("audio/s05/*.wav")), rng)
    for path in corpus_copy.glob("audio/s05/*.wav"):
        # The long recording contains these, so they would be reported as duplicates.
        path.unlink()
    write_audio(corpus_copy / "audio/s05/1.wav", samples, 16000)
    manifest = corpus_copy / corpus.name
    write_rows(
        manifest, [row for row in read_rows(manifest) if (corpus_copy / row["path"]).exists()]
    )
    study = run_without_test_labels(
        tmp_path / "study", manifest, run=["default", "windows"], systems=SYSTEMS
    )
    for system in ("default", "windows"):
        assert_predict_matches_workflow(study, system, tmp_path / system)
        (score,) = voxstate.load_model(tmp_path / system).predict(get_test_paths(study)["s05_1"])
        assert "pieces" in score.note


def test_units_are_omitted_for_small_training_set(trained_study, tmp_path):
    study = trained_study.copy_to(tmp_path / "study")
    systems = {"no_units": {"like": "default", "vectors": ["acoustic", "kl"]}}
    study.run("predictions", "models", run=["default", "no_units"], systems=systems, units={})
    assert study.read_predictions() == study.read_predictions("no_units")
    assert study.read_predictions() != trained_study.read_predictions()
    assert_predict_matches_workflow(study, "default", tmp_path / "moved")
    assert "Vectors: acoustic, kl." in (tmp_path / "moved/README.md").read_text()
    systems["no_units"]["vectors"] = ["units"]
    assert "less audio than units.min_minutes" in study.run("predictions", ok=False)


def test_predict_matches_workflow_with_compare_and_encoder_features(tmp_path, corpus, tiny_encoder):
    pytest.importorskip("opensmile")
    encoder = {"model": str(tiny_encoder(tmp_path, "whisper")), "layer_groups": 2}
    systems = {"extras": {"vectors": ["compare", "encoder"], "encoder": encoder}}
    study = run_without_test_labels(tmp_path / "study", corpus, run=["extras"], systems=systems)
    shutil.rmtree(encoder["model"])
    assert_predict_matches_workflow(study, "extras", tmp_path / "moved")
    card = (tmp_path / "moved/README.md").read_text()
    assert "revision sha256:" in card
    assert "research use only" in card
    assert str(tmp_path) not in card + (tmp_path / "moved/model.json").read_text()


def test_predict_matches_workflow_with_vowels_and_sentences(tmp_path, corpus, tiny_encoder, rng):
    corpus_copy = shutil.copytree(corpus.parent, tmp_path / "corpus")
    for path in sorted(corpus_copy.glob("audio/*/1.wav")):
        write_audio(path, synthesize_vowel(rng, 1), 16000)
    encoder = {"model": str(tiny_encoder(tmp_path, "whisper")), "layer_groups": 2}
    systems = {"encoded": {"vectors": ["encoder"], "encoder": encoder}}
    study = run_without_test_labels(
        tmp_path / "study", corpus_copy / corpus.name, run=["encoded"], systems=systems
    )
    assert_predict_matches_workflow(study, "encoded", tmp_path / "moved")
    (features,) = (load(path, FeatureMatrix) for path in study.find_artifacts("encoder"))
    is_vowel = np.char.endswith(features.ids, "1")
    np.testing.assert_array_equal(np.isnan(features.matrix[:, -1]), is_vowel)


def test_predict_warns_on_outliers_and_explains_unusable_audio(trained_study, tmp_path, rng):
    samples, rate = soundfile.read(trained_study.directory / "audio/s02/0.wav")
    background = samples[:1500]
    # Each name but the first two is a word of the expected note.
    recordings = {
        "typical": (samples, rate),
        "margin": (np.append(np.resize(background, 2 * rate), samples), rate),
        "length": (np.tile(samples, 9), rate),
        "bandwidth": (soxr.resample(samples, rate, 4000), 4000),
        "noise": (samples + rng.normal(0, samples.std() / 2, len(samples)), rate),
        "clipping": (np.clip(40 * samples, -1, 1), rate),
        "pauses": (np.concatenate([samples, np.resize(background, 9 * rate), samples]), rate),
        "no speech": (np.sin(np.arange(len(samples)) / 3) / 9, rate),
        "silence": (0 * samples, rate),
    }
    for name, audio in recordings.items():
        soundfile.write(tmp_path / f"{name}.wav", *audio)
    model_directory = trained_study.output_directory / "models/default"
    output = run_command(
        VOXSTATE, "predict", model_directory, ".", "--speaker", "Ann", cwd=tmp_path, ok=False
    )
    (tmp_path / "scores.csv").write_text(output)
    *rows, joint = read_rows(tmp_path / "scores.csv")
    assert list(joint) == ["id", "prediction", "low", "high", "note"]
    for row in rows:
        name = row["id"].removesuffix(".wav")
        assert row["note"] == "" if name in ("typical", "margin") else name in row["note"]
        assert (row["prediction"] == "") == (name in ("silence", "no speech"))
    assert any("far from the training data" in row["note"] for row in rows)
    predictions = [float(row["prediction"]) for row in rows if row["prediction"]]
    assert joint["note"] == "joint score of 7 recording(s), 5 of them with a note"
    assert joint["id"] == "Ann"
    assert float(joint["low"]) < float(joint["prediction"]) < float(joint["high"])
    assert float(joint["prediction"]) == pytest.approx(np.mean(predictions), abs=1e-4)


def test_predict_is_invariant_to_padding_and_margins(trained_study, default_scorer, tmp_path):
    samples, rate = soundfile.read(trained_study.directory / "audio/s01/0.wav")
    background = np.resize(samples[:1500], 30 * rate)
    recordings = {
        "original": samples,
        "padded": np.pad(samples, (12345, 20 * rate)),
        "short margins": np.concatenate([background[-rate:], samples, background[:rate]]),
        "long margins": np.concatenate([background, samples, background]),
    }
    paths = [
        write_audio(tmp_path / f"{name}.wav", audio, rate) for name, audio in recordings.items()
    ]
    original, padded, short_margins, long_margins = default_scorer.predict(paths)
    assert padded.prediction == pytest.approx(original.prediction, abs=1e-3)
    assert padded.note == ""
    # Labels span 100.
    assert long_margins.prediction == pytest.approx(short_margins.prediction, abs=1)
    assert "length" not in long_margins.note


def test_model_has_no_pickle_and_declares_training_vectors(trained_study):
    directory = trained_study.output_directory / "models/windows"
    assert json.loads((directory / "model.json").read_text())["holds_training_vectors"]
    assert "contains per-recording training vectors" in (directory / "README.md").read_text()
    with np.load(directory / "arrays.npz", allow_pickle=False) as arrays:
        assert {arrays[key].dtype.kind for key in arrays} <= set("fi")


def test_load_model_rejects_damaged_and_newer_models(trained_study, tmp_path):
    directory = shutil.copytree(
        trained_study.output_directory / "models/default", tmp_path / "copy"
    )
    arrays_path = directory / "arrays.npz"
    arrays_path.write_bytes(arrays_path.read_bytes()[:-100])
    with pytest.raises(voxstate.InputError, match="is damaged"):
        voxstate.load_model(directory)
    (directory / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(voxstate.InputError, match="Upgrade voxstate"):
        voxstate.load_model(directory)


def test_default_model_has_no_per_recording_or_per_speaker_rows(trained_study):
    directory = trained_study.output_directory / "models/default"
    assert not json.loads((directory / "model.json").read_bytes())["holds_training_vectors"]
    speaker_and_recording_counts = {16, 64}
    with np.load(directory / "arrays.npz") as arrays:
        shapes = [arrays[key].shape for key in arrays if key.startswith("predictor_groups/")]
    assert shapes
    assert not [shape for shape in shapes if speaker_and_recording_counts & set(shape)]


def test_added_noise_causes_warning_and_small_shift(trained_study, default_scorer, tmp_path, rng):
    paths = list(get_test_paths(trained_study).values())
    for index, path in enumerate(paths):
        samples, _ = soundfile.read(path)
        noise = rng.normal(0, 0.1 * samples.std(), len(samples))
        soundfile.write(tmp_path / f"{index:02}.wav", samples + noise, 16000)
    clean_scores = default_scorer.predict(paths)
    noisy_scores = default_scorer.predict(tmp_path)
    assert np.mean(["other conditions" in score.note for score in noisy_scores]) > 0.8
    assert np.mean(["other conditions" in score.note for score in clean_scores]) < 0.2
    shifts = [
        clean.prediction - noisy.prediction
        for clean, noisy in zip(clean_scores, noisy_scores, strict=True)
    ]
    assert abs(np.mean(shifts)) < 8


def test_long_recording_scores_like_its_parts(trained_study, default_scorer, tmp_path, rng):
    paths = sorted((trained_study.directory / "audio/s05").iterdir())
    soundfile.write(tmp_path / "long.wav", concatenate_recordings(paths, rng), 16000)
    (score,) = default_scorer.predict(tmp_path / "long.wav")
    assert "pieces" in score.note
    joint_score = default_scorer.predict(paths, speaker="s05")[-1]
    assert score.prediction == pytest.approx(joint_score.prediction, abs=6)


def test_augmentations_appear_only_in_robustness_table(study):
    study.merge_test_into_dev().run("metrics")
    assert len(study.read_table("check.csv")) == 96
    assert len(study.read_predictions()) == 48
    rows = study.read_table("elsewhere.csv", metric="rmse", audio="copy")
    assert [row["change"] for row in rows] == ["noise", "echo", "telephone"]
    assert all(0 < float(row["value"]) < study.read_metric("mean", "rmse", "dev") for row in rows)


def test_augmentations_of_unusable_recordings_are_ignored(study, rng):
    study.merge_test_into_dev().run("predictions", copies={"each": 3})
    expected = study.read_predictions()
    rows = study.rows
    noise_rows = []
    for index in range(8):
        path = f"noise{index}.wav"
        soundfile.write(study.directory / path, rng.normal(0, 0.01, 32000), 16000)
        noise_rows.append(rows[4 * index] | {"id": f"z{index}", "path": path})
    study.rows = rows + noise_rows
    study.run("predictions", bad_audio="skip")
    assert_predictions_close(study.read_predictions(), expected, 0.01)
