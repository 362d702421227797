"""Standardizing recordings within their tasks, and pooling a visit's recordings into one row.

The pooled rows serve to fit transforms, kernel weights and the detector of augmentations. Scores
come from the single recordings, except in saved models of formats up to 6.
"""

import re
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import scipy

from voxstate.core.feature_matrix import (
    FeatureMatrix,
    compute_group_means,
    factorize,
    get_first_indices,
    get_group_indices,
)
from voxstate.core.visit_recordings import PRIOR_RECORDINGS, VisitRecordings
from voxstate.transforms.scaling import compute_column_moments

MAX_TASK_GROUPS = 4
Z_SCORE_CLIP = 3


def _clip_z_scores(z_scores: np.ndarray) -> np.ndarray:
    return np.nan_to_num(z_scores).clip(-Z_SCORE_CLIP, Z_SCORE_CLIP)


@dataclass(frozen=True)
class TaskPooling:
    """A fitted map from the recordings of a visit, with any subset of the tasks, to one row."""

    type_tag: ClassVar[str] = "task_pooling"

    tasks: list[str]
    task_group_codes: np.ndarray  # (tasks,) indices into `task_groups`
    task_groups: list[str]
    means: np.ndarray  # (tasks, columns)
    scales: np.ndarray  # (task groups, columns) 1 / the within-task standard deviation
    # (task groups, columns) for imputing a missing group from the mean of the visit's other groups
    slopes: np.ndarray

    def encode_tasks(self, matrix: np.ndarray, task_names: np.ndarray) -> np.ndarray:
        """Return the index in `tasks` of each of `task_names`.

        An unknown name gets the task whose mean is nearest to its row of `matrix`.
        """
        codes_by_task = {task: code for code, task in enumerate(self.tasks)}
        task_codes = np.array([codes_by_task.get(name, -1) for name in task_names.tolist()], int)
        scale = self.scales.min(axis=0)
        for row in np.flatnonzero(task_codes < 0):
            z_scores = _clip_z_scores((matrix[row] - self.means) * scale)
            task_codes[row] = np.argmin(np.sum(z_scores**2, axis=1))
        return task_codes

    def standardize_recordings(
        self, matrix: np.ndarray, task_names: np.ndarray, visits: np.ndarray
    ) -> VisitRecordings:
        """Return the rows of `matrix` as z-scores, with the visits numbered as in `transform`.

        `task_names` and `visits` have an entry for each row of `matrix`.
        """
        task_codes = self.encode_tasks(matrix, task_names)
        z_scores = np.empty_like(matrix, np.float32)
        for task, rows in enumerate(get_group_indices(task_codes)):
            scale = self.scales[self.task_group_codes[task]]
            z_scores[rows] = _clip_z_scores((matrix[rows] - self.means[task]) * scale)
        visit_codes = factorize(visits)
        visit_count = int(visit_codes.max(initial=-1)) + 1
        return VisitRecordings(
            z_scores, visit_codes, task_codes, self.task_group_codes, visit_count, self.slopes
        )

    def pool_by_task_group(
        self, matrix: np.ndarray, task_names: np.ndarray, visit_codes: np.ndarray
    ) -> np.ndarray:
        """Return mean z-scores (visits, task groups, columns), NaN where a visit lacks a group.

        `task_names` and `visit_codes` have an entry for each row of `matrix`.
        """
        task_codes = self.encode_tasks(matrix, task_names)
        visit_count = visit_codes.max(initial=-1) + 1
        group_count = len(self.task_groups)
        pooled = np.full((visit_count, group_count, matrix.shape[1]), np.nan, np.float32)
        cell_codes = visit_codes * group_count + self.task_group_codes[task_codes]
        for cell_code, rows in enumerate(get_group_indices(cell_codes)):
            if len(rows):
                visit, group = divmod(cell_code, group_count)
                z_scores = (matrix[rows] - self.means[task_codes[rows]]) * self.scales[group]
                pooled[visit, group] = _clip_z_scores(z_scores).mean(axis=0)
        return pooled

    def transform(
        self, features: FeatureMatrix, task_names: np.ndarray, visits: np.ndarray
    ) -> FeatureMatrix:
        """Return one row for each visit, with the id of its first recording.

        `task_names` and `visits` have an entry for each row of `features`.
        """
        visit_codes = factorize(visits)
        pooled = self.pool_by_task_group(features.matrix, task_names, visit_codes)
        is_present = np.isfinite(pooled[:, :, :1])
        present_counts = is_present.sum(axis=1, keepdims=True)
        visit_means = np.nansum(pooled, axis=1, keepdims=True) / present_counts
        pooled = np.where(is_present, pooled, self.slopes * visit_means).astype(np.float32)
        feature_groups = [
            f"{task_group}: {feature_group}"
            for task_group in self.task_groups
            for feature_group in features.blocks
        ]
        return FeatureMatrix(
            ids=features.ids[get_first_indices(visit_codes)],
            matrix=pooled.reshape(len(pooled), self.slopes.size),
            blocks=np.array(feature_groups),
            names=np.tile(features.names, len(self.task_groups)),
        )


