"""Hashes of the source code and library versions that a job runs."""

import ast
import functools
import hashlib
import importlib.machinery
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from voxstate.runtime.planning import planning_only
from voxstate.workflow.cache_keys import compute_digest

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# Looking these up with `packages_distributions` would read every installed package's file list.
DISTRIBUTION_NAMES = {
    "bs4": "beautifulsoup4",
    "parselmouth": "praat-parselmouth",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
_STATEMENT_LIST_FIELDS = ("body", "orelse", "finalbody", "handlers", "cases")


@functools.cache
def compute_code_hash(*module_names: str) -> str:
    """Return a hash of `module_names` and of all that they import, directly or not.

    Modules of voxstate, and of the packages that `module_names` belong to, count by their syntax
    tree. Other libraries count by their version.
    """
    source_packages = {"voxstate", *(name.partition(".")[0] for name in module_names)}
    hashes: dict[str, str] = {}
    visited: set[str] = set()
    pending = list(module_names)
    while pending:
        name = pending.pop()
        if name in visited:
            continue
        visited.add(name)
        package = name.partition(".")[0]
        if package not in source_packages:
            hashes[package] = get_library_version(package)
        elif hashed_module := _hash_module(name):
            hashes[name], imported_names = hashed_module
            pending += imported_names
    return compute_digest(hashes)


def _find_source(module_name: str) -> Path | None:
    """Return the file of `module_name` without importing it, or None if it is not a module."""
    package, *submodules = module_name.split(".")
    if package == "voxstate":  # whose __init__ files take no part in jobs
        path = PACKAGE_DIRECTORY.joinpath(*submodules).with_suffix(".py")
        return path if path.is_file() else None
    spec = importlib.util.find_spec(package)
    for submodule in submodules:
        if spec is None or spec.submodule_search_locations is None:
            return None
        search_path = list(spec.submodule_search_locations)
        spec = importlib.machinery.PathFinder.find_spec(submodule, search_path)
    return Path(spec.origin) if spec and spec.origin else None


@functools.cache
def _hash_module(module_name: str) -> tuple[str, list[str]] | None:
    """Return the module's hash and the names that it imports, or None if it has no effect."""
    path = _find_source(module_name)
    if path is None:
        return None
    parent_name = module_name.rpartition(".")[0]
    imported_names = [parent_name] if parent_name else []
    if path.suffix != ".py":  # a compiled extension
        return hashlib.sha256(path.read_bytes()).hexdigest(), imported_names
    tree = ast.parse(path.read_bytes())
    if any(map(_is_planning_marker, tree.body)):
        return None
    package_name = module_name if path.stem == "__init__" else parent_name
    imported_names += _strip_inert_statements(tree, package_name)
    # A module's templates share its stem.
    templates = sorted(file.read_text("utf-8") for file in path.parent.glob(f"{path.stem}.*.j2"))
    return compute_digest([ast.dump(tree), *templates]), imported_names


def _is_planning_marker(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(targets=[ast.Name(id="PLANNING_ONLY")], value=ast.Constant(value=True)):
            return True
    return False


def _strip_inert_statements(node: ast.AST, package_name: str) -> Iterator[str]:
    """Remove the statements below `node` that no job executes, and yield what the rest import."""
    yield from _list_imports(node, package_name)
    for field in _STATEMENT_LIST_FIELDS:
        if isinstance(statements := getattr(node, field, None), list):
            statements[:] = [statement for statement in statements if not _is_inert(statement)]
            for statement in statements:
                yield from _strip_inert_statements(statement, package_name)


def _is_inert(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=[]):
            return True
        case ast.FunctionDef(decorator_list=[*_, ast.Name(id=decorator_name)]):
            return decorator_name == planning_only.__name__
    return False


def _list_imports(node: ast.AST, package_name: str) -> list[str]:
    """Return the names outside the standard library that `node` may import as modules."""
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        base = importlib.util.resolve_name("." * node.level + (node.module or ""), package_name)
        names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
    else:
        return []
    return [name for name in names if name.partition(".")[0] not in sys.stdlib_module_names]


@functools.cache
def get_library_version(module_name: str) -> str:
    """Return the version of the distribution of the top-level `module_name`, or "absent"."""
    try:
        return importlib.metadata.version(DISTRIBUTION_NAMES.get(module_name, module_name))
    except importlib.metadata.PackageNotFoundError:
        if importlib.util.find_spec(module_name) is None:
            return "absent"
    distributions = importlib.metadata.packages_distributions().get(module_name, [])
    return ", ".join(map(importlib.metadata.version, distributions)) or "unknown"
