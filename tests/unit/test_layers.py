"""Each package imports only from those above it in docs/architecture.md."""

import ast
import re

from helpers.studies import REPOSITORY_ROOT

PACKAGE_DIRECTORY = REPOSITORY_ROOT / "workflow_scripts/voxstate"
MANUAL = (REPOSITORY_ROOT / "docs/architecture.md").read_text()
LAYERS = re.findall(r"^\| `(\w+)` \|", MANUAL.partition("## Packages")[2], re.MULTILINE)


def iter_imports():
    """Yield the path of each module below a package, with each name that it imports."""
    for path in PACKAGE_DIRECTORY.glob("*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield path.relative_to(PACKAGE_DIRECTORY), node.module
            elif isinstance(node, ast.Import):
                yield from ((path.relative_to(PACKAGE_DIRECTORY), name.name) for name in node.names)


def test_manual_lists_every_package():
    assert set(LAYERS) == {path.parent.name for path in PACKAGE_DIRECTORY.glob("*/__init__.py")}


def test_imports_point_to_lower_layers():
    edges = {
        (path.parts[0], module.split(".")[1])
        for path, module in iter_imports()
        if module.startswith("voxstate.") and module != "voxstate.storage"
    }
    assert ("steps", "models") in edges
    assert [edge for edge in edges if LAYERS.index(edge[1]) > LAYERS.index(edge[0])] == []


def test_only_adapter_and_launcher_import_snakemake():
    paths = {str(path) for path, module in iter_imports() if module.startswith("snakemake")}
    assert paths == {"workflow/snakemake_adapter.py", "commands/run.py"}
