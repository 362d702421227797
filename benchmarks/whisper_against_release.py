"""Compare the CPU time of Whisper feature extraction with that of release 0.5.0.

    python benchmarks/whisper_against_release.py MANIFEST MINUTES

Each version runs the target `features` on MINUTES of sentences. The time includes validation and
loading the weights.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from harness import CsvRow, read_manifest, report_speedup, run_study, write_rows
from voxstate.audio.decoding import read_header_duration

RELEASE_COMMIT = "e8bc09a"
RELEASE_FEATURE_GLOB = "results/work/encoder/*.npz"
CURRENT_FEATURE_GLOB = "results/work/audio/**/encoder.npz"
COLUMNS = ["id", "path", "speaker", "prosodic"]
SETTINGS = {
    "manifest": "../manifest.csv",
    "target": "prosodic",
    "run": ["whisper"],
    "systems": {"whisper": {"vectors": ["encoder"]}},
}
TOLERANCE = 1e-3
MAX_MISMATCH_FRACTION = 0.01  # rounding can change the decoded token in a few recordings


def sample_rows(manifest_path: Path, minutes: float) -> list[CsvRow]:
    """Return random rows of `manifest_path` with up to `minutes` of audio in total."""
    rows = read_manifest(manifest_path)
    rows = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    cumulative_seconds = np.cumsum([read_header_duration(Path(row["path"])) or 0 for row in rows])
    row_count = np.searchsorted(cumulative_seconds, 60 * minutes)
    return [{column: row[column] for column in COLUMNS} for row in rows[:row_count]]


def extract_features(directory: Path, feature_glob: str) -> tuple[float, dict[str, np.ndarray]]:
    """Run in `directory`. Return the CPU seconds, and the vectors in `feature_glob` by id."""
    timing = run_study(directory, SETTINGS, "features", "--cores", "1")
    vector_by_id: dict[str, np.ndarray] = {}
    for path in directory.glob(feature_glob):
        with np.load(path) as arrays:
            # The versions name these two arrays differently.
            ids_key, matrix_key, *_ = (key for key in arrays if key != "tree")
            vector_by_id.update(zip(arrays[ids_key].tolist(), arrays[matrix_key], strict=True))
    return timing.cpu_seconds, vector_by_id


def run_benchmark(manifest_path: Path, minutes: float) -> int:
    """Compare the versions on `minutes` of audio from `manifest_path`; return the exit status."""
    rows = sample_rows(manifest_path, minutes)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_rows(directory / "manifest.csv", rows)
        archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT])
        subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
        with mock.patch.dict(os.environ, PYTHONPATH=str(directory / "workflow_scripts")):
            release_seconds, expected = extract_features(
                directory / "release", RELEASE_FEATURE_GLOB
            )
        current_seconds, actual = extract_features(directory / "current", CURRENT_FEATURE_GLOB)

    differences = np.array([abs(actual[row["id"]] - expected[row["id"]]).max() for row in rows])
    mismatch_count = np.count_nonzero(differences > TOLERANCE)
    print(f"{len(rows)} sentences: {current_seconds:.0f} CPU s; 0.5.0: {release_seconds:.0f} CPU s")
    print(
        f"{mismatch_count} differ by over {TOLERANCE}; "
        f"median of the per-sentence maxima: {np.median(differences):.0e}"
    )
    return report_speedup(
        "Whisper's features",
        release_seconds / current_seconds,
        min_speedup=1.3,
        is_accurate=bool(mismatch_count <= MAX_MISMATCH_FRACTION * len(rows)),
    )


if __name__ == "__main__":
    sys.exit(run_benchmark(Path(sys.argv[1]).absolute(), float(sys.argv[2])))
