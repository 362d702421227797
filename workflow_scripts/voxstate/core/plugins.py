"""Feature extractors and estimators that other installed packages register as entry points."""

import contextlib
import functools
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from voxstate.core.errors import InputError, format_suggestion

EXTRACTOR_GROUP = "voxstate.feature_extractors"
ESTIMATOR_GROUP = "voxstate.estimators"


@functools.cache
def find_entry_points(group: str) -> dict[str, str]:
    """Return the `module:Class` of each entry point of `group`, by name."""
    import importlib.metadata  # a job that uses only built-in classes is spared this import

    references: dict[str, str] = {}
    for entry_point in importlib.metadata.entry_points(group=group):
        if references.setdefault(entry_point.name, entry_point.value) != entry_point.value:
            raise InputError(
                f"Two installed packages register '{entry_point.name}' in {group}: "
                f"{references[entry_point.name]} and {entry_point.value}. Uninstall one of them."
            )
    return references


def find_plugin_classes() -> list[type]:
    """Import all plugins, and return the classes in the loaded modules of their packages."""
    packages = set()
    for group in (EXTRACTOR_GROUP, ESTIMATOR_GROUP):
        for name, reference in find_entry_points(group).items():
            with contextlib.suppress(InputError):  # it must not block another plugin's model
                _import_plugin(group, name, reference)
                packages.add(reference.partition(":")[0].partition(".")[0])
    return [
        member
        for module_name, module in list(sys.modules.items())
        if module_name.partition(".")[0] in packages
        for member in vars(module).values()
        if isinstance(member, type)
    ]


def _import_plugin(group: str, name: str, reference: str) -> object:
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"The entry point '{name} = {reference}' in {group} cannot be imported: {error}"
        ) from error


@dataclass(frozen=True)
class Registry[Base]:
    """Subclasses of `base_class` by name. A class is imported only when it is requested."""

    base_class: type[Base]
    built_in: Mapping[str, str]  # name -> "module:Class"; an entry point cannot replace these
    group: str  # of entry points
    setting: str  # the key of a system that lists these names

    def list_names(self) -> list[str]:
        """Return the built-in names, then the registered ones."""
        return list({**self.built_in, **find_entry_points(self.group)})

    def get_class(self, name: str) -> type[Base]:
        """Return the class that is registered as `name`, or raise InputError."""
        if name in self.built_in:
            return pkgutil.resolve_name(self.built_in[name])
        reference = find_entry_points(self.group).get(name)
        if reference is None:
            suggestion = format_suggestion(name, self.list_names())
            raise InputError(
                f"There are no {self.setting} '{name}': it is not built in, and no installed "
                f"package registers it in {self.group}. {suggestion}"
            )
        plugin = _import_plugin(self.group, name, reference)
        if not (isinstance(plugin, type) and issubclass(plugin, self.base_class)):
            raise InputError(
                f"The entry point '{name} = {reference}' in {self.group} must be a subclass of "
                f"{self.base_class.__module__}.{self.base_class.__name__}."
            )
        return plugin
