"""The plan as the rules see it: input, parameter and resource functions of a job's wildcards.

Parsing the Snakefile and building the DAG write nothing.
"""

import functools
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from voxstate.config.loading import get_workflow_directory
from voxstate.core.errors import InputError
from voxstate.runtime import fork_server
from voxstate.runtime.job_log import FAILURES_ARE_SUMMARIZED
from voxstate.workflow import terminal
from voxstate.workflow.artifacts import ArtifactIndex
from voxstate.workflow.cache_keys import compute_digest
from voxstate.workflow.cleanup import remove_unused_files
from voxstate.workflow.code_hash import PACKAGE_DIRECTORY
from voxstate.workflow.exports import OutputExport
from voxstate.workflow.jobs import Job, JobInput, get_job_key
from voxstate.workflow.locking import acquire_output_lock
from voxstate.workflow.serialized_plan import (
    SerializedPlan,
    allocate_plan_variable,
    load_plan,
    save_plan,
)
from voxstate.workflow.shards import AUGMENTED_SHARD_LABEL
from voxstate.workflow.snakemake_adapter import SnakemakeAdapter
from voxstate.workflow.study_plan import StudyPlan

NO_STUDY_MESSAGE = (
    "No study is given. Run `voxstate run study.yaml`, or `snakemake --configfile study.yaml`; "
    "`voxstate init DIRECTORY` drafts one."
)
STEP_SCRIPT = str(PACKAGE_DIRECTORY / "runtime" / "__main__.py")
# Otherwise glibc returns each recording's arrays to the system, and page faults take a quarter
# of a feature job's time.
MALLOC_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": 2**25, "MALLOC_TRIM_THRESHOLD_": 2**28}

type JobWildcards = Mapping[str, str]
type InputFunction = Callable[[JobWildcards], list[str]]


