"""The change since the first visit, under several spellings of the visits."""

import numpy as np
import pytest

from voxstate.evaluation.bootstrap import SpeakerBootstrap
from voxstate.evaluation.comparison import PairedComparison
from voxstate.evaluation.longitudinal import evaluate_longitudinal_change
from voxstate.evaluation.predictions import GroundTruth, build_fold_predictions
from voxstate.evaluation.results import Results

WEEKS = np.array([0, 1, 2, 4, 52])


def evaluate_changes(visit_names, order_seed=0):
    """Return the records by (predictor, against, metric), for labels that follow the calendar."""
    rng = np.random.default_rng(0)
    speakers, visits = np.indices((12, len(WEEKS))).reshape(2, -1)
    labels = 0.3 * WEEKS[visits] + rng.normal(0, 0.5, len(visits))
    scores = 0.3 * WEEKS[visits] + rng.normal(0, 2, len(visits))
    order = np.random.default_rng(order_seed).permutation(len(visits))
    rows = np.arange(len(visits))
    ground_truth = GroundTruth(
        ids=order.astype(str),
        speakers=speakers[order].astype(str),
        corpora=np.full(len(rows), ""),
        labels=labels[order],
        classes=[],
        confounds={},
        visits=np.array(visit_names)[visits[order]],
    )
    bootstrap = SpeakerBootstrap(ground_truth, rows, 200, 0)
    comparison = PairedComparison(Results(["default", "mean"], classes=[]), bootstrap, "cv")
    predictions = build_fold_predictions(rows, "", scores[order, None], None)
    return {
        (record.predictor, record.against, record.metric): record
        for record in evaluate_longitudinal_change(comparison, predictions, "default")
    }


def test_named_durations_and_row_order_give_results_of_numbers():
    expected = evaluate_changes(WEEKS.astype(str))
    actual = evaluate_changes(["baseline", "W1", "day 14", "4 wk", "week52"], order_seed=1)
    assert expected["voice", "elapsed time", "rmse"].verdict == "worse"
    assert actual.keys() == expected.keys()
    for key, record in expected.items():
        assert vars(actual[key]) == pytest.approx(vars(record), nan_ok=True)


def test_unknown_distances_omit_elapsed_time():
    records = evaluate_changes(["V1", "V2", "V3", "V4", "V5"])
    assert {predictor for predictor, _, _ in records} == {"voice", "no change"}


def test_unknown_order_omits_changes():
    assert not evaluate_changes(["home", "clinic", "phone", "ward", "car"])