def fit_task_pooling(matrix: np.ndarray, task_names: np.ndarray, visits: np.ndarray) -> TaskPooling:
    """Fit task pooling to `matrix`. `task_names` and `visits` have an entry for each row."""
    tasks, task_codes = np.unique(task_names, return_inverse=True)
    column_means, column_stds = compute_column_moments(matrix)
    matrix = np.where(np.isnan(matrix), column_means, matrix)
    task_means = compute_group_means(matrix, task_codes)
    task_profiles = (task_means - column_means) / (column_stds + 1e-9)
    task_group_codes, task_groups = _group_tasks(tasks.tolist(), task_profiles)
    row_group_codes = task_group_codes[task_codes]

    task_sizes = np.bincount(task_codes)[:, None]
    prior_means = compute_group_means(matrix, row_group_codes)[task_group_codes]
    weighted_sums = task_sizes * task_means + PRIOR_RECORDINGS * prior_means
    means = (weighted_sums / (task_sizes + PRIOR_RECORDINGS)).astype(np.float32)

    within_stds = np.sqrt(compute_group_means((matrix - means[task_codes]) ** 2, row_group_codes))
    is_variable = within_stds > 1e-3 * column_stds + 1e-6 * abs(column_means) + 1e-20
    scales = (is_variable / np.where(is_variable, within_stds, 1)).astype(np.float32)

    pooling = TaskPooling(
        tasks=tasks.tolist(),
        task_group_codes=task_group_codes,
        task_groups=task_groups,
        means=means,
        scales=scales,
        slopes=np.zeros_like(scales),
    )
    pooled = pooling.pool_by_task_group(matrix, task_names, factorize(visits))
    return replace(pooling, slopes=_fit_imputation_slopes(pooled))


def _fit_imputation_slopes(pooled: np.ndarray) -> np.ndarray:
    """Return nonnegative ridge slopes of each task group on the mean of a visit's other groups."""
    slopes = np.zeros(pooled.shape[1:], np.float32)
    for group in range(len(slopes)):
        other_groups = np.delete(pooled, group, axis=1)
        other_counts = np.isfinite(other_groups[:, :, :1]).sum(axis=1)
        is_usable = (other_counts[:, 0] > 0) & np.isfinite(pooled[:, group, 0])
        other_means = np.nansum(other_groups[is_usable], axis=1) / other_counts[is_usable]
        product_sums = np.sum(other_means * pooled[is_usable, group], axis=0)
        square_sums = np.sum(other_means**2, axis=0)
        slopes[group] = np.maximum(product_sums, 0) / (square_sums + PRIOR_RECORDINGS)
    return slopes


def _group_tasks(tasks: list[str], task_profiles: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the group code of each of `tasks`, and the groups' names.

    Tasks are grouped by their first word. More than MAX_TASK_GROUPS groups are merged by Ward
    clustering of `task_profiles` (tasks, columns).
    """
    first_words = [(re.findall(r"[^\W\d_]+", task) or [task])[0] for task in tasks]
    group_codes = factorize(np.array(first_words))
    if group_codes.max() >= MAX_TASK_GROUPS:
        linkage = scipy.cluster.hierarchy.ward(compute_group_means(task_profiles, group_codes))
        clusters = scipy.cluster.hierarchy.fcluster(linkage, MAX_TASK_GROUPS, "maxclust")
        group_codes = factorize(clusters[group_codes])
    group_names = []
    for task_indices in get_group_indices(group_codes):
        words = [first_words[index] for index in task_indices]
        group_names.append(words[0] if len(set(words)) == 1 else f"{words[0]} and the like")
    return group_codes, group_names
