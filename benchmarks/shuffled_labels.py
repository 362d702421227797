"""Count the report's false positives when the labels are permuted between speakers.

python benchmarks/shuffled_labels.py MANIFEST TARGET [REPEATS]

REPEATS is `evaluation.repeats`, by default `auto` as in config.yaml.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import read_manifest, read_metric_row, read_rows, run_study, write_rows

PERMUTATION_COUNT = 20
MAX_FALSE_POSITIVES = 2


def run_benchmark(manifest_path: Path, target: str, repeats: str = "auto") -> int:
    """Permute column `target` of `manifest_path`, with `repeats`, and return the exit status."""
    rows = read_manifest(manifest_path)
    label_by_speaker = {row["speaker"]: row[target] for row in rows}
    settings = {"manifest": "shuffled.csv", "target": "label", "evaluation": {"repeats": repeats}}
    false_positive_count = 0
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for seed in range(PERMUTATION_COUNT):
            labels = np.random.default_rng(seed).permutation(list(label_by_speaker.values()))
            shuffled = dict(zip(label_by_speaker, labels, strict=True))
            shuffled_rows = [
                {"path": row["path"], "speaker": row["speaker"], "label": shuffled[row["speaker"]]}
                for row in rows
            ]
            write_rows(directory / "shuffled.csv", shuffled_rows)
            run_study(directory, settings, "metrics")
            # The report's headline states the first comparison.
            comparison = read_rows(directory / "results" / "comparisons.csv")[0]
            metric = comparison["metric"]
            value = float(read_metric_row(directory, "default", metric)["value"])
            print(f"{seed}: {metric} {value:.2f}, {comparison['verdict']}", flush=True)
            if comparison["verdict"] == "better":
                false_positive_count += 1
    print(f"{false_positive_count} of {PERMUTATION_COUNT} permutations were reported as an effect")
    return 1 if false_positive_count > MAX_FALSE_POSITIVES else 0


if __name__ == "__main__":
    sys.exit(run_benchmark(Path(sys.argv[1]).absolute(), *sys.argv[2:4]))
