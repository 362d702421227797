"""The targets of both papers, on a tiny study."""

import numpy as np
import pytest
import soundfile

from helpers.studies import write_rows

pytestmark = pytest.mark.slow


def write_feature_table(study, rng):
    """Write a substitute for openSMILE features, and return the `features` setting for it.

    4 columns depend on the severity, 6 on the speaker, and 10 are noise.
    """
    speaker_means = {row["speaker"]: rng.normal(size=6) for row in study.rows}
    table_rows = []
    for row in study.rows:
        values = [
            *rng.normal(float(row["severity"]), 15, 4),
            *rng.normal(speaker_means[row["speaker"]], 0.1),
            *rng.normal(size=10),
        ]
        features = {f"f{index}": value for index, value in enumerate(values)}
        table_rows.append({"name": row["id"], **features})
    write_rows(study.directory / "features.csv", table_rows)
    return {"table": "features.csv"}


def test_grosz_parkinson_writes_tables_and_figure(study, rng):
    study.merge_test_into_dev().run(
        "grosz",
        run=["grosz_parkinson"],
        features=write_feature_table(study, rng),
        select={"counts": [4, 20], "c": 0.1},
        svm={"c": [0.1]},
    )
    tables = {
        name: study.read_table(f"papers/grosz/{name}.csv")
        for name in ("table2", "table3", "clustering")
    }
    assert [len(rows) for rows in tables.values()] == [9, 7, 4]
    assert all(float(row["dev_spearman"]) > 0.7 for rows in tables.values() for row in rows)
    unclustered, kmeans, _, true_speakers = tables["clustering"]
    assert (unclustered["dev_ari"], true_speakers["dev_ari"]) == ("", "1")
    assert float(kmeans["dev_ari"]) > 0.8
    assert float(true_speakers["dev_pearson"]) > float(unclustered["dev_pearson"])
    figure_path = study.output_directory / "papers/grosz/figure1.png"
    assert figure_path.read_bytes().startswith(b"\x89PNG")


def test_grosz_nativeness_across_corpora_with_opposite_scales(study, rng):
    features = write_feature_table(study, rng)
    study.rows = [
        row | {"corpus": "A"}
        if row["split"] == "train"
        else row | {"corpus": "B", "severity": 5 - float(row["severity"]) / 25}
        for row in study.merge_test_into_dev().rows
    ]
    settings = {"run": ["grosz_nativeness"], "features": features}
    assert "label_ranges" in study.run("grosz", ok=False, **settings)

    # Skipping this recording must also drop its row of the feature table.
    (study.directory / "audio/s00/0.wav").unlink()
    study.run("grosz", "metrics", bad_audio="skip", label_ranges={"A": [0, 100], "B": [5, 1]})
    rows = study.read_table("papers/grosz/table1.csv")
    assert len(rows) == 5
    assert all(float(row["dev_spearman"]) > 0.7 for row in rows)
    labels = list(study.read_predictions("grosz_nativeness", "label").values())
    predictions = list(study.read_predictions("grosz_nativeness", "prediction").values())
    assert np.mean(abs(np.subtract(labels, predictions))) < 0.6


def test_cummins_writes_tables_and_figures(study, rng):
    for row in study.rows:
        if row["group"] == "PD":  # add white noise, which even a tiny UBM detects
            audio_path = study.directory / row["path"]
            samples, sample_rate = soundfile.read(audio_path)
            soundfile.write(audio_path, rng.normal(samples, 0.02), sample_rate)
    trials = {
        "count": 2,
        "folds": 3,
        "thresholds": {"low": 45, "high": 55},
        "ranks": [12],
        "standard_rank": 12,
        "lda_dimensions": [4],
    }
    systems = {"cummins_ivector": {"windows": {"seconds": 1, "hop": 0.3}}}
    study.merge_test_into_dev().run("cummins", trials=trials, systems=systems, kl={"iterations": 2})
    tables = {
        name: study.read_table(f"papers/cummins/{name}.csv")
        for name in ("table1", "table2", "figure2", "table3")
    }
    assert [len(rows) for rows in tables.values()] == [4, 6, 2, 5]
    for row in tables["table1"] + tables["table2"]:
        assert 0 <= float(row["min"]) <= float(row["mean"]) <= float(row["max"]) <= 100
    assert max(float(row["mean"]) for row in tables["table1"]) > 70
    baseline_rmse, *system_rmses = (float(row["dev_rmse"]) for row in tables["table3"])
    assert min(system_rmses) < baseline_rmse
    for name in ("figure2", "figure3"):
        figure_path = study.output_directory / f"papers/cummins/{name}.pdf"
        assert figure_path.read_bytes().startswith(b"%PDF")


def test_paper_targets_reject_unsuitable_study(study):
    assert "needs a score" in study.run("grosz", ok=False, target="group")
    assert "needs 5 speakers of each class" in study.run("cummins", ok=False)
    assert not study.output_directory.exists()
