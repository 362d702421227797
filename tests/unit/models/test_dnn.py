import numpy as np
import torch

from helpers.training_sets import make_training_data, make_training_set
from voxstate.models.dnn import fit_dnn, rescale_l1_norms, train_network

NETWORK_SETTINGS = {
    "layers": [32, 32],
    "epochs": 30,
    "min_steps": 0,
    "batch": 32,
    "learning_rate": 3e-3,
    "penalty": 1e-4,
}


def test_rescale_l1_norms_matches_known_values():
    layer = torch.tensor([[1.0, -3.0], [0.0, 4.0]])
    rescale_l1_norms([layer], [2.0])
    assert layer.tolist() == [[0.25, -0.75], [0.0, 1.0]]


def test_l1_rescaling_preserves_layer_norms_and_penalty_reduces_them(rng):
    training_set = make_training_set(rng)

    def compute_trained_norms(**overrides):
        settings = NETWORK_SETTINGS | overrides
        network = train_network(training_set.matrix, training_set.targets, seed=[0], **settings)
        return np.array([abs(layer).sum() for layer in network.weights])

    initial_norms = compute_trained_norms(l1="none", learning_rate=1e-12, epochs=1)
    np.testing.assert_allclose(compute_trained_norms(l1="rescale"), initial_norms, rtol=1e-4)
    unregularized_total = compute_trained_norms(l1="none").sum()
    assert compute_trained_norms(l1="penalty").sum() < unregularized_total
    assert initial_norms.sum() < unregularized_total


def test_fit_dnn_learns_targets_and_is_seeded_by_member(rng):
    training_data = make_training_data(make_training_set(rng))

    def compute_validation_scores(member):
        result = fit_dnn(
            training_data,
            member=member,
            with_heldout=True,
            seed=0,
            l1="rescale",
            **NETWORK_SETTINGS,
        )
        return result.validation_scores

    scores = compute_validation_scores(member=0)
    assert np.corrcoef(scores.ravel(), training_data.validation_targets.ravel())[0, 1] > 0.9
    assert np.array_equal(scores, compute_validation_scores(member=0))
    assert not np.allclose(scores, compute_validation_scores(member=1))
