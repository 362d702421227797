"""Fitted ranges and empty values, against the parameters of synthetic vowels."""

import csv
import io

import numpy as np
import pytest
import soundfile
import soxr

from helpers.studies import read_rows
from helpers.training_sets import make_ground_truth
from helpers.vowels import RATE, measure_samples, synthesize_vowel
from voxstate.measures import validity
from voxstate.measures.dictionary import FORMANT_MEASURES, SHIMMER_MEASURES, SPEECH, VOWEL
from voxstate.report.measures_page import render_measures_report

parselmouth = pytest.importorskip("parselmouth")


@pytest.mark.parametrize("f0_hz", [38, 55, 62, 380, 590, 700, 1000])
def test_pitch_range_fits_creak_and_high_voices(rng, f0_hz):
    result = measure_samples(synthesize_vowel(rng, f0_hz))
    assert result.values["f0_median_hz"] == pytest.approx(f0_hz, rel=0.02)
    assert result.values["jitter_local_percent"] < 2
    assert result.values["hnr_db"] > 10
    assert result.values["cpps_ceiling_hz"] > f0_hz
    assert (result.empty_reasons.get("f1_hz") == validity.SPARSE_HARMONICS) == (f0_hz > 450)


@pytest.mark.parametrize(
    ("f0_hz", "formants_hz"),
    [
        (260, (1050, 2550, 4000, 5300, 6800)),
        (240, (450, 3200, 4100, 5400, 6800)),
        (290, (1100, 1700, 3800, 5200, 6600)),
    ],
)
def test_formants_fit_short_vocal_tract(rng, f0_hz, formants_hz):
    values = measure_samples(synthesize_vowel(rng, f0_hz, formants_hz)).values
    assert [values[name] for name in FORMANT_MEASURES] == pytest.approx(formants_hz[:3], rel=0.1)


@pytest.mark.parametrize("stored_rate", [8000, 22050])
def test_formants_fit_telephone_bandwidth(rng, stored_rate):
    formants_hz = (420, 2700, 3300, 4400, 5300)
    samples = soxr.resample(synthesize_vowel(rng, 210, formants_hz), RATE, 8000)
    values = measure_samples(soxr.resample(samples, 8000, stored_rate), stored_rate).values
    assert [values[name] for name in FORMANT_MEASURES] == pytest.approx(formants_hz[:3], rel=0.1)


def read_pvqd_segment(corpora, row, max_seconds):
    start = round(float(row["start"]) * RATE)
    stop = min(round(float(row["end"]) * RATE), start + round(max_seconds * RATE))
    return soundfile.read(corpora / "pvqd" / row["path"], start=start, stop=stop)[0]


def test_f2_of_real_vowels_survives_resampling_to_8_khz(corpora):
    rows = [row for row in read_rows(corpora / "pvqd/by_task.csv") if row["task"] == "vowel_i"]
    ratios = []
    for row in rows[::25]:
        samples = read_pvqd_segment(corpora, row, 0.8)
        formants = parselmouth.Sound(samples, RATE).to_formant_burg()
        expected_hz = parselmouth.praat.call(formants, "Get quantile", 2, 0, 0, "hertz", 0.5)
        values = measure_samples(soxr.resample(samples, RATE, 8000), 8000).values
        ratios.append(values["f2_hz"] / expected_hz)
    assert np.median(ratios) == pytest.approx(1, abs=0.05)


def test_study_ranges_replace_fitted_ranges(rng):
    samples = synthesize_vowel(rng, 700)
    values = measure_samples(
        samples, pitch_range_hz=[75, 500], formant_ceiling_hz=6000, formant_count=4
    ).values
    assert values["f0_median_hz"] == pytest.approx(350, rel=0.02)
    assert [values["formant_ceiling_hz"], values["formant_count"]] == [6000, 4]


def test_octave_jump_does_not_inflate_f0_sd_and_glide_is_kept(rng):
    samples = synthesize_vowel(rng, [200] * 70 + [100] * 15 + [200] * 70)
    assert measure_samples(samples).values["f0_sd_semitones"] < 0.5
    result = measure_samples(samples, pitch_range_hz=[60, 600])
    assert result.empty_reasons["f0_sd_semitones"] == validity.OCTAVE_JUMPS
    glide = synthesize_vowel(rng, np.geomspace(120, 360, 200))
    assert measure_samples(glide).values["f0_sd_semitones"] > 5


def test_whisper_has_voiced_share_and_no_f0(rng):
    result = measure_samples(rng.normal(0, 0.05, RATE // 2))
    assert result.values["voiced_share_percent"] < 5
    assert "f0_mean_hz" not in result.values
    assert result.empty_reasons["f0_mean_hz"] == validity.UNVOICED


def test_clipping_is_detected_at_any_gain_and_on_either_side(rng):
    samples = synthesize_vowel(rng, 130)
    assert not validity.is_clipped(samples)
    assert validity.is_clipped(0.1 * np.minimum(samples, 0.6 * samples.max()))
    assert validity.is_clipped(np.maximum(samples, 0.6 * samples.min()))
    assert validity.is_clipped(soxr.resample(np.clip(samples, -0.1, 0.1), RATE, 44100))


def test_report_gives_reasons_and_praat_version(rng):
    from voxstate.measures.praat import PRAAT_VERSION

    samples = synthesize_vowel(rng, 130)
    recordings = [measure_samples(samples), measure_samples(np.clip(samples, -0.3, 0.3))]
    ground_truth = make_ground_truth(np.full(2, np.nan), np.arange(2))
    files = render_measures_report(ground_truth, np.arange(2), recordings, "", PRAAT_VERSION)
    clean_row, clipped_row = csv.DictReader(io.StringIO(files["measures.csv"].decode()))
    assert float(clean_row["shimmer_local_percent"]) > 1
    assert clipped_row["shimmer_local_percent"] == ""
    assert f"{' '.join(SHIMMER_MEASURES)}: {validity.CLIPPED}" in clipped_row["empty_reasons"]
    assert parselmouth.PRAAT_VERSION in clean_row["praat_version"]
    html = files["measures.html"].decode()
    assert validity.CLIPPED in html
    assert parselmouth.PRAAT_VERSION in html


def test_rough_vowel_without_task_has_no_speech_rate(rng, speech):
    result = measure_samples(synthesize_vowel(rng, 90, jitter=0.15), task="")
    assert result.task_type == VOWEL
    assert "speech_rate_per_s" not in result.values
    result = measure_samples(speech, task="")
    assert result.task_type == SPEECH
    assert result.values["speech_rate_per_s"] > 1


def test_repeated_syllables_without_task_are_not_a_vowel(rng):
    samples = synthesize_vowel(rng, 120, seconds=1.2)
    envelope = 0.02 + np.sin(np.pi * 5 * np.arange(len(samples)) / RATE) ** 4
    result = measure_samples(samples * envelope, task="")
    assert "jitter_local_percent" not in result.values
    assert result.empty_reasons["speech_rate_per_s"] == validity.UNKNOWN_TASK_TYPE


@pytest.mark.parametrize("name", ["PT112_vowel_a", "PT126_vowel_a"])
def test_real_rough_vowel_without_task_is_vowel(corpora, name):
    (row,) = [row for row in read_rows(corpora / "pvqd/by_task.csv") if row["id"] == name]
    assert measure_samples(read_pvqd_segment(corpora, row, 2), task="").task_type == VOWEL
