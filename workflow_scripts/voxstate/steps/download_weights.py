"""Download a pretrained model's weights. No other step uses the network."""

from typing import Any

from voxstate.features.artifact_inputs import fit_on_artifacts


def run_step(extractor: str, settings: dict[str, Any]) -> Any:
    """Return the weights that `extractor` fetches with `settings`."""
    return fit_on_artifacts(extractor, settings, paths={})
