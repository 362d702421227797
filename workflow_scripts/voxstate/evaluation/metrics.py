"""Weighted metrics, vectorised over bootstrap resamples.

`weights` is (resamples, n): how often each item was drawn. A metric is NaN where it is undefined.
"""

import numpy as np
import scipy

from voxstate.models.calibration import predict_classes

type Metrics = dict[str, np.ndarray]  # each (resamples,)

RECALL_PREFIX = "recall_"  # followed by the class
CHANCE_LEVELS = {"auc": 0.5, "spearman": 0.0, "pearson": 0.0, "ccc": 0.0}


def _compute_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (resamples,) weighted means of `values`, which is (n,) or (resamples, n)."""
    total = weights @ values if values.ndim == 1 else np.einsum("bn,bn->b", weights, values)
    return total / weights.sum(axis=1)


def _compute_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the (resamples, n) midranks of `values` in each resample, scaled to (-0.5, 0.5)."""
    # scipy.stats.rankdata takes no weights, and these can be fractional. Even for integer
    # weights, calling it on each resample is 8 times slower (500 items, 1000 resamples).
    value_codes = np.unique(values, return_inverse=True)[1]
    one_hot = scipy.sparse.csr_array((np.ones(len(values)), (np.arange(len(values)), value_codes)))
    counts = weights @ one_hot
    quantiles = (np.cumsum(counts, axis=1) - counts / 2) / weights.sum(axis=1, keepdims=True)
    return quantiles[:, value_codes] - 0.5


def _compute_moments(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weighted variance of `x`, that of `y`, and their covariance."""
    x = x - x.mean()
    y = y - y.mean()
    mean_x = _compute_mean(x, weights)
    mean_y = _compute_mean(y, weights)
    return (
        _compute_mean(x * x, weights) - mean_x**2,
        _compute_mean(y * y, weights) - mean_y**2,
        _compute_mean(x * y, weights) - mean_x * mean_y,
    )


def _mask_zero_variance(variances: np.ndarray) -> np.ndarray:
    """Return `variances` with NaN for those that are zero up to rounding error."""
    return np.where(variances > 1e-12 * variances.max(), variances, np.nan)


@np.errstate(divide="ignore", invalid="ignore")
def compute_correlation(
    prediction_variance: np.ndarray, label_variance: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """Return the correlation for `covariance`.

    It is NaN where `label_variance` is zero, and otherwise 0 where `prediction_variance` is.
    """
    correlation = covariance / np.sqrt(prediction_variance * label_variance)
    correlation = np.where(np.isnan(_mask_zero_variance(prediction_variance)), 0, correlation)
    return np.where(np.isnan(_mask_zero_variance(label_variance)), np.nan, correlation)


@np.errstate(divide="ignore", invalid="ignore")
def compute_regression_metrics(
    predictions: np.ndarray, labels: np.ndarray, weights: np.ndarray, is_constant: bool = False
) -> Metrics:
    """Return the metrics of `predictions` against `labels`, both (n,), under `weights`.

    `is_constant` marks the baseline, whose differences between folds are not a ranking of the
    recordings. "spread" is the ratio of the standard deviations of predictions and labels.
    """
    errors = predictions - labels
    scores = np.zeros_like(predictions) if is_constant else predictions
    score_variance, label_variance, covariance = _compute_moments(scores, labels, weights)
    rank_moments = _compute_moments(
        _compute_ranks(scores, weights), _compute_ranks(labels, weights), weights
    )
    bias = _compute_mean(errors, weights)
    error_variance, _, _ = _compute_moments(errors, errors, weights)
    return {
        "spearman": compute_correlation(*rank_moments),
        "pearson": compute_correlation(score_variance, label_variance, covariance),
        "ccc": 2 * covariance / (score_variance + label_variance + bias**2),
        "rmse": np.sqrt(_compute_mean(errors**2, weights)),
        "mae": _compute_mean(abs(errors), weights),
        "error_sd": np.sqrt(np.maximum(error_variance, 0)),
        "spread": np.sqrt(np.maximum(score_variance, 0) / _mask_zero_variance(label_variance)),
        "mean_error": bias,
    }


@np.errstate(divide="ignore", invalid="ignore")
def compute_classification_metrics(
    probabilities: np.ndarray,
    priors: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    is_constant: bool = False,
) -> Metrics:
    """Return the metrics of `probabilities` (n, classes) against `labels` (n,), under `weights`.

    `priors` are the class fractions in the training set, and `is_constant` marks the baseline.
    With more than two classes, "auc" is the macro average of one-vs-rest. "spread" is the
    fraction of predictions outside the most often predicted class.
    """
    class_indices = range(probabilities.shape[1])
    if is_constant:
        # With nearly balanced classes, each fold would predict the rarest class of its test set.
        predicted_classes = np.full(len(labels), priors.mean(axis=0).argmax())
        scores = np.zeros_like(probabilities)
    else:
        predicted_classes = predict_classes(probabilities, priors)
        scores = probabilities
    is_correct = (predicted_classes == labels).astype(float)
    recalls = np.stack(
        [_compute_mean(is_correct, weights * (labels == index)) for index in class_indices]
    )
    present_classes = [index for index in class_indices if np.any(labels == index)]
    positive_classes = present_classes[-1:] if len(class_indices) == 2 else present_classes
    aucs = [_compute_auc(scores[:, index], labels == index, weights) for index in positive_classes]
    predicted_fractions = [
        _compute_mean((predicted_classes == index).astype(float), weights)
        for index in class_indices
    ]
    # With one class present, the UAR includes the absent classes' recalls, and so is NaN.
    uar_recalls = recalls[present_classes] if len(present_classes) > 1 else recalls
    return {
        "auc": np.mean(aucs, axis=0),
        "uar": uar_recalls.mean(axis=0),
        "accuracy": _compute_mean(is_correct, weights),
        **{f"{RECALL_PREFIX}{index}": recall for index, recall in enumerate(recalls)},
        "spread": 1 - np.max(predicted_fractions, axis=0),
    }


def _compute_auc(scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the area under the ROC curve, from the difference of the classes' mean ranks."""
    ranks = _compute_ranks(scores, weights)
    positive_rank = _compute_mean(ranks, weights * is_positive)
    negative_rank = _compute_mean(ranks, weights * ~is_positive)
    return 0.5 + positive_rank - negative_rank


def compute_adjusted_rand_index(clusters: np.ndarray, speakers: np.ndarray) -> float:
    """Return the adjusted Rand index of `clusters` against the true `speakers`."""
    # The import takes 0.6 s, and only systems with speaker clustering need it.
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(speakers, clusters))
