"""Helpers that run the real workflow on a small study, and read its outputs."""

import csv
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import yaml

REPOSITORY_ROOT = Path(__file__).parents[2]
VOXSTATE = str(Path(sys.executable).with_name("voxstate"))
SNAKEMAKE = str(Path(sys.executable).with_name("snakemake"))
TINY_SETTINGS = {
    "manifest": "synthetic.csv",
    "target": "severity",
    "ubm": {"components": 4, "iterations": 3},
    "ivector": {"rank": 12, "iterations": 2},
    "units": {"count": 6, "min_minutes": 0},
    "gpr": {"members": 6},
    "dnn": {"members": 1, "test_members": 1, "layers": [16], "learning_rate": 0.003},
    "evaluation": {"resamples": 200, "repeats": 1, "folds": 3},
}


def read_rows(path):
    """Return the rows of the CSV file at `path` as dicts."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    """Write the dicts in `rows` to `path` as CSV, with the columns of the first row."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def run_command(*command, cwd, ok=True, **options):
    """Run `command` in `cwd`, and return its standard output followed by its standard error.

    Assert that it succeeds if `ok` and fails otherwise, and that it prints no traceback.
    `options` are passed to `subprocess.run`.
    """
    process = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, **options
    )
    output = process.stdout + process.stderr
    assert (process.returncode == 0) == ok, output[-6000:]
    assert "Traceback" not in output, output[-6000:]
    return output


def run_script(script, directory):
    """Run the bash `script` in `directory`, with this environment's commands on PATH."""
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return run_command("bash", "-ec", script, cwd=directory, env=os.environ | {"PATH": search_path})


def find_code_blocks(text):
    """Return (language, content) for each fenced code block in the Markdown `text`."""
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def read_recipe(title):
    """Return the section of docs/recipes.md under the heading `title`."""
    page_text = (REPOSITORY_ROOT / "docs/recipes.md").read_text()
    return page_text.split(f"## {title}\n")[1].split("\n## ")[0]


def assert_predictions_close(actual, expected, tolerance=1e-4):
    """Assert that dicts `actual` and `expected` have equal ids, and values within `tolerance`."""
    assert actual
    assert list(actual) == list(expected)
    np.testing.assert_allclose(
        list(actual.values()), list(expected.values()), atol=tolerance, rtol=0
    )


def get_artifact_type(path):
    """Return the stem of `path`, or its cache key's label if several stages share that stem."""
    if path.stem not in ("frames", "vectors", "pool", "fitted"):
        return path.stem
    cache_key = next(part for part in path.parts[-2::-1] if not part.startswith("batch-"))
    return re.match("[a-z]+", cache_key)[0]


class Study:
    """A study in `directory`, whose study file is written from `settings` before each run.

    If `corpus` is the path of a manifest, its directory is copied, and TINY_SETTINGS apply.
    """

    def __init__(self, directory, corpus=None, **settings):
        self.directory = directory
        self.output_directory = directory / "results"
        self.settings = (TINY_SETTINGS if corpus else {}) | settings
        directory.mkdir(parents=True, exist_ok=True)
        if corpus:
            shutil.copytree(corpus.parent, directory, dirs_exist_ok=True)

    def copy_to(self, directory):
        """Return a copy in `directory`, with the results and without Snakemake's metadata."""
        shutil.copytree(self.directory, directory, ignore=shutil.ignore_patterns(".snakemake"))
        return Study(directory, **self.settings)

    @property
    def rows(self):
        """The rows of the manifest. Assigning to this property rewrites the file."""
        return read_rows(self.directory / self.settings["manifest"])

    @rows.setter
    def rows(self, rows):
        write_rows(self.directory / self.settings["manifest"], rows)

    def merge_test_into_dev(self):
        """Move the test rows to dev, which leaves one fold instead of two. Return self."""
        self.rows = [row | {"split": row["split"].replace("test", "dev")} for row in self.rows]
        return self

    def prepare_command(self, *arguments, launcher=(VOXSTATE, "run"), **settings):
        """Add `settings`, write the study file, and return `launcher`'s command for `arguments`."""
        self.settings = self.settings | settings
        (self.directory / "study.yaml").write_text(yaml.safe_dump(self.settings, sort_keys=False))
        return [*launcher, "study.yaml", "--cores", "2", "--latency-wait", "3", *arguments]

    def run(self, *arguments, ok=True, **settings):
        """Add `settings`, run with `arguments`, and return the output. See run_command for `ok`."""
        return run_command(*self.prepare_command(*arguments, **settings), cwd=self.directory, ok=ok)

    def get_artifact_mtimes(self):
        """Return the mtime of each artifact by path. Locks and sentinels are not artifacts."""
        return {
            path: path.stat().st_mtime_ns
            for path in self.output_directory.glob("work/*/**/*.*")
            if path.suffix in (".npz", ".json") and "current" not in path.parts
        }

    def find_artifacts(self, artifact_type):
        """Return the paths of the artifacts of `artifact_type`. Some artifact must exist."""
        paths = self.get_artifact_mtimes()
        assert paths
        return [path for path in paths if get_artifact_type(path) == artifact_type]

    def run_and_count_artifacts(self, *arguments, **settings):
        """Run with `arguments` and `settings`, and count the written artifacts by type."""
        previous_mtimes = self.get_artifact_mtimes()
        self.run(*arguments, **settings)
        return Counter(
            get_artifact_type(path)
            for path, mtime in self.get_artifact_mtimes().items()
            if previous_mtimes.get(path) != mtime
        )

    @staticmethod
    def copy_workflow(directory):
        """Copy the workflow's source to `directory`, so a test can edit it. Return `directory`."""
        for name in ("rules", "envs", "profiles", "workflow_scripts"):
            shutil.copytree(REPOSITORY_ROOT / name, directory / name)
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(REPOSITORY_ROOT / name, directory)
        return directory

    def read_table(self, name, **filters):
        """Return the rows of the output table `name` whose columns equal `filters`."""
        rows = read_rows(self.output_directory / name)
        return [row for row in rows if all(row[key] == value for key, value in filters.items())]

    def read_predictions(self, system="default", column="prediction", **filters):
        """Return `column` of the predictions of `system` by id, for rows that match `filters`."""
        rows = self.read_table(f"predictions/{system}.csv", **filters)
        return {row["id"]: float(row[column]) for row in rows}

    def read_metric(self, system, metric, split="test"):
        """Return the recording-level `metric` of `system` on `split`."""
        (row,) = self.read_table(
            "metrics.csv", system=system, metric=metric, split=split, level="recording"
        )
        return float(row["value"])
