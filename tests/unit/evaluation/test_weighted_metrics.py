"""The weighted metrics, against SciPy and scikit-learn."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics

from voxstate.evaluation.metrics import (
    compute_adjusted_rand_index,
    compute_classification_metrics,
    compute_regression_metrics,
)


@given(st.integers(0, 10**6))
def test_regression_metrics_match_repeated_items(seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(4, size=(1, 60))
    labels = np.arange(60) % 3
    predictions = (labels + rng.normal(size=60)).round(1)
    y_pred = np.repeat(predictions, weights[0])
    y_true = np.repeat(labels, weights[0])
    covariance = np.cov(y_pred, y_true, bias=True)[0, 1]
    bias = y_pred.mean() - y_true.mean()

    metrics = compute_regression_metrics(predictions, labels.astype(float), weights.astype(float))

    assert {name: values[0] for name, values in metrics.items()} == pytest.approx(
        {
            "spearman": scipy.stats.spearmanr(y_pred, y_true).statistic,
            "pearson": scipy.stats.pearsonr(y_pred, y_true).statistic,
            "ccc": 2 * covariance / (y_pred.var() + y_true.var() + bias**2),
            "rmse": sklearn_metrics.root_mean_squared_error(y_true, y_pred),
            "mae": sklearn_metrics.mean_absolute_error(y_true, y_pred),
            "error_sd": (y_pred - y_true).std(),
            "spread": y_pred.std() / y_true.std(),
            "mean_error": (y_pred - y_true).mean(),
        }
    )


@pytest.mark.parametrize("class_count", [2, 3])
@given(seed=st.integers(0, 10**6))
def test_classification_metrics_match_repeated_items(class_count, seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(4, size=(1, 60))
    labels = np.arange(60) % 3 % class_count
    scores = rng.integers(1, 5, (60, class_count)) + np.eye(class_count)[labels] / 2
    probabilities = scores / scores.sum(axis=1, keepdims=True)
    y_score = np.repeat(probabilities, weights[0], axis=0)
    y_pred = y_score.argmax(axis=1)
    y_true = np.repeat(labels, weights[0])
    expected_auc = sklearn_metrics.roc_auc_score(
        y_true, y_score[:, 1] if class_count == 2 else y_score, multi_class="ovr"
    )
    expected_uar = sklearn_metrics.balanced_accuracy_score(y_true, y_pred)

    metrics = compute_classification_metrics(
        probabilities, np.ones(class_count), labels, weights.astype(float)
    )

    assert metrics["auc"][0] == pytest.approx(expected_auc)
    assert metrics["uar"][0] == pytest.approx(expected_uar)
    assert metrics["accuracy"][0] == pytest.approx(sklearn_metrics.accuracy_score(y_true, y_pred))
    recalls = [metrics[f"recall_{index}"][0] for index in range(class_count)]
    assert recalls == pytest.approx(sklearn_metrics.recall_score(y_true, y_pred, average=None))


def test_baseline_is_at_chance_when_fold_priors_oppose_test_labels():
    labels = np.array([0, 0, 1, 1, 1, 0])
    priors = np.repeat([[1 / 3, 2 / 3], [2 / 3, 1 / 3]], 3, axis=0)
    metrics = compute_classification_metrics(
        priors, priors, labels, np.ones((1, 6)), is_constant=True
    )
    assert metrics["uar"] == metrics["auc"] == 0.5


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_adjusted_rand_index_matches_sklearn(pairs):
    clusters, speakers = np.array(pairs).T
    expected = sklearn_metrics.adjusted_rand_score(clusters, speakers)
    assert compute_adjusted_rand_index(clusters, speakers) == pytest.approx(expected)
