import importlib
import itertools

import pytest

from voxstate.workflow.code_hash import _hash_module, compute_code_hash

SOURCES = {
    "__init__": "",
    "entry": "from . import helper\nfrom .estimates import SECONDS\nVALUE = 1\n",
    "helper": '"""A docstring."""\nSCALE = 2\n@planning_only\ndef describe(): return "x"\n',
    "estimates": "PLANNING_ONLY = True\nSECONDS = 3\n",
    "unused": "VALUE = 4\n",
}


@pytest.fixture
def hash_package(tmp_path, monkeypatch):
    """A function that writes a package with changed sources, and returns its entry's hash."""
    counter = itertools.count()

    def write_and_hash(**changed_sources):
        directory = tmp_path / str(next(counter)) / "hashed_package"
        directory.mkdir(parents=True)
        for name, source in (SOURCES | changed_sources).items():
            (directory / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(directory.parent)
        importlib.invalidate_caches()
        compute_code_hash.cache_clear()
        _hash_module.cache_clear()
        return compute_code_hash("hashed_package.entry")

    return write_and_hash


@pytest.mark.parametrize(
    ("module", "old_text", "new_text", "changes_hash"),
    [
        ("entry", "1", "5", True),
        ("helper", "2", "5", True),
        ("__init__", "", "import numpy\n", True),
        ("helper", '"""A', '# A comment.\n"""Another', False),
        ("helper", '"x"', '"y"', False),
        ("estimates", "3", "5", False),
        ("unused", "4", "5", False),
    ],
)
def test_code_hash_follows_only_executed_code(
    hash_package, module, old_text, new_text, changes_hash
):
    edited_source = SOURCES[module].replace(old_text, new_text, 1)
    assert edited_source != SOURCES[module]
    assert (hash_package(**{module: edited_source}) != hash_package()) == changes_hash
