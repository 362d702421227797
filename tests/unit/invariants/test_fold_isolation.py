"""Invariant 1: no person is on both sides of a fold, and what is fitted belongs to a fold."""

from dataclasses import replace

import numpy as np
import pytest

from helpers.generated_studies import Design, StudyRunner, draw_design, generate_study
from voxstate.data.view_builders import build_ground_truth_view
from voxstate.evaluation.confound_folds import FoldPredictions, build_confound_folds
from voxstate.evaluation.predictions import GroundTruth
from voxstate.models.fold_data import get_training_labels


def test_no_speaker_is_on_both_sides_of_any_split(tmp_path):
    for seed in range(15):
        design = draw_design("noise", seed)
        runner = StudyRunner(design, *generate_study(design, seed), tmp_path / str(seed))
        views = runner.build_views(runner.systems["default"])
        for fold, view in zip(runner.study.folds, views, strict=True):
            test_speakers = {segment.speaker for segment in fold.test}
            assert test_speakers.isdisjoint(segment.speaker for segment in fold.train)
            inner_splits = set(zip(view.train.speakers, view.train.validation_groups, strict=True))
            assert len(inner_splits) == len(set(view.train.speakers))


@pytest.mark.parametrize("splitter", ["site", "test_set"])
def test_test_labels_and_features_do_not_change_what_is_fitted(tmp_path, rng, splitter):
    design = Design("planted", "score", takes="random", tasks="random", splitter=splitter)
    rows, matrix = generate_study(design, 0)

    def predict_first_fold(name):
        runner = StudyRunner(design, rows, matrix, tmp_path / name)
        system = runner.systems["default"]
        return runner.predict_fold(system, runner.build_views(system)[0])

    original = predict_first_fold("original")
    speakers = np.array([row["speaker"] for row in rows])
    is_test = np.isin([row["id"] for row in rows], original.ids)
    is_changed = is_test & (speakers != speakers[is_test][0])
    matrix[is_changed] = rng.normal(5, 3, matrix[is_changed].shape)
    for index in np.flatnonzero(is_test):
        rows[index]["label"] = 200 - rows[index]["label"]
    changed = predict_first_fold("changed")

    np.testing.assert_array_equal(changed.validation_scores, original.validation_scores)
    is_equal = np.isclose(changed.scores, original.scores, rtol=1e-6)[:, 0]
    np.testing.assert_array_equal(is_equal, ~is_changed[is_test])


def test_confound_folds_by_site_exclude_their_test_speakers(tmp_path):
    design = replace(Design(), visits="random", splitter="site")
    runner = StudyRunner(design, *generate_study(design, 0), tmp_path)
    truth = GroundTruth.from_view(build_ground_truth_view(runner.study, runner.settings))
    system = runner.systems["mean"]
    folds = []
    for view in runner.build_views(system):
        fused = runner.predict_fold(system, view)
        labels = get_training_labels(view.train)
        folds.append(FoldPredictions("cv", labels, truth.get_rows(fused.ids), {"mean": fused}))

    sites = np.array(truth.groups["site"])
    confound_folds = build_confound_folds(truth, folds, [sites])
    assert sorted(row for fold in confound_folds for row in fold.test_rows) == [*range(len(sites))]
    for fold in confound_folds:
        train_rows = truth.get_rows(fold.train_labels.ids)
        assert set(sites[train_rows]) == set(sites)
        assert set(truth.speakers[fold.test_rows]).isdisjoint(truth.speakers[train_rows])
        for part in fold.system_predictions["mean"]:
            validation_rows = truth.get_rows(part.validation_ids)
            assert set(validation_rows) <= set(train_rows)
            assert set(sites[truth.get_rows(part.ids)]).isdisjoint(sites[validation_rows])
