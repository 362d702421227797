"""Clinical utility, matched-sample and test-retest metrics of the report's headline system."""

import functools
from dataclasses import asdict, dataclass, replace

import numpy as np

from voxstate.core.feature_matrix import compute_group_means, factorize, get_first_indices
from voxstate.evaluation.bootstrap import Estimate, SpeakerBootstrap, compute_estimate
from voxstate.evaluation.clinical_utility import (
    compute_agreement_metrics,
    compute_binary_metrics,
    compute_calibration_intercept,
    compute_cross_validated_coverage,
    compute_interval_coverage,
    compute_multiclass_metrics,
    shift_probabilities,
)
from voxstate.evaluation.matching import select_matched_rows
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.evaluation.reliability import (
    ReliabilityRecord,
    compute_retest_reliability,
    group_by_task,
)
from voxstate.models.calibration import predict_classes

MAX_WEIGHT_COUNT = 500_000  # resamples times units
MIN_RESAMPLE_COUNT = 200  # takes precedence over MAX_WEIGHT_COUNT
POSITIVE_CLASS_METRICS = ("ppv", "npv", "f1")  # withheld while the positive class is unknown


@dataclass(frozen=True)
class AnalysisUnits:
    """Labels and mean predictions, with one entry per unit of analysis.

    The unit is the visit, or the recording if some visit has several labels.
    """

    name: str  # "visits", "recordings", or "people" if each speaker has one visit
    labels: np.ndarray
    values: np.ndarray  # as in `Predictions`
    priors: np.ndarray  # as in `Predictions`
    speakers: np.ndarray  # integer codes

    @property
    def predicted_classes(self) -> np.ndarray:
        """The index of each unit's predicted class."""
        return predict_classes(self.values, self.priors)


@dataclass(frozen=True, kw_only=True)
class MatchedEstimate(Estimate):
    """A metric on a sample of speakers who are matched on the confounds."""

    n_speakers: int


@dataclass(frozen=True)
class ClinicalMetrics:
    """Computes the clinical metrics of `predictions` on the rows of `bootstrap`, on demand."""

    ground_truth: GroundTruth
    predictions: Predictions
    bootstrap: SpeakerBootstrap
    prevalence: float | None  # of the positive class; None takes the study's

    @functools.cached_property
    def units(self) -> AnalysisUnits:
        """The evaluated rows, aggregated to the unit of analysis."""
        bootstrap = self.bootstrap
        unit_codes = factorize(self.ground_truth.visit_codes[bootstrap.rows])
        first_indices = get_first_indices(unit_codes)
        if np.array_equal(bootstrap.labels[first_indices][unit_codes], bootstrap.labels):
            name = "people" if unit_codes.max() + 1 == bootstrap.speaker_count else "visits"
        else:
            name = "recordings"
            unit_codes = np.arange(len(bootstrap.rows))
            first_indices = unit_codes
        prediction_indices = self.predictions.get_indices(bootstrap.rows)
        return AnalysisUnits(
            name=name,
            labels=bootstrap.labels[first_indices],
            values=compute_group_means(self.predictions.values[prediction_indices], unit_codes),
            priors=compute_group_means(self.predictions.priors[prediction_indices], unit_codes),
            speakers=bootstrap.speaker_codes[first_indices],
        )

    @functools.cached_property
    def _unit_weights(self) -> np.ndarray:
        """The (1 + resamples, units) bootstrap weights. The first row is the original sample."""
        resample_count = max(MAX_WEIGHT_COUNT // len(self.units.labels), MIN_RESAMPLE_COUNT)
        speaker_counts = self.bootstrap.resample_counts[: resample_count + 1]
        return speaker_counts[:, self.units.speakers].astype(float)

    @functools.cached_property
    def estimates(self) -> dict[str, Estimate]:
        """The agreement (regression) or classification metrics of `units`, by name."""
        units = self.units
        weights = self._unit_weights
        if not self.ground_truth.classes:
            agreement = compute_agreement_metrics(units.values[:, 0], units.labels, weights)
            return agreement | self._estimate_coverage()
        if len(self.ground_truth.classes) > 2:
            return compute_multiclass_metrics(
                units.values, units.predicted_classes, units.labels, weights
            )
        estimates = compute_binary_metrics(
            probabilities=units.values[:, 1],
            predicted_positive=units.predicted_classes == 1,
            is_positive=units.labels == 1,
            weights=weights,
            prevalence=self.prevalence,
        )
        withheld = () if self.ground_truth.has_positive else POSITIVE_CLASS_METRICS
        return {name: estimate for name, estimate in estimates.items() if name not in withheld}

    def _estimate_coverage(self) -> dict[str, Estimate]:
        """Return the coverage of a saved model's own intervals, or else of cross-validated ones."""
        units = self.units
        if self.predictions.intervals is None:
            return compute_cross_validated_coverage(
                units.values[:, 0], units.labels, units.speakers, self._unit_weights
            )
        bounds = self.predictions.intervals[self.predictions.get_indices(self.bootstrap.rows)]
        coverage = compute_interval_coverage(self.bootstrap, bounds, self.ground_truth.level)
        return {"coverage": compute_estimate(coverage)}

    def estimate_logit_offset(self) -> Estimate | None:
        """Return the part of the calibration intercept that the prevalence does not explain.

        It is None unless there are two classes, with enough speakers of each for a test.
        """
        if len(self.ground_truth.classes) != 2 or not self.bootstrap.is_testable:
            return None
        units = self.units
        is_positive = units.labels == 1
        shifted = shift_probabilities(units.values[:, 1], units.priors[:, 1], is_positive.mean())
        intercepts = compute_calibration_intercept(shifted, is_positive, self._unit_weights)
        return compute_estimate(intercepts)

    def compute_matched_metric(self, metric: str) -> MatchedEstimate | None:
        """Return `metric` on speakers matched on the confounds, or None without such a sample."""
        matched_rows = select_matched_rows(self.ground_truth, self.bootstrap.rows)
        if not len(matched_rows):
            return None
        bootstrap = self.bootstrap.select_rows(matched_rows)
        estimate = compute_estimate(bootstrap.compute_metrics(self.predictions)[metric])
        return MatchedEstimate(**asdict(estimate), n_speakers=bootstrap.speaker_count)

    def compute_retest_reliability(self) -> list[ReliabilityRecord]:
        """Return each task's test-retest reliability of the score or positive-class probability.

        The list is empty for more than two classes, and without a task column, because only
        recordings of the same task are repetitions.
        """
        if len(self.ground_truth.classes) > 2 or not len(self.ground_truth.tasks):
            return []
        rows = self.bootstrap.rows
        scores = self.predictions.recording_scores
        if scores is None:
            scores = self.predictions.values
        scores = scores[self.predictions.get_indices(rows), -1]
        records = []
        for task, indices in group_by_task(self.ground_truth, rows).items():
            record = compute_retest_reliability(self.ground_truth, rows[indices], scores[indices])
            if record:
                records.append(replace(record, task=task))
        return records
