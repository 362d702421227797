"""The repeated cross-validation of Cummins et al."""

from helpers.training_sets import EXACT_SOLVER_SETTINGS, make_training_set
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.core.training_set import TrainingSet
from voxstate.papers.trials import run_trials


def test_run_trials_does_not_leak_speaker_identity(rng):
    template = make_training_set(rng, rows=200, classes=2)
    labels = template.speakers % 2
    ids = template.speakers.astype(str)
    identity_features = rng.normal(size=(40, 60))[template.speakers]
    identity_features += rng.normal(0, 0.01, (200, 60))

    def compute_accuracies(matrix):
        features = FeatureMatrix.from_matrix(ids, matrix, "x")
        dataset = TrainingSet(features, labels, 2, ids, template.validation_splits)
        results = run_trials(
            dataset,
            count=4,
            folds=5,
            specs=[{"name": "minmax"}],
            kernel="linear",
            c=1.0,
            solver_settings=EXACT_SOLVER_SETTINGS,
        )
        return results.accuracies

    identity_accuracies = compute_accuracies(identity_features)
    assert identity_accuracies.mean() < 70
    assert identity_accuracies.std() > 0
    assert compute_accuracies(identity_features + 2 * labels[:, None]).min() == 100
