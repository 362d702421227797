"""Whisper's encoder on a chunk of any length, at a cost that is nearly proportional to the length.

Whisper was trained on audio padded to 30 s, and its deep layers drift without that silence. The
hidden states of the silence hardly depend on the speech. So they are computed once, and each chunk
attends to a subsample of those that would follow it.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.functional import gelu, scaled_dot_product_attention

from voxstate.audio.framing import RATE

TARGET_RMS = 0.05  # Whisper is sensitive to gain, which depends on the microphone, not the speaker
SILENT_MEL = -0.8  # the floor of the log-mel spectrogram of speech at TARGET_RMS
SILENCE_STRIDE = 7

type KeysAndValues = tuple[torch.Tensor, torch.Tensor]  # each (1, heads, frames, head size)


class WhisperLayers:
    """Callable that runs the layers of a Whisper `encoder` on an unpadded chunk.

    With `attend_to_silence`, each layer also attends to precomputed states of the padding.
    """

    def __init__(self, encoder: Any, attend_to_silence: bool) -> None:
        self.encoder = encoder
        mel_bin_count = encoder.config.num_mel_bins
        self.mel_extractor = transformers.WhisperFeatureExtractor(feature_size=mel_bin_count)
        self.silence_caches: list[KeysAndValues | None] = [None] * len(encoder.layers)
        if attend_to_silence:
            mel_shape = (1, mel_bin_count, 2 * encoder.config.max_source_positions)
            hidden = self._embed_mel(torch.full(mel_shape, SILENT_MEL))
            for index, layer in enumerate(encoder.layers):
                hidden, _, self.silence_caches[index] = _apply_layer(layer, hidden, None)
            self.silence_output = hidden

    def __call__(self, samples: np.ndarray) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Yield each layer's (frames, hidden size) output and (frames, FFN size) activations.

        `samples` are a chunk of a recording that was scaled to an s.d. of 1.
        """
        mel = self.mel_extractor(
            TARGET_RMS * samples, sampling_rate=RATE, padding="longest", return_tensors="pt"
        )
        hidden = self._embed_mel(mel.input_features)
        for layer, silence_cache in zip(self.encoder.layers, self.silence_caches, strict=True):
            hidden, ffn_activations, _ = _apply_layer(layer, hidden, silence_cache)
            yield hidden, ffn_activations

    def build_decoder_input(self, last_hidden: torch.Tensor) -> torch.Tensor:
        """Return the normalized `last_hidden`, followed by enough silence to end the decoding."""
        silence = self.silence_output[len(last_hidden) :]
        return self.encoder.layer_norm(torch.cat([last_hidden, silence[:10], silence[10::12]]))

    def _embed_mel(self, mel: torch.Tensor) -> torch.Tensor:
        """Return the (frames, hidden size) input of the first layer for `mel` (1, bins, frames)."""
        position_embeddings: torch.Tensor = self.encoder.embed_positions.weight
        hidden = gelu(self.encoder.conv1(mel.to(position_embeddings)))
        hidden = gelu(self.encoder.conv2(hidden))[0].T
        return hidden + position_embeddings[: len(hidden)]


def split_heads(hidden: torch.Tensor, head_count: int) -> torch.Tensor:
    """Return `hidden` (frames, hidden size) as (1, `head_count`, frames, head size)."""
    return hidden.view(1, len(hidden), head_count, -1).transpose(1, 2)


def _apply_layer(
    layer: Any, hidden: torch.Tensor, silence_cache: KeysAndValues | None
) -> tuple[torch.Tensor, torch.Tensor, KeysAndValues]:
    """Return the output of `layer`, its FFN activations, and the keys and values of `hidden`."""
    attention = layer.self_attn
    frame_count = len(hidden)
    normalized = layer.self_attn_layer_norm(hidden)
    queries = split_heads(attention.q_proj(normalized), attention.num_heads)
    keys = split_heads(attention.k_proj(normalized), attention.num_heads)
    values = split_heads(attention.v_proj(normalized), attention.num_heads)
    chunk_cache = (keys, values)
    attention_bias = None
    if silence_cache:
        silence_keys, silence_values = silence_cache
        keys = torch.cat([keys, silence_keys[:, :, frame_count::SILENCE_STRIDE]], dim=2)
        values = torch.cat([values, silence_values[:, :, frame_count::SILENCE_STRIDE]], dim=2)
        # Each subsampled frame has the attention weight of SILENCE_STRIDE frames.
        attention_bias = hidden.new_zeros(1, keys.shape[2])
        attention_bias[:, frame_count:] = math.log(SILENCE_STRIDE)
    context = scaled_dot_product_attention(queries, keys, values, attention_bias)
    hidden = hidden + attention.out_proj(context[0].transpose(0, 1).flatten(1))
    ffn_activations = layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden)))
    return hidden + layer.fc2(ffn_activations), ffn_activations, chunk_cache
