"""The fitted feature extractors of a model, applied to clips in memory."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from voxstate.audio.clip import Clip
from voxstate.core.errors import require_extra
from voxstate.core.feature_matrix import FeatureMatrix, join_columns
from voxstate.features.base import CLIPS, FITTED, FRAMES
from voxstate.features.registry import get_extractor_class, resolve_extractor_order
from voxstate.storage import load


@dataclass(frozen=True)
class FeaturePipeline:
    """How a model reads its input and extracts features from it."""

    type_tag: ClassVar[str] = "feature_pipeline"

    feature_types: list[str]
    sample_rate: int
    margin_seconds: float | None  # silence that is kept around the speech; None: no trimming
    remove_dropouts: bool
    settings: dict[str, dict[str, Any]]  # constructor arguments, by extractor name
    fitted_states: dict[str, Any]  # the result of `fit`, by extractor name
    table_columns: list[str]  # the features that come from a feature table
    id_column: str  # of that table
    missing_values: dict[str, list[str]]  # missing-value codes, by table column
    manifest_settings: dict[str, Any] = field(default_factory=dict)  # for reading a manifest
    trim_by_level: bool = False  # without the speech detector, as up to format 6

    @functools.cached_property
    def _extractors(self) -> dict[str, Any]:
        """The extractor instances by name, each after its inputs."""
        names = resolve_extractor_order(self.feature_types)
        classes = {name: get_extractor_class(name) for name in names}
        for extractor_class in classes.values():
            if extractor_class.required_extra:
                require_extra(extractor_class.required_extra)
        return {name: classes[name](**self.settings.get(name, {})) for name in names}

    def extract_features(self, clips: list[Clip]) -> FeatureMatrix:
        """Return the features of `clips`, which have distinct ids."""
        outputs: dict[str, Any] = {}
        for name, extractor in self._extractors.items():
            fitted_state = self.fitted_states.get(name)
            if not extractor.apply_inputs:
                outputs[name] = fitted_state
                continue
            inputs = outputs | {
                CLIPS: clips,
                FITTED: fitted_state,
                FRAMES: outputs.get(extractor.frame_extractor),
            }
            outputs[name] = extractor.apply(*(inputs[key] for key in extractor.apply_inputs))
        return join_columns([outputs[name] for name in self.feature_types])


def load_feature_pipeline(
    fields: Mapping[str, Any], state_paths: Mapping[str, Path], fold: str = ""
) -> FeaturePipeline:
    """Return the pipeline with `fields`, and with the states in `state_paths` for `fold`.

    `state_paths` is by extractor name. A feature type whose state is None had too little training
    audio, and is left out. `table_columns` is empty.
    """
    states: dict[str, Any] = {
        name: load(path, get_extractor_class(name).output_type, fold)
        for name, path in state_paths.items()
    }
    unfitted_names = {name for name, state in states.items() if state is None}
    pipeline = FeaturePipeline(
        fitted_states={name: state for name, state in states.items() if state is not None},
        table_columns=[],
        **fields,
    )
    feature_types = [name for name in pipeline.feature_types if name not in unfitted_names]
    return replace(pipeline, feature_types=feature_types)
