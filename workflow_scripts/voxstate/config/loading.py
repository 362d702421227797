"""Merge a study file with the defaults in config.yaml, and resolve its systems."""

import re
import reprlib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from voxstate.config.schema import STUDY_LEVEL_FIELDS, Settings, StageSettings, System
from voxstate.config.sweeps import expand_sweep
from voxstate.config.yaml_limits import read_limited_yaml
from voxstate.core.errors import InputError, format_suggestion

BASELINE_SYSTEM = "mean"
SYSTEM_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_INPUT_FORMATTER = reprlib.Repr(maxlevel=2, maxstring=200, maxother=200)

type ConfigLayer = Mapping[str, Any]  # nested, partial settings, as parsed from YAML


def get_workflow_directory() -> Path:
    """Return the Snakefile's directory: inside the package for a wheel, else the checkout."""
    package_directory = Path(__file__).resolve().parents[1]
    bundled_directory = package_directory / "workflow"
    if (bundled_directory / "Snakefile").exists():
        return bundled_directory
    return package_directory.parents[1]


def read_defaults_text() -> str:
    """Return the text of config.yaml, which holds the default of every setting."""
    return (get_workflow_directory() / "config.yaml").read_text(encoding="utf-8")


def read_study_file(path: Path) -> ConfigLayer:
    """Parse the YAML study file at `path`. Raises InputError past a limit or on a repeated key."""
    try:
        content = read_limited_yaml(path)
        study = yaml.safe_load(content)
    except (yaml.YAMLError, ValueError) as error:  # ValueError: a date such as 2024-13-01
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(study, dict):
        raise InputError(f"{path} must hold settings, such as `manifest: recordings.csv`.")
    # safe_load keeps only the last of duplicate keys, and the node tree keeps all.
    if duplicate_key := _find_duplicate_key(yaml.compose(content, yaml.SafeLoader)):
        raise InputError(
            f"{path} sets '{duplicate_key}' twice, and only the last would apply. Keep one."
        )
    return study


def _find_duplicate_key(node: yaml.Node | None) -> str | None:
    """Return the dotted path of the first repeated key in the nested mappings of `node`."""
    if not isinstance(node, yaml.MappingNode):
        return None
    keys = set()
    for key_node, value_node in node.value:
        key = str(key_node.value)
        if key in keys and key != "<<":
            return key
        keys.add(key)
        if nested_key := _find_duplicate_key(value_node):
            return f"{key}.{nested_key}"
    return None


def merge_layers(base: ConfigLayer, overrides: ConfigLayer) -> dict[str, Any]:
    """Return `base` updated with `overrides`. Mappings merge recursively; lists are replaced."""
    merged = dict(base)
    for key, value in overrides.items():
        is_nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge_layers(base[key], value) if is_nested else value
    return merged


