"""Read selected recordings from many shard files into one array, with no intermediate copy."""

import functools
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from voxstate.core.feature_matrix import FeatureMatrix, join_columns
from voxstate.storage import load_field


@dataclass(frozen=True)
class ShardedReader:
    """Reads `fold` from `files` of one type, which have an id per row or per run of frames."""

    files: list[Path]
    fold: str = ""

    def read_field(self, name: str) -> list[Any]:
        """Return the field `name` of each file."""
        return [load_field(file, name, self.fold) for file in self.files]

    @functools.cached_property
    def _ids_by_file(self) -> list[np.ndarray]:
        return self.read_field("ids")

    def get_row_counts(self) -> list[int]:
        """Return the number of rows in each file."""
        return [len(ids) for ids in self._ids_by_file]

    def get_global_indices(self, ids: list[str]) -> FeatureMatrix:
        """Return the rows of `ids`, with one column: each row's index across all the files."""
        all_ids = np.concatenate(self._ids_by_file)
        indices = np.arange(len(all_ids))[:, None]
        all_rows = FeatureMatrix(all_ids, indices, blocks=np.array([""]), names=np.array([""]))
        return all_rows.select_recordings(ids)

    def read_rows(
        self, field: str, global_indices: np.ndarray, out: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the rows `global_indices` of the array `field`, in `out` if it is given."""
        bounds = itertools.pairwise(np.cumsum([0, *self.get_row_counts()]))
        for file, (start, stop) in zip(self.files, bounds, strict=True):
            positions = np.flatnonzero((global_indices >= start) & (global_indices < stop))
            if not len(positions):
                continue
            values = load_field(file, field, self.fold)
            if out is None:
                out = np.empty((len(global_indices), *values.shape[1:]), values.dtype)
            out[positions] = values[global_indices[positions] - start]
        return np.zeros((0, 1), np.float32) if out is None else out


def subsample_evenly(values: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced entries of `values`."""
    positions = np.linspace(0, len(values) - 1, min(max_count, len(values)))
    return values[positions.round().astype(int)]


@dataclass(frozen=True)
class _FeatureTypeShards:
    """The files of one feature type, and their columns as in `FeatureMatrix`."""

    reader: ShardedReader
    blocks: np.ndarray
    names: np.ndarray


# Cached, because a fold is read once for each of its sets and augmentation types.
@functools.lru_cache(maxsize=1)
def _group_by_feature_type(files: tuple[Path, ...], fold: str) -> list[_FeatureTypeShards]:
    """Group `files`: those of one feature type are adjacent, and have equal `blocks`."""
    nonempty_files = [file for file in files if len(load_field(file, "ids", fold))]
    feature_types = []
    for _, group in itertools.groupby(
        nonempty_files, key=lambda file: load_field(file, "blocks", fold).tobytes()
    ):
        reader = ShardedReader(list(group), fold)
        blocks = load_field(reader.files[0], "blocks", fold)
        names = load_field(reader.files[0], "names", fold)
        feature_types.append(_FeatureTypeShards(reader, blocks, names))
    return feature_types


def load_features(files: list[Path], fold: str, ids: list[str]) -> FeatureMatrix:
    """Return the joined columns of every feature type in `files`, as extracted for `fold`.

    The rows are those of the recordings `ids` that all feature types have.
    """
    feature_types = _group_by_feature_type(tuple(files), fold)
    indices = join_columns([shards.reader.get_global_indices(ids) for shards in feature_types])
    column_stops = np.cumsum([len(shards.blocks) for shards in feature_types])
    matrix = np.empty((len(indices.ids), column_stops[-1]), np.float32)
    column_views = np.hsplit(matrix, column_stops[:-1])
    for shards, global_indices, columns in zip(
        feature_types, indices.matrix.T, column_views, strict=True
    ):
        shards.reader.read_rows("matrix", global_indices, out=columns)
    return FeatureMatrix(
        ids=indices.ids,
        matrix=matrix,
        blocks=np.concatenate([shards.blocks for shards in feature_types]),
        names=np.concatenate([shards.names for shards in feature_types]),
    )
