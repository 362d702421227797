"""The predictions of each estimator's ensemble members for one fold, and their fusion."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxstate.clustering.averaging import fit_shrinkage, shrink_to_cluster_mean
from voxstate.core.feature_matrix import get_row_indices
from voxstate.core.speaker_weights import compute_speaker_mean, compute_speaker_weights
from voxstate.core.training_set import encode_targets
from voxstate.models.calibration import Calibration, fit_calibration
from voxstate.models.fusion import Fusion, fit_fusion
from voxstate.models.predictors import Predictor

# As a fraction of the label range. A score further outside it indicates only an outlier input.
SCORE_BOUND_MARGIN = 0.5


@dataclass(frozen=True)
class Pool:
    """The predictions for one fold of all or some of the ensemble members of one estimator."""

    estimator_name: str
    ids: np.ndarray  # (recordings,)
    scores: np.ndarray  # (members, recordings, outputs)
    variance: np.ndarray | None  # (recordings,) the mean predictive variance of GPRs
    train_ids: np.ndarray  # the usable recordings of the training set
    validation_ids: np.ndarray  # a subset of `train_ids`
    validation_scores: np.ndarray  # (members, validation recordings, outputs)
    selected_hyperparameters: dict[str, Any]
    predictor: Predictor | None  # retained only for a saved model
    # If `scores` are those of whole visits: the scores of each recording separately
    recording_scores: np.ndarray | None = None
    # (augmentation types, members, recordings, outputs); NaN where a recording was not augmented
    augmented_scores: np.ndarray | None = None


@dataclass(frozen=True)
class TrainingLabels:
    """The label and speaker of each recording of a training set."""

    ids: np.ndarray
    labels: np.ndarray  # continuous labels, or class indices
    speakers: np.ndarray
    class_count: int  # 0 in a regression

    def select_ids(self, ids: np.ndarray) -> TrainingLabels:
        """Return the entries of `ids`, in that order."""
        rows = get_row_indices(self.ids, ids.tolist())
        return replace(
            self, ids=self.ids[rows], labels=self.labels[rows], speakers=self.speakers[rows]
        )

    @property
    def targets(self) -> np.ndarray:
        """The labels as (recordings, outputs) regression targets."""
        return encode_targets(self.labels, self.class_count)

    @property
    def prior(self) -> np.ndarray:
        """The fraction of the speakers in each class."""
        weights = compute_speaker_weights(self.speakers)
        class_weights = np.bincount(self.labels.astype(int), weights, self.class_count) + 1e-9
        return class_weights / class_weights.sum()


@dataclass(frozen=True)
class FusedPredictions:
    """The predictions of a system for one fold, after the fusion of its pools."""

    ids: np.ndarray
    scores: np.ndarray  # (recordings, outputs)
    validation_ids: np.ndarray
    validation_scores: np.ndarray  # (validation recordings, outputs)
    fusion: Fusion
    calibration: Calibration | None  # None in a regression
    variance: np.ndarray | None
    clusters: np.ndarray | None = None
    recording_scores: np.ndarray | None = None  # as in `Pool`, without the member axis
    augmented_scores: np.ndarray | None = None  # as in `Pool`, without the member axis


def group_by_estimator(pools: list[Pool]) -> list[list[Pool]]:
    """Group adjacent `pools` by estimator. An estimator has one pool per job, as networks do."""
    return [list(group) for _, group in itertools.groupby(pools, lambda pool: pool.estimator_name)]


def fuse_pools(pools: list[Pool], training_labels: TrainingLabels, method: str) -> FusedPredictions:
    """Fuse `pools`, which score the same recordings, by the fusion `method`.

    The fusion and the calibration are fitted to `training_labels`, on the validation recordings
    that all estimators share.
    """
    pool_groups = group_by_estimator(pools)
    train = training_labels.select_ids(pools[0].train_ids)
    shared_ids = set.intersection(*(set(group[0].validation_ids.tolist()) for group in pool_groups))
    validation_ids = train.ids[np.isin(train.ids, list(shared_ids))]
    validation = train.select_ids(validation_ids)
    validation_scores = [_stack_validation_scores(group, validation_ids) for group in pool_groups]

    target_mean = compute_speaker_mean(train.targets, train.speakers)
    fusion = fit_fusion(method, validation_scores, validation.targets, target_mean)
    if not train.class_count:
        margin = SCORE_BOUND_MARGIN * np.ptp(train.labels)
        fusion = replace(fusion, bounds=[train.labels.min() - margin, train.labels.max() + margin])
    fused_validation_scores = fusion.fuse_scores(validation_scores)
    calibration = None
    if train.class_count:
        calibration = fit_calibration(
            fused_validation_scores, validation.labels, validation.speakers, train.prior
        )

    test_scores = [np.concatenate([pool.scores for pool in group]) for group in pool_groups]
    variances = (group[0].variance for group in pool_groups if group[0].variance is not None)
    return FusedPredictions(
        ids=pools[0].ids,
        scores=fusion.fuse_scores(test_scores),
        validation_ids=validation_ids,
        validation_scores=fused_validation_scores,
        fusion=fusion,
        calibration=calibration,
        variance=next(variances, None),
        recording_scores=_fuse_recording_scores(pool_groups, fusion),
        augmented_scores=_fuse_augmented_scores(pool_groups, fusion),
    )


def _stack_validation_scores(pools: list[Pool], validation_ids: np.ndarray) -> np.ndarray:
    scores = np.concatenate([pool.validation_scores for pool in pools])
    return scores[:, get_row_indices(pools[0].validation_ids, validation_ids)]


def _fuse_recording_scores(pool_groups: list[list[Pool]], fusion: Fusion) -> np.ndarray | None:
    score_groups = [
        [pool.recording_scores for pool in group if pool.recording_scores is not None]
        for group in pool_groups
    ]
    if not score_groups[0]:
        return None
    return fusion.fuse_scores([np.concatenate(group) for group in score_groups])


def _fuse_augmented_scores(pool_groups: list[list[Pool]], fusion: Fusion) -> np.ndarray | None:
    score_groups = [
        [pool.augmented_scores for pool in group if pool.augmented_scores is not None]
        for group in pool_groups
    ]
    if not score_groups[0]:
        return None
    scores_by_estimator = [np.concatenate(group, axis=1) for group in score_groups]
    fused = scores_by_estimator[0][:, 0].copy()  # for its shape and its NaN entries
    for type_index in range(len(fused)):
        is_augmented = np.isfinite(fused[type_index, :, 0])
        fused[type_index, is_augmented] = fusion.fuse_scores(
            [scores[type_index][:, is_augmented] for scores in scores_by_estimator]
        )
    return fused


def apply_cluster_averaging(
    predictions: FusedPredictions, clusters: np.ndarray, training_labels: TrainingLabels
) -> FusedPredictions:
    """Return `predictions` with the scores shrunk toward the means of their `clusters`.

    The shrinkage is fitted to the validation speakers in `training_labels`.
    """
    validation = training_labels.select_ids(predictions.validation_ids)
    shrinkage = fit_shrinkage(
        predictions.validation_scores, validation.targets, validation.speakers
    )
    validation_scores = shrink_to_cluster_mean(
        predictions.validation_scores, validation.speakers, shrinkage
    )
    calibration = predictions.calibration
    if calibration:
        calibration = fit_calibration(
            validation_scores, validation.labels, validation.speakers, calibration.prior
        )
    return replace(
        predictions,
        scores=shrink_to_cluster_mean(predictions.scores, clusters, shrinkage),
        validation_scores=validation_scores,
        calibration=calibration,
        clusters=clusters,
        augmented_scores=None,
    )
