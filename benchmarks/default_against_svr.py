"""Compare the CPU time of `default` and `compare_svr` from scratch to `metrics`, with Snakemake's.

python benchmarks/default_against_svr.py MANIFEST
"""

import sys
import tempfile
from pathlib import Path

from harness import read_metric_row, report_speedup, run_study


def run_benchmark(manifest_path: Path) -> int:
    """Compare the systems on column `prosodic` of `manifest_path`, and return the exit status."""
    cpu_seconds = {}
    correlations = {}
    for system in ("default", "compare_svr"):
        settings = {"manifest": str(manifest_path), "target": "prosodic", "run": [system]}
        with tempfile.TemporaryDirectory() as directory_name:
            directory = Path(directory_name)
            timing = run_study(directory, settings, "metrics", "--cores", "1")
            correlations[system] = float(read_metric_row(directory, system, "pearson")["value"])
        cpu_seconds[system] = timing.cpu_seconds
        print(f"{system}: {cpu_seconds[system]:.0f} CPU s; Pearson {correlations[system]:.3f}")
    return report_speedup(
        "default",
        cpu_seconds["compare_svr"] / cpu_seconds["default"],
        min_speedup=2,
        is_accurate=correlations["default"] >= correlations["compare_svr"],
    )


if __name__ == "__main__":
    sys.exit(run_benchmark(Path(sys.argv[1]).absolute()))
