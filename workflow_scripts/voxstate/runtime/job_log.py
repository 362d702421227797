"""The lines of a job's log that the workflow and the report read back."""

import re
import resource
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

FAILED = "FAILED"  # a log's first line; the cause follows
# An environment variable that is set when the workflow prints all causes at its end.
FAILURES_ARE_SUMMARIZED = "VOXSTATE_SUMMARIZES_FAILURES"
_USAGE_PATTERN = re.compile(r"^done: [\d.]+ s wall, ([\d.]+) s CPU, (\d+) MB peak$", re.MULTILINE)


class StageUsage(NamedTuple):
    """The resources that the jobs of one stage used."""

    stage: str
    job_count: int
    cpu_seconds: float
    peak_megabytes: float  # of the largest job


def get_log_path(artifact_path: str) -> str:
    """Return the log of `artifact_path`. The directory `logs` mirrors `work`."""
    output_directory, _, relative_path = f"/{artifact_path}".rpartition("/work/")
    return f"{output_directory}/logs/{relative_path.rpartition('.')[0]}.log"[1:]


def format_usage_line(wall_seconds: float) -> str:
    """Return a log line with `wall_seconds`, and this process's CPU time and peak memory."""
    if sys.platform == "linux":  # where getrusage would count the parent's memory too
        status = Path("/proc/self/status").read_text()
        peak_bytes = 1024 * int(status.split("VmHWM:")[1].split()[0])
    else:
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        f"done: {wall_seconds:.2f} s wall, {time.process_time():.2f} s CPU, "
        f"{peak_bytes / 1e6:.0f} MB peak"
    )


def read_usage_by_stage(logs: list[tuple[str, Path]]) -> list[StageUsage]:
    """Return each stage's usage, the slowest first. `logs` pairs a stage with a log's path."""
    matches_by_stage = defaultdict(list)
    for stage, log_path in logs:
        if match := _USAGE_PATTERN.search(_read_log(log_path)):
            matches_by_stage[stage].append(match)
    usages = [
        StageUsage(
            stage,
            job_count=len(matches),
            cpu_seconds=sum(float(match[1]) for match in matches),
            peak_megabytes=max(float(match[2]) for match in matches),
        )
        for stage, matches in matches_by_stage.items()
    ]
    return sorted(usages, key=lambda usage: -usage.cpu_seconds)


def read_failure(log_path: Path) -> str | None:
    """Return the cause of failure in `log_path`, or None if its job did not fail."""
    first_line, _, cause = _read_log(log_path).partition("\n")
    return cause if first_line == FAILED else None


def _read_log(log_path: Path) -> str:
    return log_path.read_text("utf-8", "replace") if log_path.is_file() else ""
