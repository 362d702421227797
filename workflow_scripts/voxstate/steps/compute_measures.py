"""Compute the clinical measures of some of a shard's recordings."""

from pathlib import Path
from typing import Any

from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.data.views import TasksView
from voxstate.measures.dictionary import RangeSettings
from voxstate.measures.recording import MeasureTable
from voxstate.measures.shards import measure_shard
from voxstate.storage import load, read_record


def run_step(analysis: Path, tasks: Path, ranges: dict[str, Any]) -> MeasureTable:
    """Return the measures of the recordings of `analysis` that `tasks` lists.

    `ranges` is the study's section `measures`.
    """
    shard = load(analysis, ShardAnalysis, without=ShardAnalysis.LARGE)
    return measure_shard(shard, read_record(tasks, TasksView).task_by_id, RangeSettings(**ranges))
