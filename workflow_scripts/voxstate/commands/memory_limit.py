"""The memory available to a local run: the smallest of the machine, cgroup and Slurm limits."""

import os
from collections.abc import Mapping
from pathlib import Path

import psutil

BYTES_PER_MB = 10**6  # Snakemake's unit
BYTES_PER_MIB = 2**20  # Slurm's unit


def get_memory_limit_mb() -> int:
    """Return the memory that this process and its children may use, in MB."""
    limits = [
        psutil.virtual_memory().total,
        read_cgroup_limit(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")),
        get_slurm_limit(os.environ),
    ]
    return min(limit for limit in limits if limit is not None) // BYTES_PER_MB


def get_slurm_limit(environment: Mapping[str, str]) -> int | None:
    """Return the bytes that Slurm allocated on this node according to `environment`, or None."""
    if node_mib := _parse_limit(environment.get("SLURM_MEM_PER_NODE", "")):
        return node_mib * BYTES_PER_MIB
    if cpu_mib := _parse_limit(environment.get("SLURM_MEM_PER_CPU", "")):
        # The shell that `salloc` starts has no SLURM_CPUS_ON_NODE.
        cpu_count = (
            _parse_limit(environment.get("SLURM_CPUS_ON_NODE", ""))
            or _parse_limit(environment.get("SLURM_CPUS_PER_TASK", ""))
            or 1
        )
        return cpu_mib * cpu_count * BYTES_PER_MIB
    return None


def read_cgroup_limit(membership_path: Path, mount_directory: Path) -> int | None:
    """Return the smallest memory limit of a process's cgroup and its ancestors in bytes, or None.

    `membership_path` is the process's /proc/PID/cgroup, and `mount_directory` is where cgroups
    are mounted. Slurm sets its limit on an ancestor, and a container's limit is on the root.
    """
    limit_paths = []
    for line in _read_optional_file(membership_path).splitlines():
        _, controllers, cgroup_name = line.split(":", 2)
        cgroup = Path(cgroup_name.lstrip("/"))
        for directory in (cgroup, *cgroup.parents):
            if not controllers:  # cgroup v2
                limit_paths.append(mount_directory / directory / "memory.max")
            elif "memory" in controllers.split(","):  # cgroup v1
                limit_paths.append(mount_directory / "memory" / directory / "memory.limit_in_bytes")
    limits = (_parse_limit(_read_optional_file(path)) for path in limit_paths)
    return min((limit for limit in limits if limit is not None), default=None)


def _parse_limit(text: str) -> int | None:
    """Return None for "", a cgroup's "max" and Slurm's "0", which all mean no limit."""
    try:
        return int(text) or None
    except ValueError:
        return None


def _read_optional_file(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
