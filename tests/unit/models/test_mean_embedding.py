"""Visits as means of centered kernels, against the matrix formula."""

import numpy as np

from voxstate.core import visit_recordings
from voxstate.core.kernels import KernelSum
from voxstate.models.mean_embedding import embed_visits
from voxstate.models.polynomial import fit_expansion

VISIT_COUNT = 40


def make_embedding(rng, imputation_slope):
    """Return 300 recordings of two task groups, of which the first visit lacks one."""
    visit_indices = np.arange(300) % VISIT_COUNT
    task_codes = rng.integers(2, size=300) * (visit_indices > 0)
    recordings = visit_recordings.VisitRecordings(
        z_scores=rng.normal(size=(300, 5)).astype(np.float32),
        visit_indices=visit_indices,
        task_codes=task_codes,
        task_group_codes=np.arange(2),
        visit_count=VISIT_COUNT,
        imputation_slopes=np.full((2, 5), imputation_slope, np.float32),
    )
    kernel_sum = KernelSum(np.arange(10) // 5, np.array([0.3, 0.7]))
    expansion = fit_expansion(recordings.build_matrix(), np.full(10, 0.2), kernel_sum, 3, 100)
    return recordings, embed_visits(expansion, recordings)


def test_inner_products_equal_mean_of_centered_kernels(rng):
    recordings, embedding = make_embedding(rng, imputation_slope=0)
    expected = np.ones((VISIT_COUNT, VISIT_COUNT))
    for task in range(2):
        in_task = recordings.task_codes == task
        rows = recordings.build_matrix()[in_task]
        membership = recordings.visit_indices[in_task] == np.arange(VISIT_COUNT)[:, None]
        averaging = membership / membership.sum(axis=1, keepdims=True).clip(1)
        operator = averaging @ (np.eye(len(rows)) - 1 / len(rows))
        expected += operator @ embedding.expansion.compute_kernel(rows, rows) @ operator.T
    np.testing.assert_allclose(embedding.matrix @ embedding.matrix.T, expected, atol=1e-5)


def test_predictor_is_linear_in_embedding_and_stores_no_rows(rng):
    recordings, embedding = make_embedding(rng, imputation_slope=0.5)
    weights = rng.normal(size=(embedding.matrix.shape[1], 2))
    predictor = embedding.build_predictor(weights, np.array([1.0, 2.0]))
    scores = predictor.predict_rows(np.zeros((VISIT_COUNT, 10)), recordings)
    np.testing.assert_allclose(scores[0], embedding.matrix @ weights + [1, 2], atol=1e-4)
    assert not predictor.stores_training_rows
