import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from voxstate.transforms.scaling import fit_minmax, fit_standardize, standardize_per_corpus


@pytest.mark.parametrize(
    ("fit_scaling", "reference_class"),
    [(lambda matrix: fit_standardize(matrix, None), StandardScaler), (fit_minmax, MinMaxScaler)],
    ids=["standardize", "minmax"],
)
def test_scaling_matches_sklearn_and_zeroes_constant_column(rng, fit_scaling, reference_class):
    matrix = np.column_stack([rng.normal(3, 5, (50, 3)), np.full(50, 0.1)]).astype("f4")
    expected = reference_class().fit_transform(matrix)
    np.testing.assert_allclose(fit_scaling(matrix).transform(matrix), expected, atol=1e-5)


def test_standardize_per_corpus_removes_corpus_offset_and_scale(rng):
    matrix = rng.normal(size=(30, 2)).astype("f4")
    corpora = np.repeat(["a", "b"], 30)
    standardized = standardize_per_corpus(np.vstack([matrix, 7 * matrix + 100]), corpora)
    np.testing.assert_allclose(standardized[:30], standardized[30:], atol=1e-4)
