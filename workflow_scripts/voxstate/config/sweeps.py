"""Expand a system's `sweep` into the grid of its setting values."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from voxstate.core.errors import InputError

MAX_SWEEP_COMBINATIONS = 200


@dataclass(frozen=True)
class SweepPoint:
    """One combination of a sweep's values."""

    name: str  # of the resulting system, such as mine-rank-50
    overrides: list[dict[str, Any]]  # one config layer per swept setting


def expand_sweep(system_name: str, sweep: Mapping[str, list[Any]]) -> list[SweepPoint]:
    """Return the grid of `sweep`, which maps dotted setting paths to their values.

    Each point's name extends `system_name`. An empty sweep gives one point without overrides.
    """
    points_by_name = {}
    for values in itertools.product(*sweep.values()):
        point_name = system_name
        overrides = []
        for setting_path, value in zip(sweep, values, strict=True):
            keys = setting_path.split(".")
            point_name += f"-{keys[-1]}-{_format_value(value)}"
            overrides.append(_nest_value(keys, value))
        points_by_name[point_name] = SweepPoint(point_name, overrides)
        if len(points_by_name) > MAX_SWEEP_COMBINATIONS:
            raise InputError(
                f"systems.{system_name}.sweep has more than {MAX_SWEEP_COMBINATIONS} combinations."
            )
    return list(points_by_name.values())


def _nest_value(keys: list[str], value: Any) -> dict[str, Any]:
    """Return `{keys[0]: {keys[1]: ... value}}`."""
    first_key, *other_keys = keys
    return {first_key: _nest_value(other_keys, value) if other_keys else value}


def _format_value(value: Any) -> str:
    """Return `value` as text that is safe in a file name."""
    text = "+".join(map(str, value)) if isinstance(value, list) else str(value)
    return re.sub(r"[^A-Za-z0-9.+_-]", "_", text)
