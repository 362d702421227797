"""The plan of a whole study, whose target columns share one job graph."""

from collections.abc import Mapping
from typing import Any

from voxstate.config.loading import split_by_target
from voxstate.core.errors import InputError
from voxstate.workflow.exports import OutputExport, check_outputs_differ_from_inputs
from voxstate.workflow.jobs import JobGraph
from voxstate.workflow.target_plan import RequestedOutputs, TargetPlan


class StudyPlan:
    """The plan of the study file `config`. For `environment_digest`, see `JobGraph`."""

    def __init__(self, config: Mapping[str, Any], environment_digest: str = "") -> None:
        self.graph = JobGraph(environment_digest)
        first_layer, *other_layers = split_by_target(config)
        first_plan = TargetPlan(first_layer, self.graph)
        self.output_directory = first_plan.output_directory
        self.durations = first_plan.durations
        self.target_plans = [
            first_plan,
            *(TargetPlan(layer, self.graph, self.durations) for layer in other_layers),
        ]
        directories = {plan.subdirectory.casefold() for plan in self.target_plans}
        if len(directories) < len(self.target_plans):
            columns = [plan.settings.target for plan in self.target_plans]
            raise InputError(
                f"Two targets of {columns} would share a directory. List each once, or rename a "
                "column."
            )
        self.has_errors = any(plan.study.manifest.errors for plan in self.target_plans)
        is_trainable = all(plan.study.is_trainable for plan in self.target_plans)
        has_overview = first_plan.subdirectory and is_trainable and not self.has_errors
        self.overview_exports = [self._plan_overview()] if has_overview else []
        self.exports = [export for plan in self.target_plans for export in plan.exports]
        self.exports += self.overview_exports
        check_outputs_differ_from_inputs(
            (path for export in self.exports for path in export.paths),
            first_plan.settings.input_files,
        )

    def _plan_overview(self) -> OutputExport:
        job = self.graph.add_job(
            "tabulate_targets",
            "overview",
            settings={"targets": [plan.settings.target for plan in self.target_plans]},
            dependencies={"evaluations": [plan.evaluation_job for plan in self.target_plans]},
        )
        return OutputExport(
            output_directory=self.output_directory,
            name="targets",
            sources=[job],
            relative_paths={"targets.csv": "targets.csv"},
            prerequisites=[plan.validation_status_job for plan in self.target_plans],
        )

    def get_requested_outputs(self, target_name: str) -> RequestedOutputs:
        """Return the jobs and exports of `target_name`, or raise InputError if it cannot run."""
        outputs = [
            output
            for plan in self.target_plans
            for output in plan.get_requested_outputs("check" if self.has_errors else target_name)
        ]
        if target_name in ("metrics", "report", "all"):
            outputs += self.overview_exports
        return outputs

    def get_shard_keys_by_batch(self) -> dict[str, list[str]]:
        """Return the cache keys of each batch's shards, the augmented ones included."""
        return {
            batch.cache_key: [shard.cache_key for shard in batch.shards]
            for plan in self.target_plans
            for batches in (plan.corpus.batches, *plan.corpus.augmented_batches.values())
            for batch in batches
        }
