import os
import shlex
import shutil
from pathlib import Path

import pytest
from snakemake.cli import get_argument_parser

from helpers.studies import REPOSITORY_ROOT, VOXSTATE, run_command
from voxstate.commands import run
from voxstate.core.errors import InputError

MACHINE_MB = 64_000


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch, tmp_path):
    monkeypatch.setattr(run, "get_memory_limit_mb", lambda: MACHINE_MB)
    monkeypatch.delenv("SNAKEMAKE_PROFILE", raising=False)
    monkeypatch.chdir(tmp_path)


def parse_with_snakemake(options):
    """Return what Snakemake's own parser makes of `voxstate run study.yaml OPTIONS`."""
    arguments = run.build_snakemake_arguments(Path("study.yaml"), shlex.split(options))
    return get_argument_parser().parse_args(arguments)


def parse_limits(options):
    resources = parse_with_snakemake(options).resources
    return {name: resource.value for name, resource in resources.items()}


@pytest.mark.parametrize(
    "options",
    [
        "--resources mem_mb=8000",
        "--resources=mem_mb=8000",
        "--res mem_mb=8000",
        "--res=mem_mb=8000",
        "--resou mem_mb=8000",
        "--resourc=mem_mb=8000",
        "--resources mem=8GB",
        "--resources mem_mb=1 --resources mem_mb=8000",
        "--resources mem_mb=8000 --resources gpu=1",
        "metrics -n --resources=mem_mb=8000 --cores 2",
        "--resources=mem_mb=8000 -- metrics",
    ],
)
def test_memory_option_overrides_default_limit(options):
    assert (
        parse_limits(options) == parse_limits("--resources gpu=1 mem_mb=8000") != parse_limits("")
    )


def test_memory_option_in_mebibytes_overrides_default_limit():
    assert parse_limits("--resources mem_mib=8000") != parse_limits("")


@pytest.mark.parametrize(
    "options",
    ["", "--executor local", "--profile none", "--default-resources mem_mb=5 gpu=2", "-- metrics"],
)
def test_local_run_gets_default_limits(options):
    assert parse_limits(options) == {"mem_mb": MACHINE_MB, "gpu": 1}


def test_similar_resource_names_keep_default_limits():
    limits = parse_limits("--resources members=2 gpu_slots=3")
    assert limits == {"mem_mb": MACHINE_MB, "gpu": 1, "members": 2, "gpu_slots": 3}


def test_gpu_option_overrides_default_limit():
    assert parse_limits("--resources=gpu=0") == {"mem_mb": MACHINE_MB, "gpu": 0}


@pytest.mark.parametrize(
    "options", ["--profile slurm", "--profile=slurm", "--executor=touch", "-e touch", "-etouch"]
)
def test_profile_or_executor_disables_local_defaults(options):
    parsed_options = parse_with_snakemake(options)
    assert not parsed_options.resources
    assert parsed_options.cores is None


def test_profile_in_environment_disables_local_defaults(monkeypatch):
    monkeypatch.setenv("SNAKEMAKE_PROFILE", "site")
    assert parse_limits("") == {}
    assert parse_limits("--profile none") == {"mem_mb": MACHINE_MB, "gpu": 1}


def test_profiles_keep_order_and_resolve_to_built_in_directory():
    profiles = parse_with_snakemake("--profile slurm --profile site").profile
    assert profiles == [str(REPOSITORY_ROOT / "profiles/slurm"), "site"]


def test_cores_and_jobs_options_override_default_core_count():
    assert parse_with_snakemake("--cores 37").cores == 37
    assert parse_with_snakemake("-j37").cores is None


@pytest.mark.parametrize(
    ("options", "expected_targets"),
    [
        ("metrics models", ["metrics", "models"]),
        ("--resources=mem_mb=8000 metrics", ["metrics"]),
        ("--config seed=1 -- metrics", ["metrics"]),
        ("results/metrics.csv", ["check", "results/metrics.csv"]),
    ],
)
def test_targets_reach_snakemake(options, expected_targets):
    assert parse_with_snakemake(options).targets == expected_targets


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("reprot", "Unknown target 'reprot'. Did you mean 'report'"),
        ("--resources mem_mb=8000 metrics", "Put the target 'metrics' right after"),
    ],
)
def test_misspelled_or_misplaced_target_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        parse_with_snakemake(options)


def test_working_directory_check_creates_nothing(tmp_path):
    run.check_working_directory(tmp_path / "missing")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("read_only_name", "options"),
    [(".", []), (".snakemake", []), ("other", ["--directory", "other"])],
)
def test_read_only_working_directory_is_reported(tmp_path, read_only_name, options):
    prefix = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root ignores permissions, and setpriv is not installed")
        # Without this capability, permission bits apply to root too.
        prefix = ["setpriv", "--inh-caps=-dac_override", "--bounding-set=-dac_override"]
    (tmp_path / "study.yaml").write_text("manifest: m.csv\ntarget: y\n")
    read_only_directory = tmp_path / read_only_name
    read_only_directory.mkdir(exist_ok=True)
    read_only_directory.chmod(0o555)
    try:
        command = [*prefix, VOXSTATE, "run", "study.yaml", *options]
        output = run_command(*command, cwd=tmp_path, ok=False)
    finally:
        read_only_directory.chmod(0o755)
    assert f"Cannot write to '{read_only_directory}': Permission denied" in output
