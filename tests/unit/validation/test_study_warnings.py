"""Warnings about labels and speakers."""

import numpy as np
import pytest

from voxstate.validation.study_warnings import check_label_outliers, check_speaker_balance


def check_speaker_labels(labels, recordings_per_speaker=2):
    """Return the outlier warnings for a manifest with one of `labels` per speaker."""
    rows = [
        (str(speaker), label)
        for speaker, label in enumerate(labels)
        for _ in range(recordings_per_speaker)
    ]
    return check_label_outliers([(str(number), *row) for number, row in enumerate(rows, start=2)])


@pytest.mark.parametrize("recordings_per_speaker", [1, 20])
@pytest.mark.parametrize("outlier", [33, -30])
def test_label_outlier_warning_names_value_and_row(rng, outlier, recordings_per_speaker):
    (warning,) = check_speaker_labels([outlier, *rng.integers(0, 5, 30)], recordings_per_speaker)
    assert f"from 0 to 4, but there is {outlier} in row 2" in warning


def test_skewed_labels_rarely_cause_outlier_warning(rng):
    assert sum(bool(check_speaker_labels(rng.exponential(size=60))) for _ in range(200)) < 15
    assert not check_speaker_labels([0] * 29 + [4])


def test_speaker_balance_warns_only_of_dominant_speakers(rng):
    def check_counts(recording_counts):
        speakers = np.arange(len(recording_counts)).astype(str).repeat(recording_counts)
        return check_speaker_balance(speakers.tolist())

    assert check_counts([120] + [2] * 29)[0].startswith("1 of the 30 speakers made 67%")
    assert not check_counts([3] * 5)
    assert not check_counts(rng.integers(1, 20, 40))
    assert not check_counts([])
