"""Speech units that are learned without labels, and statistics of their use in a recording.

Sound units are centroids of 160 ms patches of the spectrogram. Sequence units are centroids of
1 s patches of the sound activations. Hesitant, slow or slurred speech activates different units,
and stays longer in each.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import scipy

from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.core.sharded import subsample_evenly
from voxstate.features.base import FITTED, FRAMES, TRAINING_IDS, FeatureExtractor, TrainingIds
from voxstate.features.frames import FrameFiles, Frames
from voxstate.features.units.codebook import (
    Codebook,
    compute_principal_axes,
    extract_patches,
    train_codebook,
)
from voxstate.features.units.spectrogram import FRAMES_PER_MINUTE
from voxstate.runtime import resources
from voxstate.runtime.planning import planning_only

if TYPE_CHECKING:
    from voxstate.config.schema import System

SOUND_HOP_FRAMES = 2  # spectrogram frames between sound patches: 40 ms
POWER_FLOOR = 0.02  # relative to a band's mean power in speech; less is mostly background noise
SOUND_DIMENSIONS = 48
SOFTMAX_SCALE = 6  # inverse temperature of the softmax over cosines
SEQUENCE_DIMENSIONS = 64
SEQUENCE_AXES = 16  # principal components of the sound activations in a sequence patch
SEQUENCE_POOL_SIZE = 3
SEQUENCE_THRESHOLD = 0.8  # in s.d.; subtracted from the activations before rectification
SPECTRUM_AXES = 24  # both of the sound activations and of the cepstra, in their cross-moments
SPECTRUM_FLOOR = 1e-4
# These offsets stabilize the log of a rare unit's activation.
SOUND_FLOOR = 0.5
SEQUENCE_FLOOR = 0.02
EXCERPT_FRAMES = 400  # recordings are split into excerpts, so that a subsample covers all of them
USAGE_STATISTICS = ("share", "change", "turnover")


@dataclass(frozen=True)
class UnitInventory:
    """The codebooks of sound units and sequence units."""

    type_tag: ClassVar[str] = "unit_inventory"

    sounds: Codebook
    axes: np.ndarray  # (sounds, axes) principal axes of the sound activations, ascending variance
    sequences: Codebook

    def extract_features(self, recordings: Iterable[tuple[str, Frames]]) -> FeatureMatrix:
        """Return one embedding for each of `recordings`, (id, spectrogram) pairs."""
        unit_count, axis_count = self.axes.shape
        feature_groups = []
        for unit_type in ("sound", "sequence"):
            for statistic in USAGE_STATISTICS:
                feature_groups += [f"units_{unit_type}_{statistic}"] * unit_count
        feature_groups += ["units_spectrum"] * (axis_count * SPECTRUM_AXES)
        rows = {
            recording_id: self.embed_spectrogram(frames.values)
            for recording_id, frames in recordings
        }
        return FeatureMatrix.from_rows(rows, feature_groups)

    def embed_spectrogram(self, spectrogram: np.ndarray) -> np.ndarray:
        """Return the feature vector of `spectrogram`, (frames, bands) relative power.

        Every feature is a mean over time, so none depends on the duration.
        """
        sound_activations = _compute_sound_activations(self.sounds, spectrogram)
        sound_usage = _compute_usage_statistics(sound_activations, SOUND_FLOOR)
        sound_track = np.sqrt(sound_activations, out=sound_activations) @ self.axes
        del sound_activations  # 90 MB for two hours

        activations = self.sequences.compute_activations(_extract_sequence_patches(sound_track))
        activations -= SEQUENCE_THRESHOLD
        np.maximum(activations, 0, out=activations)
        sequence_usage = _compute_usage_statistics(activations, SEQUENCE_FLOOR)
        del activations

        # Cross-moments of the sounds and the finer spectrum: how this speaker produces each sound.
        log_power = np.log(spectrogram[::SOUND_HOP_FRAMES] + SPECTRUM_FLOOR)
        cepstra = scipy.fft.dct(log_power - log_power.mean(axis=0), norm="ortho")[:, :SPECTRUM_AXES]
        cross_moments = sound_track.T @ cepstra / len(sound_track)
        return np.concatenate([*sound_usage, *sequence_usage, cross_moments.ravel()])


def train_units(spectrograms: list[np.ndarray], unit_count: int, seed: int) -> UnitInventory:
    """Return `unit_count` units of each type, trained with `seed`.

    `spectrograms` are (frames, bands) excerpts.
    """
    rng = np.random.default_rng(seed)
    patches = np.concatenate([_extract_sound_patches(excerpt) for excerpt in spectrograms])
    sounds = train_codebook(patches, unit_count, SOUND_DIMENSIONS, rng)
    root_activations = [
        np.sqrt(_compute_sound_activations(sounds, excerpt)) for excerpt in spectrograms
    ]
    axes, _ = compute_principal_axes(np.concatenate(root_activations), SPECTRUM_AXES)
    axes = axes.astype(np.float32)
    patches = np.concatenate(
        [_extract_sequence_patches(activations @ axes) for activations in root_activations]
    )
    sequences = train_codebook(patches, unit_count, SEQUENCE_DIMENSIONS, rng)
    return UnitInventory(sounds=sounds, axes=axes, sequences=sequences)


def _extract_sound_patches(spectrogram: np.ndarray) -> np.ndarray:
    paired_bands = (spectrogram[:, ::2] + spectrogram[:, 1::2]) / 2
    return extract_patches(np.log(paired_bands + POWER_FLOOR), pool_size=1, hop=SOUND_HOP_FRAMES)


def _extract_sequence_patches(sound_track: np.ndarray) -> np.ndarray:
    return extract_patches(sound_track[:, -SEQUENCE_AXES:], pool_size=SEQUENCE_POOL_SIZE, hop=1)


def _compute_sound_activations(sounds: Codebook, spectrogram: np.ndarray) -> np.ndarray:
    """Return a (patches, sounds) softmax over cosines, scaled to a mean of 1 in each row."""
    activations = sounds.compute_cosines(_extract_sound_patches(spectrogram))
    activations *= SOFTMAX_SCALE
    np.exp(activations, out=activations)
    activations /= activations.mean(axis=1, keepdims=True)
    return activations


def _compute_usage_statistics(activations: np.ndarray, floor: float) -> list[np.ndarray]:
    """Return each unit's USAGE_STATISTICS: log mean, log mean absolute delta, and log ratio."""
    log_mean = np.log(activations.mean(axis=0) + floor)
    deltas = activations[1:] - activations[:-1]
    log_delta = np.log(np.abs(deltas, out=deltas).sum(axis=0) / len(activations) + floor / 2)
    return [log_mean, log_delta, log_delta - log_mean]


