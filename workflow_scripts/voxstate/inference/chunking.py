"""Score a recording that is far longer than the training recordings in chunks of their length.

A saved model and each fold of the workflow fit the same rule on their training recordings.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from voxstate.audio.chunking import split_at_pauses
from voxstate.audio.clip import Clip
from voxstate.audio.endpointing import SpeechEndpoints
from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.core.augmentation_ids import get_original_id
from voxstate.core.feature_matrix import FeatureMatrix, get_group_indices, stack_rows
from voxstate.inference.extraction import FeaturePipeline
from voxstate.inference.out_of_distribution import (
    compute_duration_limit,
    compute_training_range,
    compute_trimmed_duration,
)
from voxstate.storage import load

# Where length is no signal, a recording is split from this multiple of the median training
# duration on, which most pairs of joined recordings reach, but not below this training quantile.
JOINED_LENGTH_FACTOR = 1.7
MIN_UNSPLIT_FRACTION = 0.9


@dataclass(frozen=True)
class ChunkingRule:
    """Which recordings are split, and into chunks of what duration."""

    type_tag: ClassVar[str] = "chunking_rule"

    max_seconds: float  # a recording that is longer after trimming is split
    chunk_seconds: float

    def should_split(
        self, endpoints: SpeechEndpoints, margin_seconds: float | None, sample_rate: int
    ) -> bool:
        """Return whether a recording is too long once it is trimmed to its `endpoints`.

        Those are in samples at `sample_rate`, and trimming keeps `margin_seconds` around them.
        """
        # A sustained vowel has no pauses, and its duration is itself a feature.
        if endpoints.is_sustained_vowel:
            return False
        return compute_trimmed_duration(endpoints, margin_seconds, sample_rate) > self.max_seconds

    def split_clip(self, clip: Clip) -> list[Clip]:
        """Return the chunks of `clip`, or only `clip` itself if it is not too long."""
        if self.should_split(clip.endpoints, clip.margin, clip.rate):
            return split_at_pauses(clip, self.chunk_seconds)
        return [clip]


@dataclass(frozen=True)
class ClipFeatures:
    """The features of one clip. The rows of all its chunks have the clip's id."""

    features: FeatureMatrix
    chunk_count: int


def fit_chunking_rule(durations: list[float], ignores_length: bool) -> ChunkingRule:
    """Return the rule for training recordings that have `durations`, in seconds after trimming.

    With `ignores_length`, length is no clear signal and splitting costs little: the limit is lower.
    """
    median_seconds = float(np.median(durations))
    max_seconds = compute_duration_limit(compute_training_range("duration", durations))
    if ignores_length:
        quantile_seconds = float(np.quantile(durations, MIN_UNSPLIT_FRACTION))
        max_seconds = min(max_seconds, max(JOINED_LENGTH_FACTOR * median_seconds, quantile_seconds))
    return ChunkingRule(max_seconds, median_seconds)


def extract_clip_features(
    pipeline: FeaturePipeline, rule: ChunkingRule | None, clips: list[Clip]
) -> list[ClipFeatures]:
    """Return the features of each of `clips` from `pipeline`, after splitting by `rule`."""
    if not clips:
        return []
    chunks_by_clip = [rule.split_clip(clip) if rule else [clip] for clip in clips]
    chunk_counts = [len(chunks) for chunks in chunks_by_clip]
    all_chunks = [chunk for chunks in chunks_by_clip for chunk in chunks]
    # Extractors need distinct ids, which neither chunks nor the inputs of `predict` have.
    features = pipeline.extract_features(
        [replace(chunk, id=str(index)) for index, chunk in enumerate(all_chunks)]
    )
    clip_index_by_chunk = np.repeat(np.arange(len(clips)), chunk_counts)
    rows_by_clip = get_group_indices(clip_index_by_chunk[features.ids.astype(int)])
    return [
        ClipFeatures(features.select_rows(rows).assign_id(clip.id), chunk_count)
        for clip, rows, chunk_count in zip(clips, rows_by_clip, chunk_counts, strict=True)
    ]


def fit_fold_chunking_rule(
    analyses: Iterable[ShardAnalysis],
    train_ids: list[str],
    margin_seconds: float | None,
    ignores_length: bool,
) -> ChunkingRule:
    """Return the rule for the recordings `train_ids` of `analyses`, trimmed to `margin_seconds`.

    For `ignores_length`, see `fit_chunking_rule`.
    """
    train_id_set = set(train_ids)
    durations = [
        compute_trimmed_duration(endpoints, margin_seconds, analysis.rate)
        for analysis in analyses
        for source, endpoints in zip(analysis.sources, analysis.endpoints, strict=True)
        if source.id in train_id_set
    ]
    # Without a usable training recording, nothing is split, and training reports the error.
    return (
        fit_chunking_rule(durations, ignores_length) if durations else ChunkingRule(np.inf, np.inf)
    )


def find_long_recordings(
    rule: ChunkingRule,
    analyses: Mapping[Path, ShardAnalysis],
    test_ids: list[str],
    margin_seconds: float | None,
) -> dict[Path, set[str]]:
    """Return the ids that `rule` splits, by shard, for those of `analyses` that have any.

    The candidates are `test_ids` and their augmentations, trimmed to `margin_seconds`.
    """
    test_id_set = set(test_ids)
    long_ids_by_shard: dict[Path, set[str]] = {}
    for path, analysis in analyses.items():
        for source, endpoints in zip(analysis.sources, analysis.endpoints, strict=True):
            original_id = get_original_id(source.id) if source.augmentation else source.id
            if original_id in test_id_set and rule.should_split(
                endpoints, margin_seconds, analysis.rate
            ):
                long_ids_by_shard.setdefault(path, set()).add(source.id)
    return long_ids_by_shard


def extract_chunk_features(
    pipeline: FeaturePipeline, rule: ChunkingRule, ids_by_shard: Mapping[Path, set[str]]
) -> FeatureMatrix:
    """Return the features from `pipeline` of the recordings `ids_by_shard`, split by `rule`."""
    parts = []
    for path, ids in ids_by_shard.items():
        analysis = load(path, ShardAnalysis, without=["fingerprints"])
        # One recording at a time, to bound memory: these are the longest of the study.
        for clip in analysis.iter_clips(pipeline.margin_seconds):
            if clip.id in ids:
                (extracted,) = extract_clip_features(pipeline, rule, [clip])
                parts.append(extracted.features)
    return stack_rows(parts)
