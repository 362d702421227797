import numpy as np
import pytest
from sklearn.svm import SVC, SVR

from helpers.training_sets import EXACT_SOLVER_SETTINGS, make_training_data, make_training_set
from voxstate.core.kernels import compute_median_distance
from voxstate.models.svm import fit_svm, train_svms


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("class_count", [0, 2])
def test_svm_matches_sklearn(rng, kernel, class_count):
    training_set = make_training_set(rng, classes=class_count)
    matrix = training_set.matrix
    labels = training_set.labels
    test_matrix = rng.normal(size=(30, 6)).astype("f4")
    (predictor,) = train_svms(training_set, kernel, [0.5], 0.1, **EXACT_SOLVER_SETTINGS)
    options = {"kernel": kernel, "C": 0.5, "gamma": compute_median_distance(matrix) ** -2}
    if class_count:
        expected = SVC(**options).fit(matrix, labels).decision_function(test_matrix)
    else:
        reference = SVR(**options).fit(matrix, (labels - labels.mean()) / labels.std())
        expected = reference.predict(test_matrix) * labels.std() + labels.mean()
    np.testing.assert_allclose(predictor.predict(test_matrix)[0, :, 0], expected, atol=0.01)


def test_fit_svm_selects_c_on_validation_speakers(rng):
    result = fit_svm(
        make_training_data(make_training_set(rng)),
        kernel="linear",
        c=[1e-6, 1],
        epsilon=0.1,
        choose_by="rmse",
        **EXACT_SOLVER_SETTINGS,
    )
    assert result.selected_hyperparameters["c"] == 1
