"""Call a feature extractor on the artifacts of a job, as its declared inputs require."""

from pathlib import Path
from typing import Any

from voxstate.core.sharded import ShardedReader
from voxstate.features.base import CLIPS, FITTED, FRAMES, TRAINING_IDS, TrainingIds
from voxstate.features.frames import FrameFiles
from voxstate.features.registry import get_extractor_class
from voxstate.storage import load


def fit_on_artifacts(
    name: str,
    settings: dict[str, Any],
    paths: dict[str, list[Path]],
    fold: str = "",
    training_ids: TrainingIds | None = None,
) -> Any:
    """Fit the extractor `name` with `settings` on the `training_ids` of `fold`.

    `paths` has the files of each input. The extractor gets readers, and selects its own rows.
    """

    def open_input(input_name: str) -> Any:
        if input_name == TRAINING_IDS:
            return training_ids
        if input_name == FRAMES:
            return FrameFiles(paths[FRAMES])
        return ShardedReader(paths[input_name], fold)

    extractor: Any = get_extractor_class(name)(**settings)
    return extractor.fit(*map(open_input, extractor.fit_inputs))


def apply_to_artifacts(
    name: str,
    settings: dict[str, Any],
    paths: dict[str, list[Path]],
    fold: str = "",
    clips: Any = None,
) -> Any:
    """Apply the extractor `name` with `settings` to `clips`, or to the files `paths` of `fold`."""

    def load_input(input_name: str) -> Any:
        if input_name == CLIPS:
            return clips
        if input_name == FRAMES:
            return FrameFiles(paths[FRAMES])
        producer = get_extractor_class(name if input_name == FITTED else input_name)
        return load(paths[input_name][0], producer.output_type, fold)

    extractor: Any = get_extractor_class(name)(**settings)
    return extractor.apply(*map(load_input, extractor.apply_inputs))
