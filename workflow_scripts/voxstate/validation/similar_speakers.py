"""Find pairs of speaker ids whose voices are so similar that they may be one person."""

import numpy as np

from voxstate.core.feature_matrix import compute_group_means, factorize
from voxstate.core.kernels import iter_distance_chunks

MIN_SPEAKERS = 8
MAX_DISTANCE_RATIO = 0.6  # relative to the median distance from a speaker to the nearest other
MAX_PAIR_COUNT = 10


def find_similar_speakers(
    features: np.ndarray, speakers: np.ndarray
) -> list[tuple[str, str, float]]:
    """Return (speaker, speaker, distance ratio) for unusually close pairs, closest first.

    `features` is (recordings, dimensions), and `speakers` has each recording's speaker id. The
    ratio is relative to the median nearest-neighbor distance between speakers.
    """
    speaker_ids = list(dict.fromkeys(speakers.tolist()))
    if len(speaker_ids) < MIN_SPEAKERS:
        return []
    means = _compute_whitened_means(features, factorize(speakers))
    nearest_indices = np.empty(len(speaker_ids), int)
    nearest_distances = np.empty(len(speaker_ids))
    for rows, squared_distances in iter_distance_chunks(means, means):
        np.fill_diagonal(squared_distances[:, rows], np.inf)
        nearest_indices[rows] = squared_distances.argmin(axis=1)
        nearest_distances[rows] = np.sqrt(squared_distances.min(axis=1))
    ratios = nearest_distances / (np.median(nearest_distances) + 1e-12)
    ratio_by_pair = {
        tuple(sorted((index, nearest_indices[index]))): float(ratios[index])
        for index in np.argsort(ratios, kind="stable")
        if ratios[index] < MAX_DISTANCE_RATIO
    }
    return [
        (speaker_ids[first], speaker_ids[second], ratio)
        for (first, second), ratio in ratio_by_pair.items()
    ][:MAX_PAIR_COUNT]


def _compute_whitened_means(features: np.ndarray, speaker_codes: np.ndarray) -> np.ndarray:
    """Return each speaker's mean of `features`, whitened by the within-speaker scatter."""
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-6)
    means = compute_group_means(features, speaker_codes)
    deviations = features - means[speaker_codes]
    dimension_count = features.shape[1]
    # The spherical prior dominates if speakers have few recordings.
    scatter = deviations.T @ deviations + 0.1 * dimension_count * np.eye(dimension_count)
    return np.linalg.solve(np.linalg.cholesky(scatter), means.T).T
