"""Runs that are killed, interrupted, concurrent or out of disk space, or whose inputs change."""

import contextlib
import errno
import fcntl
import os
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from helpers.studies import (
    VOXSTATE,
    Study,
    assert_predictions_close,
    get_artifact_type,
    run_command,
)
from voxstate.runtime.job_log import FAILED, get_log_path
from voxstate.workflow.locking import acquire_output_lock

pytestmark = pytest.mark.slow

KILL_COUNT = int(os.environ.get("VOXSTATE_KILLS", 3))
NO_AUGMENTATION = {"copies": {"each": 0}}  # augmentation only adds jobs of the same rules


@pytest.fixture
def study(tmp_path, corpus):
    return Study(tmp_path, corpus, **NO_AUGMENTATION)


@pytest.fixture(scope="module")
def completed_study(tmp_path_factory, corpus):
    study = Study(tmp_path_factory.mktemp("completed"), corpus, **NO_AUGMENTATION)
    study.merge_test_into_dev().run("predictions")
    return study


def get_child_pids(pid):
    """Return the direct children of process `pid`, the newest of each thread last."""
    paths = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in paths for child in path.read_text().split()]


def kill_job(process):
    """Wait for a child of `process` and kill it, unless `process` exits first."""
    while process.poll() is None:
        if child_pids := get_child_pids(process.pid):
            os.kill(child_pids[-1], signal.SIGKILL)
            return
        time.sleep(0.01)


def get_array_file_sizes(study):
    """Return (artifact type, bytes) for the .npz artifacts of `study`."""
    paths = (path for path in study.get_artifact_mtimes() if path.suffix == ".npz")
    return {(get_artifact_type(path), path.stat().st_size) for path in paths}


def test_killed_run_leaves_no_process_or_socket(study, tmp_path_factory):
    temporary_directory = tmp_path_factory.mktemp("t")  # socket paths have a length limit
    with subprocess.Popen(
        study.prepare_command("predictions"),
        cwd=study.directory,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
    ) as process:
        forked_jobs = []
        while not forked_jobs:
            assert process.poll() is None
            children = psutil.Process(process.pid).children(recursive=True)
            with contextlib.suppress(psutil.NoSuchProcess):
                forked_jobs = [child for child in children if "--serve" in child.parent().cmdline()]
        assert list(temporary_directory.glob("voxstate-*"))
        process.kill()
    _, survivors = psutil.wait_procs(children, timeout=20)
    assert [child for child in survivors if child.status() != psutil.STATUS_ZOMBIE] == []
    assert not list(temporary_directory.glob("voxstate-*"))


@pytest.mark.parametrize("seed", range(KILL_COUNT))
def test_random_kill_loses_no_finished_artifacts(study, completed_study, seed):
    command = study.merge_test_into_dev().prepare_command("predictions")
    process = subprocess.Popen(
        command, cwd=study.directory, stderr=subprocess.DEVNULL, start_new_session=True
    )
    total_count = len(completed_study.get_artifact_mtimes())
    count_before_kill = random.Random(seed).randrange(1, total_count - 2)
    while len(study.get_artifact_mtimes()) < count_before_kill:
        assert process.poll() is None
        time.sleep(0.01)
    time.sleep(random.Random(seed).uniform(0, 0.2))
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        match ["launcher", "process group", "job"][seed % 3]:
            case "launcher":
                os.kill(process.pid, signal.SIGKILL)
            case "process group":
                os.killpg(process.pid, signal.SIGKILL)
            case "job":
                kill_job(process)
    process.wait()

    mtimes_before = study.get_artifact_mtimes()
    study.run("predictions")
    assert_predictions_close(study.read_predictions(), completed_study.read_predictions(), 0)
    mtimes_after = study.get_artifact_mtimes()
    # Only the jobs that were running, at most one per core, may be repeated.
    assert sum(mtimes_after[path] != mtime for path, mtime in mtimes_before.items()) <= 2


def test_failed_write_leaves_no_partial_artifact(study, completed_study):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    command = study.merge_test_into_dev().prepare_command("predictions")
    output = run_command(*command, cwd=study.directory, ok=False, preexec_fn=limit_file_size)
    assert re.search(r"Step \w+ failed: \[Errno 27\] File too large", output)

    # The scheduler decides which jobs start first, and a step's smaller jobs may succeed.
    log_paths = study.output_directory.glob("logs/**/*.log")
    failure_logs = {path for path in log_paths if path.read_text().startswith(FAILED)}
    artifact_logs = {Path(get_log_path(str(path))) for path in study.get_artifact_mtimes()}
    assert failure_logs
    assert failure_logs.isdisjoint(artifact_logs)
    assert get_array_file_sizes(study) < get_array_file_sizes(completed_study)
    study.run("predictions")
    assert_predictions_close(study.read_predictions(), completed_study.read_predictions(), 0)


