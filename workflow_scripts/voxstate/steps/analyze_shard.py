"""Decode one shard, and compute each recording's quality metrics."""

from pathlib import Path

from voxstate.audio.reading import Audio
from voxstate.audio.shard_analysis import ShardAnalysis, analyze_shard
from voxstate.core.augmentation_ids import get_original_id
from voxstate.data.views import ShardView
from voxstate.storage import load, read_record


def run_step(sources: Path, originals: list[Path], sample_rate: int) -> ShardAnalysis:
    """Analyse the recordings of `sources` at `sample_rate`.

    For a shard of augmentations, `originals` are the analyses that hold their decoded originals.
    """
    audio_sources = read_record(sources, ShardView).sources
    original_ids = {get_original_id(source.id) for source in audio_sources}
    cached_audio: dict[str, Audio] = {}
    for path in originals:
        analysis = load(path, ShardAnalysis, without=["fingerprints"])
        cached_audio |= analysis.get_cached_audio(original_ids)
    return analyze_shard(audio_sources, sample_rate, originals=cached_audio)
