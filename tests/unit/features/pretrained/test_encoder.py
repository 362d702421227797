"""Encoding and pooling, with a tiny random model of each architecture and one real download."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats
import torch

from voxstate.features.pretrained.extractor import PretrainedExtractor
from voxstate.features.pretrained.weights import fetch_encoder

transformers = pytest.importorskip("transformers")

RATE = 16000
ENCODER_SETTINGS = {
    "layer_groups": 2,
    "statistics": ["mean", "sd", "change", "neurons"],
    "chunk_seconds": 2,
    "precision": "float32",
}


def fetch_weights(model, decoder=True):
    return fetch_encoder(str(model), revision=None, decoder=decoder)


def compute_padded_mel(samples):
    """Return transformers' 30 s input for `samples`, at the gain that `WhisperLayers` applies."""
    extractor = transformers.WhisperFeatureExtractor()
    return extractor(0.05 * samples, sampling_rate=RATE, return_tensors="pt").input_features


def build_encoder(weights, **overrides):
    from voxstate.features.pretrained.encoder import Encoder

    return Encoder(weights, **ENCODER_SETTINGS | overrides)


def embed_samples(encoder, samples):
    (features_by_group,) = encoder.embed_recordings([(samples, RATE, True)])
    return features_by_group


def extract_features(weights, **samples_by_id):
    """Return the features of `samples_by_id`. The id "vowel" marks a sustained vowel."""
    clips = [
        SimpleNamespace(
            id=recording_id,
            samples=samples,
            rate=RATE,
            endpoints=SimpleNamespace(is_sustained_vowel=recording_id == "vowel"),
        )
        for recording_id, samples in samples_by_id.items()
    ]
    return PretrainedExtractor(**ENCODER_SETTINGS).apply(clips, weights)


@pytest.mark.parametrize("architecture", ["whisper", "wav2vec2", "hubert", "wavlm"])
def test_features_are_independent_of_batch_and_gain(tmp_path, tiny_encoder, speech, architecture):
    weights = fetch_weights(tiny_encoder(tmp_path, architecture))
    assert weights.revision.startswith("sha256:")
    single = extract_features(weights, a=speech).matrix
    batch = extract_features(
        weights, long=np.resize(speech, 35 * RATE), short=speech[3000:4600], a=speech / 4
    ).matrix
    encoder_column_count = 2 * 4 * 16
    decoder_column_count = 2 * 2 * 16 + 6 if architecture == "whisper" else 0
    assert single.shape == (1, encoder_column_count + decoder_column_count)
    assert np.isfinite(batch).all()
    np.testing.assert_allclose(batch[2], single[0], atol=1e-4)


def test_decoder_features_are_nan_for_sustained_vowel(tmp_path, tiny_encoder, speech):
    weights = fetch_weights(tiny_encoder(tmp_path, "whisper"))
    features = extract_features(weights, sentence=speech, vowel=speech)
    sentence_row, vowel_row = features.matrix
    is_decoder_column = np.strings.startswith(features.blocks, "decoder")
    assert is_decoder_column.any()
    assert np.isfinite(sentence_row).all()
    np.testing.assert_array_equal(vowel_row, np.where(is_decoder_column, np.nan, sentence_row))


def test_whisper_layers_match_transformers_at_full_length(tmp_path, tiny_encoder, speech):
    directory = tiny_encoder(tmp_path, "whisper")
    samples = np.resize(speech, 30 * RATE)
    reference = transformers.AutoModel.from_pretrained(directory).encoder
    with torch.inference_mode():
        layers = build_encoder(fetch_weights(directory)).layers
        *_, (last_hidden, _) = layers(samples)
        expected = reference(compute_padded_mel(samples)).last_hidden_state[0]
        np.testing.assert_allclose(layers.build_decoder_input(last_hidden), expected, atol=1e-3)


def test_decoder_input_ends_with_subsampled_silence(tmp_path, tiny_encoder):
    from voxstate.features.pretrained.whisper_layers import SILENT_MEL

    directory = tiny_encoder(tmp_path, "whisper")
    reference = transformers.AutoModel.from_pretrained(directory).encoder
    with torch.inference_mode():
        silence = reference(torch.full((1, 80, 3000), SILENT_MEL)).last_hidden_state[0]
        layers = build_encoder(fetch_weights(directory)).layers
        decoder_input = layers.build_decoder_input(torch.ones(1470, 16))
    expected = silence[[*range(1470, 1481), 1492]]
    np.testing.assert_allclose(decoder_input[1470:], expected, atol=1e-3)


