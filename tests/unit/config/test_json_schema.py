import json
import subprocess
import sys

import pytest
import yaml
from jsonschema import Draft202012Validator

from helpers.studies import REPOSITORY_ROOT, find_code_blocks
from voxstate.config.loading import load_settings
from voxstate.core.errors import InputError

SCHEMA_TEXT = (REPOSITORY_ROOT / "docs/study.schema.json").read_text(encoding="utf-8")
SCHEMA = json.loads(SCHEMA_TEXT)
VALIDATOR = Draft202012Validator(SCHEMA)
MINIMAL_STUDY = {"manifest": "m.csv", "target": "y"}


def test_committed_schema_is_current():
    command = [sys.executable, "-m", "voxstate.config.json_schema"]
    assert subprocess.check_output(command, text=True) == SCHEMA_TEXT, (
        "Run `python -m voxstate.config.json_schema > docs/study.schema.json`."
    )
    Draft202012Validator.check_schema(SCHEMA)


def test_schema_takes_defaults_and_descriptions_from_config_yaml():
    properties = SCHEMA["properties"]
    assert properties["nap"]["properties"]["dimensions"]["default"] == 10
    assert properties["clusters"]["properties"]["dimensions"]["default"] == 80
    assert "resampled" in properties["rate"]["description"]


def test_schema_accepts_config_yaml_and_examples():
    example_paths = list(REPOSITORY_ROOT.glob("examples/**/*.yaml"))
    assert len(example_paths) >= 10
    for path in (REPOSITORY_ROOT / "config.yaml", *example_paths):
        VALIDATOR.validate(yaml.safe_load(path.read_bytes()))


def test_schema_accepts_study_blocks_of_docs():
    pages = [REPOSITORY_ROOT / "README.md", *REPOSITORY_ROOT.glob("docs/*.md")]
    studies = [
        yaml.safe_load(code)
        for page in pages
        for language, code in find_code_blocks(page.read_text(encoding="utf-8"))
        if language == "yaml"
    ]
    assert len(studies) >= 10
    for study in studies:
        VALIDATOR.validate(study)


@pytest.mark.parametrize("study", [{}, {"target": ["a", "b"]}, {"target": None}])
def test_schema_accepts_absent_or_multiple_targets(study):
    VALIDATOR.validate(study)


@pytest.mark.parametrize(
    "overrides",
    [
        {"confounds": "age", "run": "default", "svm": {"c": 1}},
        {"missing_values": {"age": 999, "*": [-1, "refused"]}},
        {"evaluation": {"folds": "site"}},
        {"systems": {"mine": {"like": "default", "sweep": {"ivector.rank": [4, 8]}}}},
        {"systems": {"mine": {"vectors": ["plugin_features"], "models": "plugin_estimator"}}},
        {"recipe": {"vectors": "plugin_features", "models": ["plugin_estimator"]}},
    ],
)
def test_schema_and_loader_accept_valid_settings(overrides):
    VALIDATOR.validate(overrides)
    load_settings(MINIMAL_STUDY | overrides)


@pytest.mark.parametrize(
    "overrides",
    [
        {"confound": ["age"]},
        {"ubm": {"componets": 8}},
        {"systems": {"mine": {"modles": ["gpr"]}}},
        {"systems": {"mine": {"ubm": {"componets": 8}}}},
        {"seed": "first"},
        {"confounds": {"age": True}},
        {"systems": {"mine": {"ivector": {"rank": "high"}}}},
        {"systems": {"mine": {"transforms": "pca"}}},
        {"systems": {"mine": {"sweep": {"ivector.rank": []}}}},
        {"systems": {"mine": {"seed": 1}}},
        {"systems": {"../up": {}}},
        {"run": []},
        {"ivector": {"rank": 0}},
        {"evaluation": {"folds": 1}},
    ],
)
def test_schema_and_loader_reject_invalid_settings(overrides):
    assert not VALIDATOR.is_valid(overrides)
    with pytest.raises(InputError):
        load_settings(MINIMAL_STUDY | overrides)
