"""A study's audio in shards, each of which is one job's work, and in batches of shards."""

from dataclasses import dataclass
from typing import Any

from voxstate.config.schema import Settings, System
from voxstate.data.augmentation_sampling import sample_augmentations
from voxstate.data.segments import Segment
from voxstate.data.shards import DurationCache, ShardEntry, compute_audio_size, split_into_shards
from voxstate.data.views import ShardView
from voxstate.runtime.resources import AudioSize, estimate_audio_pass
from voxstate.workflow.jobs import Job, JobGraph

AUGMENTED_SHARD_LABEL = "augmented"
SHARDS_PER_BATCH = 4  # aligning frames is fast, so those jobs take several shards


@dataclass(frozen=True)
class Shard:
    """Recordings that one job decodes."""

    analysis_job: Job
    ids: list[str]
    size: AudioSize

    @property
    def cache_key(self) -> str:
        return self.analysis_job.wildcards["shard"]


@dataclass(frozen=True)
class ShardBatch:
    """Shards that one job applies a fitted extractor to."""

    cache_key: str
    shards: list[Shard]
    size: AudioSize


class ShardedCorpus:
    """The shards of `segments`, which is empty in a study without audio."""

    def __init__(
        self,
        graph: JobGraph,
        segments: list[Segment],
        settings: Settings,
        durations: DurationCache,
    ) -> None:
        self.graph = graph
        self.settings = settings
        self.entries = [durations.create_shard_entry(segment) for segment in segments]
        self.seconds_by_id = {entry.segment.id: entry.seconds for entry in self.entries}
        self.size = compute_audio_size(self.entries)
        self.rate_key = graph.make_cache_key(
            f"{settings.rate / 1000:g}khz", settings.rate, ["voxstate.steps.analyze_shard"]
        )
        self.batches = self._plan_batches(self.entries)
        self.shards = [shard for batch in self.batches for shard in batch.shards]
        self.analysis_jobs = [shard.analysis_job for shard in self.shards]
        self.augmented_batches: dict[tuple[Any, ...], list[ShardBatch]] = {}

    def get_minutes(self, segments: list[Segment]) -> float:
        """Return the total duration of `segments`, by their files' headers."""
        return sum(self.seconds_by_id.get(segment.id, 0) for segment in segments) / 60

    def plan_augmented_batches(self, system: System, by_visit: bool) -> list[ShardBatch]:
        """Return the batches of the augmentations of `system`, sampled `by_visit` or not."""
        key = (*system.copies.model_dump().values(), by_visit, system.seed)
        if key not in self.augmented_batches:
            entries = sample_augmentations(self.entries, system.copies, by_visit, system.seed)
            self.augmented_batches[key] = self._plan_batches(entries)
        return self.augmented_batches[key]

    def _plan_batches(self, entries: list[ShardEntry]) -> list[ShardBatch]:
        limits = self.settings.shards
        groups = split_into_shards(
            entries, SHARDS_PER_BATCH * limits.recordings, SHARDS_PER_BATCH * limits.hours
        )
        return [self._plan_batch(group) for group in groups]

    def _plan_batch(self, entries: list[ShardEntry]) -> ShardBatch:
        limits = self.settings.shards
        groups = split_into_shards(entries, limits.recordings, limits.hours, spread=True)
        shards = [self._plan_shard(group) for group in groups]
        cache_key = self.graph.make_cache_key("batch", [shard.cache_key for shard in shards])
        return ShardBatch(cache_key, shards, compute_audio_size(entries))

    def _plan_shard(self, entries: list[ShardEntry]) -> Shard:
        sources = [entry.audio_source for entry in entries]
        size = compute_audio_size(entries)
        original_shards = []
        if is_augmented := entries[0].is_augmented:
            original_ids = {entry.segment.id for entry in entries}
            original_shards = [
                shard for shard in self.shards if not original_ids.isdisjoint(shard.ids)
            ]
        view_job = self.graph.add_view(
            "write_shard_sources",
            "shard",
            ShardView(sources),
            label=AUGMENTED_SHARD_LABEL if is_augmented else "shard",
            extra_hash_input=[shard.cache_key for shard in original_shards],
        )
        analysis_job = Job(
            rule="analyze_shard",
            wildcards=view_job.wildcards | {"rate": self.rate_key},
            stage="analysis",
            settings={"sample_rate": self.settings.rate},
            dependencies={"originals": [shard.analysis_job for shard in original_shards]},
            resources=estimate_audio_pass(size, 20),
        )
        return Shard(self.graph.register_job(analysis_job), [source.id for source in sources], size)
