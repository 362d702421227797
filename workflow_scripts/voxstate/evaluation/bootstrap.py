"""Confidence intervals and paired tests from a cluster bootstrap over speakers.

Speakers are resampled, not recordings, because one speaker's recordings are correlated. A
bootstrapped metric is a (1 + resamples,) array: the observed value, then that of each resample.
"""

import copy
from dataclasses import dataclass

import numpy as np
import scipy

from voxstate.core.chunks import iter_chunks
from voxstate.core.feature_matrix import compute_group_means, factorize
from voxstate.core.speaker_weights import compute_speaker_weights
from voxstate.evaluation.metrics import (
    CHANCE_LEVELS,
    RECALL_PREFIX,
    Metrics,
    compute_classification_metrics,
    compute_correlation,
    compute_regression_metrics,
)
from voxstate.evaluation.predictions import GroundTruth, Predictions, merge_fold_predictions

MAX_WEIGHTS_PER_CHUNK = 200_000
MIN_RESAMPLES_PER_CHUNK = 64  # each chunk sorts the values again
MIN_SPEAKERS_FOR_TEST = 8
MIN_CLASS_SPEAKERS_FOR_TEST = 4
# Fewer speakers have at most ten distinct resamples, whose interval is misleadingly narrow.
MIN_SPEAKERS_FOR_INTERVAL = 4
# Folds share training data, so their errors are correlated. The bootstrap does not capture that.
CV_VARIANCE_FACTOR = 2
LOWER_IS_BETTER_METRICS = ("rmse", "mae", "error_sd")


