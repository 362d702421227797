"""Metrics of each speech task, compared with all tasks together and with the best task."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from voxstate.evaluation.bootstrap import compute_estimates
from voxstate.evaluation.comparison import PairedComparison
from voxstate.evaluation.predictions import Predictions
from voxstate.evaluation.results import TaskRecord

ALL_TASKS = "all tasks"


def evaluate_tasks(
    comparison: PairedComparison, predictions: Predictions, system: str
) -> Iterator[TaskRecord]:
    """Yield the metrics of each task in the `predictions` of `system`, then their differences.

    `comparison` gives the split and its rows. No model is refitted: a task's metrics are from
    the per-recording scores. Each difference uses the visits that both sides have.
    """
    bootstrap = comparison.bootstrap
    ground_truth = bootstrap.ground_truth
    if not len(ground_truth.tasks):
        return
    row_tasks = ground_truth.tasks[bootstrap.rows]
    rows_by_task = {
        task: bootstrap.rows[row_tasks == task] for task in np.unique(row_tasks).tolist()
    }
    task_count = len(rows_by_task)
    if task_count < 2:
        return
    recording_predictions = predictions
    if predictions.recording_scores is not None:
        recording_predictions = replace(predictions, values=predictions.recording_scores)

    headline_values = {}
    for task, task_rows in rows_by_task.items():
        task_bootstrap = bootstrap.select_rows(task_rows)
        metrics = task_bootstrap.compute_metrics(recording_predictions, "visit")
        headline_value = metrics[comparison.results.headline_metric][0]
        headline_values[task] = np.nan_to_num(headline_value, nan=-1)
        for metric, estimate in compute_estimates(metrics).items():
            yield TaskRecord(
                system=system,
                split=comparison.split,
                task=task,
                metric=metric,
                n_speakers=task_bootstrap.speaker_count,
                **asdict(estimate),
            )

    best_task = max(headline_values, key=headline_values.__getitem__)
    # The best task is selected post hoc, so every pair of tasks counts as a test.
    references = [
        (ALL_TASKS, bootstrap.rows, predictions, task_count),
        (best_task, rows_by_task[best_task], recording_predictions, math.comb(task_count, 2)),
    ]
    visit_codes = ground_truth.visit_codes
    for task, task_rows in rows_by_task.items():
        for against, reference_rows, reference_predictions, test_count in references:
            shared_visits = np.intersect1d(visit_codes[task_rows], visit_codes[reference_rows])
            if against == task or not len(shared_visits):
                continue
            is_shared = np.isin(visit_codes, shared_visits)
            task_bootstrap = bootstrap.select_rows(task_rows[is_shared[task_rows]])
            reference_bootstrap = bootstrap.select_rows(reference_rows[is_shared[reference_rows]])
            reference_bootstrap = reference_bootstrap.copy_with_resamples(task_bootstrap)
            task_comparison = PairedComparison(comparison.results, task_bootstrap, comparison.split)
            differences = task_comparison.compare_metrics(
                task_bootstrap.compute_metrics(recording_predictions, "visit"),
                reference_bootstrap.compute_metrics(reference_predictions, "visit"),
                test_count,
                allow_offset_gain=True,
            )
            for metric, difference in differences.items():
                yield TaskRecord(
                    system=system,
                    split=comparison.split,
                    task=task,
                    against=against,
                    metric=metric,
                    n_speakers=task_bootstrap.speaker_count,
                    **asdict(difference),
                )
