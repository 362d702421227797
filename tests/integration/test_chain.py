"""End-to-end runs on the synthetic corpus, whose metrics say nothing about real speech."""

import numpy as np
import pytest
import scipy.stats

from helpers.browser import open_report
from helpers.studies import (
    REPOSITORY_ROOT,
    SNAKEMAKE,
    VOXSTATE,
    Study,
    assert_predictions_close,
    run_command,
)
from voxstate.models.pools import Pool
from voxstate.storage import load

pytestmark = pytest.mark.slow

SYSTEMS = ["default", "clustered"]


@pytest.fixture(scope="module")
def completed_study(tmp_path_factory, corpus):
    directory = tmp_path_factory.mktemp("completed")
    study = Study(directory, corpus, run=SYSTEMS, confounds=["age", "sex"])
    study.console_output = study.run()
    return study


def test_exported_tables_have_documented_columns(completed_study):
    read_table = completed_study.read_table
    check_header = ",".join(list(read_table("check.csv")[0])[:7])
    assert check_header == "id,duration,rate,channels,level,clipping,speech_share"
    assert ",".join(read_table("predictions/default.csv")[0]) == "id,speaker,split,label,prediction"
    assert {"cluster", "gpr_sd"} <= set(read_table("predictions/clustered.csv")[0])
    metric_rows = read_table("metrics.csv")
    metrics_header = ",".join(metric_rows[0])
    assert metrics_header == "system,split,level,metric,value,low,high,n_speakers,transductive"
    assert {(row["system"], row["transductive"]) for row in metric_rows} == {
        ("default", "False"),
        ("clustered", "True"),
        ("mean", "False"),
    }
    assert {row["group"] for row in read_table("groups.csv", column="sex")} == {"f", "m"}
    comparison_rows = read_table("comparisons.csv", system="default")
    assert {row["against"] for row in comparison_rows} == {"clustered", "mean"}


@pytest.mark.parametrize("system", SYSTEMS)
def test_metrics_match_predictions_and_beat_baseline(completed_study, system):
    labels = completed_study.read_predictions(system, "label", split="test")
    predictions = completed_study.read_predictions(system, split="test")
    expected = scipy.stats.spearmanr(list(labels.values()), list(predictions.values())).statistic
    assert completed_study.read_metric(system, "spearman") == pytest.approx(expected)
    baseline_rmse = completed_study.read_metric("mean", "rmse")
    assert completed_study.read_metric(system, "rmse") < 0.6 * baseline_rmse


def test_clusters_match_speakers_and_share_one_prediction(completed_study):
    assert completed_study.read_metric("clustered", "cluster_ari") > 0.6
    rows = completed_study.read_table("predictions/clustered.csv")
    cluster_count = len({row["cluster"] for row in rows})
    assert len({(row["cluster"], row["prediction"]) for row in rows}) == cluster_count


def test_member_table_reproduces_fused_predictions(completed_study):
    (artifact_row,) = completed_study.read_table("artifacts.csv", stage="gpr", fold="test")
    pool = load(completed_study.directory / artifact_row["path"], Pool)
    rows = completed_study.read_table("predictions/members/clustered.csv", fold="test")
    member_indices = pool.selected_hyperparameters["survivors"]
    gpr_scores = np.array(
        [[row[f"gpr_{index + 1}"] for row in rows] for index in member_indices], float
    )
    np.testing.assert_allclose(gpr_scores, pool.scores[..., 0], rtol=1e-6)

    dnn_scores = np.array([[row["dnn_1"] for row in rows]], float)
    mean_ranks = [
        (scipy.stats.rankdata(scores, "min", axis=1) - 1).mean(axis=0)
        for scores in (gpr_scores, dnn_scores)
    ]
    borda_scores = [float(row["borda"]) for row in rows]
    np.testing.assert_allclose(borda_scores, np.mean(mean_ranks, axis=0), rtol=1e-6)
    cluster_averages = {row["id"]: float(row["cluster_average"]) for row in rows}
    predictions = completed_study.read_predictions("clustered", split="test")
    assert_predictions_close(cluster_averages, predictions)


