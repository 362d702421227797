import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

from voxstate.clustering.averaging import fit_shrinkage, shrink_to_cluster_mean
from voxstate.clustering.greedy import cluster_greedily, compute_cluster_entropy
from voxstate.clustering.speaker_clusters import build_silhouette_scorer, cluster_speakers
from voxstate.clustering.ward import build_ward_cutter
from voxstate.validation.similar_speakers import find_similar_speakers


def simulate_speakers(rng, speaker_count, rows_per_speaker=10):
    """Return (matrix, speakers): 10 columns identify the speaker, and 10 are stronger noise."""
    speakers = np.repeat(np.arange(speaker_count), rows_per_speaker)
    shape = (len(speakers), 10)
    informative = rng.normal(size=(speaker_count, 10))[speakers] + rng.normal(0, 0.2, shape)
    return np.hstack([informative, rng.normal(0, 2, shape)]).astype("f4"), speakers


def test_cluster_entropy_matches_known_value():
    # A cluster of four has speaker fractions 1/2, 1/4, 1/4, or 1.5 bits. The other is pure.
    entropy = compute_cluster_entropy(np.array([0, 0, 0, 0, 1, 1]), np.array(list("aabccc")))
    assert entropy == pytest.approx(1.0)


def test_silhouette_matches_sklearn(rng):
    points = rng.normal(size=(80, 3))
    clusters = np.append(rng.integers(4, size=79), 4)
    expected = silhouette_score(points, clusters)
    assert build_silhouette_scorer(points, 0)(clusters) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("speaker_count", [7, 40])
def test_cluster_speakers_recovers_unknown_speaker_count_with_both_solvers(rng, speaker_count):
    train_matrix, train_speakers = simulate_speakers(rng, 40)
    test_matrix, test_speakers = simulate_speakers(rng, speaker_count)
    exact, linear_memory = (
        cluster_speakers(train_matrix, train_speakers, test_matrix, 10, exact_rows, seed=0)
        for exact_rows in (10**6, len(test_matrix) // 2)
    )
    assert adjusted_rand_score(test_speakers, exact) > 0.95
    assert adjusted_rand_score(exact, linear_memory) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_linear_memory_ward_matches_scipy(seed):
    points = np.random.default_rng(seed).normal(size=(300, 5))
    points = np.vstack([points, points[:9], points[:9]])
    cut_scipy_tree = build_ward_cutter(points, exact_rows=10**6)
    cut_linear_memory_tree = build_ward_cutter(points, exact_rows=10)
    for count in (1, 2, 17, 150, 300):
        assert cut_linear_memory_tree(count).tolist() == cut_scipy_tree(count).tolist()


def test_cluster_speakers_does_not_merge_speakers_under_shift_and_two_conditions(rng):
    train_matrix, train_speakers = simulate_speakers(rng, 40)
    test_matrix, test_speakers = simulate_speakers(rng, 40)
    test_matrix += 5 + 4 * (test_speakers[:, None] % 2) * rng.normal(size=20).astype("f4")
    clusters = cluster_speakers(train_matrix, train_speakers, test_matrix, 10, 10**6, seed=0)
    assert clusters.max() + 1 >= 18


def test_greedy_search_selects_speaker_discriminative_columns(rng):
    train_matrix, train_speakers = simulate_speakers(rng, 15)
    test_matrix, test_speakers = simulate_speakers(rng, 12)
    clusters, columns = cluster_greedily(
        train_matrix, train_speakers, test_matrix, candidates=20, count=12
    )
    assert max(columns) < 10
    assert adjusted_rand_score(test_speakers, clusters) > 0.8


def test_shrinkage_is_one_for_constant_speaker_labels_and_zero_for_perfect_scores(rng):
    speakers = np.repeat(np.arange(20), 5)
    speaker_values = rng.normal(size=(20, 1))[speakers]
    recording_values = rng.normal(size=(100, 1))
    assert fit_shrinkage(speaker_values + recording_values, speaker_values, speakers) == 1
    assert fit_shrinkage(recording_values, recording_values, speakers) == 0


def test_shrink_to_cluster_mean_matches_known_values():
    shrunk = shrink_to_cluster_mean(np.array([[1.0], [3], [7]]), np.array([5, 5, 2]), 0.5)
    assert shrunk.tolist() == [[1.5], [2.5], [7]]


def test_find_similar_speakers_reports_one_speaker_under_two_ids(rng):
    matrix, speaker_codes = simulate_speakers(rng, 20, rows_per_speaker=20)
    matrix = matrix[:, :10]
    speakers = np.char.add("s", speaker_codes.astype(str))
    assert [pair for pair in find_similar_speakers(matrix, speakers) if pair[2] < 0.4] == []
    speakers[:10] = "new"
    assert find_similar_speakers(matrix, speakers)[0][:2] == ("new", "s0")
