"""All that the workflow uses of Snakemake beyond the documented Snakefile syntax."""

import logging
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod

from voxstate.runtime.job_log import read_failure

DEFAULT_MAX_JOBS_PER_SECOND = 100
PROGRESS_INTERVAL_SECONDS = 5
ROUTINE_EVENTS = ("job_info", "job_started", "job_finished")


class JobLogFilter(logging.Filter):
    """Replaces Snakemake's dozen lines per job with a periodic count of the finished jobs."""

    last_progress_time = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        """Return whether `record` is shown."""
        event = getattr(record, "event", None)
        message = str(record.msg)
        if event == "progress":
            if record.created - self.last_progress_time < PROGRESS_INTERVAL_SECONDS:
                return False
            self.last_progress_time = record.created
        if event == "job_error":  # a cause that the step logged is shown when the run ends
            return not any(read_failure(Path(path)) for path in getattr(record, "log", []))
        is_step_failure = "$VOXSTATE_STEP" in message and "exit status 1." in message
        is_routine = event in ROUTINE_EVENTS or message == "Select jobs to execute..."
        return not (is_routine or is_step_failure)


class SnakemakeAdapter:
    """Wraps a Snakefile's globals `workflow` and `rules`.

    Rules are addressed by their names in that Snakefile, also where `module` renames them.
    """

    def __init__(self, workflow: Any, rules: Any) -> None:
        self._workflow = workflow
        self._rules = rules

    @property
    def is_main_process(self) -> bool:
        """False in a cluster job, which parses the Snakefile again."""
        return bool(self._workflow.is_main_process)

    @property
    def is_local(self) -> bool:
        """Whether jobs run on this machine. It is known only once the DAG is being built."""
        return bool(self._workflow.local_exec)

    @property
    def uses_conda(self) -> bool:
        return DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method

    @staticmethod
    def mark_order_only(path: str) -> str:
        """Return `path` as an input that delays a job, but never makes it stale."""
        return ancient(path)

    def get_output_path(self, rule_name: str, wildcards: Mapping[str, str]) -> str:
        """Return the output of the rule `rule_name` for `wildcards`."""
        return str(self._get_rule(rule_name).output[0].apply_wildcards(wildcards))

    def get_input_paths(
        self, rule_name: str, wildcards: Mapping[str, str], input_name: str | None = None
    ) -> list[str]:
        """Return the inputs of `rule_name` for `wildcards`: all, or those of `input_name`.

        If an importing workflow overrides the rule, these are the inputs of its version.
        """
        rule = self._get_rule(rule_name)
        if self._workflow.is_rule(rule.name):
            rule = self._workflow.get_rule(rule.name)
        paths = rule.expand_input(wildcards)[0]
        if input_name is not None:
            paths = getattr(paths, input_name)
        return [str(paths)] if isinstance(paths, str) else list(map(str, paths))

    def list_file_patterns(self) -> list[re.Pattern[str]]:
        """Return a pattern for each output and log of the rules that have wildcards."""
        rules = [self._get_rule(name) for name in self._rules._rules]
        return [
            file.regex()
            for rule in rules
            if rule.wildcard_names
            for file in (*rule.output, *rule.log)
        ]

    def _get_rule(self, rule_name: str) -> Any:
        return getattr(self._rules, rule_name).rule

    def force_output(self, path: str) -> None:
        """Run the job that writes `path` if it is in the DAG, as `--forcerun` would."""
        self._workflow.dag.forcefiles.add(path)

    def call_before_first_job(self, callback: Callable[[], None]) -> None:
        """Have `callback` called as `onstart` would, which Snakemake ignores in a module.

        Call this while the DAG is built, since a later `onstart` directive would replace it.
        """
        previous_handler = self._workflow._onstart

        def handle_start(log_file: Any) -> None:
            previous_handler(log_file)
            callback()

        self._workflow._onstart = handle_start

    def forward_environment_variable(self, name: str) -> None:
        """Pass the environment variable `name` to cluster jobs."""
        self._workflow.register_envvars(name)

    def remove_default_rate_limit(self) -> None:
        """Lift the default job rate limit, under which each job leaves a timer running."""
        scheduling = self._workflow.scheduling_settings  # None for --dag and the like
        rate_limit = scheduling and scheduling.max_jobs_per_timespan
        if rate_limit and rate_limit.max_jobs == DEFAULT_MAX_JOBS_PER_SECOND:
            scheduling.max_jobs_per_timespan = None

    def filter_job_messages(self) -> None:
        """Shorten Snakemake's output for each job."""
        logger.addFilter(JobLogFilter())
