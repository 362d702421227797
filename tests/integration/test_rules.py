"""What the rules declare, as Snakemake itself reads them."""

import json
import os
import re
import shlex

import numpy as np
import pytest

import voxstate
from helpers.studies import (
    REPOSITORY_ROOT,
    SNAKEMAKE,
    Study,
    assert_predictions_close,
    run_command,
    write_rows,
)

pytestmark = pytest.mark.slow

ALL_RULES_SETTINGS = {
    "run": ["default", "clustered", "mine"],
    "confounds": ["age"],
    "features": {"table": "features.csv"},
    "systems": {"mine": {"vectors": ["table", "encoder"], "pooling": "kmeans", "models": ["svm"]}},
    "shards": {"recordings": 12},
    "trials": {"folds": 2, "split": "test", "thresholds": {"low": 45, "high": 55}},
}
MODULE_SNAKEFILE = f"""
module voxstate:
    snakefile: {str(REPOSITORY_ROOT / "Snakefile")!r}
    config: config

use rule * from voxstate as voxstate_*
"""
T_MATRIX_OVERRIDE = """
use rule ivector from voxstate as voxstate_ivector with:
    input:
        t_matrix="mine.npz",
        statistics=rules.voxstate_statistics.output,
"""
MODULE_LAUNCHER = (SNAKEMAKE, "--configfile")


def list_planned_jobs(study, *targets, **settings):
    """Return each job's inputs and command from a dry run, by its output."""
    command = study.prepare_command(*targets, "-n", "-p", "--forceall", **settings)
    output = run_command(*command, cwd=study.directory)
    jobs = {}
    for block in re.split(r"\n(?=(?:local)?rule \w+:\n)", output)[1:]:
        fields = dict(re.findall(r"^    (input|output): (.*)$", block, re.MULTILINE))
        shell_command = re.findall(r"^Shell command: (.*)", block, re.MULTILINE)
        if re.search(r"-[0-9a-f]{10}/", fields.get("output", "")):
            paths = fields.get("input", "").split(", ")
            inputs = [path for path in paths if "/current/" not in path]
            jobs[fields["output"]] = inputs, re.sub(r"\S+/current/\S+", "", *shell_command)
    return jobs


def remove_split_column(study):
    study.rows = [{key: row[key] for key in row if key != "split"} for row in study.rows]


def test_output_path_determines_inputs_and_command(study, rng):
    """Across many small changes, one path never stands for two different jobs."""
    pytest.importorskip("transformers")
    table = [{"id": row["id"], "f": rng.normal()} for row in study.rows]
    write_rows(study.directory / "features.csv", table)
    jobs_by_path = {}

    def count_new_paths(**settings):
        previous_count = len(jobs_by_path)
        previous_settings = dict(study.settings)
        targets = "all", "measures", "grosz", "cummins"
        for path, job in list_planned_jobs(
            study, *targets, **ALL_RULES_SETTINGS | settings
        ).items():
            assert jobs_by_path.setdefault(path, job) == job, path
        study.settings = previous_settings
        return len(jobs_by_path) - previous_count

    assert count_new_paths() > 300
    assert not count_new_paths()
    changes = [
        {"rate": 8000, "bad_audio": "skip", "copies": {"each": 1}},
        {"seed": 1, "confounds": ["sex"]},
        {"trim": {"margin": 0.1}, "evaluation": {"resamples": 300}},
        {
            "mfcc": {"filters": 20},
            "encoder": {"revision": "a"},
            "units": {"count": 7, "min_minutes": 0},
        },
        {"ubm": {"iterations": 4}, "encoder": {"layer_groups": 1}},
        {"windows": {"seconds": 1}, "gpu": True},
        {"ivector": {"iterations": 3}, "kl": {"relevance": 4}},
        {"standardize": {"clip": 2}, "clusters": {"dimensions": 5}},
        {"gpr": {"margin": 0.2}, "shards": {"recordings": 30}},
    ]
    assert all(count_new_paths(**change) for change in changes)
    os.utime(study.directory / "audio/s01/0.wav", (1e9, 1e9))
    assert count_new_paths()
    study.rows = [
        row | {"severity": 1} if index in (0, 5) else row for index, row in enumerate(study.rows)
    ]
    assert count_new_paths()
    source = "".join(path.read_text() for path in (REPOSITORY_ROOT / "rules").glob("*.smk"))
    declared_names = set(re.findall(r"(\w+\.(?:npz|json|csv))\",\n    log", source))
    assert {os.path.basename(path) for path in jobs_by_path} == declared_names - {"overview.npz"}


def test_paths_name_stage_folds_and_settings(study):
    paths = "\n".join(list_planned_jobs(study, run=["clustered"]))
    for pattern in (
        r"folds/dev-\w+/16khz-\w+/mfcc13-\w+/ubm4-\w+/ubm\.npz",
        r"folds/test-.*/ubm4-.*/t_matrix-rank12-.*/ivectors\.npz",
        r"folds/test-.*/ivector\+kl\+acoustic-standardize-balance-\w+/gpr6-\w+/pool\.npz",
        r"folds/dev-.*/borda-\w+/scores\.npz",
    ):
        assert re.search(pattern, paths)
    assert not study.output_directory.exists()


