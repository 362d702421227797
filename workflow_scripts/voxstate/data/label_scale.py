"""The setting `scale`: the lowest and highest possible label of a target."""

from voxstate.config.schema import Settings
from voxstate.core.errors import InputError
from voxstate.data.segments import Manifest
from voxstate.io.numbers import parse_number
from voxstate.io.table import normalize_text


def get_label_scale(settings: Settings) -> list[float] | None:
    """Return [minimum, maximum] that `settings.scale` declares for `settings.target`, or None."""
    if settings.scale is None or not settings.target:
        return None
    targets = settings.targets or [settings.target]
    if isinstance(settings.scale, dict):
        scale_by_target = {normalize_text(name): bounds for name, bounds in settings.scale.items()}
        for name in settings.scale:
            if normalize_text(name) not in map(normalize_text, targets):
                raise InputError(f"scale: '{name}' is none of the targets: {', '.join(targets)}.")
        bounds = scale_by_target.get(normalize_text(settings.target))
        return list(bounds) if bounds else None
    if len(targets) > 1:
        minimum, maximum = settings.scale
        raise InputError(
            "scale: with several targets, name the target of each scale, as in "
            f"`scale: {{{targets[0]}: [{minimum:g}, {maximum:g}]}}`."
        )
    return list(settings.scale)


def check_labels_within_scale(manifest: Manifest, settings: Settings) -> None:
    """Add to `manifest.errors` each numeric label outside the scale that `settings` declare."""
    scale = get_label_scale(settings)
    if scale is None:
        return
    minimum, maximum = scale
    for segment in manifest.recordings:
        cell = segment.cells[settings.target]
        label = parse_number(cell)
        if label is not None and not minimum <= label <= maximum:
            manifest.add_cell_error(
                segment,
                settings.target,
                f"the label '{cell}' is outside the scale of {settings.target}, {minimum:g} to "
                f"{maximum:g}; correct or empty it, or list it under `missing_values`",
            )
