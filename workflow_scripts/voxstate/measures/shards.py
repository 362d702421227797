"""The measures of a shard's recordings."""

from dataclasses import replace

from voxstate.audio.preprocessing import read_participant_audio
from voxstate.audio.quality import QUALITY_METRIC_NAMES
from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.audio.source import AudioSource
from voxstate.core.file_signature import require_unchanged_file
from voxstate.measures.dictionary import MEASURES, RangeSettings
from voxstate.measures.recording import MeasureTable, measure_audio
from voxstate.runtime.progress import track_progress


def measure_shard(
    shard: ShardAnalysis, task_by_id: dict[str, str], settings: RangeSettings
) -> MeasureTable:
    """Return the measures of the recordings of `shard` that have an entry in `task_by_id`."""
    from voxstate.measures.praat import PRAAT_VERSION  # Parselmouth is optional

    rows = [row for row, source in enumerate(shard.sources) if source.id in task_by_id]
    recordings = []
    for row in track_progress(rows, "recordings"):
        source = shard.sources[row]
        if source.file_signature is not None:
            require_unchanged_file(source.path, source.file_signature)
        metrics = dict(zip(QUALITY_METRIC_NAMES, shard.quality_metrics[row].tolist(), strict=True))
        recording = measure_audio(
            read_participant_audio(source, round(metrics["rate"])),
            task_by_id[source.id],
            metrics["bandwidth"],
            shard.endpoints[row].is_sustained_vowel,
            settings,
        )
        recordings.append(replace(recording, values=recording.values | _get_turn_measures(source)))
    return MeasureTable([shard.sources[row].id for row in rows], recordings, PRAAT_VERSION)


def _get_turn_measures(source: AudioSource) -> dict[str, float]:
    """Return the defined measures of the turns of `source`, by column name."""
    values = {name: value for name, value in source.turn_measures.items() if value is not None}
    if "talk_share" in values:
        values["talk_share_percent"] = 100 * values["talk_share"]
    return {name: value for name, value in values.items() if name in MEASURES}
