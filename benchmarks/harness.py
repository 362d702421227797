"""Shared by the benchmarks: timing, running a study, and reading and reporting results."""

import csv
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from voxstate.io.writing import encode_csv
from voxstate.report.formatting import format_markdown_table
from voxstate.runtime.job_log import StageUsage, get_log_path, read_usage_by_stage

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
TABLE_PATTERN = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- end -->)", re.DOTALL)

type CsvRow = dict[str, str]


@dataclass
class Timing:
    """Elapsed time. CPU time is that of this process and its terminated children."""

    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0


@contextmanager
def measure_time(timing: Timing | None = None) -> Iterator[Timing]:
    """Yield `timing`, or a new Timing, and add the duration of the block to it on exit."""
    timing = timing or Timing()
    cpu_start = sum(os.times()[:4])
    wall_start = time.monotonic()
    yield timing
    timing.cpu_seconds += sum(os.times()[:4]) - cpu_start
    timing.wall_seconds += time.monotonic() - wall_start


def run_voxstate(directory: Path, *arguments: str | Path) -> Timing:
    """Time `voxstate` with `arguments` in `directory`. Exit with its error output if it fails."""
    command = [Path(sys.executable).with_name("voxstate"), *arguments]
    with measure_time() as timing:
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stderr)
    return timing


def run_study(directory: Path, settings: dict[str, Any], *arguments: str) -> Timing:
    """Write `settings` to study.yaml in `directory`, and time `voxstate run` with `arguments`."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "study.yaml").write_text(yaml.safe_dump(settings), encoding="utf-8")
    return run_voxstate(directory, "run", "study.yaml", *arguments)


def read_rows(path: Path) -> list[CsvRow]:
    """Return the rows of the CSV file at `path`."""
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_manifest(manifest_path: Path) -> list[CsvRow]:
    """Return the rows of `manifest_path`, with its directory prepended to the column `path`."""
    rows = read_rows(manifest_path)
    return [row | {"path": str(manifest_path.parent / row["path"])} for row in rows]


def write_rows(path: Path, rows: list[CsvRow]) -> None:
    """Write `rows` to `path` as CSV, with the columns of the first row."""
    columns = list(rows[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_csv(columns, [[row[column] for column in columns] for row in rows]))


def read_stage_usage(directory: Path) -> list[StageUsage]:
    """Return (stage, job count, CPU seconds, peak MB) per stage of the study in `directory`."""
    artifact_rows = read_rows(directory / "results" / "artifacts.csv")
    stage_by_path = {row["path"]: row["stage"] for row in artifact_rows}
    logs = [(stage, directory / get_log_path(path)) for path, stage in stage_by_path.items()]
    return read_usage_by_stage(logs)


def read_metric_row(directory: Path, system: str, metric: str, level: str = "recording") -> CsvRow:
    """Return the first metrics.csv row for `system`, `metric` and `level` in study `directory`.

    That is the row of the test split, or else of cross-validation.
    """
    return next(
        row
        for row in read_rows(directory / "results" / "metrics.csv")
        if (row["system"], row["metric"], row["level"]) == (system, metric, level)
    )


def update_docs_table(page_name: str, header: list[str], rows: list[list[str]]) -> None:
    """Print the table of `header` and `rows`, and replace the marked table in docs/`page_name`."""
    page_path = DOCS_DIRECTORY / page_name
    table = format_markdown_table(header, rows)
    page_text = TABLE_PATTERN.sub(table, page_path.read_text(encoding="utf-8"))
    page_path.write_text(page_text, encoding="utf-8")
    print(table)


def report_speedup(name: str, speedup: float, *, min_speedup: float, is_accurate: bool) -> int:
    """Print the result of benchmark `name`, and return its exit status.

    The status is 0 if `speedup` is at least `min_speedup` and `is_accurate` is true.
    """
    print(f"{name}: speedup {speedup:.2f} (required: {min_speedup:g}); accurate: {is_accurate}\n")
    return 0 if speedup >= min_speedup and is_accurate else 1
