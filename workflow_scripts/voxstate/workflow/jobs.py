"""The job graph. A job belongs to a rule, and is identified by its wildcards.

Each wildcard is a cache key, which hashes one stage's settings and code. What precedes a stage is
in its path: as its parent's wildcards, or hashed into its own key where it has `dependencies`.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from voxstate.runtime.resources import ResourceEstimate
from voxstate.storage import encode_record
from voxstate.workflow.cache_keys import format_cache_key
from voxstate.workflow.code_hash import compute_code_hash

type Wildcards = dict[str, str]
type JobKey = frozenset[tuple[str, str]]
type Dependencies = dict[str, list[Job]]

NO_RESOURCES = ResourceEstimate()


@dataclass(frozen=True)
class JobInput:
    """One named input of a job."""

    job: Job
    name: str


@dataclass(frozen=True, eq=False)
class Job:
    """One execution of a rule, which writes one artifact."""

    rule: str
    wildcards: Wildcards
    stage: str  # the name in artifacts.csv and in messages
    settings: dict[str, Any] = field(default_factory=dict)  # the step's keyword arguments
    dependencies: Dependencies = field(default_factory=dict)  # inputs that wildcards do not name
    resources: ResourceEstimate = NO_RESOURCES
    folds: Sequence[str] = ()
    # For each fitted extractor that the job applies: the inputs through which the feature jobs
    # receive its state. Another workflow may override those, and this job must then follow.
    fitted_inputs: Sequence[Sequence[JobInput]] = ()
    needs_gpu: bool = False

    def to_json(self) -> str:
        """Return the value of the job runner's option `--job`."""
        return json.dumps({"stage": self.stage, "settings": self.settings})


def get_job_key(wildcards: Mapping[str, str]) -> JobKey:
    """Return the hashable form of `wildcards`."""
    return frozenset(wildcards.items())


def requests_gpu(settings: Mapping[str, Any]) -> bool:
    """Return whether the `settings` of an extractor or estimator select a CUDA device."""
    return bool(settings.get("device") == "cuda")


class JobGraph:
    """All jobs of a study. Equal jobs are registered once, so systems share their work."""

    def __init__(self, environment_digest: str = "") -> None:
        """`environment_digest` stands for library versions that only conda can see."""
        self.environment_digest = environment_digest
        self.jobs: dict[JobKey, Job] = {}
        self.view_contents: dict[Job, str] = {}

    def make_cache_key(self, label: str, settings: Any, modules: Sequence[str] = ()) -> str:
        """Return a cache key with `label`, for `settings` and the code of `modules`."""
        code = [compute_code_hash(*modules), self.environment_digest] if modules else None
        return format_cache_key(label, [settings, code])

    def register_job(self, job: Job) -> Job:
        """Add `job`, whose wildcards are complete, or return the equal job that is there."""
        registered_job = self.jobs.setdefault(get_job_key(job.wildcards), job)
        assert registered_job.rule == job.rule, "two rules have the same wildcards"
        return registered_job

    def add_job(
        self,
        rule: str,
        wildcard: str,
        parent: Job | None = None,
        *,
        label: str = "",
        stage: str = "",
        settings: dict[str, Any] | None = None,
        dependencies: Dependencies | None = None,
        resources: ResourceEstimate = NO_RESOURCES,
        fitted_inputs: Sequence[Sequence[JobInput]] = (),
        needs_gpu: bool = False,
        extra_modules: Iterable[str] = (),
        extra_hash_input: Any = None,
    ) -> Job:
        """Add a job of `rule`, which runs the step of the same name.

        Its wildcards are those of `parent`, and a new cache key as `wildcard`. `stage` defaults to
        `wildcard`, and the key's `label` to `stage`. The key hashes `settings`, `dependencies`,
        `fitted_inputs`, the step's code, `extra_modules` that the step imports by name, and
        `extra_hash_input`. For `resources` and `needs_gpu`, see `Job`.
        """
        stage = stage or wildcard
        dependencies = dependencies or {}
        hash_input = [
            settings,
            {name: [job.wildcards for job in jobs] for name, jobs in dependencies.items()},
            [[entry.job.wildcards for entry in inputs] for inputs in fitted_inputs],
            extra_hash_input,
        ]
        modules = [f"voxstate.steps.{rule}", *extra_modules]
        cache_key = self.make_cache_key(label or stage, hash_input, modules)
        job = Job(
            rule=rule,
            wildcards=(parent.wildcards if parent else {}) | {wildcard: cache_key},
            stage=stage,
            settings=settings or {},
            dependencies=dependencies,
            resources=resources,
            folds=parent.folds if parent else (),
            fitted_inputs=fitted_inputs,
            needs_gpu=needs_gpu,
        )
        return self.register_job(job)

    def add_view(
        self,
        rule: str,
        wildcard: str,
        view: object,
        parent: Job | None = None,
        *,
        label: str = "",
        folds: Sequence[str] = (),
        extra_hash_input: Any = None,
    ) -> Job:
        """Add a job of `rule` that writes the record `view`, for `folds`.

        Its wildcards are those of `parent`, and a cache key with `label` as `wildcard`. The key
        hashes the view and `extra_hash_input`: what later stages take from elsewhere.
        """
        content = encode_record(view)
        cache_key = self.make_cache_key(label or wildcard, [content, extra_hash_input])
        wildcards = (parent.wildcards if parent else {}) | {wildcard: cache_key}
        job = self.register_job(Job(rule, wildcards, stage=wildcard, folds=folds))
        self.view_contents[job] = content
        return job
