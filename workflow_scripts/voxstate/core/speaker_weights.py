"""Sample weights that keep a speaker with many recordings from dominating a fit or a metric."""

import numpy as np

from voxstate.core.feature_matrix import factorize


def compute_speaker_weights(speakers: np.ndarray) -> np.ndarray:
    """Return (recordings,) weights that sum to 1 for each speaker in `speakers`."""
    speaker_codes = factorize(speakers)
    return 1 / np.bincount(speaker_codes)[speaker_codes]


def compute_speaker_mean(values: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Return the mean over `speakers` of each one's mean of `values` (recordings, ...)."""
    return np.asarray(np.average(values, axis=0, weights=compute_speaker_weights(speakers)))


def cap_recording_counts(recording_counts: np.ndarray) -> np.ndarray:
    """Return `recording_counts` (speakers,), capped at their median."""
    return np.asarray(np.minimum(recording_counts, np.median(recording_counts)))


def compute_effective_weights(speaker_codes: np.ndarray) -> np.ndarray:
    """Return (recordings,) weights for `speaker_codes` that sum to √n for each speaker.

    n is the speaker's capped recording count. The root allows for their correlation.
    """
    recording_counts = np.bincount(speaker_codes)
    speaker_totals = np.sqrt(cap_recording_counts(recording_counts))
    return np.asarray((speaker_totals / recording_counts)[speaker_codes])


def compute_shared_noise_variance(recording_counts: np.ndarray) -> np.ndarray:
    """Return the variance that each speaker's recordings share, in units of the noise variance.

    With it, `recording_counts` (speakers,) determine a speaker's mean only as precisely as the
    capped counts would. Differences between a speaker's recordings keep their full weight.
    """
    return np.asarray(1 / cap_recording_counts(recording_counts) - 1 / recording_counts)
