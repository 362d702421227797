from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from voxstate.models.predictors import (
    AugmentationDetector,
    GatedMixture,
    LinearPredictor,
    Predictor,
    compute_window_medians,
)
from voxstate.storage import pack_value, unpack_value


@dataclass(frozen=True)
class FirstColumnPredictor(Predictor):
    type_tag: ClassVar[str] = "test_first_column_predictor"

    scale: np.ndarray

    def predict(self, matrix):
        return (matrix[:, :1] * self.scale)[None]


def make_gated_mixture(augmented_predictor):
    return GatedMixture(
        clean_predictor=LinearPredictor(np.ones((2, 1)), np.zeros(1)),
        augmented_predictor=augmented_predictor,
        detector=AugmentationDetector(np.zeros((2, 1)), np.zeros(1), threshold=0.9),
        interval_scale=1.0,
    )


def test_external_predictor_subclass_round_trips_inside_gated_mixture():
    mixture = make_gated_mixture(FirstColumnPredictor(np.array([7.0])))
    arrays = {}
    restored = unpack_value(pack_value(mixture, arrays, require_tags=True), arrays, Predictor)
    np.testing.assert_allclose(restored.predict(np.array([[1.0, 2.0]])), [[[5.0]]])


def test_stores_training_rows_defaults_to_true_and_propagates_through_gated_mixture():
    mixture = make_gated_mixture(FirstColumnPredictor(np.ones(1)))
    assert mixture.stores_training_rows
    assert not replace(mixture, augmented_predictor=mixture.clean_predictor).stores_training_rows


def test_window_medians_are_computed_per_recording():
    ids, medians = compute_window_medians(np.array(list("bbba")), np.array([[1.0, 9, 2, 5]]))
    assert ids.tolist() == ["b", "a"]
    assert medians.tolist() == [[2, 5]]
