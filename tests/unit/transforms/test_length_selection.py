import numpy as np
import pytest

from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.core.training_set import TrainingSet
from voxstate.features.acoustic.extractor import compute_acoustic_features
from voxstate.features.acoustic.length_features import find_length_features
from voxstate.transforms.pipeline import fit_preprocessing

SPECS = [{"name": "drop_length"}, {"name": "standardize", "clip": 3}]
NAMES = ["timing.span_log_s", "peaks.c1_count_log", *(f"pitch.x{index}" for index in range(8))]


def test_length_features_include_all_that_grow_with_repetition(speech):
    once, repeated = (compute_acoustic_features(np.tile(speech, count), 16000) for count in (2, 8))
    names = np.array(list(once))
    growth = np.array(list(repeated.values())) - list(once.values())
    is_logarithm = np.char.find(names, "_log") >= 0
    grows = is_logarithm & (growth > 0.8 * np.log(4)) & (np.char.find(names, "modulation") < 0)
    assert grows.sum() > 50
    assert names[grows & ~find_length_features(names)].tolist() == []


def make_training_set(rng, length_effect, names=NAMES, rows_per_speaker=1):
    matrix = rng.normal(size=(120, len(names))).astype(np.float32)
    labels = matrix[:, 2] + length_effect * matrix[:, 0] + rng.normal(0, 0.5, len(matrix))
    features = FeatureMatrix(np.arange(120).astype(str), matrix, np.array(names), np.array(names))
    speakers = np.arange(120) // rows_per_speaker
    return TrainingSet(features, labels, 0, speakers, speakers % 5)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("length_effect", "is_dropped"), [(0, True), (1, False)])
def test_length_features_are_kept_only_if_predictive(seed, length_effect, is_dropped):
    training_set = make_training_set(np.random.default_rng(seed), length_effect)
    preprocessing = fit_preprocessing(SPECS, training_set)
    names = preprocessing.pipeline.transform(training_set.features).names.tolist()
    assert names == (NAMES[2:] if is_dropped else NAMES)
    assert preprocessing.ignores_length == is_dropped


def test_small_study_keeps_length_features_and_only_lowers_split_limit(rng):
    training_set = make_training_set(rng, 0, rows_per_speaker=2)
    preprocessing = fit_preprocessing(SPECS, training_set)
    assert preprocessing.pipeline.transform(training_set.features).names.tolist() == NAMES
    assert preprocessing.ignores_length


def test_table_columns_are_never_dropped(rng):
    training_set = make_training_set(rng, 0, ["span_log_s", "count_log", "x"])
    preprocessing = fit_preprocessing(SPECS, training_set)
    assert preprocessing.pipeline.transform(training_set.features).matrix.shape[1] == 3
    assert not preprocessing.ignores_length
