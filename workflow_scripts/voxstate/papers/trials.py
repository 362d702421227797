"""Repeated speaker-grouped cross-validation, the protocol of Cummins et al."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxstate.core.feature_matrix import factorize, get_first_indices, get_row_indices
from voxstate.core.training_set import TrainingSet
from voxstate.data.shuffling import assign_folds
from voxstate.evaluation.bootstrap import Estimate, compute_estimate, draw_speaker_counts
from voxstate.models.predictors import compute_window_medians
from voxstate.models.svm import train_svms
from voxstate.runtime.progress import track_progress
from voxstate.transforms.pipeline import TransformSpec, fit_pipeline
from voxstate.transforms.training_data import transform_training_set


@dataclass(frozen=True)
class TrialResults:
    """Which recordings one system classified correctly in each trial."""

    speakers: np.ndarray  # (recordings,)
    is_correct: np.ndarray  # (trials, recordings)

    @property
    def accuracies(self) -> np.ndarray:
        """(trials,) in percent. They vary with the folds only, not with the sample of speakers."""
        return 100 * self.is_correct.mean(axis=1)

    def estimate_accuracy(self, resamples: int, seed: int) -> Estimate:
        """Return the mean accuracy in percent, from `resamples` speaker resamples with `seed`."""
        speaker_codes = factorize(self.speakers)
        weights = draw_speaker_counts(speaker_codes.max() + 1, resamples, seed)[:, speaker_codes]
        accuracies = 100 * (weights @ self.is_correct.mean(axis=0)) / weights.sum(axis=1)
        return compute_estimate(accuracies)


def iter_trial_test_masks(
    dataset: TrainingSet, fold_count: int, seed: int, trial: int
) -> Iterator[np.ndarray]:
    """Return a mask of the test rows of `dataset` for each of `fold_count` folds.

    The folds depend on `seed` and `trial`. They are grouped by speaker, and stratified by each
    speaker's most common class.
    """
    speakers = dataset.speakers.tolist()
    pair_counts = Counter(zip(speakers, dataset.labels.tolist(), strict=True))
    stratum_by_speaker: dict[str, int] = {}
    for (speaker, label), _ in pair_counts.most_common():
        stratum_by_speaker.setdefault(speaker, int(label))
    fold_by_speaker = assign_folds(stratum_by_speaker, fold_count, f"{seed}/trial/{trial}")
    fold_indices = np.array([fold_by_speaker[speaker] for speaker in speakers])
    return (fold_indices == fold_index for fold_index in range(fold_count))


def run_trials(
    dataset: TrainingSet,
    *,
    count: int,
    folds: int,
    specs: list[TransformSpec],
    kernel: str,
    c: float,
    solver_settings: dict[str, int],
) -> TrialResults:
    """Run `count` trials of cross-validation on `dataset`, each with `folds` folds.

    Every fold refits the transforms `specs` and an SVM with `kernel` and the cost `c`.
    `solver_settings` are those of `train_svms`, whose `seed` also determines the folds.
    """
    ids = dataset.features.ids
    first_indices = get_first_indices(factorize(ids))
    recording_ids = ids[first_indices]
    recording_labels = dataset.labels[first_indices]
    is_correct = np.zeros((count, len(recording_ids)), bool)
    for trial in track_progress(range(count), "trials"):
        for is_test in iter_trial_test_masks(dataset, folds, solver_settings["seed"], trial):
            training_set = dataset.select_rows(np.flatnonzero(~is_test))
            pipeline = fit_pipeline(specs, training_set)[0]
            transformed = transform_training_set(training_set, pipeline)
            (svm,) = train_svms(transformed, kernel, [c], 0.0, **solver_settings)

            test_features = pipeline.transform(dataset.features.select_rows(is_test))
            window_scores = svm.predict(test_features.matrix)
            test_ids, (scores,) = compute_window_medians(ids[is_test], window_scores)
            predicted_classes = scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)
            indices = get_row_indices(recording_ids, test_ids.tolist())
            is_correct[trial, indices] = predicted_classes == recording_labels[indices]
    return TrialResults(dataset.speakers[first_indices], is_correct)
