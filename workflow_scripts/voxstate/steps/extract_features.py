"""Apply an extractor to the samples of each recording of a shard."""

from pathlib import Path
from typing import Any

from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.features.artifact_inputs import apply_to_artifacts
from voxstate.storage import load


def run_step(
    analysis: Path,
    margin_seconds: float | None,
    extractor: str,
    settings: dict[str, Any],
    **inputs: list[Path],
) -> Any:
    """Return the output of `extractor` with `settings` and further `inputs` for `analysis`.

    `margin_seconds` is the silence that is kept around the speech; None keeps it all.
    """
    clips = load(analysis, ShardAnalysis, without=["fingerprints"]).iter_clips(margin_seconds)
    return apply_to_artifacts(extractor, settings, inputs, clips=clips)