@pytest.mark.parametrize("architecture", ["whisper", "wavlm"])
def test_pooled_statistics_match_transformers_layers(tmp_path, tiny_encoder, speech, architecture):
    directory = tiny_encoder(tmp_path, architecture)
    samples = np.resize(speech, 30 * RATE)
    encoder = build_encoder(fetch_weights(directory, decoder=False), chunk_seconds=30)
    actual = embed_samples(encoder, samples)

    samples = (samples - samples.mean()) / samples.std()
    reference = transformers.AutoModel.from_pretrained(directory)
    first_layer = reference.encoder.layers[0]
    if architecture == "whisper":
        reference = reference.encoder
        inputs = compute_padded_mel(samples)
        ffn_projection = first_layer.fc1
    else:
        inputs = torch.from_numpy(samples)[None]
        ffn_projection = first_layer.feed_forward.intermediate_dense
    preactivations = []
    ffn_projection.register_forward_hook(lambda _, __, output: preactivations.append(output[0]))
    with torch.inference_mode():
        states = reference(inputs, output_hidden_states=True).hidden_states[1][0]
    frames = scipy.stats.zscore(states.numpy(), axis=1)
    expected = {
        "mean": frames.mean(axis=0),
        "sd": frames.std(axis=0),
        "change": abs(frames[2:] - frames[:-2]).mean(axis=0),
        "neurons": torch.nn.functional.gelu(preactivations[0]).relu().mean(0).sqrt(),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(actual[f"encoder_1_{name}"], values, atol=2e-3)


def test_subsampled_uniform_silence_matches_full_attention(tmp_path, tiny_encoder, rng):
    from voxstate.features.pretrained.whisper_layers import SILENCE_STRIDE, _apply_layer

    model = transformers.AutoModel.from_pretrained(tiny_encoder(tmp_path, "whisper"))
    layer = model.encoder.layers[0]
    *speech_frames, silent_frame = torch.tensor(rng.normal(size=(6, 16)), dtype=torch.float32)
    padded = torch.stack(speech_frames + [silent_frame] * 3 * SILENCE_STRIDE)
    with torch.inference_mode():
        _, _, silence_cache = _apply_layer(layer, silent_frame.expand_as(padded), None)
        actual, _, _ = _apply_layer(layer, padded[:5], silence_cache)
        np.testing.assert_allclose(actual, layer(padded[None], None)[0, :5], atol=1e-4)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_encoder_supports_english_only_whisper_with_one_decoder_layer(
    tmp_path, tiny_encoder, speech, precision
):
    directory = tiny_encoder(tmp_path, "whisper")
    transformers.AutoConfig.from_pretrained(directory, decoder_layers=1).save_pretrained(directory)
    tokens = {"decoder_start_token_id": 18, "eos_token_id": 17, "no_timestamps_token_id": 23}
    transformers.GenerationConfig(**tokens).save_pretrained(directory)
    weights = fetch_weights(directory)
    assert weights.decoder.language_tokens == []
    assert weights.decoder.task_tokens == [23]
    features = embed_samples(build_encoder(weights, precision=precision), speech)
    assert "decoder_1_words" in features
    assert "decoder_2_words" not in features
    assert all(np.isfinite(values).all() for values in features.values())


@pytest.mark.download
def test_downloaded_whisper_records_commit_and_approximates_padded_output(speech):
    weights = fetch_weights("openai/whisper-tiny")
    assert re.fullmatch("[0-9a-f]{40}", weights.revision)
    encoder = build_encoder(weights)
    assert all(np.isfinite(values).all() for values in embed_samples(encoder, speech).values())
    samples = speech / speech.std()

    def compute_output(layers):
        *_, (last_hidden, _) = layers(samples)
        return layers.encoder.layer_norm(last_hidden)

    with torch.inference_mode():
        with_silence = compute_output(encoder.layers)
        without_silence = compute_output(build_encoder(weights, silence=False).layers)
        padded_output = encoder.layers.encoder(compute_padded_mel(samples)).last_hidden_state
        expected = padded_output[0, : len(with_silence)]
    assert (with_silence - expected).norm() < 0.6 * (without_silence - expected).norm()
