"""Limits on the files of a saved model, checked before they take time or memory."""

import json
import math
import os
import resource
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from voxstate.core.errors import InputError

MAX_HEADER_MEGABYTES = 20
MAX_HEADER_DEPTH = 100
MAX_ARRAY_GIGABYTES = 16
MAX_EXPANSION_MEGABYTES = 100  # unpacked size minus file size; voxstate does not compress arrays


def read_header(path: Path) -> Any:
    """Return the JSON value in `path`, a model.json. Raises InputError past a limit."""
    if path.stat().st_size > MAX_HEADER_MEGABYTES * 1e6:
        raise InputError(f"{path} is larger than the limit of {MAX_HEADER_MEGABYTES} MB.")
    depth_error = InputError(
        f"{path} is nested deeper than the limit of {MAX_HEADER_DEPTH} levels."
    )
    try:
        header = json.loads(path.read_bytes())
    except RecursionError:
        raise depth_error from None
    array_names: Counter[str] = Counter()
    nodes = [header] if isinstance(header, dict | list) else []
    for _ in range(MAX_HEADER_DEPTH):
        array_names.update(
            node["array"]
            for node in nodes
            if isinstance(node, dict) and isinstance(node.get("array"), str)
        )
        nodes = [
            child
            for node in nodes
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
    if nodes:
        raise depth_error
    # Each reference loads its own copy of the array.
    if repeated_names := [name for name, count in array_names.items() if count > 1]:
        raise ValueError(f"model.json refers to the array {repeated_names[0]!r} more than once")
    return header


def check_arrays(path: Path) -> None:
    """Raise InputError if the arrays in the .npz file `path` exceed a limit or the memory.

    Reads only headers. Raises ValueError if an array's shape needs more bytes than it has.
    """
    if not path.is_file():
        raise ValueError(f"{path.name} is missing")
    file_size = path.stat().st_size
    if file_size > MAX_ARRAY_GIGABYTES * 1e9:
        raise InputError(f"{path} is larger than the limit of {MAX_ARRAY_GIGABYTES} GB.")
    if file_size > (memory_limit := _get_memory_limit()):
        raise InputError(
            f"{path} has {file_size / 1e9:.1f} GB, and this process may use only "
            f"{memory_limit / 1e9:.1f} GB of memory."
        )
    with zipfile.ZipFile(path) as archive:
        unpacked_size = sum(member.file_size for member in archive.infolist())
        if unpacked_size > file_size + MAX_EXPANSION_MEGABYTES * 1e6:
            raise InputError(
                f"{path} unpacks to {unpacked_size / 1e6:,.0f} MB, more than the limit of "
                f"{MAX_EXPANSION_MEGABYTES} MB above its size. voxstate does not write such a file."
            )
        for member in archive.infolist():
            if _read_array_size(archive, member) > member.file_size:
                raise ValueError(f"{member.filename!r} has fewer bytes than its shape needs")


def _read_array_size(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """Return the size in bytes that the .npy header of `member` declares."""
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return math.prod(shape) * max(dtype.itemsize, 1)


def _get_memory_limit() -> int:
    """Return the machine's memory or the limit of `ulimit -v`, whichever is less, in bytes."""
    physical_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    address_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_limit == resource.RLIM_INFINITY:
        return physical_memory
    return min(physical_memory, address_limit)
