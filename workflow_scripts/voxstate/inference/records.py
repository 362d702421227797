"""Turn recordings and table rows into features and warnings, for `predict` and `evaluate`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from voxstate.audio.clip import Clip
from voxstate.audio.speech_types import format_unseen_type
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.data.segments import Segment
from voxstate.inference.chunking import ClipFeatures, extract_clip_features
from voxstate.inference.model import Model
from voxstate.inference.out_of_distribution import compute_audio_metrics

BATCH_SECONDS = 600  # of audio whose features are extracted together


@dataclass(frozen=True)
class InputRecord:
    """One recording, or one row of a table."""

    id: str
    features: FeatureMatrix | None = None  # None if it is unusable; `warnings` then has the reason
    warnings: list[str] = field(default_factory=list)
    speaker: str = ""  # this, `visit` and `task` come from a manifest
    visit: str = ""
    task: str = ""

    def attach_segment(self, segment: Segment | None) -> InputRecord:
        """Return this record with the speaker, visit and task of `segment`, if there is one."""
        if segment is None:
            return self
        return replace(self, speaker=segment.speaker, visit=segment.visit, task=segment.task)


@dataclass(frozen=True)
class LoadedClip:
    """A usable recording, before feature extraction."""

    clip: Clip
    dropout_seconds: float  # of digital silence that was removed from it


def extract_records(
    model: Model, recordings: Iterable[LoadedClip | InputRecord]
) -> Iterator[InputRecord]:
    """Yield a record with the features and warnings of `model` for each of `recordings`.

    An `InputRecord` stands for an unusable recording, and is yielded unchanged.
    """
    batch = []
    batch_seconds = 0.0
    for recording in recordings:
        recording = _check_speech_type(model, recording)
        batch.append(recording)
        if isinstance(recording, LoadedClip):
            batch_seconds += recording.clip.endpoints.sample_count / recording.clip.rate
        del recording  # or a long one would stay in memory while the next is decoded
        if batch_seconds > BATCH_SECONDS:
            yield from _extract_batch(model, batch)
            batch = []
            batch_seconds = 0.0
    yield from _extract_batch(model, batch)


def _check_speech_type(
    model: Model, recording: LoadedClip | InputRecord
) -> LoadedClip | InputRecord:
    """Return `recording`, or a record with the reason if `model` was not trained on its type."""
    if isinstance(recording, LoadedClip):
        speech_type = recording.clip.endpoints.speech_type
        if speech_type in model.distribution_check.unseen_speech_types:
            return InputRecord(recording.clip.id, warnings=[format_unseen_type(speech_type)])
    return recording


def _extract_batch(model: Model, batch: list[LoadedClip | InputRecord]) -> list[InputRecord]:
    clips = [
        replace(recording.clip, trim_by_level=model.feature_pipeline.trim_by_level)
        for recording in batch
        if isinstance(recording, LoadedClip)
    ]
    extracted = iter(extract_clip_features(model.feature_pipeline, model.chunking_rule, clips))
    return [
        _build_audio_record(model, recording, next(extracted))
        if isinstance(recording, LoadedClip)
        else recording
        for recording in batch
    ]


def _build_audio_record(
    model: Model, recording: LoadedClip, extracted: ClipFeatures
) -> InputRecord:
    clip = recording.clip
    metrics = compute_audio_metrics(clip.quality_metrics, clip.endpoints, clip.margin, clip.rate)
    warnings = model.distribution_check.get_warnings(extracted.features, metrics)
    if extracted.chunk_count > 1:
        warnings.append(f"scored as {extracted.chunk_count} pieces")
    if "turns" in model.feature_pipeline.feature_types and not clip.turn_measures:
        warnings.append("no turns were given, so every voice in it is taken for the participant's")
    if clip.margin is not None:  # a model that does not trim keeps the dropouts
        warnings += model.distribution_check.get_dropout_warnings(recording.dropout_seconds)
    return InputRecord(clip.id, extracted.features, warnings)


def build_table_record(model: Model, record_id: str, values: np.ndarray) -> InputRecord:
    """Return the record `record_id` for one row's `values` of the table columns of `model`."""
    missing_count = int(np.isnan(values).sum())
    if missing_count == len(values):
        return InputRecord(record_id, warnings=["every feature is empty"])
    features = FeatureMatrix.from_matrix([record_id], values[None], "table")
    check = model.distribution_check
    warnings = [f"{missing_count} empty feature(s)"] if missing_count else []
    warnings += check.get_column_warnings(model.feature_pipeline.table_columns, values)
    warnings += check.get_warnings(features, {})
    return InputRecord(record_id, features, warnings)