def test_artifact_requested_by_path_has_folds_as_keys(study):
    remove_split_column(study)
    (path,) = [path for path in list_planned_jobs(study, "metrics") if path.endswith("ubm.npz")]
    assert "/cv1-3-" in path
    study.run(path)
    assert np.load(study.directory / path)["cv2/means"].shape == (4, 39)
    assert not study.find_artifacts("kl")
    assert "No job matches the wildcards" in study.run(re.sub(r"ubm4-\w", "ubm5-0", path), ok=False)


def test_small_folds_share_jobs_and_unused_stages_have_none(study):
    remove_split_column(study)
    output = study.run("metrics", "-n", evaluation={}, units={})
    assert "/cv1-15-" in output
    assert "spectrogram" not in output
    assert int(re.search(r"^total +(\d+)", output, re.MULTILINE)[1]) <= 50


def test_overridden_t_matrix_reaches_ivectors_and_saved_model(study, rng):
    (study.directory / "Snakefile").write_text(MODULE_SNAKEFILE + T_MATRIX_OVERRIDE)
    t_matrix = rng.normal(0, 0.1, (3, 39, 2)).astype("f4")
    np.savez(study.directory / "mine.npz", matrix=t_matrix)
    # Without test labels, the saved model has the training set of the test fold.
    study.rows = [row | ({"severity": ""} if row["split"] == "test" else {}) for row in study.rows]
    command = study.prepare_command(
        "voxstate_predictions",
        "voxstate_models",
        launcher=MODULE_LAUNCHER,
        ubm={"components": 3},
        run=["mine"],
        systems={"mine": {"vectors": ["ivector"]}},
    )
    run_command(*command, cwd=study.directory)

    statistics, ivectors = (
        np.load(next(path for path in study.find_artifacts(name) if "/dev-" in str(path)))
        for name in ("statistics", "ivectors")
    )
    flat_matrix = t_matrix.reshape(-1, 2)
    precision = np.eye(2) + flat_matrix.T * statistics["counts"][0].repeat(39) @ flat_matrix
    expected = np.linalg.solve(precision, flat_matrix.T @ statistics["sums"][0].ravel())
    np.testing.assert_allclose(ivectors["matrix"][0], expected, atol=1e-3)
    assert not study.find_artifacts("t_matrix")
    model = voxstate.load_model(study.output_directory / "models/mine")
    (score,) = model.predict(study.directory / "audio/s01/0.wav")
    expected_scores = study.read_predictions("mine", id="s01_0")
    assert_predictions_close({"s01_0": score.prediction}, expected_scores, 1e-3)


def test_ubm_overridden_in_only_one_rule_is_refused(study):
    override = """
use rule statistics from voxstate as voxstate_statistics with:
    input:
        ubm="mine.npz",
        frames="mine.npz",
"""
    (study.directory / "Snakefile").write_text(MODULE_SNAKEFILE + override)
    (study.directory / "mine.npz").touch()
    command = study.prepare_command("voxstate_models", "-n", launcher=MODULE_LAUNCHER)
    assert "override it in each rule" in run_command(*command, cwd=study.directory, ok=False)


def make_table_study(directory, rng, **settings):
    study = Study(directory, manifest="m.csv", target="y", features={"columns": ["f"]}, **settings)
    study.rows = [{"speaker": value, "y": value, "f": value + rng.normal()} for value in range(12)]
    return study


def test_building_dag_changes_no_output_file(tmp_path, rng):
    study = make_table_study(tmp_path, rng, evaluation={"repeats": 1, "resamples": 100})
    study.run("models", "predictions")

    def get_mtimes():
        return {path: path.stat().st_mtime_ns for path in study.output_directory.rglob("*")}

    (study.output_directory / "work/checked").unlink()
    study.rows = [row | {"z": row["y"]} for row in study.rows]
    previous_mtimes = get_mtimes()
    for option in ("--dry-run", "--summary", "--dag"):
        study.run("models", "predictions", option, target="z")
    assert get_mtimes() == previous_mtimes


def test_placeholder_does_not_destroy_working_model(tmp_path, rng):
    study = make_table_study(tmp_path, rng, evaluation={"repeats": 1, "resamples": 100})
    study.run("models")
    model_directory = study.output_directory / "models/default"
    table_path = tmp_path / "m.csv"
    expected = voxstate.load_model(model_directory).predict(table_path)
    output = study.run("models", systems={"default": {"per_corpus": True}})
    assert "refusal" in json.loads((model_directory / "model.json").read_bytes())
    (backup_directory,) = model_directory.parent.glob("default.y.*")
    assert backup_directory.name in output
    assert voxstate.load_model(backup_directory).predict(table_path) == expected


def test_wide_sweep_fits_argument_limit(tmp_path, rng):
    systems = {"svm": {"models": ["svm"], "sweep": {"svm.epsilon": list(range(200))}}}
    directory = tmp_path.joinpath(*["long" * 50] * 3)
    study = make_table_study(directory, rng, run=["svm"], systems=systems)
    jobs = list_planned_jobs(study, "metrics", out=str(study.output_directory))
    commands = [command for _, command in jobs.values() if "VOXSTATE_STEP" in command]
    longest_argument = max(len(word) for command in commands for word in shlex.split(command))
    assert max(map(len, commands)) > 2**17 > longest_argument
