"""The workflow outside the checkout: on Slurm, as a Snakemake module, and installed."""

import os
import re
import shlex
import shutil
import sys
import sysconfig

import pytest

from helpers.audio_files import encode_tracks
from helpers.studies import (
    REPOSITORY_ROOT,
    SNAKEMAKE,
    Study,
    assert_predictions_close,
    find_code_blocks,
    read_recipe,
    run_command,
    write_rows,
)
from voxstate.workflow.study_plan import StudyPlan

pytestmark = pytest.mark.slow

FAST_POLLING_OPTIONS = shlex.split(
    "--slurm-status-command squeue --slurm-init-seconds-before-status-checks 2 "
    "--seconds-between-status-checks 2"
)


@pytest.fixture(scope="module")
def local_predictions(tmp_path_factory, corpus):
    study = Study(tmp_path_factory.mktemp("local"), corpus).merge_test_into_dev()
    study.run("predictions")
    return study.read_predictions()


def test_slurm_run_matches_local_run(study, tmp_path_factory):
    command_prefix = os.environ.get("VOXSTATE_SLURM")
    if not command_prefix:
        pytest.skip("VOXSTATE_SLURM is not set; see docs/development.md")
    # This system has fewer jobs. Each Slurm job starts Snakemake twice.
    study.settings["systems"] = {"default": {"vectors": ["kl"]}}
    local_study = study.merge_test_into_dev().copy_to(tmp_path_factory.mktemp("local") / "study")
    local_study.run("predictions")

    ((_, documented_command),) = find_code_blocks(read_recipe("A cluster"))
    options = documented_command.removeprefix("voxstate run study.yaml").split()
    command = study.prepare_command("predictions", *options, *FAST_POLLING_OPTIONS)
    # The manifest's labels change after jobs are queued. The jobs must keep the original plan.
    edited_rows = [row | {"severity": "1"} for row in study.rows[::-1]]
    write_rows(study.directory / "edited.csv", edited_rows)
    script = (
        "(timeout 120 sh -c 'until [ -e results/check.csv ]; do sleep 0.2; done' && "
        "mv edited.csv synthetic.csv) & "
        f"exec timeout -k 5 600 {shlex.join(command)}"
    )
    output = run_command(*shlex.split(command_prefix), "bash", "-c", script, cwd=study.directory)
    assert not (study.directory / "edited.csv").exists()
    assert output.count("submitted with SLURM jobid") >= 8
    assert_predictions_close(study.read_predictions(), local_study.read_predictions())


def test_resources_grow_with_input_size_and_attempt(corpus):
    def find_job(stage, **overrides):
        settings = {"manifest": str(corpus), "target": "severity", "run": ["clustered"]}
        jobs = StudyPlan(settings | overrides).graph.jobs.values()
        return next(job for job in jobs if job.stage == stage)

    default_estimate = find_job("t_matrix").resources
    large_estimate = find_job("t_matrix", ivector={"rank": 2000}).resources
    assert large_estimate.thread_count > default_estimate.thread_count
    assert large_estimate.get_memory_mb(1) > default_estimate.get_memory_mb(1)
    assert large_estimate.get_runtime_minutes(1) > default_estimate.get_runtime_minutes(1)
    assert default_estimate.get_memory_mb(2) > default_estimate.get_memory_mb(1)
    assert default_estimate.get_runtime_minutes(2) > default_estimate.get_runtime_minutes(1)
    assert find_job("dnn", gpu=True).needs_gpu
    assert not find_job("dnn").needs_gpu
    assert not find_job("gpr", gpu=True).needs_gpu
    assert find_job("dnn", gpu=True).wildcards != find_job("dnn").wildcards


def test_memory_estimate_ignores_video_file_size(study, speech):
    video_path = encode_tracks(study.directory / "a.mp4", [[(0, speech)]], "aac", video_seconds=3)
    os.truncate(video_path, 600_000_000)
    study.rows = [study.rows[0] | {"path": "a.mp4"}, *study.rows[1:]]
    output = study.run("check", "-n")
    assert max(map(int, re.findall(r"  resources: .*\bmem_mb=(\d+)", output))) < 1000


def test_local_run_limits_memory_and_gpus(study, monkeypatch):
    output = study.run("check", "--resources=mem_mb=900")
    assert re.search(r"Provided resources: gpu=\D+1\b.*mem_mb=\D*900", output)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")  # MiB
    output = study.run("check", seed=1, rate=8000)
    assert re.search(r"Provided resources: .*mem_mb=\D*1048\b", output)


def test_site_profile_overrides_built_in_profile(study, tmp_path):
    profile_directory = tmp_path / "config/snakemake/slurm"
    profile_directory.mkdir(parents=True)
    (profile_directory / "config.yaml").write_text("cores: 1\nconfig: [target=nothing]\n")
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path / "config")}
    command = study.prepare_command("-n", "--profile", "slurm")
    output = run_command(*command, cwd=study.directory, env=environment, ok=False)
    assert "no column 'nothing'" in output


def test_workflow_runs_as_snakemake_module(study, local_predictions):
    snakefile = str(REPOSITORY_ROOT / "Snakefile")
    (study.directory / "Snakefile").write_text(
        f"module voxstate:\n    snakefile: {snakefile!r}\n    config: config\n\n"
        "use rule * from voxstate as voxstate_*\n"
    )
    study.merge_test_into_dev()
    command = study.prepare_command("voxstate_predictions", launcher=(SNAKEMAKE, "--configfile"))
    run_command(*command, cwd=study.directory)
    assert_predictions_close(study.read_predictions(), local_predictions)


@pytest.mark.download
def test_installed_wheel_runs_study_and_predicts(study, local_predictions, tmp_path):
    """The new environment uses this one's libraries through a .pth file, but not its voxstate."""

    def run_module(*arguments):
        run_command(sys.executable, "-m", *arguments, cwd=tmp_path)

    python = tmp_path / "env/bin/python"
    voxstate = tmp_path / "env/bin/voxstate"
    run_module("build", "--wheel", "--outdir", tmp_path, REPOSITORY_ROOT)
    run_module("venv", "--without-pip", "env")
    run_module("pip", "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl"))
    (site_packages,) = tmp_path.glob("env/lib/*/site-packages")
    (site_packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    module_repr = run_command(python, "-c", "import voxstate; print(voxstate)", cwd=tmp_path)
    assert str(site_packages) in module_repr

    command = study.merge_test_into_dev().prepare_command(launcher=(voxstate, "run"))
    run_command(*command, cwd=study.directory)
    assert_predictions_close(study.read_predictions(), local_predictions)
    assert (site_packages / "voxstate/workflow/profiles/slurm/config.yaml").exists()
    model_directory = shutil.move(study.output_directory / "models/default", tmp_path / "moved")
    output = run_command(voxstate, "predict", model_directory, "audio/s01", cwd=study.directory)
    assert output.count(".wav,") == 4
