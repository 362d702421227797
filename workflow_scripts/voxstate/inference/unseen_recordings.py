"""Leave out of a fold's test set what a model of its training set would refuse to score."""

from dataclasses import replace
from pathlib import Path

from voxstate.audio.shard_analysis import ShardAnalysis, collect_speech_types
from voxstate.audio.speech_types import find_unseen_ids
from voxstate.data.views import FoldView
from voxstate.storage import load


def load_speech_types(analysis_paths: list[Path]) -> dict[str, str]:
    """Return the speech type of each recording of the shards `analysis_paths`, by id."""
    return collect_speech_types(
        load(path, ShardAnalysis, without=ShardAnalysis.LARGE) for path in analysis_paths
    )


def exclude_unseen_recordings(view: FoldView, type_by_id: dict[str, str]) -> FoldView:
    """Return `view` with "" for each test id whose type in `type_by_id` its training set lacks."""
    unseen_ids = set(find_unseen_ids(type_by_id, view.train.ids, view.test.ids))
    test_ids = ["" if key in unseen_ids else key for key in view.test.ids]
    return replace(view, test=replace(view.test, ids=test_ids))
