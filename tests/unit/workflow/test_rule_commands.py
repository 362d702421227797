"""Each rule's command agrees with the signature of the step that it names."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

from helpers.studies import REPOSITORY_ROOT

SOURCE = "".join(path.read_text() for path in sorted((REPOSITORY_ROOT / "rules").glob("*.smk")))
RULES = dict(re.findall(r"^rule (\w+):\n((?:(?:    .*)?\n)+)", SOURCE, re.MULTILINE))
STEP_RULES = [name for name, body in RULES.items() if "RUN_STEP" in body]


def test_every_rule_has_docstring():
    assert len(RULES) > 40
    assert [name for name, body in RULES.items() if not body.startswith('    """')] == []


def test_every_step_has_rule():
    steps = {
        path.stem for path in REPOSITORY_ROOT.glob("workflow_scripts/voxstate/steps/[a-z]*.py")
    }
    assert set(re.findall(r"\{RUN_STEP\} (\w+)", SOURCE)) == steps


@pytest.mark.parametrize("rule", STEP_RULES)
def test_command_passes_each_input_by_name(rule):
    body = RULES[rule]
    step = importlib.import_module("voxstate.steps." + re.search(r"\{RUN_STEP\} (\w+)", body)[1])
    parameters = inspect.signature(step.run_step).parameters.values()
    path_parameters = [entry for entry in parameters if entry.annotation in (Path, list[Path])]
    named = {entry.name for entry in path_parameters if entry.kind != entry.VAR_KEYWORD}
    options = re.findall(r"--([\w-]+) \{input\.(\w+):q\}", body)
    assert all(option.replace("-", "_") == name for option, name in options)
    passed = {name for _, name in options}
    declared = set(re.findall(r"^ {8}(\w+)=", body.partition("    output:")[0], re.MULTILINE))
    assert passed == declared - {"validated", "exported"}
    assert passed == named or (passed > named and len(path_parameters) > len(named))