@planning_only
def _estimate_resources(
    system: System, frame_count: float, pass_count: float
) -> resources.ResourceEstimate:
    """Return the resources for `pass_count` passes over `frame_count` frames held in memory.

    The estimate is for one thread, because k-means amplifies differences in rounding.
    """
    operation_count = 400 * frame_count * (system.units.count + 100) * pass_count
    arrays = resources.estimate_matrix_pass(frame_count, 160 + system.units.count, 2)
    return arrays + resources.ResourceEstimate(seconds=operation_count / resources.FLOPS)


class UnitsExtractor(FeatureExtractor):
    """Extractor that learns a `UnitInventory` from a fold's training recordings."""

    apply_inputs = (FITTED, FRAMES)
    fit_inputs = (FRAMES, TRAINING_IDS)
    frame_extractor = "spectrogram"
    output_type = UnitInventory

    def fit(self, frames: FrameFiles, training_ids: TrainingIds) -> UnitInventory | None:
        """Return the units of the `frames` of `training_ids`, or None with too little audio.

        Units from a few minutes only dilute the other features. The smallest fold is compared with
        `min_minutes` for all folds, so that the saved model has the features that were evaluated.
        """
        starts, frame_counts = frames.get_frame_spans(training_ids.ids)
        _, smallest_fold_counts = frames.get_frame_spans(training_ids.smallest_fold_ids)
        min_frame_count = self.settings["min_minutes"] * FRAMES_PER_MINUTE
        if smallest_fold_counts.sum() <= min_frame_count or not len(frame_counts):
            return None

        excerpts = []  # arrays of frame indices
        for start, frame_count in zip(starts, frame_counts, strict=True):
            excerpt_count = math.ceil(frame_count / EXCERPT_FRAMES)
            excerpts += np.array_split(start + np.arange(frame_count), excerpt_count)
        max_excerpts = max(len(excerpts) * self.settings["max_frames"] // frame_counts.sum(), 1)
        selected_indices = subsample_evenly(np.arange(len(excerpts)), max_excerpts)
        excerpts = [excerpts[index] for index in selected_indices]

        values = frames.read_rows("values", np.concatenate(excerpts))
        boundaries = np.cumsum([len(excerpt) for excerpt in excerpts[:-1]], dtype=int)
        return train_units(np.split(values, boundaries), self.settings["count"], training_ids.seed)

    def apply(
        self, inventory: UnitInventory | None, frames: Iterable[tuple[str, Frames]]
    ) -> FeatureMatrix:
        """Return one row for each recording of `frames`, with no columns if `inventory` is None."""
        if inventory is None:
            return FeatureMatrix.from_rows({recording_id: [] for recording_id, _ in frames}, [])
        return inventory.extract_features(frames)

    @classmethod
    def get_settings(cls, system: System) -> dict[str, Any]:
        """Return the `units` settings of `system`."""
        return system.units.model_dump()

    @classmethod
    @planning_only
    def format_label(cls, system: System) -> str:
        """Return the number of units of `system`."""
        return str(system.units.count)

    @classmethod
    @planning_only
    def describe_method(cls, system: System) -> str:
        """Return the methods text for the units of `system`."""
        count = system.units.count
        return f"statistics of {count} sounds and as many sequences learned by spherical k-means"

    @classmethod
    @planning_only
    def estimate_column_count(cls, system: System) -> int:
        """Return the approximate number of features under `system`."""
        return 6 * system.units.count + 600

    @classmethod
    @planning_only
    def estimate_apply_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources to embed audio of `size` under `system`."""
        frame_count = min(size.hours, 1 + size.longest_hours) * 60 * FRAMES_PER_MINUTE
        return _estimate_resources(system, frame_count, pass_count=4)

    @classmethod
    @planning_only
    def estimate_fit_resources(
        cls, system: System, size: resources.AudioSize
    ) -> resources.ResourceEstimate:
        """Return the resources to train on the `max_frames` of `system`, whatever the `size`."""
        return _estimate_resources(system, system.units.max_frames, pass_count=8)

    @classmethod
    @planning_only
    def has_enough_audio(cls, system: System, minutes: float) -> bool:
        """Return whether `minutes` of training audio exceed the `min_minutes` of `system`."""
        return minutes > system.units.min_minutes