@dataclass(frozen=True)
class Estimate:
    """A point estimate with a 95% confidence interval, whose bounds are NaN if undefined."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class PairedDifference(Estimate):
    """The difference between two bootstrapped metrics, and the result of its significance test."""

    verdict: str  # "better", "worse" or "not shown"


def compute_estimate(values: np.ndarray) -> Estimate:
    """Return the observed value and the percentile interval of the bootstrapped metric `values`."""
    observed = values[0]
    resampled = values[1:]
    is_finite = np.isfinite(resampled)
    resampled = resampled[is_finite]
    if not len(resampled):
        return Estimate(float(observed), np.nan, np.nan)
    low, high = np.quantile(resampled, [0.025, 0.975])
    # Resamples repeat speakers, and with those ties a high rank correlation can exceed them all.
    low = np.minimum(low, observed)
    high = np.maximum(high, observed)
    return Estimate(float(observed), float(low), float(high))


def compute_estimates(metrics: Metrics) -> dict[str, Estimate]:
    """Return the estimate of each of the bootstrapped `metrics`, by name."""
    return {name: compute_estimate(values) for name, values in metrics.items()}


def draw_speaker_counts(speaker_count: int, resamples: int, seed: int) -> np.ndarray:
    """Return how often each speaker is drawn with `seed`, as (1 + `resamples`, `speaker_count`).

    The first row is all ones: the observed sample.
    """
    probabilities = np.ones(speaker_count) / speaker_count
    counts = np.random.default_rng(seed).multinomial(speaker_count, probabilities, resamples)
    return np.vstack([np.ones(speaker_count, np.int16), counts.astype(np.int16)])


class SpeakerBootstrap:
    """`resamples` resamples, drawn with `seed`, of the speakers in `rows` of `ground_truth`.

    All `rows` must have a label. Every system is evaluated on the same resamples, so that
    differences between systems are paired.
    """

    def __init__(
        self, ground_truth: GroundTruth, rows: np.ndarray, resamples: int, seed: int
    ) -> None:
        self.ground_truth = ground_truth
        self.rows = rows
        self.resamples = resamples
        self.seed = seed
        self.class_count = len(ground_truth.classes)
        self.labels = ground_truth.labels[rows]
        self.speaker_codes = factorize(ground_truth.speakers[rows])
        self.speaker_count = int(self.speaker_codes.max()) + 1
        has_interval = self.speaker_count >= MIN_SPEAKERS_FOR_INTERVAL
        self.resample_counts = draw_speaker_counts(
            self.speaker_count, resamples if has_interval else 0, seed
        )
        # The smallest class limits the precision of an AUC. A regression counts all speakers.
        class_speaker_counts = [
            len(set(self.speaker_codes[self.labels == class_index].tolist()))
            for class_index in range(self.class_count)
        ]
        self.min_class_speaker_count = min(class_speaker_counts, default=self.speaker_count)
        required_count = MIN_CLASS_SPEAKERS_FOR_TEST if self.class_count else MIN_SPEAKERS_FOR_TEST
        self.is_testable = self.min_class_speaker_count >= required_count
        self._recall_names = _get_recall_names(ground_truth)

    def select_rows(self, rows: np.ndarray) -> SpeakerBootstrap:
        """Return a bootstrap of `rows` of the ground truth, with new resamples."""
        return SpeakerBootstrap(self.ground_truth, rows, self.resamples, self.seed)

    def copy_with_resamples(self, source: SpeakerBootstrap) -> SpeakerBootstrap:
        """Return a copy that uses the resamples of `source`, which must have the same speakers."""
        speakers = self.ground_truth.speakers
        code_by_speaker = dict(
            zip(speakers[source.rows].tolist(), source.speaker_codes.tolist(), strict=True)
        )
        paired = copy.copy(self)
        paired.speaker_codes = np.array(
            [code_by_speaker[speaker] for speaker in speakers[self.rows].tolist()]
        )
        paired.resample_counts = source.resample_counts
        return paired

    def compute_metrics(self, predictions: Predictions, level: str = "") -> Metrics:
        """Return the bootstrapped metrics of `predictions` at `level`, by default the study's.

        At the levels "visit" and "speaker", the recordings of each such unit are averaged. If a
        unit has several classes, averaging within each class would leak the labels. Recordings
        then stay separate, and are weighted so that all units have equal weight.
        """
        level = level or self.ground_truth.level
        indices = predictions.get_indices(self.rows)
        values = predictions.values[indices]
        priors = predictions.priors[indices]
        labels = self.labels
        speaker_codes = self.speaker_codes
        weights: np.ndarray | float = 1.0

        unit_codes = factorize(
            self.ground_truth.visit_codes[self.rows] if level == "visit" else speaker_codes
        )
        unit_count = unit_codes.max() + 1
        if level != "recording" and unit_count < len(unit_codes):
            if self.class_count and len(set(zip(unit_codes, labels, strict=True))) > unit_count:
                weights = compute_speaker_weights(unit_codes)
            else:
                values = compute_group_means(values, unit_codes)
                priors = compute_group_means(priors, unit_codes)
                labels = compute_group_means(labels, unit_codes)
                speaker_codes = compute_group_means(speaker_codes, unit_codes)
        return self._resample_metrics(
            values, priors, labels, speaker_codes, weights, predictions.is_constant
        )

    def compute_fold_metrics(self, folds: list[Predictions]) -> Metrics:
        """Return the bootstrapped metrics of a confound model from its predictions for `folds`.

        Such models are often weak, and predict mostly ties. A fold's training labels are
        negatively correlated with its test labels, which puts a confound without signal below
        chance level in cross-validation. Such a metric is reported as chance level.
        """
        metrics = self.compute_metrics(merge_fold_predictions(folds))
        if self.class_count:
            metrics["auc"] = self._compute_within_fold_auc(folds, metrics["auc"])
        is_cross_validated = any(
            split in ("cv", "external") for fold in folds for split in fold.splits[:1]
        )
        for name, chance_level in CHANCE_LEVELS.items():
            if is_cross_validated and name in metrics and metrics[name][0] < chance_level:
                metrics[name] = np.full(len(self.resample_counts), chance_level)
        return metrics

    def _compute_within_fold_auc(
        self, folds: list[Predictions], pooled_auc: np.ndarray
    ) -> np.ndarray:
        """Return the mean AUC of `folds`, weighted by their numbers of between-class pairs.

        Across folds, the negative correlation of training and test labels would break every tie
        in the wrong direction. Falls back to `pooled_auc` where folds have too few pairs.
        """
        weighted_auc_sum = np.zeros(len(self.resample_counts))
        total_pair_counts = np.zeros(len(self.resample_counts))
        is_in_mixed_fold = np.zeros(len(self.rows), bool)
        row_weights = np.ones(len(self.rows))
        if self.ground_truth.level == "visit":
            row_weights = compute_speaker_weights(self.ground_truth.visit_codes[self.rows])

        for fold in folds:
            _, indices, fold_indices = np.intersect1d(self.rows, fold.rows, return_indices=True)
            labels = self.labels[indices]
            if len(set(labels.tolist())) < 2:
                continue
            speaker_codes = self.speaker_codes[indices]
            auc = self._resample_metrics(
                fold.values[fold_indices],
                fold.priors[fold_indices],
                labels,
                speaker_codes,
                row_weights[indices],
                fold.is_constant,
            )["auc"]
            speaker_class_weights = np.zeros((self.speaker_count, self.class_count))
            np.add.at(
                speaker_class_weights, (speaker_codes, labels.astype(int)), row_weights[indices]
            )
            class_sizes = self.resample_counts @ speaker_class_weights
            pair_counts = class_sizes.sum(axis=1) ** 2 - np.sum(class_sizes**2, axis=1)
            pair_counts[~np.isfinite(auc)] = 0
            weighted_auc_sum += pair_counts * np.nan_to_num(auc)
            total_pair_counts += pair_counts
            is_in_mixed_fold[indices] = True

        # Leave-one-speaker-out folds have almost no between-class pairs.
        rarest_label = min(
            set(self.labels.tolist()), key=lambda label: np.sum(self.labels == label)
        )
        if is_in_mixed_fold[self.labels == rarest_label].mean() > 0.5:
            return weighted_auc_sum / np.where(total_pair_counts > 0, total_pair_counts, np.nan)
        return pooled_auc

    def compute_within_speaker_correlation(self, predictions: Predictions) -> Metrics:
        """Return Pearson's r of labels and `predictions`, both centred on each speaker's mean.

        The result is empty with more than two classes, or if too few speakers' labels vary.
        """
        scores = self._center_by_speaker(predictions.values[predictions.get_indices(self.rows), -1])
        labels = self._center_by_speaker(self.labels)
        is_off_mean = abs(labels) > 1e-9 * abs(self.labels).max()
        varying_speaker_count = np.count_nonzero(np.bincount(self.speaker_codes, is_off_mean))
        if self.class_count > 2 or varying_speaker_count < MIN_SPEAKERS_FOR_INTERVAL:
            return {}
        if predictions.is_constant:
            scores = np.zeros_like(scores)
        product_sums = [
            self.resample_counts @ np.bincount(self.speaker_codes, products)
            for products in (scores**2, labels**2, scores * labels)
        ]
        return {"within_speaker": compute_correlation(*product_sums)}

    def _center_by_speaker(self, values: np.ndarray) -> np.ndarray:
        return values - compute_group_means(values, self.speaker_codes)[self.speaker_codes]

    def _resample_metrics(
        self,
        values: np.ndarray,
        priors: np.ndarray,
        labels: np.ndarray,
        speaker_codes: np.ndarray,
        weights: np.ndarray | float,
        is_constant: bool,
    ) -> Metrics:
        """Return the metrics of every resample, computed in chunks to bound memory."""
        chunk_size = max(MAX_WEIGHTS_PER_CHUNK // len(labels), MIN_RESAMPLES_PER_CHUNK)
        chunk_metrics = []
        for chunk in iter_chunks(len(self.resample_counts), chunk_size):
            chunk_weights = self.resample_counts[chunk][:, speaker_codes.astype(int)] * weights
            chunk_metrics.append(
                compute_classification_metrics(values, priors, labels, chunk_weights, is_constant)
                if self.class_count
                else compute_regression_metrics(values[:, 0], labels, chunk_weights, is_constant)
            )
        return {
            name: np.concatenate([metrics[key] for metrics in chunk_metrics])
            for key in chunk_metrics[0]
            for name in self._recall_names.get(key, [key])
        }


def _get_recall_names(ground_truth: GroundTruth) -> dict[str, list[str]]:
    """Return the names under which each `recall_INDEX` metric is reported."""
    recall_names = {
        f"{RECALL_PREFIX}{class_index}": [RECALL_PREFIX + class_name]
        for class_index, class_name in enumerate(ground_truth.classes)
    }
    if ground_truth.has_positive:
        recall_names[f"{RECALL_PREFIX}0"].append("specificity")
        recall_names[f"{RECALL_PREFIX}1"].append("sensitivity")
    return recall_names


def compute_paired_difference(
    candidate: np.ndarray,
    reference: np.ndarray,
    metric: str,
    bootstrap: SpeakerBootstrap,
    is_cross_validated: bool,
    test_count: int,
) -> PairedDifference:
    """Return `candidate` minus `reference`, two arrays of `metric` from the same `bootstrap`.

    The t interval has 95% coverage over `test_count` comparisons together (Bonferroni). It is
    widened if the predictions are from cross-validation (`is_cross_validated`).
    """
    differences = candidate - reference
    observed = differences[0]
    resampled = differences[1:][np.isfinite(differences[1:])]
    sample_size = bootstrap.min_class_speaker_count
    if sample_size < 2 or len(resampled) < 2:
        return PairedDifference(float(observed), np.nan, np.nan, "not shown")

    variance = resampled.var() * sample_size / (sample_size - 1)
    if is_cross_validated:
        variance *= CV_VARIANCE_FACTOR
    margin = scipy.special.stdtrit(sample_size - 1, 1 - 0.025 / test_count) * np.sqrt(variance)
    verdict = "not shown"
    if abs(observed) > margin + 1e-9 and bootstrap.is_testable:
        is_better = observed < 0 if metric in LOWER_IS_BETTER_METRICS else observed > 0
        verdict = "better" if is_better else "worse"
    return PairedDifference(
        float(observed), float(observed - margin), float(observed + margin), verdict
    )