def validate_config[Model: BaseModel](
    model: type[Model], values: ConfigLayer, key_path: tuple[str, ...] = ()
) -> Model:
    """Return `values` parsed as `model`, or raise InputError with a line per invalid setting.

    `key_path` is the location of `values` in the study file, for the messages.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        lines = [f"  {_format_error(details, key_path)}" for details in error.errors()]
        raise InputError("\n".join(["The settings cannot be used:", *lines])) from None


def _format_error(details: ErrorDetails, key_path: tuple[str, ...]) -> str:
    if details["type"] == "value_error":  # raised by a validator of schema.py
        message = details["msg"].removeprefix("Value error, ")
    elif details["type"] == "missing" or details["input"] is None:
        message = "needs a value"
    else:
        message = f"{details['msg']}, not {_INPUT_FORMATTER.repr(details['input'])}"
        if details["type"] == "string_type":
            message += ". Put a name such as No, on or 2024-01-31 in quotes"
    setting_path = ".".join(map(str, (*key_path, *details["loc"])))
    return f"{setting_path}: {message}" if setting_path else message


def override_system(system: System, overrides: ConfigLayer, name: str = "") -> System:
    """Return a validated copy of `system` with `overrides`. Errors call the system `name`."""
    return validate_config(System, merge_layers(system.model_dump(), overrides), ("systems", name))


def split_by_target(study: ConfigLayer) -> list[ConfigLayer]:
    """Return one copy of `study` per target. Where it lists several, each gets `targets` too."""
    if "targets" in study:
        raise InputError("unknown setting 'targets'. Give a list under `target`.")
    targets = study.get("target")
    if targets is None:
        return [{**study, "target": ""}]
    if not isinstance(targets, list) or not targets:
        return [study]
    return [{**study, "target": target, "targets": targets} for target in targets]


def load_settings(study: ConfigLayer) -> tuple[Settings, dict[str, System]]:
    """Return the settings of `study`, and all systems by name, including those not in `run`."""
    defaults = yaml.safe_load(read_defaults_text())
    settings = validate_config(Settings, merge_layers(defaults, study))
    systems = {name: _resolve_system(name, settings, defaults, study) for name in settings.systems}
    for name in settings.run:
        if name not in systems:
            raise InputError(
                f"run: there is no system '{name}'. {format_suggestion(name, systems)}"
            )
    return settings, systems


def _resolve_system(
    name: str, settings: Settings, defaults: ConfigLayer, study: ConfigLayer
) -> System:
    if not SYSTEM_NAME_PATTERN.fullmatch(name):
        raise InputError(
            f"The system name '{name}' must start with a letter, and may hold only letters, digits "
            "and _."
        )
    for key in STUDY_LEVEL_FIELDS:
        if key in settings.systems[name]:
            raise InputError(
                f"systems.{name}.{key} cannot be set for one system. Set the top-level `seed` or "
                "`gpu`."
            )
    lineage = _get_lineage(name, settings)
    # Later layers take precedence, so the study's stage settings override built-in systems.
    layers = [
        settings.recipe.model_dump(),
        *_collect_system_layers(defaults, lineage),
        *_collect_system_layers(study, lineage),
        {"seed": settings.seed, "device": "cuda" if settings.gpu else "cpu"},
    ]
    return validate_config(System, reduce(merge_layers, layers), ("systems", name))


def _collect_system_layers(config: ConfigLayer, lineage: list[str]) -> list[ConfigLayer]:
    """Return the top-level stage settings of `config`, then its entry for each of `lineage`."""
    stage_layer = {key: value for key, value in config.items() if key in StageSettings.model_fields}
    system_entries = config.get("systems", {})
    return [stage_layer, *(system_entries.get(name, {}) for name in lineage)]


def _get_lineage(name: str, settings: Settings) -> list[str]:
    """Return the systems that `name` inherits from by `like`, root first, and then `name`."""
    lineage = [name]
    while (like := settings.systems[lineage[0]].get("like")) is not None:
        parent = str(like)
        if parent not in settings.systems:
            hint = format_suggestion(parent, settings.systems)
            raise InputError(f"systems.{lineage[0]}.like: there is no system '{parent}'. {hint}")
        if parent in lineage:
            cycle = " -> ".join([*reversed(lineage), parent])
            raise InputError(f"systems.{name}.like has a circular reference: {cycle}.")
        lineage.insert(0, parent)
    return lineage


def get_systems_to_run(settings: Settings, systems: dict[str, System]) -> dict[str, System]:
    """Return those of `systems` in `settings.run`, with sweeps expanded and the baseline last."""
    names = [name for name in settings.run if name != BASELINE_SYSTEM] + [BASELINE_SYSTEM]
    systems_to_run = {}
    for name in names:
        for point in expand_sweep(name, systems[name].sweep):
            system = systems[name]
            for overrides in point.overrides:
                system = override_system(system, overrides, name)
            systems_to_run[point.name] = system
    return systems_to_run