class Plan:
    """The plan of the study in `config`. `workflow` and `rules` are the Snakefile's globals.

    With an empty `config` the rules still parse, as `snakemake --lint` and `--list` need.
    """

    def __init__(self, config: Mapping[str, Any], workflow: Any, rules: Any) -> None:
        self._snakemake = SnakemakeAdapter(workflow, rules)
        self._plan_variable = allocate_plan_variable()
        self._study: StudyPlan | None = None
        self.conda_file = get_workflow_directory() / "envs" / "conda.yaml"
        self._serialized = self._load_or_build_plan(config)
        self.work_directory = os.path.join(self._serialized.output_directory, "work")
        self.validation_sentinel = os.path.join(self.work_directory, "checked")
        # No extractor is fitted on augmentations, so these two leave them out.
        self.batches = [
            batch
            for batch, shards in self._serialized.shard_keys_by_batch.items()
            if not shards[0].startswith(AUGMENTED_SHARD_LABEL)
        ]
        self.shards = [shard for batch in self.batches for shard in self.get_batch_shards(batch)]
        self.exports: list[OutputExport] = self._study.exports if self._study else []
        self.resources = {
            "mem_mb": self._get_memory_mb,
            "runtime": self._get_runtime_minutes,
            "gpu": self._get_gpu_count,
        }
        self._configure_once = functools.cache(self._configure_execution)
        # In the environment and not in params, so that moving an installation reruns nothing.
        os.environ["VOXSTATE_PYTHON"] = "python" if self._snakemake.uses_conda else sys.executable
        os.environ["VOXSTATE_STEP"] = STEP_SCRIPT
        for name, size in MALLOC_SETTINGS.items():
            os.environ.setdefault(name, str(size))

    def _load_or_build_plan(self, config: Mapping[str, Any]) -> SerializedPlan:
        if not self._snakemake.is_main_process and (plan := load_plan(self._plan_variable)):
            return plan
        if not config:
            return SerializedPlan("results", {}, {})
        uses_conda = self._snakemake.uses_conda
        environment = compute_digest(self.conda_file.read_text("utf-8")) if uses_conda else ""
        try:
            self._study = study = StudyPlan(config, environment)
        except InputError as error:
            sys.exit(str(error))
        return SerializedPlan(
            study.output_directory, study.graph.jobs, study.get_shard_keys_by_batch()
        )

    def _configure_execution(self) -> None:
        """Called while the DAG is built, as the executor is not known when the Snakefile is."""
        if self._study and self._snakemake.is_main_process:
            self._snakemake.call_before_first_job(self._save_state)
            if self._snakemake.is_local:
                self._snakemake.remove_default_rate_limit()

    def _save_state(self) -> None:
        self._get_study().durations.save()
        if not self._snakemake.is_local:
            save_plan(self._serialized, self._plan_variable)
            self._snakemake.forward_environment_variable(self._plan_variable)

    def _get_study(self) -> StudyPlan:
        if self._study is None:
            sys.exit(NO_STUDY_MESSAGE)
        return self._study

    @functools.cached_property
    def _artifacts(self) -> ArtifactIndex:
        return ArtifactIndex(self._get_study().graph, self._snakemake)

    def _get_job(self, wildcards: JobWildcards) -> Job:
        self._configure_once()
        job = self._serialized.jobs.get(get_job_key(wildcards))
        if job is None:
            sys.exit(
                f"No job matches the wildcards {dict(wildcards.items())} under the current config. "
                "artifacts.csv lists the valid paths."
            )
        return job

    def _get_paths(self, jobs: Sequence[Job]) -> list[str]:
        return [self._snakemake.get_output_path(job.rule, job.wildcards) for job in jobs]

    # Inputs

    def get_batch_shards(self, batch: str) -> list[str]:
        """Return the cache keys of the shards in `batch`."""
        return self._serialized.shard_keys_by_batch[batch]

    def get_dependency_paths(self, input_name: str, *rule_names: str) -> InputFunction:
        """Return an input function for a job's dependencies `input_name`, from `rule_names`."""

        def get_paths(wildcards: JobWildcards) -> list[str]:
            jobs = self._get_job(wildcards).dependencies[input_name]
            assert all(job.rule in rule_names for job in jobs), f"undeclared rule in {input_name}"
            return self._get_paths(jobs)

        return get_paths

    def get_fitted_paths(self, wildcards: JobWildcards) -> list[str]:
        """Return the fitted extractors that the features of the job with `wildcards` came from."""
        return [self._resolve_input(inputs) for inputs in self._get_job(wildcards).fitted_inputs]

    def _resolve_input(self, inputs: Sequence[JobInput]) -> str:
        paths = {
            path
            for entry in inputs
            for path in self._snakemake.get_input_paths(
                entry.job.rule, entry.job.wildcards, entry.name
            )
        }
        if len(paths) != 1:
            rule_names = " and ".join(entry.job.rule for entry in inputs)
            sys.exit(
                f"The input '{inputs[0].name}' of {rule_names} must be one file, got "
                f"{sorted(paths)}. A saved model holds only one, so override it in each rule."
            )
        return paths.pop()

    def get_validation_dependency(self, wildcards: JobWildcards) -> list[str]:
        """Return the validation sentinel for the `wildcards` of an augmented shard, else [].

        Validation reads the original shards, so they cannot depend on it.
        """
        if not wildcards["shard"].startswith(AUGMENTED_SHARD_LABEL):
            return []
        return [self._snakemake.mark_order_only(self.validation_sentinel)]

    def get_check_export_records(self, _wildcards: JobWildcards) -> list[str]:
        """Return the export record of each target column's check.csv."""
        return [plan.check_export.record_path for plan in self._get_study().target_plans]

    def get_output_paths(self, target_name: str) -> InputFunction:
        """Return an input function for the exports and artifacts of `target_name`."""

        def get_paths(_wildcards: JobWildcards) -> list[str]:
            try:
                outputs = self._get_study().get_requested_outputs(target_name)
            except InputError as error:
                sys.exit(str(error))
            paths = []
            for output in outputs:
                if isinstance(output, OutputExport):
                    paths += [output.record_path, *output.paths]
                else:
                    paths += self._get_paths([output])
            return list(dict.fromkeys(paths))

        return get_paths

    def get_target_inputs(self, target_name: str) -> InputFunction:
        """Return an input function for the outputs of `target_name` and the validation sentinel.

        Jobs take the sentinel as an `ancient` input. Unless the target requests it too, a stale
        sentinel makes Snakemake skip the jobs that depend on it.
        """
        get_paths = self.get_output_paths(target_name)
        return lambda wildcards: [*get_paths(wildcards), self.validation_sentinel]

    def get_export_sources(self, export: OutputExport) -> InputFunction:
        """Return an input function for the artifacts that `export` copies from."""

        def get_paths(_wildcards: JobWildcards) -> list[str]:
            # Snakemake takes a file that is requested by its path as done, as long as it exists.
            if export.is_stale():
                self._snakemake.force_output(export.record_path)
            return self._get_paths(export.sources)

        return get_paths

    def get_export_prerequisites(self, export: OutputExport) -> list[str]:
        """Return the artifacts that must exist before `export` runs."""
        return self._get_paths(export.prerequisites)

    # Parameters and resources

    def describe_job(self, wildcards: JobWildcards) -> str:
        """Return the stage name and the step's settings for `wildcards`, as JSON."""
        return self._get_job(wildcards).to_json()

    def get_view_content(self, wildcards: JobWildcards) -> str:
        """Return the manifest view for `wildcards`, as JSON."""
        return self._get_study().graph.view_contents[self._get_job(wildcards)]

    def format_artifact_table(self, wildcards: JobWildcards) -> str:
        """Return the content of artifacts.csv for `wildcards`."""
        job = self._get_job(wildcards)
        plans = self._get_study().target_plans
        plan = next(plan for plan in plans if plan.artifact_table_job is job)
        return self._artifacts.format_table(plan.root_jobs)

    def get_thread_count(self, wildcards: JobWildcards) -> int:
        """Return the number of threads for the job with `wildcards`."""
        return self._get_job(wildcards).resources.thread_count

    def _get_memory_mb(self, wildcards: JobWildcards, attempt: int) -> int:
        return self._get_job(wildcards).resources.get_memory_mb(attempt)

    def _get_runtime_minutes(self, wildcards: JobWildcards, attempt: int) -> int:
        return self._get_job(wildcards).resources.get_runtime_minutes(attempt)

    def _get_gpu_count(self, wildcards: JobWildcards) -> int | None:
        return 1 if self._get_job(wildcards).needs_gpu else None

    # Handlers

    def start_run(self) -> None:
        """Lock the output directory, and start the fork server for local jobs."""
        self._snakemake.filter_job_messages()
        acquire_output_lock(self._serialized.output_directory)
        self._start_time = time.time()
        os.environ[FAILURES_ARE_SUMMARIZED] = "1"
        if self._snakemake.is_local and not self._snakemake.uses_conda:
            fork_server.start_server(STEP_SCRIPT)

    def remove_unused_files(self) -> None:
        """Remove the artifacts and logs that the study no longer uses."""
        remove_unused_files(self._get_study(), self._artifacts)

    def print_results(self) -> None:
        """Print the headline metrics and the paths of the reports."""
        terminal.print_results(self._get_study(), self._artifacts)

    def print_failures(self) -> None:
        """Print the cause of each job that failed in this run."""
        terminal.print_failures(self._serialized.output_directory, self._start_time)
