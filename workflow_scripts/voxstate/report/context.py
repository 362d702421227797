"""The inputs of a report, and the values that its figures and tables derive from them."""

import functools
from dataclasses import dataclass

import numpy as np

from voxstate.core.feature_matrix import compute_group_means, factorize, get_first_indices
from voxstate.evaluation.bootstrap import SpeakerBootstrap
from voxstate.evaluation.explanation import Explanation
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.evaluation.results import Results, get_evaluated_rows
from voxstate.report.clinical_metrics import ClinicalMetrics
from voxstate.report.font_fallback import FontFallback
from voxstate.report.formatting import redact_directories


@dataclass(frozen=True)
class ReportContext:
    """A study's results, with the predictions and explanation of its headline system."""

    target: str
    ground_truth: GroundTruth
    results: Results
    predictions: Predictions
    explanation: Explanation
    resamples: int
    seed: int
    prevalence: float | None  # of the positive class; None takes the study's

    @functools.cached_property
    def clinical_metrics(self) -> ClinicalMetrics:
        """The clinical metrics of the headline system on the headline split."""
        rows = get_evaluated_rows(self.ground_truth, [self.predictions], self.split)
        bootstrap = SpeakerBootstrap(self.ground_truth, rows, self.resamples, self.seed)
        return ClinicalMetrics(self.ground_truth, self.predictions, bootstrap, self.prevalence)

    @property
    def system(self) -> str:
        """The headline system: the first under the setting `run`."""
        return self.results.systems[0]

    @property
    def split(self) -> str:
        """The headline split."""
        return self.results.splits[0]

    @functools.cached_property
    def font_fallback(self) -> FontFallback:
        """Fonts for the user-supplied names that the figures show."""
        feature_names = [name for name, *_ in self.explanation.top_interpretable_features]
        return FontFallback(
            [
                self.target,
                *self.ground_truth.classes,
                *self.ground_truth.confounds,
                *feature_names,
                *self.ground_truth.tasks.tolist(),
            ]
        )

    def format_label(self, text: str, max_length: int = 40) -> str:
        """Return `text` for a figure: renderable, redacted, and truncated to `max_length`."""
        label = redact_directories(self.font_fallback(text))
        return label if len(label) <= max_length else f"{label[: max_length - 1]}…"

    @functools.cached_property
    def rows(self) -> np.ndarray:
        """The evaluated rows of `ground_truth`; with visit-level scores, each visit's first."""
        rows = get_evaluated_rows(self.ground_truth, [self.predictions], self.split)
        if self.predictions.recording_scores is None:
            return rows
        return np.sort(rows[get_first_indices(self.ground_truth.visit_codes[rows])])

    @property
    def unit_name(self) -> str:
        """What `rows` represent, as a figure title."""
        return "Recordings" if self.predictions.recording_scores is None else "Visits"

    @property
    def labels(self) -> np.ndarray:
        """The labels of `rows`."""
        return self.ground_truth.labels[self.rows]

    @property
    def values(self) -> np.ndarray:
        """The predictions for `rows`: (rows, 1) scores, or (rows, classes) probabilities."""
        return self.predictions.values[self.predictions.get_indices(self.rows)]

    @property
    def speakers(self) -> np.ndarray:
        """The speakers of `rows`, as integer codes."""
        return factorize(self.ground_truth.speakers[self.rows])

    def compute_speaker_errors(self) -> tuple[list[str], np.ndarray]:
        """Return the speaker ids, and each one's mean error or probability of a wrong class."""
        if self.ground_truth.classes:
            errors = 1 - self.values[np.arange(len(self.rows)), self.labels.astype(int)]
        else:
            errors = self.values[:, 0] - self.labels
        speaker_ids = list(dict.fromkeys(self.ground_truth.speakers[self.rows].tolist()))
        return speaker_ids, compute_group_means(errors, self.speakers)
