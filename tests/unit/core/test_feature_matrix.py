import numpy as np
import pytest

from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import FeatureMatrix, join_columns, replace_recordings


def make_features(ids, values):
    return FeatureMatrix.from_matrix(list(ids), np.array(values)[:, None], "group")


def test_join_columns_repeats_single_rows_for_windows():
    joined = join_columns([make_features("cba", [3, 2, 1]), make_features("aab", [10, 11, 20])])
    assert joined.ids.tolist() == ["a", "a", "b"]
    assert joined.matrix.tolist() == [[1, 10], [1, 11], [2, 20]]


def test_join_columns_rejects_different_windows():
    with pytest.raises(InputError, match="one has 2 rows and another 3"):
        join_columns([make_features("aa", [1, 2]), make_features("aaa", [1, 2, 3])])


def test_replace_recordings_keeps_order_and_ignores_other_ids():
    features = make_features("cbba", [1, 2, 3, 4])
    replaced = replace_recordings(features, make_features("zbbb", [0, 7, 8, 9]))
    assert replaced.ids.tolist() == list("cbbba")
    assert replaced.matrix[:, 0].tolist() == [1, 7, 8, 9, 4]
    assert replace_recordings(features, FeatureMatrix.from_rows({}, [])) is features
