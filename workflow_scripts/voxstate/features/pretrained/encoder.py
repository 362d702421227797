"""The hidden states of a pretrained speech model, pooled over time.

Each chunk of audio is encoded separately, so its features do not depend on any batch padding.
"""

import json
import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

from voxstate.audio.framing import RATE, compute_std, to_standard_rate
from voxstate.core.devices import resolve_torch_device
from voxstate.core.errors import InputError
from voxstate.features.pretrained.onednn import use_onednn
from voxstate.features.pretrained.weights import EncoderWeights
from voxstate.features.pretrained.whisper_decoding import (
    UNCERTAINTY_NAMES,
    BatchDecoder,
    DecodingState,
)
from voxstate.features.pretrained.whisper_layers import WhisperLayers

DELTA_LAG_FRAMES = 2

type PooledStatistics = dict[str, np.ndarray]


class EncodedChunk(NamedTuple):
    """The pooled encoder statistics of one chunk, and its decoding."""

    statistics: PooledStatistics  # means over time, each (layers, size)
    decoding: DecodingState | None  # None if the chunk is not decoded

    @property
    def is_done(self) -> bool:
        """Whether no decoding is pending."""
        return self.decoding is None or self.decoding.is_done


class Encoder:
    """The model `weights`, run on `device` at `precision` on chunks of up to `chunk_seconds`.

    Its layers are averaged in `layer_groups` groups, each with the pooled `statistics`. With
    `silence`, Whisper also attends to its padding; saved models of format version 1 disable that.
    """

    def __init__(
        self,
        weights: EncoderWeights,
        *,
        layer_groups: int,
        statistics: list[str],
        chunk_seconds: float,
        precision: str,
        silence: bool = True,
        device: str = "auto",
    ) -> None:
        device = resolve_torch_device(device)
        config = transformers.AutoConfig.for_model(**json.loads(weights.config))
        if layer_groups > config.num_hidden_layers:
            raise InputError(
                f"encoder.layer_groups must be <= {config.num_hidden_layers}, the number of layers "
                f"of {weights.name}, got {layer_groups}."
            )
        self.layer_group_count = layer_groups
        self.statistics = statistics
        self.chunk_sample_count = round(chunk_seconds * RATE)
        self.hidden_size = config.hidden_size
        with torch.device("meta"):
            model = transformers.AutoModel.from_config(config)
        self.layers: Any
        if config.model_type == "whisper":
            encoder = _load_network(model.encoder, weights.state, precision, device)
            self.layers = WhisperLayers(encoder, attend_to_silence=silence)
        else:
            self.layers = WaveformLayers(_load_network(model, weights.state, precision, device))
        self.decoder = None
        if weights.decoder:
            decoder = _load_network(model.decoder, weights.decoder.state, precision, device)
            self.decoder = BatchDecoder(decoder, weights.decoder)

    @torch.inference_mode()
    def embed_recordings(
        self, recordings: Iterable[tuple[np.ndarray, int, bool]]
    ) -> Iterator[PooledStatistics]:
        """Yield the features of each of `recordings`, in order, keyed by feature group.

        A recording is a tuple of its samples, its sample rate, and whether to decode it.
        """
        pending_recordings: deque[list[EncodedChunk]] = deque()
        for samples, rate, should_decode in recordings:
            pending_recordings.append(self._encode_recording(samples, rate, should_decode))
            while pending_recordings and all(chunk.is_done for chunk in pending_recordings[0]):
                yield self._pool_chunks(pending_recordings.popleft())
        if self.decoder:
            self.decoder.finish_batch()
        yield from map(self._pool_chunks, pending_recordings)

    def _encode_recording(
        self, samples: np.ndarray, rate: int, should_decode: bool
    ) -> list[EncodedChunk]:
        signal = to_standard_rate(samples, rate)
        std = compute_std(signal.samples) + 1e-12
        chunk_count = math.ceil(len(signal) / self.chunk_sample_count)
        return [
            self._encode_chunk((chunk - signal.mean) / std, should_decode)
            for chunk in np.array_split(signal.samples, chunk_count)
        ]

    def _encode_chunk(self, samples: np.ndarray, should_decode: bool) -> EncodedChunk:
        layer_means: dict[str, list[np.ndarray]] = {}
        for hidden, ffn_activations in self.layers(samples):
            frames = _standardize_states(hidden)
            tracks = {
                "mean": frames,
                "square": frames.square(),
                "change": (frames[DELTA_LAG_FRAMES:] - frames[:-DELTA_LAG_FRAMES]).abs(),
                "neurons": ffn_activations.float().relu(),
            }
            for name, track in tracks.items():
                layer_means.setdefault(name, []).append(track.mean(0).cpu().numpy())
        statistics = {name: np.array(means) for name, means in layer_means.items()}
        decoding = None
        if self.decoder and should_decode:
            encoder_output = self.layers.build_decoder_input(hidden)
            decoding = self.decoder.add_chunk(encoder_output, len(samples) / RATE)
        return EncodedChunk(statistics, decoding)

    def _pool_decoding(self, decoding: DecodingState | None) -> PooledStatistics:
        """Return the decoder's statistics of one chunk, which are NaN if it was not decoded."""
        if not self.decoder:
            return {}
        if decoding is None:
            missing_states = np.full((len(self.decoder.network.layers), self.hidden_size), np.nan)
            return {
                "prompt": missing_states,
                "words": missing_states,
                "uncertainties": np.full(len(UNCERTAINTY_NAMES), np.nan),
            }
        states = _standardize_states(torch.stack(decoding.states)).cpu().numpy()
        return {
            "prompt": states[: decoding.prompt_length].mean(axis=0),
            "words": states[decoding.prompt_length - 1 :].mean(axis=0),
            "uncertainties": decoding.uncertainties,
        }

    def _pool_chunks(self, chunks: list[EncodedChunk]) -> PooledStatistics:
        """Average each statistic over a recording's `chunks`, and then within each layer group."""
        chunk_statistics = [
            chunk.statistics | self._pool_decoding(chunk.decoding) for chunk in chunks
        ]
        pooled = {
            name: np.mean([statistics[name] for statistics in chunk_statistics], axis=0)
            for name in chunk_statistics[0]
        }
        pooled["sd"] = np.sqrt(np.maximum(pooled["square"] - pooled["mean"] ** 2, 0))
        # Most FFN units are rarely active, so their means are skewed.
        pooled["neurons"] = np.sqrt(pooled["neurons"])
        features = self._pool_layer_groups("encoder", pooled, self.statistics)
        if self.decoder:
            features |= self._pool_layer_groups("decoder", pooled, ["prompt", "words"])
            features["decoder_doubt"] = pooled["uncertainties"]
        return features

    def _pool_layer_groups(
        self, prefix: str, pooled: PooledStatistics, names: list[str]
    ) -> PooledStatistics:
        layer_count = len(pooled[names[0]])  # a distilled decoder has only two layers
        group_count = min(self.layer_group_count, layer_count)
        features = {}
        for group_index in range(group_count):
            for name in names:
                group_layers = np.array_split(pooled[name], group_count)[group_index]
                features[f"{prefix}_{group_index + 1}_{name}"] = group_layers.mean(axis=0)
        return features


