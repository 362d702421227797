import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.studies import write_rows
from voxstate.config.loading import load_settings
from voxstate.data.folds import assign_validation_folds
from voxstate.data.study import read_study

HEADER = ["id", "path", "speaker", "score"]


def get_speakers(segments):
    return {segment.speaker for segment in segments}


def has_class_in_every_training_set(study, class_name):
    return all(
        any(segment.cells["score"] == class_name for segment in fold.train) for fold in study.folds
    )


@pytest.mark.parametrize("seed", range(5))
def test_cross_validation_groups_speakers_and_stratifies_classes(load_study, seed):
    rng = np.random.default_rng(seed)
    speakers = np.append(np.arange(30), rng.integers(30, size=70))
    rows = [
        [f"r{i}", f"{i}.wav", f"s{speaker}", "b" if speaker < 10 else "a"]
        for i, speaker in enumerate(speakers)
    ]
    study = load_study([HEADER, *rows], seed=seed)
    assert len(study.folds) == 15
    first_repeat_ids = [segment.id for fold in study.folds[:5] for segment in fold.test]
    assert sorted(first_repeat_ids) == sorted(row[0] for row in rows)
    for fold in study.folds:
        assert not get_speakers(fold.train) & get_speakers(fold.test)
        minority_segments = [segment for segment in fold.test if segment.cells["score"] == "b"]
        assert len(get_speakers(minority_segments)) == 2
        validation_folds = assign_validation_folds(fold.train, study.labels, seed)
        train_speakers = [segment.speaker for segment in fold.train]
        assert len(set(zip(train_speakers, validation_folds, strict=True))) == 24


@pytest.mark.parametrize("seed", range(10))
def test_within_speaker_minority_class_is_in_every_training_set(load_study, seed):
    rows = [
        [f"r{i}", f"{i}.wav", f"s{i // 3}", "relapse" if i in (2, 5) else "stable"]
        for i in range(60)
    ]
    study = load_study([HEADER, *rows], seed=seed)
    assert not study.manifest.errors
    assert has_class_in_every_training_set(study, "relapse")


def test_training_set_without_class_is_rejected(load_study):
    # Both speakers of class 'c' also have another class, which puts them in different strata.
    labels = "".join(["ac", "ad", "bc", "bd", *["dd"] * 6])
    rows = [[f"r{i}", f"{i}.wav", f"s{i // 2}", label] for i, label in enumerate(labels)]
    rejections = []
    for seed in range(8):
        study = load_study([HEADER, *rows], seed=seed, evaluation={"folds": 2, "repeats": 1})
        is_rejected = any("'c' fall in one fold" in error for error in study.manifest.errors)
        assert is_rejected != has_class_in_every_training_set(study, "c")
        rejections.append(is_rejected)
    assert any(rejections)
    assert not all(rejections)


@pytest.mark.parametrize(
    ("dev_labels", "uses_dev"), [("aaaabbbb", True), ("bbbbbbbb", False), ("aaabbb", False)]
)
def test_dev_is_validation_set_only_if_large_enough(load_study, dev_labels, uses_dev):
    labels_and_splits = [(label, "train") for label in "ab" * 6]
    labels_and_splits += [(label, "dev") for label in dev_labels]
    rows = [[f"r{i}", f"{i}.wav", f"s{i}", *cells] for i, cells in enumerate(labels_and_splits)]
    study = load_study([[*HEADER, "split"], *rows])
    segments = study.final_fold.train
    dev_only_folds = [0 if segment.split == "dev" else -1 for segment in segments]
    assert (assign_validation_folds(segments, study.labels, 0) == dev_only_folds) == uses_dev


@pytest.mark.parametrize("splitter", ["predefined", "cv", "site"])
@given(st.integers(0, 10_000))
def test_splitters_keep_train_and_test_speakers_disjoint(tmp_path_factory, splitter, seed):
    rng = np.random.default_rng(seed)
    rows = []
    for speaker in range(rng.integers(18, 30)):
        split = ["train", "dev", "test"][speaker % 3] if splitter == "predefined" else "train"
        for visit in range(rng.integers(1, 4)):
            site_offset = 1 if rng.random() < 0.1 else 0  # some speakers visit a second site
            rows.append(
                {
                    "speaker": f"p{speaker}",
                    "visit": visit,
                    "site": "ABC"[(speaker + site_offset) % 3],
                    "split": split,
                    "y": rng.normal() if rng.random() < 0.9 else "",
                    "feature": len(rows),
                }
            )
    manifest_path = tmp_path_factory.mktemp("study") / "rows.csv"
    write_rows(manifest_path, rows)
    evaluation = {"folds": "site" if splitter == "site" else int(rng.integers(2, 6))}
    settings, _ = load_settings(
        {"manifest": str(manifest_path), "target": "y", "seed": seed, "evaluation": evaluation}
    )
    evaluated_folds = [fold for fold in read_study(settings).folds if fold.split != "train"]
    assert len(evaluated_folds) >= 2
    for fold in evaluated_folds:
        assert not get_speakers(fold.train) & get_speakers(fold.test)
        if splitter == "site":
            train_sites = {segment.cells["site"] for segment in fold.train}
            assert not train_sites & {segment.cells["site"] for segment in fold.test}
