"""Compare CPU time on a small corpus: `default` from scratch to `metrics`, and a plain script.

The script extracts openSMILE's ComParE features, and tunes an SVM in 3 repeats of 5-fold
cross-validation grouped by speaker.

python benchmarks/default_against_script.py MANIFEST CLASS_COLUMN
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import measure_time, read_manifest, read_metric_row, report_speedup, run_study

UAR_TOLERANCE = 0.03  # the two use different folds


def run_baseline_script(manifest_path: Path, target: str) -> float:
    """Return the script's cross-validated UAR for column `target` of `manifest_path`."""
    # Imported here to be timed, because the workflow's time includes its imports too.
    import opensmile
    import soundfile
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    rows = read_manifest(manifest_path)
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016)
    signals = (soundfile.read(row["path"], dtype="float32") for row in rows)
    features = np.concatenate([smile.process_signal(*signal).to_numpy() for signal in signals])
    labels = np.array([row[target] for row in rows])
    speakers = np.array([row["speaker"] for row in rows])

    model = make_pipeline(StandardScaler(), SVC(kernel="linear", class_weight="balanced"))
    search = GridSearchCV(model, {"svc__C": [1e-5, 1e-4, 1e-3, 1e-2]}, cv=StratifiedGroupKFold(3))
    uars = []
    for seed in range(3):
        splitter = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
        predictions = labels.copy()
        for train, test in splitter.split(features, labels, speakers):
            search.fit(features[train], labels[train], groups=speakers[train])
            predictions[test] = search.predict(features[test])
        uars.append(balanced_accuracy_score(labels, predictions))
    return float(np.mean(uars))


def run_benchmark(manifest_path: Path, target: str) -> int:
    """Compare the two on column `target` of `manifest_path`, and return the exit status."""
    settings = {"manifest": str(manifest_path), "target": target}
    with tempfile.TemporaryDirectory() as directory_name:
        default_timing = run_study(Path(directory_name), settings, "metrics", "--cores", "1")
        default_uar = float(read_metric_row(Path(directory_name), "default", "uar")["value"])
    with measure_time() as script_timing:
        script_uar = run_baseline_script(manifest_path, target)
    print(f"default: {default_timing.cpu_seconds:.1f} CPU s, UAR {default_uar:.3f}")
    print(f"script: {script_timing.cpu_seconds:.1f} CPU s, UAR {script_uar:.3f}")
    return report_speedup(
        f"default on {manifest_path.parent.name}",
        script_timing.cpu_seconds / default_timing.cpu_seconds,
        min_speedup=0.5,
        is_accurate=default_uar >= script_uar - UAR_TOLERANCE,
    )


if __name__ == "__main__":
    sys.exit(run_benchmark(Path(sys.argv[1]).absolute(), sys.argv[2]))
