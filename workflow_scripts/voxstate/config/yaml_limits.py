"""Limits on a study file, checked on YAML's event stream before any value is built."""

from pathlib import Path

import yaml

from voxstate.core.errors import InputError

MAX_KILOBYTES = 500  # of the file, and of its text with every alias expanded
MAX_VALUE_COUNT = 50_000  # with every alias expanded
MAX_DEPTH = 20  # of nested lists and mappings


def read_limited_yaml(path: Path) -> bytes:
    """Return the content of `path`. Raises InputError past a limit, and YAMLError if invalid."""
    with path.open("rb") as file:
        content = file.read(MAX_KILOBYTES * 1000 + 1)
    if len(content) > MAX_KILOBYTES * 1000:
        raise InputError(f"{path} is larger than the limit of {MAX_KILOBYTES} kB for a study file.")
    _check_expanded_size(path, content)
    return content


def _check_expanded_size(path: Path, content: bytes) -> None:
    """Raise InputError if `content`, with its aliases expanded, is too large or too deep."""
    # The value count, character count and depth of each anchored node.
    sizes_by_anchor: dict[str | None, tuple[int, int, int]] = {}
    # The anchor of each open collection, and the two totals at its start.
    open_nodes: list[tuple[str | None, int, int]] = []
    depths = [0]  # of the deepest child so far, for the document and each open collection
    value_count = 0
    character_count = 0
    for event in yaml.parse(content, yaml.SafeLoader):
        size = (0, 0, 0)
        if isinstance(event, yaml.CollectionStartEvent):
            sizes_by_anchor[event.anchor] = (0, 0, MAX_DEPTH + 1)  # if it contains itself
            open_nodes.append((event.anchor, value_count, character_count))
            depths.append(0)
            size = (1, 0, 0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, first_value, first_character = open_nodes.pop()
            depth = depths.pop() + 1
            sizes_by_anchor[anchor] = (
                value_count - first_value,
                character_count - first_character,
                depth,
            )
            size = (0, 0, depth)
        elif isinstance(event, yaml.ScalarEvent):
            size = (1, len(event.value), 0)
            sizes_by_anchor[event.anchor] = size
        elif isinstance(event, yaml.AliasEvent):
            size = sizes_by_anchor.get(event.anchor, size)
        value_count += size[0]
        character_count += size[1]
        depths[-1] = max(depths[-1], size[2])
        if len(open_nodes) + depths[-1] > MAX_DEPTH:
            raise InputError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels.")
        if value_count > MAX_VALUE_COUNT or character_count > MAX_KILOBYTES * 1000:
            raise InputError(
                f"{path}, with its aliases expanded, exceeds the limit of {MAX_VALUE_COUNT:,} "
                f"values or {MAX_KILOBYTES} kB."
            )
