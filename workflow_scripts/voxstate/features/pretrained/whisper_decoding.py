"""Batched greedy decoding with Whisper, for its hidden states and token uncertainties.

Unclear speech is harder to transcribe. The transcript itself is discarded.

The time per token is dominated by reading the weights, so many chunks share each step. A chunk
attends only to its own tokens and frames, without padding, so batching changes only the rounding.
"""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from voxstate.features.pretrained.onednn import apply_linear
from voxstate.features.pretrained.weights import DecoderWeights
from voxstate.features.pretrained.whisper_layers import KeysAndValues, split_heads

UNCERTAINTY_NAMES = (
    "log_mean_nll",
    "max_nll",
    "log_mean_entropy",
    "median_entropy",
    "first_entropy",
    "last_entropy",
)
# The token limit ends the repetition loops that a sustained vowel can cause.
TOKENS_PER_SECOND = 6
EXTRA_TOKENS = 4
MAX_BATCH_BYTES = 500e6  # of cached keys and values: about 24 sentences in whisper-small


class DecodingState:
    """The caches and outputs of one chunk of `duration_seconds` in the decoder `layers`.

    `encoder_output` is (frames, hidden size), and `prompt_length` is in tokens.
    """

    def __init__(
        self, layers: Any, encoder_output: torch.Tensor, prompt_length: int, duration_seconds: float
    ) -> None:
        head_count = layers[0].self_attn.num_heads
        head_size = encoder_output.shape[1] // head_count
        self.prompt_length = prompt_length
        self.max_token_count = EXTRA_TOKENS + TOKENS_PER_SECOND * duration_seconds

        self.cross_attention_cache: list[KeysAndValues] = []
        for layer in layers:
            keys = split_heads(layer.encoder_attn.k_proj(encoder_output), head_count)
            values = split_heads(layer.encoder_attn.v_proj(encoder_output), head_count)
            self.cross_attention_cache.append((keys.contiguous(), values.contiguous()))
        # Self-attention keys and values. Axis 1 selects between the two.
        max_length = prompt_length + int(self.max_token_count)
        cache_shape = (len(layers), 2, 1, head_count, max_length, head_size)
        self.kv_cache = encoder_output.new_empty(cache_shape)
        self.cache_bytes = 2 * len(layers) * encoder_output.nbytes + self.kv_cache.nbytes

        # Each state is (layers, hidden size). `states[prompt_length - 1 + i]` predicts `tokens[i]`.
        self.states: list[torch.Tensor] = []
        self.tokens: list[int] = []
        self.token_nlls: list[float] = []  # negative log-likelihoods
        self.entropies: list[float] = []

    @property
    def is_done(self) -> bool:
        """Whether the decoding has ended, which frees the caches."""
        return not self.cross_attention_cache

    @property
    def uncertainties(self) -> np.ndarray:
        """The values of UNCERTAINTY_NAMES over the decoded tokens."""
        return np.array(
            [
                np.log(np.mean(self.token_nlls) + 1e-3),
                max(self.token_nlls),
                np.log(np.mean(self.entropies) + 1e-3),
                np.median(self.entropies),
                self.entropies[0],
                self.entropies[-1],
            ]
        )

    def compute_cross_attention(self, layer_index: int, query: torch.Tensor) -> torch.Tensor:
        """Return the attention of `query` over the encoder output in layer `layer_index`."""
        keys, values = self.cross_attention_cache[layer_index]
        return scaled_dot_product_attention(query, keys, values)

    def compute_self_attention(
        self, layer_index: int, query: torch.Tensor, key_and_value: torch.Tensor
    ) -> torch.Tensor:
        """Return the attention of `query` over all positions so far in layer `layer_index`.

        The current position's `key_and_value`, (2, 1, heads, head size), is added to the cache.
        """
        cache = self.kv_cache[layer_index, :, :, :, : len(self.states) + 1]
        cache[..., -1, :] = key_and_value
        return scaled_dot_product_attention(query, cache[0], cache[1])

    def free_caches(self) -> None:
        """Release the keys and values, which marks the decoding as done."""
        self.cross_attention_cache = []
        self.kv_cache = self.kv_cache.new_empty(0)


