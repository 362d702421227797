import numpy as np
import pytest
from sklearn.gaussian_process.kernels import RBF

from helpers.training_sets import EXACT_SOLVER_SETTINGS, make_training_set, replace_features
from voxstate.core.feature_matrix import factorize
from voxstate.models.gpr import train_gpr_ensemble
from voxstate.models.lowrank import FOLD_COUNT, NystromApproximation
from voxstate.models.multikernel import train_multikernel
from voxstate.models.svm import train_svms


@pytest.mark.parametrize("model_type", ["gpr", "linear", "rbf", "multikernel"])
def test_approximate_solver_matches_exact_solver(rng, model_type):
    training_set = make_training_set(rng, rows=900)
    test_matrix = rng.normal(size=(200, 6)).astype("f4")

    def predict_with_solver(**solver_settings):
        if model_type == "gpr":
            ensemble, variances = train_gpr_ensemble(
                training_set.matrix,
                training_set.targets,
                np.array([[1.5, 4.0, 0.3]]),
                variance_at=test_matrix,
                **solver_settings,
            )
            return np.append(ensemble.predict(test_matrix), variances)
        if model_type == "multikernel":
            two_source_set = replace_features(training_set, blocks=np.repeat(["a_x", "b_x"], 3))
            result = train_multikernel(two_source_set, learn_rows=200, **solver_settings)
            return result.predictor.predict(test_matrix)
        (predictor,) = train_svms(training_set, model_type, [1.0], 0.1, **solver_settings)
        return predictor.predict(test_matrix)

    exact = predict_with_solver(**EXACT_SOLVER_SETTINGS)
    approximate = predict_with_solver(exact_rows=500, landmarks=300, seed=0)
    assert 0 < np.sqrt(np.mean((exact - approximate) ** 2)) < 0.03 * training_set.labels.std()


def test_nystrom_validation_scores_match_refitting(rng):
    training_set = make_training_set(rng, rows=60)
    targets = training_set.targets
    speakers = rng.permutation(np.minimum(training_set.speakers, 9))  # 5 rows each; 15 for the last
    nystrom = NystromApproximation(training_set.matrix / 3, 60, seed=0)
    weights, validation_scores = nystrom.fit_speaker_regression(targets, speakers, 0.2, 0.1)
    kernel = RBF(3 / 2**0.5)(training_set.matrix)
    speaker_variances = 0.1 + 0.2 * (1 / 5 - 1 / 15) * (speakers == 9)
    covariance = kernel + 0.2 * np.eye(60) + speaker_variances * (speakers[:, None] == speakers)
    np.testing.assert_allclose(weights, np.linalg.solve(covariance, targets), atol=1e-3)
    for fold in range(FOLD_COUNT):
        in_fold = factorize(speakers) % FOLD_COUNT == fold
        dual_coefficients = np.linalg.solve(covariance[~in_fold][:, ~in_fold], targets[~in_fold])
        expected = kernel[in_fold][:, ~in_fold] @ dual_coefficients
        np.testing.assert_allclose(validation_scores[in_fold], expected, atol=1e-4)
