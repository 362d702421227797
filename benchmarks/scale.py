"""Measure time and memory on large corpora of perturbed audio. Their accuracy is meaningless.

    python benchmarks/scale.py MANIFEST SIZE

SIZE is the number of speed-perturbed versions of each recording, or `long` for fifty recordings
of 25 minutes. The audio and the results go to scratch/scale-SIZE. Ensembles are small, because
all members take about the same time and memory.
"""

import contextlib
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from harness import CsvRow, read_manifest, read_rows, read_stage_usage, run_study, write_rows
from voxstate.audio.reading import read_audio

SAMPLE_RATE = 16000
LONG_FILE_COUNT = 50
LONG_FILE_SECONDS = 25 * 60
BASE_SETTINGS = {
    "manifest": "manifest.csv",
    "target": "age",
    "person_pattern": ".+",
    "gpr": {"members": 2},
    "dnn": {"members": 1},
    "systems": {"rbf_svm": {"models": ["svm"], "svm": {"kernel": "rbf", "c": [1]}}},
}


def write_perturbed_corpus(rows: list[CsvRow], directory: Path, version_count: int) -> list[CsvRow]:
    """Write `version_count` versions of each of `rows` to `directory`, and return their rows.

    Each version counts as another speaker: the sample rate in its header changes speed and pitch.
    """
    output_rows = []
    for row in rows:
        samples = read_audio(Path(row["path"]), SAMPLE_RATE).samples
        split = row["split"].replace("dev", "train")
        for index in range(version_count):
            file_name = f"{row['id']}_{index}.wav"
            header_rate = round(SAMPLE_RATE * 1.05 ** (index - (version_count - 1) / 2))
            soundfile.write(directory / file_name, samples, header_rate)
            speaker = f"{row['speaker']}_{index}"
            output_rows.append(
                {"path": file_name, "speaker": speaker, "split": split, "age": row["age"]}
            )
    return output_rows


def write_long_corpus(rows: list[CsvRow], directory: Path) -> list[CsvRow]:
    """Write a long recording for every fifth speaker in `rows` to `directory`; return the rows."""
    rows_by_speaker = defaultdict(list)
    for row in rows:
        rows_by_speaker[row["speaker"]].append(row)
    rng = np.random.default_rng(0)
    output_rows = []
    for index, speaker in enumerate(list(rows_by_speaker)[::5][:LONG_FILE_COUNT]):
        speaker_rows = rows_by_speaker[speaker]
        sentences = [read_audio(Path(row["path"]), SAMPLE_RATE).samples for row in speaker_rows]
        sentence_indices = rng.integers(len(sentences), size=LONG_FILE_SECONDS)
        samples = np.concatenate([sentences[sentence_index] for sentence_index in sentence_indices])
        file_name = f"{index}.wav"
        sample_count = LONG_FILE_SECONDS * SAMPLE_RATE
        soundfile.write(directory / file_name, samples[:sample_count], SAMPLE_RATE)
        split = "test" if index % 2 else "train"
        output_rows.append(
            {"path": file_name, "speaker": speaker, "split": split, "age": speaker_rows[0]["age"]}
        )
    return output_rows


def remove_rejected_rows(directory: Path, settings: dict[str, Any]) -> None:
    """Remove the rows that `check` rejects under `settings` from the manifest in `directory`.

    It correctly detects some perturbed versions of the shortest recordings as duplicates.
    """
    with contextlib.suppress(SystemExit):
        run_study(directory, settings, "check")
    check_rows = read_rows(directory / "results" / "check.csv")
    rejected_ids = {row["id"] for row in check_rows if row["problem"]}
    rows = read_rows(directory / "manifest.csv")
    write_rows(directory / "manifest.csv", [row for row in rows if row["path"] not in rejected_ids])


def run_benchmark(manifest_path: Path, size: str) -> None:
    """Build the corpus of `size` from `manifest_path`, run it, and print each stage's usage."""
    directory = Path("scratch", f"scale-{size}")
    if not (directory / "manifest.csv").exists():
        directory.mkdir(parents=True, exist_ok=True)
        source_rows = read_manifest(manifest_path)
        if size == "long":
            rows = write_long_corpus(source_rows, directory)
        else:
            rows = write_perturbed_corpus(source_rows, directory, int(size))
        write_rows(directory / "manifest.csv", rows)

    extra_systems = ["cummins_ivector"] if size == "long" else ["clustered", "rbf_svm"]
    settings = BASE_SETTINGS | {"run": ["default", *extra_systems]}
    remove_rejected_rows(directory, settings)
    run_study(directory, settings, "all")
    run_study(directory, settings, "clean")
    dry_run_timing = run_study(directory, settings, "all", "-n")
    print(f"A dry run with nothing stale takes {dry_run_timing.wall_seconds:.1f} s")

    total_seconds = 0.0
    for stage, job_count, cpu_seconds, peak_mb in read_stage_usage(directory):
        print(f"{stage:18} {job_count:4} jobs {cpu_seconds:7.0f} CPU s {peak_mb:6.0f} MB peak")
        total_seconds += cpu_seconds
    print(f"All jobs: {total_seconds:.0f} CPU s")


if __name__ == "__main__":
    run_benchmark(Path(sys.argv[1]), sys.argv[2])
