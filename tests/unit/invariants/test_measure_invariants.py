"""Invariants of the measures: only the speech moves them, and outliers make no finding."""

from dataclasses import replace

import numpy as np
import pytest
import soxr

from helpers.training_sets import make_ground_truth
from helpers.vowels import ADULT_FORMANTS_HZ, RATE, measure_samples, synthesize_vowel
from voxstate.evaluation.effects import add_q_values, estimate_effects
from voxstate.synthetic import Voice, synthesize_utterance

TOLERANCES = {
    "f0_median_hz": {"rel": 0.01},
    "jitter_local_percent": {"rel": 0.1},
    "shimmer_local_percent": {"rel": 0.1},
    "hnr_db": {"abs": 1},
    "cpps_db": {"abs": 0.5},
    "f1_hz": {"rel": 0.03},
    "f2_hz": {"rel": 0.03},
    "phonation_time_s": {"abs": 0.04},
    "speech_time_s": {"abs": 0.04},
    "speech_rate_per_s": {"rel": 0.05},
    "voiced_share_percent": {"abs": 5},
}


def generate_variants(samples, rng):
    """Yield the name, samples and rate of each equivalent recording of `samples`, at RATE."""
    yield "gain", samples * 10 ** rng.uniform(-2, 0.2), RATE
    before, after = (rng.normal(0, 3e-4, rng.integers(RATE // 2, 2 * RATE)) for _ in range(2))
    yield "margins", np.concatenate([before, samples, after]), RATE
    yield "zero padding", np.pad(samples, rng.integers(RATE, size=2)), RATE
    rate = int(rng.choice([22050, 44100, 48000]))
    yield "sample rate", soxr.resample(samples, RATE, rate), rate


@pytest.mark.parametrize(("seed", "task"), [(0, "vowel"), (1, "vowel"), (2, ""), (3, "sentence")])
def test_measures_are_invariant_to_gain_margins_and_sample_rate(seed, task):
    pytest.importorskip("parselmouth")
    rng = np.random.default_rng(seed)
    if task == "sentence":
        samples = synthesize_utterance(Voice.from_rng(rng, 0.2), 4, rng)
    else:
        formants_hz = np.multiply(ADULT_FORMANTS_HZ, rng.uniform(0.95, 1.1))
        samples = synthesize_vowel(rng, rng.uniform(90, 240), formants_hz, seconds=1)
    expected = measure_samples(samples, task=task).values
    assert {"f0_median_hz", "cpps_db"} <= expected.keys()
    for variant, variant_samples, rate in generate_variants(samples, rng):
        values = measure_samples(variant_samples, rate, task).values
        for name in TOLERANCES.keys() & expected.keys():
            assert values[name] == pytest.approx(expected[name], **TOLERANCES[name]), (
                variant,
                name,
            )


def test_cough_before_vowel_is_not_measured(rng):
    pytest.importorskip("parselmouth")
    samples = synthesize_vowel(rng, 140, seconds=1)
    cough = rng.normal(0, 0.3, RATE // 5)
    pause = rng.normal(0, 3e-4, RATE // 3)
    expected = measure_samples(samples).values
    values = measure_samples(np.concatenate([cough, pause, samples])).values
    for name in ("cpps_db", "phonation_time_s"):
        assert values[name] == pytest.approx(expected[name], **TOLERANCES[name])


@pytest.mark.parametrize("classes", [["control", "patient"], []])
def test_outliers_make_no_finding_and_planted_effect_is_found(rng, classes):
    rows = np.arange(60)
    labels = (rows >= 35).astype(float) if classes else rows / 30
    ground_truth = replace(make_ground_truth(labels, rows), classes=classes)
    ordinary_count = false_count = planted_count = 0
    for _ in range(60):
        noise = rng.normal(size=60)
        contaminated = noise.copy()
        contaminated[rng.choice(rows[45:], 5, replace=False)] += rng.uniform(10, 20, 5)
        (effect,) = add_q_values([*estimate_effects(ground_truth, rows, contaminated)])
        ordinary_count += effect.p < 0.05
        false_count += effect.significant
        (effect,) = add_q_values([*estimate_effects(ground_truth, rows, noise + 1.2 * labels)])
        planted_count += effect.significant
    assert ordinary_count > 30
    assert false_count <= 5
    assert planted_count >= 55


def test_large_effect_in_small_class_is_not_taken_for_outliers(rng):
    rows = np.arange(50)
    ground_truth = replace(make_ground_truth((rows < 6).astype(float), rows), classes=["a", "b"])
    values = rng.normal(size=50) + 20 * ground_truth.labels
    (effect,) = add_q_values([*estimate_effects(ground_truth, rows, values)])
    assert effect.significant
