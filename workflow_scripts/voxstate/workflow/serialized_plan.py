"""The plan as it was when a run started, for cluster jobs, which parse the Snakefile again."""

import hashlib
import itertools
import os
import pickle
from dataclasses import dataclass
from pathlib import Path

from voxstate.storage import write_bytes
from voxstate.workflow.jobs import Job, JobKey

_PLAN_NUMBERS = itertools.count()  # a workflow may import this one as several modules


@dataclass(frozen=True)
class SerializedPlan:
    """All that the rules need in a cluster job."""

    output_directory: str
    jobs: dict[JobKey, Job]
    shard_keys_by_batch: dict[str, list[str]]


def allocate_plan_variable() -> str:
    """Return the name of the environment variable that holds the next plan's path."""
    return f"VOXSTATE_PLAN_{next(_PLAN_NUMBERS)}"


def save_plan(plan: SerializedPlan, variable: str) -> None:
    """Write `plan` under its output directory, and its path to the environment `variable`."""
    content = pickle.dumps(plan)
    name = f"{hashlib.sha256(content).hexdigest()[:16]}.pickle"
    path = Path(plan.output_directory, "work", "plans", name).absolute()
    write_bytes(path, content)
    os.environ[variable] = str(path)


def load_plan(variable: str) -> SerializedPlan | None:
    """Return the plan that the environment `variable` names, or None if it is unset."""
    path = os.environ.get(variable)
    return pickle.loads(Path(path).read_bytes()) if path else None
