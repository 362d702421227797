"""Deep rectifier networks with L1 weight normalization (Grósz et al., section 2)."""

import itertools
import math
from typing import Any

import numpy as np
import torch

from voxstate.core.devices import resolve_torch_device
from voxstate.models.predictors import FitResult, NetworkPredictor
from voxstate.runtime.progress import track_progress
from voxstate.transforms.training_data import TrainingData


def compute_l1_norms(weights: list[torch.Tensor]) -> list[float]:
    """Return the L1 norm of each layer of `weights`."""
    return [float(layer.detach().abs().sum()) for layer in weights]


def rescale_l1_norms(weights: list[torch.Tensor], target_norms: list[float]) -> None:
    """Scale each layer of `weights`, in place, to its L1 norm in `target_norms`."""
    current_norms = compute_l1_norms(weights)
    with torch.no_grad():
        for layer, target, current in zip(weights, target_norms, current_norms, strict=True):
            layer *= target / current


def _initialize_layers(
    layer_sizes: list[int], rng: np.random.Generator, device: str
) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Return weights that are uniform in ±1 / √fan_in, and zero biases."""
    weights = []
    biases = []
    for fan_in, fan_out in itertools.pairwise(layer_sizes):
        initial_weights = (2 * rng.random((fan_in, fan_out), np.float32) - 1) / fan_in**0.5
        weights.append(torch.tensor(initial_weights, device=device, requires_grad=True))
        biases.append(torch.zeros(fan_out, device=device, requires_grad=True))
    return weights, biases


def train_network(
    matrix: np.ndarray,
    targets: np.ndarray,
    *,
    layers: list[int],
    epochs: int,
    min_steps: int,
    batch: int,
    learning_rate: float,
    l1: str,
    penalty: float,
    seed: list[int],
    device: str = "cpu",
) -> NetworkPredictor:
    """Train a network on `matrix` by Adam, minimizing the squared error of standardized `targets`.

    Args:
        matrix: (rows, columns) float32 features.
        targets: (rows, outputs).
        layers: The size of each hidden layer.
        epochs: The number of epochs, raised if needed to reach `min_steps` updates.
        batch: The maximum number of rows in a minibatch.
        learning_rate: Adam's step size.
        l1: "rescale" restores each layer's initial L1 norm after each epoch, "penalty" adds
            `penalty` times the L1 norms to the loss, and "none" does neither.
        seed: Seeds the initial weights and the order of the rows.
        device: The torch device setting.
    """
    device = resolve_torch_device(device)
    rng = np.random.default_rng(seed)  # NumPy draws the same numbers for every device
    weights, biases = _initialize_layers([matrix.shape[1], *layers, targets.shape[1]], rng, device)
    target_mean = targets.mean(axis=0)
    target_std = targets.std() or 1.0
    standardized_targets = torch.tensor(
        (targets - target_mean) / target_std, dtype=torch.float32, device=device
    )
    optimizer = torch.optim.Adam([*weights, *biases], lr=learning_rate, fused=True)
    initial_norms = compute_l1_norms(weights)
    steps_per_epoch = math.ceil(len(matrix) / batch)
    epoch_count = max(epochs, math.ceil(min_steps / steps_per_epoch))
    for _ in track_progress(range(epoch_count), "epochs"):
        for rows in np.array_split(rng.permutation(len(matrix)), steps_per_epoch):
            hidden = torch.from_numpy(matrix[rows]).to(device)
            for layer, bias in zip(weights[:-1], biases[:-1], strict=True):
                hidden = torch.relu(torch.addmm(bias, hidden, layer))
            batch_targets = standardized_targets[torch.from_numpy(rows)]
            loss = torch.nn.functional.mse_loss(hidden @ weights[-1] + biases[-1], batch_targets)
            if l1 == "penalty":
                loss = loss + penalty * sum(layer.abs().sum() for layer in weights)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        if l1 == "rescale":
            rescale_l1_norms(weights, initial_norms)
    weight_arrays = [layer.detach().cpu().numpy() for layer in weights]
    bias_arrays = [bias.detach().cpu().numpy() for bias in biases]
    # The output layer absorbs the inverse of the targets' standardization.
    weight_arrays[-1] = weight_arrays[-1] * target_std
    bias_arrays[-1] = bias_arrays[-1] * target_std + target_mean
    return NetworkPredictor(weight_arrays, bias_arrays)


def fit_dnn(
    training_data: TrainingData, *, member: int, with_heldout: bool, seed: int, **settings: Any
) -> FitResult:
    """Train one network of an ensemble on `training_data`, with the `settings` of `train_network`.

    Its initialization depends only on `seed` and its index `member`, not on the ensemble's size.
    If `with_heldout`, a further network for each validation split gives validation scores.
    """
    settings["seed"] = [seed, member]
    validation_rows = training_data.raw.validation_indices
    validation_scores = np.empty((0, len(validation_rows), training_data.raw.targets.shape[1]))
    if with_heldout:
        scores_by_split = [
            train_network(split.matrix, split.targets, **settings).predict(validation_matrix)
            for split, validation_matrix in training_data.iter_validation_splits()
        ]
        validation_scores = np.concatenate(scores_by_split, axis=1)
    training_set = training_data.transform_all()
    network = train_network(training_set.matrix, training_set.targets, **settings)
    return FitResult(network, validation_rows, validation_scores)
