"""Measure the coverage of saved models' 90% intervals on unseen speakers, for docs/saved-models.md.

Also check that `predict` reproduces the workflow's scores, for single files and for a batch.

python benchmarks/interval_coverage.py MANIFEST SYSTEM...
"""

import sys
from pathlib import Path

import numpy as np

from harness import read_manifest, read_rows, run_study, update_docs_table, write_rows
from voxstate import load_model
from voxstate.core.feature_matrix import compute_group_means, factorize
from voxstate.models.intervals import PredictionIntervals

STUDY_DIRECTORY = Path("scratch", "accuracy", "speechocean762")  # reuses accuracy.py's features
TARGETS = ["prosodic", "age"]
PREDICT_RECORDING_COUNT = 20  # recordings that `predict` scores from their audio
TOLERANCE = 1e-4  # in label units


def compute_coverages(
    intervals: PredictionIntervals, scores: np.ndarray, labels: np.ndarray, speakers: np.ndarray
) -> list[float]:
    """Return the fractions of `labels` within `intervals` around `scores`.

    The three fractions are for all recordings, for the highest 20% of `scores`, and for the mean
    scores of `speakers`, which are integer codes.
    """
    half_widths = [intervals.compute_half_width(score) for score in scores]
    is_covered = abs(scores - labels) <= half_widths
    is_top_quintile = scores >= np.quantile(scores, 0.8)

    speaker_scores = compute_group_means(scores, speakers)
    speaker_labels = compute_group_means(labels, speakers)
    speaker_half_widths = [
        intervals.compute_half_width(score, int(recording_count))
        for score, recording_count in zip(speaker_scores, np.bincount(speakers), strict=True)
    ]
    is_speaker_covered = abs(speaker_scores - speaker_labels) <= speaker_half_widths
    return [is_covered.mean(), is_covered[is_top_quintile].mean(), is_speaker_covered.mean()]


def run_benchmark(manifest_path: Path, systems: list[str]) -> int:
    """Measure `systems` on the test split of `manifest_path`, and return the exit status."""
    rows = read_manifest(manifest_path)
    test_rows = [row for row in rows if row["split"] == "test"]
    # Labelled test rows would be used to calibrate the intervals.
    empty_labels = dict.fromkeys(TARGETS, "")
    blinded_rows = [row | empty_labels if row["split"] == "test" else row for row in rows]
    write_rows(STUDY_DIRECTORY / "blind.csv", blinded_rows)
    speakers = factorize(np.array([row["speaker"] for row in test_rows]))
    audio_paths = [row["path"] for row in test_rows[:PREDICT_RECORDING_COUNT]]

    table_rows = []
    max_difference = 0.0
    for target in TARGETS:
        settings = {"manifest": "blind.csv", "target": target, "run": systems}
        run_study(STUDY_DIRECTORY, settings, "predictions", "models")
        labels = np.array([row[target] for row in test_rows], float)
        for system in systems:
            prediction_rows = read_rows(STUDY_DIRECTORY / f"results/predictions/{system}.csv")
            score_by_id = {row["id"]: float(row["prediction"]) for row in prediction_rows}
            scores = np.array([score_by_id[row["id"]] for row in test_rows])
            scorer = load_model(STUDY_DIRECTORY / "results/models" / system)
            assert scorer.model.intervals is not None
            coverages = compute_coverages(scorer.model.intervals, scores, labels, speakers)
            cells = [f"{coverage:.1%}" for coverage in coverages]
            table_rows.append([f"`{system}`", f"`{target}`", *cells])

            batch_scores = np.array([score.prediction for score in scorer.predict(audio_paths)])
            single_scores = np.array([scorer.predict(path)[0].prediction for path in audio_paths])
            workflow_difference = abs(batch_scores - scores[:PREDICT_RECORDING_COUNT]).max()
            single_difference = abs(batch_scores - single_scores).max()
            print(
                f"{system}, {target}: a batch differs by {workflow_difference:.0e} from the "
                f"workflow, and by {single_difference:.0e} from single files"
            )
            max_difference = max(max_difference, workflow_difference, single_difference)
    header = ["System", "Target", "Recordings", "The fifth scored highest", "Speakers (joint)"]
    update_docs_table("saved-models.md", header, table_rows)
    return 1 if max_difference > TOLERANCE else 0


if __name__ == "__main__":
    sys.exit(run_benchmark(Path(sys.argv[1]).absolute(), sys.argv[2:]))
