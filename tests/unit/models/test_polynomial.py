import numpy as np
import pytest
from sklearn.gaussian_process.kernels import RBF

from helpers.training_sets import EXACT_SOLVER_SETTINGS, make_training_set
from voxstate.core.kernels import KernelSum
from voxstate.models.multikernel import train_multikernel
from voxstate.models.polynomial import fit_expansion
from voxstate.models.predictors import PolynomialPredictor
from voxstate.storage import pack_value


def test_expansion_matches_gaussian_kernel_to_second_order(rng):
    matrix = rng.normal(size=(60, 4)).astype("f4")
    single_kernel = KernelSum(np.zeros(4, int), np.ones(1))
    expansion = fit_expansion(matrix, np.full(4, 0.1), single_kernel, 30, 60)
    kernel = expansion.compute_kernel(matrix, matrix)
    np.testing.assert_allclose(kernel, RBF(50**0.5)(matrix), atol=5e-3)

    dual_coefficients = rng.normal(size=(60, 2))
    test_matrix = rng.normal(size=(5, 4))
    predictor = PolynomialPredictor.from_dual(expansion, matrix, dual_coefficients, np.ones(2))
    expected = expansion.compute_kernel(test_matrix, matrix) @ dual_coefficients + 1
    np.testing.assert_allclose(predictor.predict(test_matrix)[0], expected)


@pytest.mark.parametrize(
    "solver_settings", [EXACT_SOLVER_SETTINGS, {"exact_rows": 200, "landmarks": 150, "seed": 0}]
)
def test_polynomial_predictor_approximates_exact_model_without_training_rows(rng, solver_settings):
    training_set = make_training_set(rng, rows=313)
    test_matrix = rng.normal(size=(200, 6)).astype("f4")
    exact = train_multikernel(training_set, learn_rows=200, **EXACT_SOLVER_SETTINGS).predictor
    polynomial = train_multikernel(
        training_set, learn_rows=200, components=30, **solver_settings
    ).predictor
    differences = exact.predict(test_matrix) - polynomial.predict(test_matrix)
    assert np.std(differences) < 0.15 * training_set.labels.std()
    arrays = {}
    pack_value(polynomial, arrays)
    assert max(max(array.shape) for array in arrays.values()) <= 6
    assert exact.stores_training_rows
    assert not polynomial.stores_training_rows
