"""Apply a fitted extractor to a batch of shards."""

from pathlib import Path
from typing import Any

from voxstate.features.artifact_inputs import apply_to_artifacts
from voxstate.storage import ByFold


def run_step(
    folds: list[str], extractor: str, settings: dict[str, Any], **inputs: list[Path]
) -> ByFold:
    """Return the output of `extractor` with `settings` for its `inputs`, in each of `folds`."""
    return ByFold(folds, (apply_to_artifacts(extractor, settings, inputs, fold) for fold in folds))
