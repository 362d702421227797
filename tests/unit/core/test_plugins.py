import pytest

from voxstate.core.errors import InputError
from voxstate.core.plugins import ESTIMATOR_GROUP, find_entry_points
from voxstate.models.mean import MeanEstimator
from voxstate.models.registry import get_estimator_class
from voxstate.storage import unpack_value

PLUGIN_SOURCE = """
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from decimal import Decimal

@dataclass
class Stump:
    type_tag = "forest.stump"
    threshold: Decimal

@dataclass
class Forest:
    type_tag = "forest.forest"
    trees: list
"""


@pytest.fixture
def register(tmp_path, monkeypatch):
    """A function that installs a distribution with one estimator entry point."""

    def write_metadata(distribution, entry_point):
        directory = tmp_path / f"{distribution}-1.dist-info"
        directory.mkdir()
        (directory / "METADATA").write_text(f"Name: {distribution}\nVersion: 1\n")
        (directory / "entry_points.txt").write_text(f"[{ESTIMATOR_GROUP}]\n{entry_point}\n")

    monkeypatch.syspath_prepend(tmp_path)
    find_entry_points.cache_clear()
    yield write_metadata
    find_entry_points.cache_clear()


def test_entry_point_adds_name_and_cannot_replace_built_in(register):
    register("first", "average = voxstate.models.mean:MeanEstimator")
    register("second", "mean = json:JSONDecoder")
    assert get_estimator_class("average") is get_estimator_class("mean") is MeanEstimator
    with pytest.raises(InputError, match="Did you mean 'average'"):
        get_estimator_class("avarage")


def test_plugin_state_loads_with_incomplete_annotations_beside_broken_plugin(register, tmp_path):
    (tmp_path / "forest_plugin.py").write_text(PLUGIN_SOURCE)
    register("broken", "broken = no_such_module:Model")
    register("working", "forest = forest_plugin:Forest")
    stump = {"type": "forest.stump", "fields": {"threshold": 2}}
    forest = unpack_value({"type": "forest.forest", "fields": {"trees": [stump]}}, {}, object)
    assert forest.trees[0].threshold == 2


@pytest.mark.parametrize(
    ("references", "message"),
    [
        (["json:JSONDecoder"], "must be a subclass of voxstate.models.base.Estimator"),
        (["no_such_module:Model"], "cannot be imported"),
        (["json:JSONDecoder", "json:JSONEncoder"], "Two installed packages register 'mine'"),
    ],
)
def test_invalid_entry_point_error_names_cause(register, references, message):
    for index, reference in enumerate(references):
        register(f"package{index}", f"mine = {reference}")
    with pytest.raises(InputError, match=message):
        get_estimator_class("mine")
