"""The single recordings behind a matrix with one row per visit.

A nonlinear function of a visit's mean vector depends on the number of recordings in that mean, as
averaging shortens the vector. A mean of centered functions of single recordings does not.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

PRIOR_RECORDINGS = 2  # a pseudo-count that shrinks the mean of a rare task to its group's mean


@dataclass(frozen=True)
class VisitRecordings:
    """The recordings of `visit_count` visits, each of which has at least one."""

    z_scores: np.ndarray  # (recordings, columns), standardized within each task
    visit_indices: np.ndarray  # (recordings,)
    task_codes: np.ndarray  # (recordings,)
    task_group_codes: np.ndarray  # (tasks,)
    visit_count: int
    imputation_slopes: np.ndarray  # (task groups, columns) as in `TaskPooling`
    # Applied by `build_matrix`, so that the wider matrix need not be in memory as a whole.
    transform: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def group_codes(self) -> np.ndarray:
        """The task group of each recording."""
        return self.task_group_codes[self.task_codes]

    @property
    def group_count(self) -> int:
        """The number of task groups."""
        return int(self.task_group_codes.max()) + 1

    @property
    def counts_by_group(self) -> np.ndarray:
        """The (visits, task groups) numbers of recordings."""
        counts = np.zeros((self.visit_count, self.group_count), int)
        np.add.at(counts, (self.visit_indices, self.group_codes), 1)
        return counts

    @property
    def weights(self) -> np.ndarray:
        """The (recordings,) weights, which sum to 1 within each task group of a visit."""
        return 1 / self.counts_by_group[self.visit_indices, self.group_codes]

    def build_matrix(self, rows: slice = slice(None)) -> np.ndarray:
        """Return the recordings `rows` in the visits' columns, with 0 for other task groups."""
        z_scores = self.z_scores[rows]
        row_count, column_count = z_scores.shape
        by_group = np.zeros((row_count, self.group_count, column_count), np.float32)
        by_group[np.arange(row_count), self.group_codes[rows]] = z_scores
        matrix = by_group.reshape(row_count, self.group_count * column_count)
        return self.transform(matrix) if self.transform else matrix

    def build_imputed_matrices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the visits that lack a task group, their imputed rows, and the opposite rows.

        The rows are like those of `build_matrix`, with 0 for the task groups that are present.
        Half the difference of a function at the two is its odd part, which ignores their length.
        """
        is_absent = self.counts_by_group == 0
        visits = np.flatnonzero(is_absent.any(axis=1))
        incomplete = self.select_visits(visits)
        present_counts = np.count_nonzero(~is_absent[visits], axis=1)
        weights = incomplete.weights / present_counts[incomplete.visit_indices]
        visit_operator = incomplete.build_sum_operator(incomplete.visit_indices, len(visits))
        visit_means = visit_operator @ (weights[:, None].astype(np.float32) * incomplete.z_scores)
        by_group = is_absent[visits, :, None] * self.imputation_slopes * visit_means[:, None]
        matrix = by_group.reshape(len(visits), self.imputation_slopes.size)
        if self.transform:
            return visits, self.transform(matrix), self.transform(-matrix)
        return visits, matrix, -matrix

    def select_visits(self, index: np.ndarray | slice) -> VisitRecordings:
        """Return the recordings of the distinct visits at `index`, in their present order."""
        visits = np.arange(self.visit_count)[index]
        new_indices = np.full(self.visit_count, -1)
        new_indices[visits] = np.arange(len(visits))
        is_selected = new_indices[self.visit_indices] >= 0
        return replace(
            self,
            z_scores=self.z_scores[is_selected],
            visit_indices=new_indices[self.visit_indices[is_selected]],
            task_codes=self.task_codes[is_selected],
            visit_count=len(visits),
        )

    def build_sum_operator(self, codes: np.ndarray, code_count: int) -> scipy.sparse.csc_array:
        """Return the (`code_count`, recordings) matrix that sums the recordings by `codes`."""
        entries = (np.ones(len(codes), np.float32), (codes, np.arange(len(codes))))
        return scipy.sparse.csc_array(entries, shape=(code_count, len(self.task_codes)))

    def compute_task_means(self, task_sums: np.ndarray) -> np.ndarray:
        """Return the means for `task_sums` (tasks, values), which are sums over these recordings.

        They are shrunk to their task group's mean. A group without recordings gets the grand mean.
        """
        task_sizes = np.bincount(self.task_codes, minlength=len(task_sums))
        means = np.empty_like(task_sums)
        for group in range(self.group_count):
            in_group = self.task_group_codes == group
            prior_tasks = in_group if task_sizes[in_group].any() else slice(None)
            prior_mean = task_sums[prior_tasks].sum(axis=0) / task_sizes[prior_tasks].sum()
            sums = task_sums[in_group] + PRIOR_RECORDINGS * prior_mean
            means[in_group] = sums / (task_sizes[in_group, None] + PRIOR_RECORDINGS)
        return means

    def average_by_group(self, values: np.ndarray) -> np.ndarray:
        """Return (members, visits, task groups, outputs) means, and 0 for an absent task group.

        `values` is (members, recordings, outputs).
        """
        means = np.zeros((len(values), self.visit_count, self.group_count, values.shape[2]))
        cells = (slice(None), self.visit_indices, self.group_codes)
        np.add.at(means, cells, values * self.weights[:, None])
        return means


def concatenate_visits(parts: Sequence[VisitRecordings]) -> VisitRecordings:
    """Return the visits of all `parts`, which have the same tasks and the same transform."""
    offsets = np.cumsum([0, *(part.visit_count for part in parts)])
    return replace(
        parts[0],
        z_scores=np.concatenate([part.z_scores for part in parts]),
        visit_indices=np.concatenate(
            [part.visit_indices + offset for part, offset in zip(parts, offsets[:-1], strict=True)]
        ),
        task_codes=np.concatenate([part.task_codes for part in parts]),
        visit_count=int(offsets[-1]),
    )
