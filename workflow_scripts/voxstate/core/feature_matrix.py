"""The feature matrix that every extractor returns, and operations on groups of its rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxstate.core.errors import InputError


@dataclass(frozen=True)
class FeatureMatrix:
    """Feature vectors with their recording ids. A recording's windows are adjacent rows."""

    ids: np.ndarray  # (rows,) recording ids
    matrix: np.ndarray  # (rows, columns) float32; NaN where a feature is undefined
    blocks: np.ndarray  # (columns,) the feature group of each column, such as "pitch" or "ivector"
    names: np.ndarray  # (columns,) "" for a column that is not interpretable by itself

    @classmethod
    def from_matrix(
        cls, ids: Sequence[str] | np.ndarray, matrix: np.ndarray, feature_group: str
    ) -> FeatureMatrix:
        """Return `matrix`, with `ids` for its rows, as unnamed columns of one `feature_group`."""
        column_count = matrix.shape[1]
        return cls(
            ids=np.asarray(ids, str),
            matrix=matrix.astype(np.float32, copy=False),
            blocks=np.full(column_count, feature_group),
            names=np.full(column_count, ""),
        )

    @classmethod
    def from_rows(
        cls, rows: Mapping[str, Any], blocks: Sequence[str] | np.ndarray, names: Sequence[str] = ()
    ) -> FeatureMatrix:
        """Return the matrix of `rows`, which maps each id to one feature vector.

        `blocks` has each column's feature group, and `names` optionally its name.
        """
        return cls(
            ids=np.array(list(rows), str),
            matrix=np.array(list(rows.values()), np.float32).reshape(len(rows), len(blocks)),
            blocks=np.array(blocks, str),
            names=np.array(names or [""] * len(blocks), str),
        )

    def select_rows(self, index: np.ndarray | slice) -> FeatureMatrix:
        """Return the rows at `index`: indices, a boolean mask or a slice."""
        return replace(self, ids=self.ids[index], matrix=self.matrix[index])

    def select_recordings(self, ids: Iterable[str]) -> FeatureMatrix:
        """Return the rows of the recordings `ids`, in that order. Absent ids are skipped."""
        return self.select_rows(get_row_indices(self.ids, ids))

    def assign_id(self, recording_id: str) -> FeatureMatrix:
        """Return the same rows, all with the id `recording_id`."""
        return replace(self, ids=np.full(len(self.ids), recording_id))


def get_row_indices(row_ids: np.ndarray, requested_ids: Iterable[str]) -> np.ndarray:
    """Return the indices of all occurrences in `row_ids` of each of `requested_ids` in turn."""
    indices_by_id: dict[str, list[int]] = defaultdict(list)
    for index, row_id in enumerate(row_ids.tolist()):
        indices_by_id[row_id].append(index)
    return np.array(
        [index for row_id in requested_ids for index in indices_by_id.get(row_id, ())], dtype=int
    )


def get_unique_ids(ids: np.ndarray) -> np.ndarray:
    """Return each of `ids` once, in order of first appearance."""
    return np.array(list(dict.fromkeys(ids.tolist())), str)


def factorize(values: np.ndarray) -> np.ndarray:
    """Return integer codes for `values`, in order of first appearance.

    Unlike sorted codes, these make results independent of how speakers and groups are named.
    """
    code_by_value: dict[object, int] = {}
    return np.array(
        [code_by_value.setdefault(value, len(code_by_value)) for value in values.tolist()],
        dtype=int,
    )


def get_group_indices(groups: np.ndarray) -> list[np.ndarray]:
    """Return the ascending row indices of each code 0..G-1 in `groups`."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def get_first_indices(groups: np.ndarray) -> np.ndarray:
    """Return the index of the first row of each code in `groups`, in the order of the codes."""
    return np.unique(groups, return_index=True)[1]


def compute_group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the (G, ...) means of `values` (rows, ...) for each code 0..G-1 in `groups`."""
    if not len(groups):
        return values.astype(float)
    return np.stack(
        [values[indices].mean(axis=0, dtype=np.float64) for indices in get_group_indices(groups)]
    )


def join_columns(parts: Sequence[FeatureMatrix]) -> FeatureMatrix:
    """Return the columns of all `parts`, for the recordings that every part has.

    A part with one row per recording is repeated for each window of another part.
    """
    if len(parts) == 1:
        return parts[0]
    shared_ids = list(set.intersection(*(set(part.ids.tolist()) for part in parts)))
    row_ids = max((part.ids[np.isin(part.ids, shared_ids)] for part in parts), key=len)
    recording_ids = get_unique_ids(row_ids).tolist()
    matrices = []
    for part in parts:
        indices = get_row_indices(part.ids, recording_ids)
        if len(indices) == len(recording_ids):
            indices = indices[factorize(row_ids)]
        elif not np.array_equal(part.ids[indices], row_ids):
            raise InputError(
                f"Cannot join feature groups with different windows: one has {len(indices)} rows "
                f"and another {len(row_ids)}. Use the same windows.seconds and windows.hop."
            )
        is_aligned = np.array_equal(indices, np.arange(len(part.ids)))
        matrices.append(part.matrix if is_aligned else part.matrix[indices])
    return FeatureMatrix(
        ids=row_ids,
        matrix=np.hstack(matrices),
        blocks=np.concatenate([part.blocks for part in parts]),
        names=np.concatenate([part.names for part in parts]),
    )


def stack_rows(parts: Sequence[FeatureMatrix]) -> FeatureMatrix:
    """Return the rows of all `parts`, which have the same columns."""
    return replace(
        parts[0],
        ids=np.concatenate([part.ids for part in parts]),
        matrix=np.concatenate([part.matrix for part in parts]),
    )


def replace_recordings(features: FeatureMatrix, replacements: FeatureMatrix) -> FeatureMatrix:
    """Return `features`, with the rows of `replacements` for each recording that both have."""
    is_replaced = np.isin(features.ids, replacements.ids)
    if not is_replaced.any():
        return features
    combined = stack_rows([features.select_rows(~is_replaced), replacements])
    return combined.select_recordings(get_unique_ids(features.ids).tolist())
