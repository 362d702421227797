import pytest
import yaml

from voxstate.config.loading import load_settings
from voxstate.core.errors import InputError

MINIMAL_STUDY = {"manifest": "m.csv", "target": "y"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"confound": ["age"]}, "Did you mean 'confounds'"),
        ({"ubm": {"componets": 8}}, "ubm: unknown setting 'componets'. Did you mean 'components'"),
        ({"systems": {"mine": {"modles": ["gpr"]}}}, "systems.mine: .* Did you mean 'models'"),
        ({"run": ["defualt"]}, "Did you mean 'default'"),
        ({"ivector": {"rank": 0}}, "ivector.rank: Input should be greater than 0"),
        ({"target": None}, "target: needs a value"),
        ({"systems": {"a": {"like": "b"}, "b": {"like": "a"}}}, "circular reference: a -> b -> a"),
        ({"systems": {"../up": {}}}, "only letters"),
        ({"systems": {"mine": {"seed": 1}}}, "systems.mine.seed cannot be set"),
        ({"thresholds": {"low": 3, "high": 2}}, "thresholds: .* got low=3.0, high=2.0"),
        ({"evaluation": {"folds": 1}}, "evaluation.folds: must be >= 2 .* got 1"),
    ],
)
def test_load_settings_rejects_invalid_settings(overrides, message):
    with pytest.raises(InputError, match=message):
        load_settings(MINIMAL_STUDY | overrides)


def test_load_settings_prefers_user_system_over_study_over_built_in_system():
    user_system = {"like": "default", "ubm": {"components": 2}}
    overrides = {"ubm": {"components": 8}, "systems": {"mine": user_system}}
    _, systems = load_settings(MINIMAL_STUDY | overrides)
    assert systems["default"].ubm.components == 8
    assert systems["mine"].ubm.components == 2
    assert systems["mine"].kl.occupancy


def test_load_settings_handles_yaml_1_1_exponents_and_booleans():
    overrides = yaml.safe_load(
        "{ubm: {max_frames: 2e6}, svm: {c: [1e-3]}, out: 1e3, positive: yes, confounds: 1e3}"
    )
    settings, _ = load_settings(MINIMAL_STUDY | overrides)
    assert settings.ubm.max_frames == 2_000_000
    assert settings.svm.c == [0.001]
    assert settings.out == "1e3"
    assert settings.confounds == ["1e3"]
    with pytest.raises(InputError, match="columns.id: .* in quotes"):
        load_settings(MINIMAL_STUDY | yaml.safe_load("columns: {id: No}"))


def test_transductive_steps_of_built_in_systems():
    _, systems = load_settings(MINIMAL_STUDY)
    transductive_names = {name for name, system in systems.items() if system.transductive_steps}
    assert transductive_names == {"clustered", "grosz_nativeness", "grosz_parkinson"}


def test_compare_svr_and_paper_systems_disable_trimming():
    _, systems = load_settings(MINIMAL_STUDY)
    untrimmed_names = {name for name, system in systems.items() if system.trim.margin is None}
    paper_systems = {"grosz_nativeness", "grosz_parkinson", "cummins_kl", "cummins_ivector"}
    assert untrimmed_names == {"compare_svr", *paper_systems}


def test_compare_svr_clips_features_like_grosz_parkinson():
    _, systems = load_settings(MINIMAL_STUDY)
    assert systems["compare_svr"].standardize == systems["grosz_parkinson"].standardize
    assert systems["compare_svr"].standardize.clip
