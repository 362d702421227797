"""External validation: a saved model's predictions, baseline and confounds on another cohort."""

from dataclasses import replace

import numpy as np

from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import FeatureMatrix, factorize
from voxstate.data.shuffling import assign_folds
from voxstate.evaluation.confounds import ConfoundFits, FoldPredictions, fit_confounds
from voxstate.evaluation.predictions import GroundTruth, Predictions, build_fold_predictions
from voxstate.io.table import normalize_text
from voxstate.models.calibration import Calibration
from voxstate.models.fusion import Fusion
from voxstate.models.pools import FusedPredictions, TrainingLabels

FOLD_COUNT = 5
MIN_SPEAKER_COUNT = 10  # to fit the confounds


def remap_to_model_classes(
    ground_truth: GroundTruth, classes: list[str], model_has_positive: bool = False
) -> GroundTruth:
    """Return `ground_truth` with the model's `classes`, and its labels as indices into them.

    Two classes are reversed if the cohort's positive class is the model's first. Where the cohort
    names none, the model's second class is positive if `model_has_positive`.
    """
    if bool(classes) != bool(ground_truth.classes) and np.isfinite(ground_truth.labels).any():
        if classes:
            raise InputError(
                f"The model predicts the classes {', '.join(classes)}, but the study's target is "
                "continuous. Set `thresholds`, or use a target with those classes."
            )
        raise InputError(
            "The model predicts a continuous score, but the study's target has the classes "
            f"{', '.join(ground_truth.classes)}. Use a numeric target without `thresholds`."
        )
    index_by_class = {normalize_text(name): index for index, name in enumerate(classes)}
    for name in ground_truth.classes:
        if normalize_text(name) not in index_by_class:
            raise InputError(f"The model has no class '{name}', only {', '.join(classes)}.")
    if not classes:
        return ground_truth

    study_classes = [normalize_text(name) for name in ground_truth.classes]
    if ground_truth.has_positive and study_classes == list(index_by_class)[::-1]:
        return replace(ground_truth, classes=classes[::-1])
    # Unlabelled recordings get the index -1, which selects the trailing NaN.
    model_indices = np.array([*(index_by_class[name] for name in study_classes), np.nan])
    labels = model_indices[np.nan_to_num(ground_truth.labels, nan=-1).astype(int)]
    has_positive = len(classes) == 2 and (ground_truth.has_positive or model_has_positive)
    return replace(ground_truth, labels=labels, classes=classes, has_positive=has_positive)


def build_external_predictions(
    ground_truth: GroundTruth,
    system: str,
    ids: np.ndarray,
    scores: np.ndarray,
    recording_scores: np.ndarray | None,
    train_mean: np.ndarray,
    calibration: Calibration | None,
    quality_features: FeatureMatrix | None,
    seed: int,
) -> tuple[Predictions, Predictions, ConfoundFits]:
    """Return the predictions of the saved model `system`, of its baseline, and the confound fits.

    `scores` has a row for each of `ids`, which are in the order of `ground_truth`. If they are
    per visit, `recording_scores` has those of single recordings. The baseline predicts the prior
    of `calibration`, or in a regression `train_mean`. `quality_features` and `seed` are for the
    confound fits and their folds.
    """
    rows = ground_truth.get_rows(ids)
    predictions = build_fold_predictions(rows, "external", scores, calibration)
    if recording_scores is not None:
        by_recording = build_fold_predictions(rows, "external", recording_scores, calibration)
        predictions = replace(predictions, recording_scores=by_recording.values)
    baseline = Predictions(
        rows=rows,
        splits=predictions.splits,
        values=predictions.priors if calibration else np.broadcast_to(train_mean, scores.shape),
        priors=predictions.priors,
        is_constant=True,
    )
    is_labelled = np.isfinite(ground_truth.labels[rows])
    folds = _build_confound_folds(
        ground_truth, system, rows[is_labelled], scores[is_labelled], seed
    )
    if not folds:
        return predictions, baseline, ConfoundFits([])
    return predictions, baseline, fit_confounds(ground_truth, quality_features, folds)


def _build_confound_folds(
    ground_truth: GroundTruth, system: str, rows: np.ndarray, scores: np.ndarray, seed: int
) -> list[FoldPredictions]:
    """Return folds within the cohort, because the confounds have no saved model.

    Returns [] if there are too few speakers, or a training set lacks a class.
    """
    ids = ground_truth.ids[rows]
    speakers = ground_truth.speakers[rows]
    labels = ground_truth.labels[rows]
    class_count = len(ground_truth.classes)
    strata = labels.astype(int) if class_count else np.zeros_like(rows)
    stratum_by_speaker = dict(zip(speakers.tolist(), strata, strict=True))
    if len(stratum_by_speaker) < MIN_SPEAKER_COUNT:
        return []
    fold_by_speaker = assign_folds(stratum_by_speaker, FOLD_COUNT, f"{seed}/external")
    fold_indices = np.array([fold_by_speaker[speaker] for speaker in speakers.tolist()])
    identity_fusion = Fusion("average", [], np.ones(1), np.zeros(1))

    folds = []
    for fold_index in range(FOLD_COUNT):
        is_test = fold_indices == fold_index
        is_train = ~is_test
        if len(set(labels[is_train])) < class_count:
            return []
        train_labels = TrainingLabels(
            ids[is_train], labels[is_train], factorize(speakers[is_train]), class_count
        )
        fused = FusedPredictions(
            ids=ids[is_test],
            scores=scores[is_test],
            validation_ids=ids[is_train],
            validation_scores=scores[is_train],
            fusion=identity_fusion,
            calibration=None,
            variance=None,
        )
        folds.append(FoldPredictions("external", train_labels, rows[is_test], {system: fused}))
    return folds
