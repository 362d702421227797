import pytest

from voxstate.commands import memory_limit
from voxstate.commands.memory_limit import get_memory_limit_mb, get_slurm_limit, read_cgroup_limit

MIB = 2**20


@pytest.mark.parametrize(
    ("environment", "expected_bytes"),
    [
        ({}, None),
        ({"SLURM_MEM_PER_NODE": "4096"}, 4096 * MIB),
        ({"SLURM_MEM_PER_NODE": "0"}, None),
        ({"SLURM_MEM_PER_NODE": "invalid"}, None),
        ({"SLURM_MEM_PER_CPU": "500"}, 500 * MIB),
        ({"SLURM_MEM_PER_CPU": "500", "SLURM_CPUS_PER_TASK": "2"}, 1000 * MIB),
        (
            {"SLURM_MEM_PER_CPU": "500", "SLURM_CPUS_PER_TASK": "2", "SLURM_CPUS_ON_NODE": "4"},
            2000 * MIB,
        ),
    ],
)
def test_get_slurm_limit(environment, expected_bytes):
    assert get_slurm_limit(environment) == expected_bytes


@pytest.mark.parametrize(
    ("membership", "limit_files", "expected_bytes"),
    [
        pytest.param("0::/", {"memory.max": 700}, 700, id="container"),
        pytest.param("0::/", {"memory.max": "max"}, None, id="unlimited"),
        pytest.param("0::/job", {"memory.max": 700, "job/memory.max": 300}, 300, id="process"),
        pytest.param(
            "0::/job/step",
            {"job/memory.max": 500, "job/step/memory.max": "max", "sibling/memory.max": 1},
            500,
            id="ancestor",
        ),
        pytest.param(
            "5:cpu,cpuacct:/sibling\n4:memory:/job\n0::/",
            {"memory/job/memory.limit_in_bytes": 400, "memory/sibling/memory.limit_in_bytes": 1},
            400,
            id="v1",
        ),
        pytest.param(
            "4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 600}, 600, id="v1-container"
        ),
    ],
)
def test_read_cgroup_limit(tmp_path, membership, limit_files, expected_bytes):
    (tmp_path / "membership").write_text(f"{membership}\n")
    for name, limit in limit_files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    assert read_cgroup_limit(tmp_path / "membership", tmp_path) == expected_bytes


def test_read_cgroup_limit_without_cgroups(tmp_path):
    assert read_cgroup_limit(tmp_path / "missing", tmp_path) is None


@pytest.mark.parametrize(("cgroup_bytes", "expected_mb"), [(None, 104), (50_000_000, 50)])
def test_get_memory_limit_mb_returns_smallest_limit(monkeypatch, cgroup_bytes, expected_mb):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    monkeypatch.setattr(memory_limit, "read_cgroup_limit", lambda *_: cgroup_bytes)
    assert get_memory_limit_mb() == expected_mb
