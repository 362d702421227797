"""Syllable rates against known counts."""

import numpy as np
import pytest
import soundfile

from helpers.studies import read_rows
from voxstate.measures.dictionary import SPEECH, SYLLABLES
from voxstate.measures.rates import compute_rate_measures
from voxstate.measures.segmentation import FrameAnalysis

RATE = 16000
CAPE_V_SYLLABLE_COUNTS = {"blue": 9, "hard": 6, "away": 8, "egg": 7, "lemon": 8, "peter": 7}


def measure_timing(samples, task_type):
    frames = FrameAnalysis.from_samples(samples, RATE)
    return compute_rate_measures(frames, frames.find_span(task_type), task_type)


def test_speech_rate_matches_syllable_counts_of_real_sentences(corpora):
    rows = [row for row in read_rows(corpora / "pvqd/by_task.csv") if "sentence" in row["task"]]
    ratios = []
    for row in rows[3::23]:
        start = round(float(row["start"]) * RATE)
        stop = round(float(row["end"]) * RATE)
        samples, _ = soundfile.read(corpora / "pvqd" / row["path"], start=start, stop=stop)
        measures = measure_timing(samples, SPEECH)
        syllable_count = measures["speech_rate_per_s"] * measures["speech_time_s"]
        expected_count = CAPE_V_SYLLABLE_COUNTS[row["task"].removeprefix("sentence_")]
        ratios.append(syllable_count / expected_count)
    assert np.nanmean(ratios) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("syllables_per_second", "irregularity"), [(4, 0), (7, 0), (5, 0.15)])
def test_ddk_measures_recover_synthetic_intervals(rng, syllables_per_second, irregularity):
    intervals = rng.normal(1, irregularity, 40) / syllables_per_second
    samples = rng.normal(0, 1e-4, 12 * RATE)
    times = np.arange(1200) / RATE
    syllable = np.hanning(1200) * sum(np.sin(2 * np.pi * 140 * k * times) / k for k in range(1, 12))
    for start in (RATE * np.cumsum(intervals)).astype(int):
        samples[start : start + 1200] += 0.1 * syllable
    measures = measure_timing(samples, SYLLABLES)
    assert measures["ddk_rate_per_s"] == pytest.approx(1 / intervals[1:].mean(), rel=0.02)
    expected_percent = 100 * intervals[1:].std() / intervals[1:].mean()
    assert measures["ddk_irregularity_percent"] == pytest.approx(expected_percent, abs=4)
