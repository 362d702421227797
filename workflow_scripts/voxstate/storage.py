"""Dataclasses of arrays on disk: NumPy for the numbers, JSON for the rest, and no pickle.

Each array has its field's name, such as `means`, or `cv3/means` in a file of several folds.
A dataclass is identified by its class attribute `type_tag`. Saved models require one, so that a
class can be renamed; artifacts under `work/` fall back to the class name.
"""

import annotationlib
import dataclasses
import functools
import json
import os
import typing
import uuid
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from voxstate.core.errors import InputError
from voxstate.core.plugins import find_plugin_classes

PARTIAL_SUFFIX = ".partial"
STRUCTURE_KEY = "structure"  # of the JSON tree in an .npz file
JSON_SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})


@dataclasses.dataclass(frozen=True)
class FileBundle:
    """Files for the user, by name. Any artifact with such a `files` field can be exported."""

    files: dict[str, bytes]


@dataclasses.dataclass(frozen=True)
class ByFold:
    """A value for each of the `folds`. They are saved one by one, so need not fit in memory."""

    folds: list[str]
    values: Iterable[Any]


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a unique temporary path, which replaces `path` only if the block completes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial_path
        os.replace(partial_path, path)
    finally:
        partial_path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically."""
    with write_atomically(path) as partial_path:
        partial_path.write_bytes(content)


def _build_damage_error(path: Path) -> InputError:
    return InputError(f"{path} is damaged. Delete it and run again: it will be recomputed.")


def read_json(path: Path) -> Any:
    """Return the JSON value in the artifact `path`."""
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise _build_damage_error(path) from None


def encode_record(record: object) -> str:
    """Return `record`, a dataclass without arrays, as compact JSON."""
    return json.dumps(pack_value(record, {}), separators=(",", ":"))


def read_record[Record](path: Path, record_type: type[Record]) -> Record:
    """Return the `record_type` that `encode_record` wrote to `path`. Tuples become lists."""
    return unpack_value(read_json(path), {}, record_type)


def get_type_tag(cls: type) -> str | None:
    """Return the `type_tag` that `cls` itself declares. An inherited one would be ambiguous."""
    return vars(cls).get("type_tag")


def _is_flat(values: list[Any] | tuple[Any, ...]) -> bool:
    return JSON_SCALAR_TYPES.issuperset(map(type, values))


def pack_value(
    value: Any, arrays: dict[str, np.ndarray], name: str = "", require_tags: bool = False
) -> Any:
    """Return `value` as a JSON tree. Its arrays are added to `arrays`, with keys below `name`.

    With `require_tags`, a dataclass without a `type_tag` raises TypeError.
    """

    def pack_child(key: object, child: Any) -> Any:
        return pack_value(child, arrays, f"{name}/{key}" if name else str(key), require_tags)

    if isinstance(value, np.ndarray):
        arrays[name or "values"] = value
        return {"array": name or "values"}
    if isinstance(value, bytes):
        return {"bytes": pack_value(np.frombuffer(value, np.uint8), arrays, name)}
    if isinstance(value, np.generic):
        return value.item()
    if dataclasses.is_dataclass(value):
        tag = get_type_tag(type(value))
        if require_tags and tag is None:
            raise TypeError(
                f"{type(value).__qualname__} needs a class attribute `type_tag` to be saved."
            )
        fields = {
            field.name: pack_child(field.name, getattr(value, field.name))
            for field in dataclasses.fields(value)
        }
        return {"type": tag or type(value).__name__, "fields": fields}
    if isinstance(value, dict):
        if key_types := {type(key).__name__ for key in value if not isinstance(key, str)}:
            # JSON would turn them into strings, and lookups would then miss.
            raise TypeError(f"The keys of '{name}' must be str to be saved, got {key_types}.")
        return {"items": {key: pack_child(key, item) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        if _is_flat(value):
            return list(value)
        return [pack_child(index, item) for index, item in enumerate(value)]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(
        f"'{name}' is a {type(value).__qualname__}, which cannot be saved. Use dataclasses, "
        "NumPy arrays, dicts, lists, strings and numbers."
    )


def unpack_value[Value](
    tree: Any,
    arrays: Mapping[str, np.ndarray],
    value_type: type[Value],
    extra_types: Collection[type] = (),
) -> Value:
    """Return the value that `pack_value` turned into `tree` and `arrays`.

    Only dataclasses that the annotations of `value_type` and `extra_types` reach are built, and
    their subclasses and plugins' tagged ones. Nothing that `tree` names is imported.
    """
    root_types = (value_type, *extra_types)
    classes_by_tag = find_stored_classes(root_types)

    def get_class(tag: str) -> type:
        if tag not in classes_by_tag:
            tagged_classes = filter(get_type_tag, find_plugin_classes())
            classes_by_tag.update(find_stored_classes([*root_types, *tagged_classes]))
        if tag not in classes_by_tag:
            raise InputError(
                f"No installed class has the type_tag '{tag}'. Install the package whose "
                "estimator or feature extractor this was trained with."
            )
        return classes_by_tag[tag]

    def build_node(node: Any) -> Any:
        if isinstance(node, list):
            return node if _is_flat(node) else [build_node(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]]
        if "bytes" in node:
            return build_node(node["bytes"]).tobytes()
        if "items" in node:
            return {key: build_node(item) for key, item in node["items"].items()}
        fields = {key: build_node(item) for key, item in node["fields"].items()}
        return get_class(node["type"])(**fields)

    return typing.cast(Value, build_node(tree))


@functools.cache
def _get_field_types(cls: type) -> list[Any]:
    # A plugin may import a field's type only for type checking.
    return list(typing.get_type_hints(cls, format=annotationlib.Format.FORWARDREF).values())


def find_stored_classes(root_types: Iterable[Any]) -> dict[str, type]:
    """Return, by tag, the dataclasses that `root_types` reach.

    The search follows field annotations, type arguments, `type` aliases and subclasses.
    """
    classes_by_tag: dict[str, type] = {}
    visited: set[Any] = set()
    pending = list(root_types)
    while pending:
        annotation = pending.pop()
        if annotation in visited:
            continue
        visited.add(annotation)
        if isinstance(annotation, typing.TypeAliasType):
            pending.append(annotation.__value__)
        elif not isinstance(annotation, type):
            pending += [typing.get_origin(annotation), *typing.get_args(annotation)]
        elif dataclasses.is_dataclass(annotation):
            tag = get_type_tag(annotation) or annotation.__name__
            if classes_by_tag.setdefault(tag, annotation) is not annotation:
                raise InputError(
                    f"{annotation} and {classes_by_tag[tag]} have the same type_tag '{tag}'."
                )
            pending += [*_get_field_types(annotation), *annotation.__subclasses__()]
        elif annotation.__module__.startswith("voxstate."):  # an abstract base class
            pending += annotation.__subclasses__()
    return classes_by_tag


def save(path: Path, value: Any) -> None:
    """Write `value`, which may be a `ByFold`, to the .npz file `path` atomically."""
    by_fold = value if isinstance(value, ByFold) else ByFold([""], [value])
    with write_atomically(path) as partial_path, zipfile.ZipFile(partial_path, "w") as archive:
        for fold, fold_value in zip(by_fold.folds, by_fold.values, strict=True):
            prefix = fold if len(by_fold.folds) > 1 else ""
            arrays: dict[str, np.ndarray] = {}
            tree = json.dumps(pack_value(fold_value, arrays, prefix)).encode()
            arrays[_get_structure_key(prefix)] = np.array(tree)
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)


def _get_structure_key(fold: str) -> str:
    return f"{fold}/{STRUCTURE_KEY}" if fold else STRUCTURE_KEY


@contextmanager
def _open_artifact(path: Path, fold: str) -> Iterator[tuple[Any, Any]]:
    """Yield the tree of `fold` and the arrays. A file of one fold serves for any `fold`."""
    try:
        with np.load(path) as arrays:
            for key in (_get_structure_key(fold), STRUCTURE_KEY):
                if key in arrays:
                    yield json.loads(arrays[key].item()), arrays
                    return
            suffix = f"/{STRUCTURE_KEY}"
            if folds := [key.removesuffix(suffix) for key in arrays if key.endswith(suffix)]:
                raise InputError(f"{path} holds the folds {', '.join(folds)}. Name one of them.")
            yield {"fields": {key: {"array": key} for key in arrays}}, arrays  # by numpy.savez
    except zipfile.BadZipFile, ValueError, EOFError, KeyError, TypeError:
        raise _build_damage_error(path) from None


def load[Value](
    path: Path, value_type: type[Value], fold: str = "", without: Collection[str] = ()
) -> Value:
    """Return the `value_type` of `fold` in the .npz file `path`.

    The fields named in `without` are not read, and are None.
    """
    with _open_artifact(Path(path), fold) as (tree, arrays):
        if isinstance(tree, dict) and "fields" in tree:
            tree.setdefault("type", get_type_tag(value_type) or value_type.__name__)
            tree["fields"] |= dict.fromkeys(without)
        return unpack_value(tree, arrays, value_type)


def load_field(path: Path, name: str, fold: str = "") -> Any:
    """Return the field `name`, which holds no dataclass, of `fold` in the .npz file `path`."""
    with _open_artifact(path, fold) as (tree, arrays):
        return unpack_value(tree["fields"][name], arrays, object)
