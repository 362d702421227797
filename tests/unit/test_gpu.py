"""The GPU path gives the CPU's results. These tests are skipped without a CUDA device."""

import numpy as np
import pytest
import torch

from helpers.training_sets import make_training_set
from voxstate.features.pretrained.weights import fetch_encoder
from voxstate.models.dnn import train_network

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no CUDA device")

RATE = 16000


@pytest.mark.parametrize("l1", ["rescale", "penalty", "none"])
def test_network_trained_on_gpu_matches_cpu(rng, l1):
    training_set = make_training_set(rng)
    settings = {"layers": [64, 64], "epochs": 6, "min_steps": 100, "batch": 32, "seed": [0]}
    settings |= {"learning_rate": 2e-4, "l1": l1, "penalty": 1e-5}
    cpu_scores, gpu_scores = (
        train_network(training_set.matrix, training_set.targets, device=device, **settings).predict(
            training_set.matrix
        )
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu_scores, cpu_scores, atol=1e-3 * training_set.targets.std())


def embed_on_device(weights, recordings, device, precision="float32"):
    from voxstate.features.pretrained.encoder import Encoder

    encoder = Encoder(
        weights,
        layer_groups=2,
        statistics=["mean", "sd", "change", "neurons"],
        chunk_seconds=2,
        precision=precision,
        device=device,
    )
    embeddings = encoder.embed_recordings((samples, RATE, True) for samples in recordings)
    return np.array([np.concatenate(list(groups.values())) for groups in embeddings])


@pytest.mark.parametrize("architecture", ["whisper", "wav2vec2", "hubert", "wavlm"])
def test_encoder_features_on_gpu_match_cpu(tmp_path, tiny_encoder, speech, architecture):
    weights = fetch_encoder(str(tiny_encoder(tmp_path, architecture)), revision=None, decoder=True)
    recordings = [speech, speech[3000:4600], np.resize(speech, 7 * RATE)]
    expected = embed_on_device(weights, recordings, "cpu")
    np.testing.assert_allclose(embed_on_device(weights, recordings, "cuda"), expected, atol=1e-4)
    half_precision = embed_on_device(weights, recordings, "cuda", "bfloat16")
    assert np.corrcoef(half_precision.ravel(), expected.ravel())[0, 1] > 0.99