def test_artifacts_csv_lists_all_artifacts(completed_study):
    rows = completed_study.read_table("artifacts.csv")
    assert list(rows[0]) == ["system", "fold", "stage", "path"]
    expected_paths = {
        path
        for path in completed_study.get_artifact_mtimes()
        if path.name not in ("report.npz", "metadata.json")
    }
    assert {completed_study.directory / row["path"] for row in rows} == expected_paths
    ubm_rows = completed_study.read_table("artifacts.csv", system="default", stage="ubm")
    assert [row["fold"] for row in ubm_rows] == ["dev", "test", "final"]


def test_run_prints_results_summary(completed_study):
    assert "Against mean" in completed_study.console_output
    assert "Report: results/report.html" in completed_study.console_output


def test_predictions_are_independent_of_test_labels_and_speakers(completed_study, tmp_path):
    study = completed_study.copy_to(tmp_path / "copy")
    rows = study.rows
    for index, row in enumerate(rows):
        if row["split"] == "test":
            row.update(severity=str(index), speaker=f"other{index % 3}")
    study.rows = rows
    written_counts = study.run_and_count_artifacts("predictions")
    for artifact_type in ("multikernel", "gpr", "clusters"):
        assert study.find_artifacts(artifact_type)
        assert not written_counts[artifact_type]
    for system in SYSTEMS:
        assert study.read_predictions(system) == completed_study.read_predictions(system)
        original_labels = completed_study.read_predictions(system, "label")
        assert study.read_predictions(system, "label") != original_labels


def test_predictions_are_independent_of_cores_and_shard_size(completed_study, tmp_path, corpus):
    study = Study(tmp_path, corpus, run=SYSTEMS, shards={"recordings": 60})
    study.run("predictions", "--cores", "1")
    for system in SYSTEMS:
        expected = completed_study.read_predictions(system)
        assert_predictions_close(study.read_predictions(system), expected, 1e-3)


def test_predictions_are_independent_of_manifest_locale(completed_study, tmp_path):
    study = completed_study.copy_to(tmp_path / "copy")
    rows = [
        row | {"severity": f"{row['severity']},0", "path": row["path"].replace("/", "\\")}
        for row in study.rows
    ]
    lines = ["Étude;;", ";".join(rows[0]).upper(), *(";".join(row.values()) for row in rows[::-1])]
    (study.directory / "synthetic.csv").write_bytes("\r\n".join(lines).encode("cp1252"))
    study.run("predictions")
    for system in SYSTEMS:
        assert study.read_predictions(system) == completed_study.read_predictions(system)


def test_report_renders_in_browser(completed_study):
    report_path = completed_study.output_directory / "report.html"
    first_screen, page_text, image_count = open_report(report_path)
    assert "The voice predicts severity" in first_screen
    assert "age alone reaches" in first_screen
    assert "not a diagnostic device" in first_screen
    assert "adjusted Rand index" in page_text
    assert "layers of 16 units" in page_text
    assert "{" not in page_text
    # With only eight test speakers, the page omits the learning curve.
    assert image_count == 7
    assert len(list(completed_study.output_directory.glob("figures/*.pdf"))) == 8
    html = report_path.read_text()
    assert str(completed_study.directory) not in html
    assert str(REPOSITORY_ROOT) not in html


def test_plain_snakemake_supports_dry_run_graphs_and_report(completed_study):
    def run_snakemake(*options):
        snakefile = REPOSITORY_ROOT / "Snakefile"
        command = [SNAKEMAKE, "--cores", "2", "--configfile", "study.yaml", "-s", snakefile]
        return run_command(*command, *options, cwd=completed_study.directory)

    assert "Nothing to be done" in run_snakemake("metrics", "-n")
    assert "t_matrix" in run_snakemake("--rulegraph")
    assert "train_ubm" in run_snakemake("ubm", "--dag")
    assert "Report created" in run_snakemake("--report", "workflow.html")


def test_predict_rejects_transductive_model_with_reason(completed_study):
    command = [VOXSTATE, "predict", "results/models/clustered", "audio"]
    output = run_command(*command, cwd=completed_study.directory, ok=False)
    assert "cannot score a single recording, because it ranks" in output