class WaveformLayers:
    """Callable that runs a wav2vec2, HuBERT or WavLM `model`, which needs no padding."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.ffn_activations: list[torch.Tensor] = []
        for layer in model.encoder.layers:
            layer.feed_forward.output_dense.register_forward_pre_hook(
                lambda _, inputs: self.ffn_activations.append(inputs[0][0])
            )

    def __call__(self, samples: np.ndarray) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Yield each layer's (frames, hidden size) output and (frames, FFN size) activations."""
        self.ffn_activations = []
        signal = torch.from_numpy(samples)[None].to(self.model.device, self.model.dtype)
        states = self.model(signal, output_hidden_states=True).hidden_states[1:]
        return zip((state[0] for state in states), self.ffn_activations, strict=True)


def _load_network(network: Any, state: dict[str, np.ndarray], precision: str, device: str) -> Any:
    """Assign `state` to `network`, and return it in evaluation mode on `device`."""
    tensors = {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in state.items()}
    network.load_state_dict(tensors, assign=True)
    network.to(device, getattr(torch, precision)).requires_grad_(False).eval()
    use_onednn(network)
    return network


def _standardize_states(states: torch.Tensor) -> torch.Tensor:
    """Return `states` in float32, with zero mean and unit variance along the last axis."""
    return torch.nn.functional.layer_norm(states.float(), states.shape[-1:])
