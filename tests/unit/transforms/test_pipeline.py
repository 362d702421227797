import numpy as np
from sklearn.feature_selection import r_regression

from helpers.training_sets import make_training_set
from voxstate.core.feature_matrix import FeatureMatrix, join_columns
from voxstate.transforms.pipeline import fit_pipeline
from voxstate.transforms.selection import rank_columns


def test_selection_ranks_by_pearson_correlation_and_finds_best_count(rng):
    training_set = make_training_set(rng, columns=300)
    expected = np.argsort(-abs(r_regression(training_set.matrix, training_set.labels)))
    ranking = rank_columns(training_set.matrix, training_set.targets)
    assert ranking[:20].tolist() == expected[:20].tolist()
    spec = {"name": "select", "counts": [1, 2, 300], "c": 1.0, "by": "rmse"}
    _, selected_hyperparameters = fit_pipeline([spec], training_set)
    assert selected_hyperparameters["count"] == 2


def test_pipeline_gives_same_result_in_chunks(rng):
    training_set = make_training_set(rng)
    training_set.matrix[150, 0] = np.nan
    specs = [{"name": "standardize", "clip": 2}, {"name": "select", "counts": [3]}]
    pipeline, _ = fit_pipeline(specs, training_set)
    rows = np.arange(1300) % len(training_set.labels)
    chunked = pipeline.transform(training_set.features.select_rows(rows))
    expected = pipeline.transform(training_set.features).matrix[rows]
    np.testing.assert_array_equal(chunked.matrix, expected)
    assert len(chunked.ids) == 1300
    assert len(chunked.names) == 3


def test_join_columns_aligns_rows_by_id():
    recordings = FeatureMatrix.from_matrix(list("ba"), np.array([[20], [10]]), "r")
    windows = FeatureMatrix.from_matrix(list("aabc"), np.array([[1], [2], [3], [4]]), "w")
    joined = join_columns([recordings, windows])
    assert joined.ids.tolist() == list("aab")
    assert joined.matrix.tolist() == [[10, 1], [10, 2], [20, 3]]
