"""The workflow's step for long test recordings, against `predict`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import voxstate
from voxstate.audio.shard_analysis import analyze_shard
from voxstate.audio.source import AudioSource
from voxstate.data.views import FoldView, LabelledRecordingsView, LabelsView, RecordingsView
from voxstate.inference.chunking import fit_chunking_rule, fit_fold_chunking_rule
from voxstate.inference.inputs import read_inputs
from voxstate.steps import extract_chunk_features
from voxstate.storage import encode_record, save
from voxstate.synthetic import RATE, Voice, synthesize_utterance
from voxstate.transforms.pipeline import FittedPreprocessing

MODEL_DIRECTORY = Path(__file__).parents[2] / "fixtures/models/v6/default"
SYLLABLES_BY_ID = {"short1": 6, "short2": 6, "short3": 7, "short4": 6, "long": 40}
SHORT_IDS = ["short1", "short2", "short3"]


@pytest.fixture(scope="module")
def model():
    return voxstate.load_model(MODEL_DIRECTORY).model


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    directory = tmp_path_factory.mktemp("audio")
    rng = np.random.default_rng(0)
    sources = []
    for recording_id, syllables in SYLLABLES_BY_ID.items():
        path = directory / f"{recording_id}.wav"
        soundfile.write(path, synthesize_utterance(Voice.from_rng(rng, 0.5), syllables, rng), RATE)
        sources.append(AudioSource(recording_id, str(path)))
    return analyze_shard(sources, RATE)


def run_chunk_step(directory, model, analysis, train_ids, test_ids, write_states=True):
    train = LabelledRecordingsView(
        ids=train_ids, labels=[], class_count=0, speakers=[], validation_groups=[]
    )
    labels = LabelsView({"test": FoldView(train, RecordingsView(ids=test_ids))})
    (directory / "labels.json").write_text(encode_record(labels))
    save(directory / "analysis.npz", analysis)
    save(directory / "transforms.npz", FittedPreprocessing(model.transform_pipeline, [], {}))
    states = model.feature_pipeline.fitted_states
    assert states
    if write_states:
        for name, state in states.items():
            save(directory / f"{name}.npz", state)
    excluded_fields = ("fitted_states", "table_columns", "_extractors")
    result = extract_chunk_features.run_step(
        analyses=[directory / "analysis.npz"],
        labels=directory / "labels.json",
        transforms=directory / "transforms.npz",
        fitted=[directory / f"{name}.npz" for name in states],
        fitted_stages=list(states),
        pipeline={
            name: value
            for name, value in vars(model.feature_pipeline).items()
            if name not in excluded_fields
        },
        folds=["test"],
    )
    (features,) = result.values
    return features


def test_fit_chunking_rule_uses_upper_quantile_and_median():
    rule = fit_chunking_rule([*range(1, 21), 1000], ignores_length=False)
    assert rule.max_seconds == pytest.approx(1.5 * 20)
    assert rule.chunk_seconds == 11


def test_rule_that_ignores_length_splits_joined_pairs_and_few_single_recordings(rng):
    durations = rng.lognormal(0.6, 0.2, 500)
    rule = fit_chunking_rule(durations.tolist(), ignores_length=True)
    assert np.mean(durations[:250] + durations[250:] > rule.max_seconds) > 0.8
    assert np.mean(durations > rule.max_seconds) <= 0.1


def test_chunk_step_matches_predict(tmp_path, model, analysis):
    features = run_chunk_step(tmp_path, model, analysis, SHORT_IDS, ["short4", "long"])
    assert len(features.ids) > 2
    assert set(features.ids) == {"long"}

    rule = fit_fold_chunking_rule(
        [analysis], SHORT_IDS, model.feature_pipeline.margin_seconds, ignores_length=False
    )
    model_with_rule = replace(model, chunking_rule=rule)
    (record,) = read_inputs(model_with_rule, [Path(analysis.sources[-1].path)], channel=None)
    np.testing.assert_array_equal(features.matrix, record.features.matrix)


@pytest.mark.parametrize(
    ("train_ids", "test_ids"),
    [
        pytest.param(SHORT_IDS, ["short4"], id="long recording is in neither set"),
        pytest.param(["long"], ["short4"], id="long recording is in training"),
        pytest.param(["unusable"], ["long"], id="no usable training recording"),
    ],
)
def test_chunk_step_reads_no_state_without_long_test_recordings(
    tmp_path, model, analysis, train_ids, test_ids
):
    features = run_chunk_step(tmp_path, model, analysis, train_ids, test_ids, write_states=False)
    assert len(features.ids) == 0
