"""Speech probabilities from Silero VAD (MIT licence), whose weights ship in its package.

The forward pass is in NumPy, because importing `silero_vad` imports torch, which adds 2 s to each
job, and because ONNX Runtime sends telemetry by default. Recordings are never batched together.
"""

import functools
import importlib.metadata
import math

import numpy as np
import safetensors.numpy
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from voxstate.audio.framing import HOP, Signal, extract_segments
from voxstate.core.chunks import iter_chunks

WEIGHTS_FILE = "silero_vad/data/silero_vad_16k.safetensors"
WINDOW_LENGTH = 512  # samples for each probability
CONTEXT_LENGTH = 64  # samples before each window, and of reflection padding after it
FFT_SIZE = 256
HIDDEN_SIZE = 128
CONVOLUTION_STRIDES = {"conv1": 1, "conv2": 2, "conv3": 2, "conv4": 1}
WINDOWS_PER_CHUNK = 256
# The network is not gain-invariant, so the level that a recording exceeds for LOUD_FRAMES is
# scaled to TARGET_LEVEL_DB. A knock or a cough is too short to set that level.
TARGET_LEVEL_DB = -22
LOUD_FRAMES = 50


@functools.cache
def _load_weights() -> dict[str, np.ndarray]:
    path = importlib.metadata.distribution("silero-vad").locate_file(WEIGHTS_FILE)
    return safetensors.numpy.load_file(str(path))


def estimate_sustained_level(level_db: np.ndarray) -> float:
    """Return the level that `level_db` exceeds in LOUD_FRAMES, or in a quarter of fewer frames."""
    sorted_db = np.sort(level_db[level_db > level_db.max() - 70])
    return float(sorted_db[-1 - min(LOUD_FRAMES, len(sorted_db) // 4)])


def compute_speech_probabilities(signal: Signal, level_db: np.ndarray) -> np.ndarray:
    """Return the probability of speech in each 10 ms frame of `signal`, regardless of its gain.

    `level_db` is the (frames,) level of `signal`.
    """
    gain_db = TARGET_LEVEL_DB - estimate_sustained_level(level_db)
    probabilities = run_network(signal, gain=10 ** (gain_db / 20))
    return probabilities[np.arange(len(level_db)) * HOP // WINDOW_LENGTH]


def run_network(signal: Signal, gain: float = 1.0) -> np.ndarray:
    """Return the network's output for each WINDOW_LENGTH samples of `signal` times `gain`."""
    weights = _load_weights()
    starts = np.arange(math.ceil(len(signal) / WINDOW_LENGTH)) * WINDOW_LENGTH - CONTEXT_LENGTH
    logits = np.empty(len(starts), np.float32)
    state = np.zeros((2, HIDDEN_SIZE), np.float32)
    for chunk in iter_chunks(len(starts), WINDOWS_PER_CHUNK):
        windows = extract_segments(signal, starts[chunk], CONTEXT_LENGTH + WINDOW_LENGTH)
        outputs = _run_lstm(_encode_windows(windows * gain, weights), state, weights)
        logits[chunk] = np.maximum(outputs, 0) @ weights["final_conv.weight"].ravel()
    return np.asarray(scipy.special.expit(logits + weights["final_conv.bias"]))


def _encode_windows(windows: np.ndarray, weights: dict[str, np.ndarray]) -> np.ndarray:
    """Return the (windows, HIDDEN_SIZE) output of the convolutional encoder."""
    padded = np.pad(windows, ((0, 0), (0, CONTEXT_LENGTH)), "reflect")
    frames = sliding_window_view(padded, FFT_SIZE, axis=1)[:, :: FFT_SIZE // 2]
    # The first filter of the network's Fourier basis, at 0 Hz, is its window function.
    values = np.abs(scipy.fft.rfft(frames * weights["stft_conv.weight"][0, 0]))
    for name, stride in CONVOLUTION_STRIDES.items():
        kernel = weights[f"{name}.weight"]  # (outputs, inputs, 3)
        padded = np.zeros((len(values), values.shape[1] + 2, values.shape[2]), np.float32)
        padded[:, 1:-1] = values
        patches = np.stack([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], axis=-1)[:, ::stride]
        outputs = patches.reshape(-1, kernel[0].size) @ kernel.reshape(len(kernel), -1).T
        outputs += weights[f"{name}.bias"]
        values = np.maximum(outputs, 0).reshape(len(windows), -1, len(kernel))
    return values[:, 0]


def _run_lstm(inputs: np.ndarray, state: np.ndarray, weights: dict[str, np.ndarray]) -> np.ndarray:
    """Return the hidden state after each row of `inputs`, and update `state`: (hidden, cell)."""
    projections = inputs @ weights["lstm_cell.weight_ih"].T
    projections += weights["lstm_cell.bias_ih"] + weights["lstm_cell.bias_hh"]
    recurrent_weights = weights["lstm_cell.weight_hh"]
    outputs = np.empty_like(inputs)
    hidden, cell = state
    for index, projection in enumerate(projections):
        gates = (projection + recurrent_weights @ hidden).reshape(4, HIDDEN_SIZE)
        input_gate, forget_gate, _, output_gate = scipy.special.expit(gates)
        cell *= forget_gate
        cell += input_gate * np.tanh(gates[2])
        np.multiply(output_gate, np.tanh(cell), out=hidden)
        outputs[index] = hidden
    return outputs
