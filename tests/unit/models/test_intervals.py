import numpy as np
import pytest
import scipy.stats

from voxstate.models.intervals import fit_intervals


def is_covered(intervals, scores, labels, joint_count=0):
    half_widths = [intervals.compute_half_width(score, joint_count) for score in scores]
    return abs(scores - labels) <= half_widths


def test_intervals_cover_90_percent_of_test_speakers_across_score_range(rng):
    def simulate_speakers(speaker_count):
        """Return 8 scores and a label each. High scores err per speaker, low ones per recording."""
        levels = rng.uniform(10, 60, (speaker_count, 1))
        scores = levels + (60 - levels) / 25 * rng.normal(size=(speaker_count, 8))
        return scores, levels[:, 0] * (1 + rng.normal(size=speaker_count) / 10)

    scores, labels = simulate_speakers(1000)
    intervals = fit_intervals(scores.ravel(), labels.repeat(8), np.arange(1000).repeat(8))
    scores, labels = simulate_speakers(6000)
    for test_scores, joint_count in ((scores[:, 0], 0), (scores.mean(axis=1), 8)):
        covered = is_covered(intervals, test_scores, labels, joint_count)
        assert covered.mean() == pytest.approx(0.9, abs=0.025)
        for tercile in np.array_split(covered[np.argsort(test_scores)], 3):
            assert tercile.mean() == pytest.approx(0.9, abs=0.05)


def test_joint_interval_narrows_with_recording_count(rng):
    errors = rng.normal(size=(3300, 1)) + rng.normal(size=(3300, 8))
    intervals = fit_intervals(errors[:300].ravel(), np.zeros(2400), np.arange(300).repeat(8))
    half_widths = {count: intervals.compute_half_width(1, count) for count in (0, 2, 4, 7, 8)}
    assert half_widths[8] < half_widths[2] < half_widths[0]
    assert half_widths[7] == half_widths[4]


@pytest.mark.parametrize("signal_std", [0, 1])
def test_mean_coverage_is_nominal_with_20_speakers(rng, signal_std):
    """Without signal, a score is the other speakers' mean, which anticorrelates with the label."""
    coverages = []
    for _ in range(200):
        signal = signal_std * rng.normal(size=220)
        noise = rng.normal(size=220)
        labels = signal + noise
        leave_one_out_means = (noise[:20].sum() - noise[:20]) / 19
        intervals = fit_intervals(signal[:20] + leave_one_out_means, labels[:20], np.arange(20))
        coverages.append(is_covered(intervals, signal[20:] + noise[:20].mean(), labels[20:]).mean())
    assert 0.885 < np.mean(coverages) < 0.94


@pytest.mark.parametrize(
    ("recording_counts", "intraclass_correlation"),
    [([20] * 12, 0.0), ([20] * 12, 0.8), ([200] + [2] * 19, 0.8)],
)
def test_mean_coverage_is_nominal_with_few_speakers_and_many_recordings(
    rng, recording_counts, intraclass_correlation
):
    speakers = np.arange(len(recording_counts)).repeat(recording_counts)
    coverages = []
    for _ in range(300):
        errors = rng.normal(0, intraclass_correlation**0.5, len(recording_counts))[speakers]
        errors += rng.normal(0, (1 - intraclass_correlation) ** 0.5, len(speakers))
        intervals = fit_intervals(np.zeros(len(errors)), errors, speakers)
        coverages.append(2 * scipy.stats.norm.cdf(intervals.compute_half_width(0)) - 1)
    assert 0.89 < np.mean(coverages) < 0.945


def test_duplicate_recordings_do_not_change_half_width(rng):
    errors = rng.normal(size=15)
    speakers = np.arange(15)
    repeated_speakers = speakers.repeat(rng.integers(1, 30, 15))
    unique, duplicated = (
        fit_intervals(np.zeros(len(rows)), errors[rows], rows).compute_half_width(0)
        for rows in (speakers, repeated_speakers)
    )
    assert duplicated == pytest.approx(unique)


def test_interval_is_clipped_at_zero_only_for_nonnegative_labels(rng):
    labels = rng.integers(0, 5, 50).astype(float)
    nonnegative = fit_intervals(np.full(50, 2), labels, np.arange(50))
    signed = fit_intervals(np.full(50, 2), labels - 1, np.arange(50))
    half_width = nonnegative.compute_half_width(2)
    assert nonnegative.compute_interval(0.5) == (0, 0.5 + half_width)
    assert nonnegative.compute_interval(3) == (3 - half_width, 3 + half_width)
    assert nonnegative.compute_interval(-0.25) == (-0.25, half_width - 0.25)
    assert signed.compute_interval(0.5)[0] < -2


def test_perfect_scores_give_zero_half_width():
    labels = np.array([1.0, 1, 1, 1, 1, 2])
    assert fit_intervals(labels, labels, np.arange(6)).compute_half_width(1.5) == 0
