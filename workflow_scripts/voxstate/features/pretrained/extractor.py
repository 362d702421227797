"""The stages of a pretrained encoder. Planning imports this module, so it does not import torch."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from voxstate.audio.clip import Clip
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.features.base import CLIPS, FeatureExtractor
from voxstate.features.pretrained.weights import EncoderWeights, fetch_encoder
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only

if TYPE_CHECKING:
    from voxstate.config.schema import System

DOWNLOAD_SETTINGS = {"model", "revision", "decoder"}  # the `encoder` settings that select weights


@planning_only
def estimate_relative_size(system: System) -> float:
    """Return the size of the encoder of `system` relative to whisper-small.

    The estimate uses the model's name, because planning precedes the download.
    """
    if "large" in system.encoder.model:
        return 6.5
    if "medium" in system.encoder.model:
        return 3.2
    return 1


class WeightsDownloader(FeatureExtractor):
    """Stage that fetches the weights of the pretrained model."""

    apply_inputs = ()
    fit_inputs = ()
    output_type = EncoderWeights
    required_extra = "pretrained"

    def fit(self) -> EncoderWeights:
        """Return the weights that the settings select."""
        return fetch_encoder(**self.settings)

    @classmethod
    def get_settings(cls, system: System) -> dict[str, Any]:
        """Return the DOWNLOAD_SETTINGS of `system`."""
        return system.encoder.model_dump(include=DOWNLOAD_SETTINGS)

    @classmethod
    @planning_only
    def format_label(cls, system: System) -> str:
        """Return the last path component of the model name of `system`."""
        return f"-{PurePath(system.encoder.model).name}"

    @classmethod
    @planning_only
    def estimate_fit_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources to fetch the model of `system`, which do not depend on `size`."""
        megabytes = 1000 + 3000 * estimate_relative_size(system)
        return resources.ResourceEstimate(megabytes=megabytes, seconds=600)


class PretrainedExtractor(FeatureExtractor):
    """Extractor of the pooled hidden states of a pretrained speech model."""

    apply_inputs = (CLIPS, "weights")
    required_extra = "pretrained"

    def apply(self, clips: Iterable[Clip], weights: EncoderWeights) -> FeatureMatrix:
        """Return one row for each of `clips`. The first call builds the network from `weights`."""
        self._weights = weights
        ids = []

        def iter_recordings() -> Iterator[tuple[np.ndarray, int, bool]]:
            for clip in clips:
                ids.append(clip.id)
                # The transcript of a sustained vowel would be arbitrary.
                is_vowel = clip.endpoints.is_sustained_vowel
                should_decode = self.settings.get("decode_vowels") or not is_vowel
                yield clip.samples, clip.rate, should_decode

        rows = {}
        features_by_group: dict[str, np.ndarray] = {}
        embeddings = self._encoder.embed_recordings(iter_recordings())
        for index, features_by_group in enumerate(embeddings):
            rows[ids[index]] = np.concatenate(list(features_by_group.values()), dtype=np.float32)
        feature_groups = [group for group, values in features_by_group.items() for _ in values]
        return FeatureMatrix.from_rows(rows, feature_groups)

    @functools.cached_property
    def _encoder(self) -> Any:
        from voxstate.features.pretrained.encoder import Encoder

        # Saved models up to format version 4 have `decode_vowels`, which `apply` handles.
        options = {name: value for name, value in self.settings.items() if name != "decode_vowels"}
        return Encoder(self._weights, **options)

    @classmethod
    def get_settings(cls, system: System) -> dict[str, Any]:
        """Return the pooling settings and the device of `system`."""
        return system.encoder.model_dump(exclude=DOWNLOAD_SETTINGS) | {"device": system.device}

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text for the encoder of `system`."""
        text = f"the pooled layers of the encoder {PurePath(system.encoder.model).name}"
        if system.encoder.decoder:
            text += (
                " (with the states and confidence of its decoder, if it has one, except on held "
                "vowels)"
            )
        return text

    @classmethod
    @planning_only
    def estimate_column_count(cls, system: System) -> int:
        """Return the approximate number of features of the encoder of `system`."""
        return round(21000 * estimate_relative_size(system) ** 0.3)

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources to run the encoder of `system` on audio of `size`."""
        relative_size = estimate_relative_size(system)
        return resources.estimate_audio_pass(
            size, 1200 * relative_size, megabytes=2000 * relative_size
        )
