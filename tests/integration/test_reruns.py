"""Only stale steps rerun, and no stale result survives."""

import os
import shutil

import pytest
import soundfile

from helpers.studies import SNAKEMAKE, Study, get_artifact_type, run_command

pytestmark = pytest.mark.slow

UNSUPERVISED_STAGES = ["analysis", "mfcc", "acoustic", "ubm", "kl", "units"]


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory, corpus):
    settings = {"shards": {"recordings": 60}, "copies": {"each": 0}}
    study = Study(tmp_path_factory.mktemp("finished"), corpus, **settings).merge_test_into_dev()
    assert study.run_and_count_artifacts("predictions")["mfcc"] == 2
    return study


@pytest.fixture
def study(finished_study, tmp_path):
    return finished_study.copy_to(tmp_path / "copy")


def set_first_label(study, severity):
    first_row, *other_rows = study.rows
    study.rows = [first_row | {"severity": severity}, *other_rows]


def test_unchanged_study_reruns_nothing(finished_study):
    assert not finished_study.run_and_count_artifacts("predictions")


def test_augmentations_add_shards_and_refit_no_extractor(study):
    counts = study.run_and_count_artifacts("predictions", copies={"each": 1, "recordings": 20})
    assert counts["analysis"] == counts["acoustic"] == 1
    assert not counts["ubm"]
    set_first_label(study, 1)
    assert not any(map(study.run_and_count_artifacts("predictions").get, UNSUPERVISED_STAGES))


def test_changed_label_reruns_only_supervised_stages(study, finished_study):
    set_first_label(study, 90)
    counts = study.run_and_count_artifacts("predictions")
    assert counts["multikernel"] == 1
    assert all(study.find_artifacts(stage) and not counts[stage] for stage in UNSUPERVISED_STAGES)
    assert study.read_predictions() != finished_study.read_predictions()


def test_reverted_setting_reuses_artifacts_without_snakemake_metadata(study, finished_study):
    counts = study.run_and_count_artifacts("predictions", standardize={"clip": 1})
    assert counts["multikernel"] == 1
    assert not any(counts[stage] for stage in UNSUPERVISED_STAGES)
    assert study.read_predictions() != finished_study.read_predictions()
    shutil.rmtree(study.directory / ".snakemake")
    assert not study.run_and_count_artifacts("predictions", standardize={"clip": 3})["multikernel"]
    assert study.read_predictions() == finished_study.read_predictions()


def test_changed_margin_reruns_features_but_not_decoding(study, finished_study):
    counts = study.run_and_count_artifacts("predictions", trim={"margin": 0.1})
    assert counts["mfcc"] == counts["acoustic"] == counts["spectrogram"] == 2
    assert not counts["analysis"]
    assert study.read_predictions() != finished_study.read_predictions()


def test_added_recording_reruns_one_shard(study):
    samples, rate = soundfile.read(study.directory / "audio/s00/0.wav")
    soundfile.write(study.directory / "new.wav", samples[::-1], rate)
    study.rows = [*study.rows, study.rows[0] | {"id": "new", "path": "new.wav"}]
    counts = study.run_and_count_artifacts("features")
    assert (counts["analysis"], counts["mfcc"], counts["acoustic"]) == (1, 1, 1)


def test_audio_replaced_by_older_file_of_equal_size_reruns(study, finished_study):
    path = study.directory / "audio/s01/0.wav"
    samples, rate = soundfile.read(path)
    soundfile.write(path, samples[::-1], rate)
    os.utime(path, (1e9, 1e9))
    counts = study.run_and_count_artifacts("predictions")
    assert (counts["mfcc"], counts["acoustic"], counts["multikernel"]) == (1, 1, 1)
    assert study.read_predictions()["s01_0"] != finished_study.read_predictions()["s01_0"]


def test_code_edit_reruns_dependents_and_comment_edit_does_not(study, finished_study, tmp_path):
    checkout = study.copy_workflow(tmp_path / "checkout")

    def rerun_after_edit(module_path, old_text, new_text):
        path = checkout / "workflow_scripts/voxstate" / module_path
        previous_paths = study.get_artifact_mtimes().keys()
        assert old_text in path.read_text()
        path.write_text(path.read_text().replace(old_text, new_text, 1))
        launcher = SNAKEMAKE, "-s", checkout / "Snakefile", "--configfile"
        run_command(*study.prepare_command("predictions", launcher=launcher), cwd=study.directory)
        return set(map(get_artifact_type, study.get_artifact_mtimes().keys() - previous_paths))

    assert not rerun_after_edit("audio/framing.py", '"""', '# A comment.\n"""Reworded. ')
    assert not rerun_after_edit("features/gmm/ubm.py", "a UBM of MFCCs", "a mixture")
    rerun_types = rerun_after_edit(
        "features/acoustic/timing.py", "PAUSE_FRAMES = 15", "PAUSE_FRAMES = 5"
    )
    assert rerun_types == {
        *("acoustic", "transforms", "chunks", "multikernel"),
        *("scores", "predictions", "members"),
    }
    assert study.read_predictions() != finished_study.read_predictions()


def test_export_requested_by_path_is_renewed(study, finished_study):
    for clip, is_original in ((1, False), (3, True)):
        study.run("results/predictions/default.csv", standardize={"clip": clip})
        assert (study.read_predictions() == finished_study.read_predictions()) == is_original
        shutil.rmtree(study.directory / ".snakemake")
    (study.output_directory / "predictions/default.csv").unlink()
    assert not study.run_and_count_artifacts("predictions")
    assert study.read_predictions() == finished_study.read_predictions()


def test_damaged_artifact_is_named_and_recomputed(study):
    (path,) = study.find_artifacts("ubm")
    status = path.stat()
    path.write_bytes(b"x")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "ubm.npz is damaged" in study.run("predictions", ok=False, kl={"relevance": 4})
    path.unlink()
    assert study.run_and_count_artifacts("predictions")["ubm"] == 1


def test_clean_removes_unused_artifacts_and_keeps_user_files(study):
    (old_pool,) = study.find_artifacts("multikernel")
    user_files = [
        study.output_directory / "notes.txt",
        study.output_directory / "predictions/mine.csv",
        old_pool.parent / "notes.npz",
    ]
    for path in user_files:
        path.write_text("mine")
    study.run("predictions", standardize={"clip": 1})
    (study.directory / "audio").rename(study.directory / "unmounted")
    study.run("clean", ok=False)
    assert old_pool.exists()
    (study.directory / "unmounted").rename(study.directory / "audio")
    study.run("clean")
    assert not old_pool.exists()
    assert all(path.exists() for path in user_files)
    assert not study.run_and_count_artifacts("predictions")
