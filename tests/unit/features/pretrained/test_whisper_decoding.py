"""Batched greedy decoding, compared with the forward pass of transformers."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.stats
import torch

from voxstate.features.pretrained.weights import fetch_encoder

transformers = pytest.importorskip("transformers")


@pytest.mark.parametrize("max_batch_bytes", [0, 5000, 1e9])
def test_batched_decoding_matches_transformers_per_chunk(
    tmp_path, tiny_encoder, monkeypatch, rng, max_batch_bytes
):
    from voxstate.features.pretrained import whisper_decoding

    monkeypatch.setattr(whisper_decoding, "MAX_BATCH_BYTES", max_batch_bytes)
    directory = tiny_encoder(tmp_path, "whisper")
    weights = fetch_encoder(str(directory), revision=None, decoder=True)
    # One language fixes the prompt, and an impossible end token makes decoding reach its limit.
    decoder_weights = replace(weights.decoder, language_tokens=[19], end_token=-1)
    reference = transformers.WhisperForConditionalGeneration.from_pretrained(directory)
    chunks = [
        (torch.tensor(rng.normal(size=(5 * seconds, 16)), dtype=torch.float32), seconds)
        for seconds in (2, 1, 3)
    ]
    with torch.inference_mode():
        decoder = whisper_decoding.BatchDecoder(reference.model.decoder, decoder_weights)
        decodings = [decoder.add_chunk(*chunk) for chunk in chunks]
        decoder.finish_batch()
        for decoding, (encoder_output, seconds) in zip(decodings, chunks, strict=True):
            output = reference(
                encoder_outputs=(encoder_output[None],),
                decoder_input_ids=torch.tensor([[18, 19, 22, 23, *decoding.tokens[:-1]]]),
                output_hidden_states=True,
            )
            logits = output.logits[0, 3:]
            assert decoding.tokens == logits.argmax(1).tolist()
            assert len(logits) == 4 + 6 * seconds
            expected_states = torch.cat(output.decoder_hidden_states[1:])
            np.testing.assert_allclose(torch.stack(decoding.states, 1), expected_states, atol=1e-4)
            entropies = scipy.stats.entropy(logits.softmax(1), axis=1)
            expected_entropies = [np.median(entropies), entropies[0], entropies[-1]]
            np.testing.assert_allclose(decoding.uncertainties[3:], expected_entropies, atol=1e-4)