def test_failed_job_reports_cause(completed_study, tmp_path):
    study = completed_study.copy_to(tmp_path / "copy")
    output = study.run("ivectors", ok=False, ivector={"rank": 500})
    assert "ivector.rank is 500, but a supervector has only" in output


def test_concurrent_run_on_same_output_directory_is_rejected(study, completed_study):
    command = study.merge_test_into_dev().prepare_command("predictions")
    with subprocess.Popen(command, cwd=study.directory, stderr=subprocess.DEVNULL) as first_run:
        while not study.get_artifact_mtimes():
            assert first_run.poll() is None
            time.sleep(0.05)
        first_run.send_signal(signal.SIGSTOP)
        try:
            assert "Another run is writing to 'results'" in study.run("predictions", ok=False)
        finally:
            first_run.send_signal(signal.SIGCONT)
    assert first_run.returncode == 0
    assert_predictions_close(study.read_predictions(), completed_study.read_predictions(), 0)


def test_acquire_output_lock_warns_without_lock_support(tmp_path, monkeypatch, capsys):
    def raise_no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", raise_no_locks)
    monkeypatch.setattr(os, "environ", {})
    acquire_output_lock(str(tmp_path))
    assert "Start no second run" in capsys.readouterr().err


@pytest.mark.parametrize("has_audio", [True, False])
def test_reordering_manifest_during_run_mismatches_no_rows(study, completed_study, rng, has_audio):
    study.merge_test_into_dev()
    if not has_audio:
        rows = [{"f": rng.normal()} | row for row in study.rows]
        for row in rows:
            del row["id"], row["path"]
        study.rows = rows
        study.settings["features"] = {"columns": ["f"]}
    command = study.prepare_command("predictions")
    with subprocess.Popen(
        command, cwd=study.directory, stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("Job stats"))
        process.send_signal(signal.SIGSTOP)
        study.rows = study.rows[::-1]
        process.send_signal(signal.SIGCONT)
        output = process.stderr.read()
    if has_audio:
        assert study.read_predictions() == completed_study.read_predictions()
    else:
        assert process.returncode
        assert "synthetic.csv has changed since this run started" in output


def test_interrupted_run_prints_hint_and_resumes(study, completed_study):
    with subprocess.Popen(
        study.merge_test_into_dev().prepare_command("predictions"),
        cwd=study.directory,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        next(line for line in process.stderr if "The check passed" in line)
        os.killpg(process.pid, signal.SIGINT)
        output = process.stderr.read()
    assert process.returncode
    assert "Traceback" not in output
    assert output.endswith("Interrupted. Run the same command to resume.\n")
    study.run("predictions")
    assert_predictions_close(study.read_predictions(), completed_study.read_predictions(), 0)


def test_augmentation_sampling_is_independent_of_audio_directory_name(study):
    """Without an id column, ids are paths, and they seed the sampling of augmentations."""
    study.settings["copies"] = {"each": 1, "recordings": 40}  # of 48 training recordings
    rows = study.merge_test_into_dev().rows
    for row in rows:
        del row["id"]
    (study.directory / "moved").symlink_to("audio")
    clean_scores = {}
    augmented_metrics = {}
    for name in ("audio", "moved"):
        study.rows = [row | {"path": row["path"].replace("audio", name)} for row in rows]
        study.run("metrics")
        clean_scores[name] = list(study.read_predictions().values())
        robustness_rows = study.read_table(
            "elsewhere.csv", system="default", audio="copy", metric="rmse"
        )
        augmented_metrics[name] = {row["change"]: float(row["value"]) for row in robustness_rows}
    assert augmented_metrics["audio"]
    assert augmented_metrics["moved"] == pytest.approx(augmented_metrics["audio"], abs=1e-3)
    assert clean_scores["moved"] == pytest.approx(clean_scores["audio"], abs=1e-3)


def test_stale_validation_sentinel_skips_no_jobs(completed_study, tmp_path):
    """It is stale after a kill right after validation, or after validating other settings."""
    study = completed_study.copy_to(tmp_path / "copy")
    study.run("check", bad_audio="skip", seed=1)
    os.utime(study.output_directory / "work/checked", (1, 1))
    assert study.run_and_count_artifacts("predictions")["multikernel"] == 1
    study.run("check", bad_audio="refuse", seed=2)
    (ubm_path,) = re.findall(r"output: (\S+/ubm.npz)", study.run("ubm", "-n"))
    run_command(VOXSTATE, "run", "study.yaml", ubm_path, cwd=study.directory)
    assert (study.directory / ubm_path).exists()
