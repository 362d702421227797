"""Exports: the files that users open. They have stable names, and are copies of artifacts."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from voxstate.core.errors import InputError
from voxstate.workflow.cache_keys import compute_digest
from voxstate.workflow.jobs import Job

RECORD_DIRECTORY = os.path.join("work", "current")


@dataclass(frozen=True, eq=False)
class OutputExport:
    """Files that one job copies from its `sources` to the output directory."""

    output_directory: str
    name: str
    sources: list[Job]
    relative_paths: dict[str, str]  # from a file's name in the sources to its output path
    prerequisites: list[Job]  # validation, without which only check.csv is exported

    @property
    def paths(self) -> list[str]:
        return [os.path.join(self.output_directory, path) for path in self.relative_paths.values()]

    @property
    def record_path(self) -> str:
        """A file that exists exactly when `paths` are from these sources."""
        digest = compute_digest([[job.wildcards for job in self.sources], self.relative_paths])
        return os.path.join(self.output_directory, RECORD_DIRECTORY, self.name, f"{digest}.json")

    @property
    def log_path(self) -> str:
        return os.path.join(self.output_directory, "logs", "export", f"{self.name}.log")

    @property
    def rule_name(self) -> str:
        identifier = re.sub(r"\W", "_", self.name)
        if re.search(r"_|[^\w-]", self.name):  # another name could give the same identifier
            identifier += f"_{compute_digest(self.name)}"
        return f"export_{identifier}"

    def is_stale(self) -> bool:
        """Return whether some of the files exist, but are from other sources."""
        return not os.path.exists(self.record_path) and any(map(os.path.exists, self.paths))

    def to_json(self) -> str:
        """Return the value of the job runner's option `--job`."""
        settings = {
            "output_directory": self.output_directory,
            "relative_paths": self.relative_paths,
            "record_directory": os.path.dirname(self.record_path),
        }
        return json.dumps({"stage": "export", "settings": settings})


def invalidate_exports(output_directory: str | Path) -> None:
    """Mark all exports in `output_directory` as stale, after other files were written there."""
    shutil.rmtree(Path(output_directory, RECORD_DIRECTORY), ignore_errors=True)


def check_outputs_differ_from_inputs(output_paths: Iterable[str], input_paths: list[str]) -> None:
    """Raise InputError if one of `output_paths` would replace one of `input_paths`."""
    for output_path in filter(os.path.exists, output_paths):
        for input_path in filter(os.path.exists, input_paths):
            if os.path.samefile(input_path, output_path):
                raise InputError(
                    f"{input_path} is an input of this study, and a result of that name would "
                    "replace it. Rename it, or choose another `out`."
                )