class BatchDecoder:
    """Greedy decoder of a changing batch of chunks.

    `network` is Whisper's decoder, and `weights` supplies the ids of its special tokens.
    """

    def __init__(self, network: Any, weights: DecoderWeights) -> None:
        self.network = network
        self.weights = weights
        self.embeddings: torch.Tensor = network.embed_tokens.weight
        self.language_embeddings = self.embeddings[weights.language_tokens]
        self.prompt: list[int | None] = [weights.start_token]
        if weights.language_tokens:
            self.prompt.append(None)  # the language, which is inferred for each chunk
        self.prompt += weights.task_tokens
        self.batch: list[DecodingState] = []

    def add_chunk(self, encoder_output: torch.Tensor, duration_seconds: float) -> DecodingState:
        """Add a chunk's `encoder_output` of `duration_seconds` to the batch, and return its state.

        The state is completed by a later call of this method, or by `finish_batch`.
        """
        while sum(decoding.cache_bytes for decoding in self.batch) > MAX_BATCH_BYTES:
            self._run_step()
        decoding = DecodingState(
            self.network.layers, encoder_output, len(self.prompt), duration_seconds
        )
        self.batch.append(decoding)
        return decoding

    def finish_batch(self) -> None:
        """Decode until every chunk is done."""
        while self.batch:
            self._run_step()

    def _run_step(self) -> None:
        """Advance every chunk by one position, and remove those that are done from the batch."""
        inputs = torch.stack([self._embed_next_token(decoding) for decoding in self.batch])
        for decoding, state in zip(self.batch, self._compute_states(inputs), strict=True):
            decoding.states.append(state.clone())
        generating = [
            decoding for decoding in self.batch if len(decoding.states) >= decoding.prompt_length
        ]
        if generating:
            self._select_tokens(generating)
        self.batch = [decoding for decoding in self.batch if not decoding.is_done]

    def _embed_next_token(self, decoding: DecodingState) -> torch.Tensor:
        position = len(decoding.states)
        token = decoding.tokens[-1] if decoding.tokens else self.prompt[position]
        if token is None:
            # The expected embedding: an argmax would be discontinuous between similar languages.
            language_probabilities = (self.language_embeddings @ decoding.states[0][-1]).softmax(0)
            embedding = language_probabilities @ self.language_embeddings
        else:
            embedding = self.embeddings[token]
        return embedding + self.network.embed_positions.weight[position]

    def _compute_states(self, hidden: torch.Tensor) -> torch.Tensor:
        """Return (batch, layers, hidden size) outputs for the (batch, hidden size) inputs."""
        head_count = self.network.layers[0].self_attn.num_heads
        head_shape = (len(hidden), 1, head_count, 1, -1)
        states = []
        for layer_index, layer in enumerate(self.network.layers):
            normalized = layer.self_attn_layer_norm(hidden)
            queries = layer.self_attn.q_proj(normalized).view(head_shape)
            keys = layer.self_attn.k_proj(normalized).view(head_shape)
            values = layer.self_attn.v_proj(normalized).view(head_shape)
            keys_and_values = torch.stack([keys, values], 1)[..., 0, :]
            contexts = [
                decoding.compute_self_attention(layer_index, queries[row], keys_and_values[row])
                for row, decoding in enumerate(self.batch)
            ]
            hidden = hidden + layer.self_attn.out_proj(torch.cat(contexts).flatten(1))

            normalized = layer.encoder_attn_layer_norm(hidden)
            queries = layer.encoder_attn.q_proj(normalized).view(head_shape)
            contexts = [
                decoding.compute_cross_attention(layer_index, query)
                for decoding, query in zip(self.batch, queries, strict=True)
            ]
            hidden = hidden + layer.encoder_attn.out_proj(torch.cat(contexts).flatten(1))

            ffn_activations = layer.activation_fn(layer.fc1(layer.final_layer_norm(hidden)))
            hidden = hidden + layer.fc2(ffn_activations)
            states.append(hidden)
        states[-1] = self.network.layer_norm(hidden)
        return torch.stack(states, 1)

    def _select_tokens(self, decodings: list[DecodingState]) -> None:
        """Append the most probable token and its uncertainty to each of `decodings`."""
        last_hidden = torch.stack([decoding.states[-1][-1] for decoding in decodings])
        log_probabilities = apply_linear(last_hidden, self.embeddings).float().log_softmax(1)
        max_log_probabilities, tokens = log_probabilities.max(1)
        entropies = -(log_probabilities.exp() * log_probabilities).sum(1)
        for decoding, token, log_probability, entropy in zip(
            decodings,
            tokens.tolist(),
            max_log_probabilities.tolist(),
            entropies.tolist(),
            strict=True,
        ):
            decoding.tokens.append(token)
            decoding.token_nlls.append(-log_probability)
            decoding.entropies.append(entropy)
            if token == self.weights.end_token or len(decoding.tokens) >= decoding.max_token_count:
                decoding.free_caches()
