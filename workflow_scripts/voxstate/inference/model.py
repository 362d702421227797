"""A saved model: every fitted stage between a recording and its score."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.inference.chunking import ChunkingRule
from voxstate.inference.extraction import FeaturePipeline
from voxstate.inference.out_of_distribution import OutOfDistributionCheck
from voxstate.inference.training_digest import TrainingDigest
from voxstate.models.calibration import Calibration
from voxstate.models.fusion import Fusion
from voxstate.models.intervals import PredictionIntervals, clip_to_scale
from voxstate.models.prediction import prepare_predictor_input
from voxstate.models.predictors import GatedMixture, Predictor
from voxstate.transforms.fitted import TransformPipeline
from voxstate.transforms.task_pooling import TaskPooling

MIXED_INPUTS_MESSAGE = (
    "This model joins audio with a feature table, so it cannot score files alone. "
    "Add the recordings to the study's manifest without labels."
)


@dataclass(frozen=True)
class ModelOutput:
    """A model's result for a batch of recordings."""

    scores: np.ndarray  # (recordings, K), before any calibration
    has_condition_shift: np.ndarray  # (recordings,) bool: it resembles the augmented audio
    interval_scales: np.ndarray  # (recordings,) the factor on the interval, for that shift


@dataclass(frozen=True)
class Model:
    """The fitted stages of one system, in the order in which they are applied."""

    type_tag: ClassVar[str] = "model"

    system: str
    target: str
    classes: list[str]  # empty in a regression
    feature_pipeline: FeaturePipeline
    transform_pipeline: TransformPipeline
    predictor_groups: list[list[Predictor]]  # one list per estimator
    fusion: Fusion
    calibration: Calibration | None  # only in a classification
    intervals: PredictionIntervals | None  # only in a regression
    distribution_check: OutOfDistributionCheck
    task_pooling: TaskPooling | None = None  # if set, the model scores visits
    # By task: the RMSE from one recording of it, divided by the RMSE from a whole visit.
    task_error_ratios: dict[str, float] = field(default_factory=dict)
    expected_tasks: list[str] = field(default_factory=list)  # those of most training visits
    chunking_rule: ChunkingRule | None = None  # None: long recordings are scored whole
    scale: list[float] | None = None  # the declared minimum and maximum label of a regression
    has_positive: bool = False  # of two classes, the second is known to be the positive one
    training_digest: TrainingDigest | None = None  # None before format version 7

    @property
    def predictors(self) -> list[Predictor]:
        """The predictors of all estimators."""
        return [predictor for group in self.predictor_groups for predictor in group]

    @property
    def gated_mixtures(self) -> list[GatedMixture]:
        """The predictors that were also trained on augmented audio."""
        return [predictor for predictor in self.predictors if isinstance(predictor, GatedMixture)]

    @property
    def contains_training_vectors(self) -> bool:
        """Whether the feature vectors of training recordings are stored in the model."""
        return any(predictor.stores_training_rows for predictor in self.predictors)

    @property
    def has_mixed_inputs(self) -> bool:
        """Whether the model needs both audio and a feature table."""
        pipeline = self.feature_pipeline
        return bool(pipeline.table_columns) and pipeline.feature_types != ["table"]

    def compute_scores(
        self,
        features: FeatureMatrix,
        tasks: np.ndarray | None = None,
        visits: np.ndarray | None = None,
    ) -> ModelOutput:
        """Score each recording of `features` as the workflow scores a test recording.

        `tasks` and `visits` have an entry per row, and are used only with task pooling.
        """
        rows = prepare_predictor_input(
            features, self.transform_pipeline, self.task_pooling, tasks, visits
        )
        member_scores = [
            np.concatenate([rows.predict_recordings(predictor) for predictor in group])
            for group in self.predictor_groups
        ]
        scores = clip_to_scale(self.fusion.fuse_scores(member_scores), self.scale)
        mixtures = self.gated_mixtures
        if not mixtures:
            return ModelOutput(scores, np.zeros(len(scores), bool), np.ones(len(scores)))
        detector = mixtures[0].detector  # it is fitted without labels, so all have the same one
        row_probabilities = detector.predict_probabilities(rows.features.matrix)
        (shift_probabilities,) = rows.aggregate_rows(row_probabilities[None])
        max_scale = np.mean([mixture.interval_scale for mixture in mixtures])
        return ModelOutput(
            scores=scores,
            has_condition_shift=shift_probabilities > detector.threshold,
            interval_scales=np.sqrt(1 + shift_probabilities * (max_scale**2 - 1)),
        )

    def compute_missing_task_scale(self, present_tasks: set[str]) -> tuple[float, list[str]]:
        """Return the interval factor of a visit with `present_tasks`, and the tasks it lacks.

        If a whole task group is missing, the factor is that of the best present task by itself.
        Otherwise the added variance is proportional to the fraction of missing tasks.
        """
        assert self.task_pooling is not None
        missing_tasks = [task for task in self.expected_tasks if task not in present_tasks]
        group_by_task = dict(
            zip(self.task_pooling.tasks, self.task_pooling.task_group_codes.tolist(), strict=True)
        )
        present_groups = {group_by_task[task] for task in present_tasks}
        missing_fraction = min(len(missing_tasks) / max(len(self.expected_tasks) - 1, 1), 1)
        if any(group_by_task[task] not in present_groups for task in missing_tasks):
            missing_fraction = 1
        worst_ratio = max(self.task_error_ratios.values(), default=1)
        best_ratio = min(self.task_error_ratios.get(task, worst_ratio) for task in present_tasks)
        added_variance = missing_fraction * (max(best_ratio, 1) ** 2 - 1)
        return float(np.sqrt(1 + added_variance)), missing_tasks
