"""Evaluate systems on the benchmark corpora, and update the table in docs/accuracy.md.

python benchmarks/accuracy.py CORPORA SYSTEM...
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from harness import read_manifest, read_metric_row, run_study, update_docs_table, write_rows

SCRATCH_DIRECTORY = Path("scratch", "accuracy")
# Measures what augmentation and the low-rank approximation cost on clean audio.
PLAIN_SYSTEM = {"like": "default", "copies": {"each": 0}, "multikernel": {"components": None}}
# Row title: (manifest, target, metric).
STUDIES = {
    "pvqd, `severity`, Pearson": ("pvqd/manifest.csv", "severity", "pearson"),
    "pvqd by task, Pearson by visit": ("pvqd/by_task.csv", "severity", "pearson"),
    "svd, voice disorder, AUC": ("svd/manifest.csv", "group", "auc"),
    "emodb, `emotion`, UAR": ("emodb/manifest.csv", "emotion", "uar"),
    "uams, Parkinson's, AUC": ("uams_parkinson/manifest.csv", "diagnosis", "auc"),
    "speechocean762, `age`, Spearman": ("speechocean762/manifest.csv", "age", "spearman"),
    "speechocean762, `prosodic`, Pearson": ("speechocean762/manifest.csv", "prosodic", "pearson"),
}
TRAIN_SPEAKER_COUNTS = (40, 80)
TEST_SPEAKER_COUNT = 200
SUBSAMPLE_COUNT = 6


def evaluate_systems(
    directory: Path, settings: dict[str, Any], metric: str, systems: list[str]
) -> np.ndarray:
    """Run `settings` in `directory`. Return (value, low, high) of `metric` for all `systems`."""
    run_study(directory, settings | {"run": systems, "systems": {"plain": PLAIN_SYSTEM}}, "metrics")
    level = "visit" if "by_task" in settings["manifest"] else "recording"
    rows = [read_metric_row(directory, system, metric, level) for system in systems]
    return np.array([[row["value"], row["low"], row["high"]] for row in rows], float)


def evaluate_subsample(
    manifest_path: Path, train_speaker_count: int, seed: int, systems: list[str]
) -> np.ndarray:
    """Return the test AUCs of `systems` trained on `train_speaker_count` speakers.

    The training and test speakers are drawn from `manifest_path` with `seed`.
    """
    row_by_speaker = {row["speaker"]: row for row in read_manifest(manifest_path)}
    speakers = np.random.default_rng(seed).permutation(sorted(row_by_speaker))
    split_by_speaker = dict.fromkeys(speakers[:TEST_SPEAKER_COUNT], "test")
    split_by_speaker |= dict.fromkeys(speakers[-train_speaker_count:], "train")
    rows = [
        {column: row_by_speaker[speaker][column] for column in ("path", "speaker", "group")}
        | {"split": split}
        for speaker, split in split_by_speaker.items()
    ]
    directory = SCRATCH_DIRECTORY / "small"
    write_rows(directory / "subsample.csv", rows)
    settings = {"manifest": "subsample.csv", "target": "group", "evaluation": {"resamples": 100}}
    return evaluate_systems(directory, settings, "auc", systems)[:, 0]


def run_benchmark(corpora_directory: Path, systems: list[str]) -> None:
    """Evaluate `systems` on the corpora in `corpora_directory`, and update the table."""
    table_rows = []
    metric_values = []
    for title, (manifest, target, metric) in STUDIES.items():
        settings = {"manifest": str(corpora_directory / manifest), "target": target}
        # One directory per corpus, so that its targets share their features.
        directory = SCRATCH_DIRECTORY / Path(manifest).parent
        estimates = evaluate_systems(directory, settings, metric, systems)
        metric_values.append(estimates[:, 0])
        cells = [f"{value:.3f} ({low:.2f} to {high:.2f})" for value, low, high in estimates]
        table_rows.append([title, *cells])
        print(*table_rows[-1], sep="; ", flush=True)

    for speaker_count in TRAIN_SPEAKER_COUNTS:
        aucs = [
            evaluate_subsample(corpora_directory / "svd/manifest.csv", speaker_count, seed, systems)
            for seed in range(SUBSAMPLE_COUNT)
        ]
        mean_aucs = np.mean(aucs, axis=0)
        metric_values.append(mean_aucs)
        cells = [f"{auc:.3f}" for auc in mean_aucs]
        table_rows.append([f"svd from {speaker_count} speakers, mean AUC", *cells])
        print(*table_rows[-1], sep="; ", flush=True)

    table_rows.append(["Mean", *(f"{value:.3f}" for value in np.mean(metric_values, axis=0))])
    update_docs_table("accuracy.md", ["Study", *(f"`{system}`" for system in systems)], table_rows)


if __name__ == "__main__":
    run_benchmark(Path(sys.argv[1]).absolute(), sys.argv[2:])
