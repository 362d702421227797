"""The plan for one target column: the jobs and exports that each named target stands for."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from voxstate.config.loading import (
    BASELINE_SYSTEM,
    ConfigLayer,
    get_systems_to_run,
    load_settings,
    override_system,
)
from voxstate.config.schema import System
from voxstate.core.errors import InputError
from voxstate.data.shards import DurationCache
from voxstate.data.study import read_study
from voxstate.features.base import CLIPS
from voxstate.features.registry import get_extractor_class, resolve_extractor_order
from voxstate.report.methods import (
    build_report_metadata,
    collect_references,
    describe_study,
    select_figure_names,
)
from voxstate.runtime.resources import ResourceEstimate, estimate_matrix_pass
from voxstate.workflow.exports import OutputExport
from voxstate.workflow.feature_jobs import FeaturePlanner
from voxstate.workflow.jobs import Job, JobGraph
from voxstate.workflow.manifest_views import ViewPlanner
from voxstate.workflow.measure_jobs import MEASURE_FILES, plan_measures
from voxstate.workflow.paper_jobs import plan_cummins_tables, plan_grosz_tables
from voxstate.workflow.report_inputs import get_library_versions, list_result_tables
from voxstate.workflow.shards import ShardedCorpus
from voxstate.workflow.system_jobs import SystemPlanner

PLACEHOLDER_MODEL_FILES = ("model.json", "README.md")
MODEL_FILES = (*PLACEHOLDER_MODEL_FILES, "arrays.npz")
MAX_EXPLAINED_RECORDINGS = 2000

type RequestedOutputs = list[Job | OutputExport]
type PaperPlanner = Callable[[SystemPlanner, dict[str, System]], tuple[Job, list[str]]]


def get_target_directory(target_column: str) -> str:
    """Return the subdirectory of `out` for `target_column`, in a study of several targets."""
    name = re.sub(r"[^\w.()+ -]", "_", target_column).strip(". ") or "_"
    return f"{name}_" if name.casefold() in ("work", "logs") else name


def _map_to_directory(file_names: Iterable[str], directory: str = "") -> dict[str, str]:
    return {name: os.path.join(directory, name) for name in file_names}


class TargetPlan:
    """The plan of `config`, which has one target column. Several share `graph` and `durations`."""

    def __init__(
        self, config: ConfigLayer, graph: JobGraph, durations: DurationCache | None = None
    ) -> None:
        self.settings, self.defined_systems = load_settings(config)
        self.systems = get_systems_to_run(self.settings, self.defined_systems)
        is_rescaled = any(system.per_corpus for system in self.systems.values())
        if self.settings.label_ranges and is_rescaled:
            # Otherwise knowing each corpus's scale would be enough to beat the baseline.
            self.systems[BASELINE_SYSTEM] = override_system(
                self.systems[BASELINE_SYSTEM], {"per_corpus": True}
            )
        self.voice_systems = {
            name: system for name, system in self.systems.items() if name != BASELINE_SYSTEM
        }
        self.study = read_study(self.settings)
        self.output_directory = os.path.normpath(self.settings.out)
        if self.output_directory.startswith("-"):  # commands would take its files for options
            self.output_directory = os.path.abspath(self.output_directory)
        self.subdirectory = (
            get_target_directory(self.settings.target) if self.settings.targets else ""
        )
        self.graph = graph
        self.durations = durations or DurationCache(
            Path(self.output_directory, "work", "durations.json")
        )
        audio_segments = self.study.recordings if self.study.manifest.has_audio else []
        self.corpus = ShardedCorpus(graph, audio_segments, self.settings, self.durations)
        self.views = ViewPlanner(self.corpus, self.study, self.settings)
        self.features = FeaturePlanner(self.views)
        self.planner = SystemPlanner(self.features)
        self.exports: list[OutputExport] = []
        self.targets: dict[str, RequestedOutputs] = {}
        self.target_errors: dict[str, InputError] = {}  # why a target does not suit this study
        # The jobs whose ancestors artifacts.csv lists, by system; "" is the whole study.
        self.root_jobs: dict[str, list[Job]] = {}
        self.artifact_table_job: Job | None = None
        self._plan_validation()
        if self.study.manifest.errors:
            return  # every target is then `check`, which fails
        self._plan_measures()
        if self.study.is_trainable:
            self._plan_feature_targets()
            self._plan_results()
            self._plan_paper("grosz", plan_grosz_tables)
            self._plan_paper("cummins", plan_cummins_tables)

    def get_requested_outputs(self, target_name: str) -> RequestedOutputs:
        """Return the jobs and exports of `target_name`, or raise InputError if it cannot run."""
        if target_name in self.target_errors:
            raise self.target_errors[target_name]
        if not self.study.is_trainable and target_name not in ("check", "measures"):
            column = self.settings.target
            cause = f"No recording has a label in '{column}'" if column else "target: needs a value"
            raise InputError(f"{cause}. Without labels, a study has only `check` and `measures`.")
        return [self.check_export, self.validation_status_job, *self.targets.get(target_name, [])]

    def _add_export(
        self, name: str, sources: list[Job], relative_paths: dict[str, str]
    ) -> OutputExport:
        export = OutputExport(
            output_directory=self.output_directory,
            name=f"{self.subdirectory}-{name}" if self.subdirectory else name,
            sources=sources,
            relative_paths={
                key: os.path.join(self.subdirectory, path) for key, path in relative_paths.items()
            },
            prerequisites=[] if name == "check" else [self.validation_status_job],
        )
        self.exports.append(export)
        return export

    def _plan_validation(self) -> None:
        table_job = self.features.table_job
        resources = ResourceEstimate(15 * self.corpus.size.hours)
        resources += estimate_matrix_pass(len(self.study.recordings), 500)
        self.validation_job = self.graph.add_job(
            "validate_study",
            "validation",
            self.views.validation_input_job,
            dependencies={
                "analyses": self.corpus.analysis_jobs,
                "table": [table_job] if table_job else [],
            },
            resources=resources,
        )
        self.validation_status_job: Job = self.graph.add_job(
            "raise_on_validation_errors",
            "check",
            self.validation_job,
            settings={"skip_bad_audio": self.settings.bad_audio == "skip"},
        )
        self.check_export = self._add_export(
            "check", [self.validation_job], _map_to_directory(["check.csv"])
        )

    def _plan_measures(self) -> None:
        try:
            job = plan_measures(self.views)
        except InputError as error:
            self.target_errors["measures"] = error
        else:
            export = self._add_export("measures", [job], _map_to_directory(MEASURE_FILES))
            self.targets["measures"] = [export]

    def _plan_feature_targets(self) -> None:
        features = self.features
        self.targets["features"] = [features.table_job] if features.table_job else []
        if not features.has_audio:
            for name in ("ubm", "ivectors"):
                self.target_errors[name] = InputError(f"The target '{name}' needs audio.")
            return
        self.targets["ubm"] = []
        self.targets["ivectors"] = []
        for system in self.voice_systems.values():
            for name in resolve_extractor_order(features.get_feature_types(system)):
                if CLIPS in get_extractor_class(name).apply_inputs:
                    self.targets["features"] += features.plan_extraction(name, system)
            for batch in self.views.fold_batches:
                self.targets["ubm"].append(features.plan_fit("ubm", system, batch))
                self.targets["ivectors"] += features.plan_apply("ivector", system, batch)

    def _plan_results(self) -> None:
        prediction_jobs = {
            name: self.planner.plan_predictions(system) for name, system in self.systems.items()
        }
        self.evaluation_job = self._plan_evaluation(prediction_jobs)
        prediction_exports = [
            self._plan_prediction_export(name, job) for name, job in prediction_jobs.items()
        ]
        model_exports = [
            self._plan_model_export(name)
            for name, system in self.systems.items()
            if name != BASELINE_SYSTEM
            or (BASELINE_SYSTEM in self.settings.run and not system.per_corpus)
        ]
        explanation_job = self._plan_explanation(prediction_jobs)
        self.root_jobs[""] = [self.validation_status_job, explanation_job]
        artifact_export = self._plan_artifact_table()
        tables = list_result_tables(self.study)
        if any(map(self.features.has_augmentations, self.systems.values())):
            tables.append("elsewhere.csv")
        metric_export = self._add_export(
            "metrics", [self.evaluation_job], _map_to_directory(tables)
        )
        report_export = self._plan_report(explanation_job, artifact_export.sources)
        self.targets["predictions"] = [*prediction_exports, artifact_export]
        self.targets["metrics"] = [*self.targets["predictions"], metric_export]
        self.targets["report"] = [*self.targets["metrics"], report_export]
        self.targets["models"] = [*model_exports, artifact_export]
        self.targets["all"] = [*self.targets["report"], *model_exports]

    def _plan_prediction_export(self, name: str, prediction_job: Job) -> OutputExport:
        sources = [prediction_job, self.planner.plan_member_table(self.systems[name])]
        self.root_jobs[name] = list(sources)
        relative_paths = {
            "predictions": f"predictions/{name}.csv",
            "by_visit": f"predictions/by_visit/{name}.csv",
            "members": f"predictions/members/{name}.csv",
        }
        return self._add_export(f"predictions-{name}", sources, relative_paths)

    def _plan_model_export(self, name: str) -> OutputExport:
        system = self.systems[name]
        job = self.planner.plan_saved_model(name, system, self.evaluation_job)
        self.root_jobs[name].append(job)
        files = PLACEHOLDER_MODEL_FILES if system.transductive_steps else MODEL_FILES
        return self._add_export(f"model-{name}", [job], _map_to_directory(files, f"models/{name}"))

    def _plan_artifact_table(self) -> OutputExport:
        """Only the rules know the paths, so the content is computed when the job is built."""
        root_wildcards = {
            name: [job.wildcards for job in jobs] for name, jobs in self.root_jobs.items()
        }
        self.artifact_table_job = self.graph.add_view(
            "write_artifact_table",
            "artifacts",
            None,
            extra_hash_input=[root_wildcards, self.output_directory],
        )
        return self._add_export(
            "artifacts", [self.artifact_table_job], _map_to_directory(["artifacts.csv"])
        )

    def _plan_evaluation(self, prediction_jobs: dict[str, Job]) -> Job:
        batches = self.views.fold_batches
        plan_scores = self.planner.plan_scores
        seconds = 1e-3 * len(self.study.recordings) * (len(self.systems) + 4)
        resources = ResourceEstimate(300, seconds)
        confounds_job = self.graph.add_job(
            "fit_confounds",
            "confounds",
            self.views.ground_truth_job,
            settings={
                "system_names": list(self.voice_systems),
                "splits_by_batch": [batch.splits for batch in batches],
            },
            dependencies={
                "labels": [self.views.plan_labels(batch, False, False) for batch in batches],
                "baseline": [
                    plan_scores(self.systems[BASELINE_SYSTEM], batch) for batch in batches
                ],
                "scores": [
                    plan_scores(system, batch)
                    for system in self.voice_systems.values()
                    for batch in batches
                ],
                "analyses": self.corpus.analysis_jobs,
            },
            resources=resources,
        )
        return self.graph.add_job(
            "evaluate_study",
            "evaluation",
            confounds_job,
            settings={
                "system_names": list(self.systems),
                "transductive_names": [
                    name for name, system in self.systems.items() if system.transductive_steps
                ],
                "resample_count": self.settings.evaluation.resamples,
                "seed": self.settings.seed,
            },
            dependencies={"predictions": list(prediction_jobs.values())},
            resources=resources,
        )

    def _plan_explanation(self, prediction_jobs: dict[str, Job]) -> Job:
        name, system = next(iter(self.systems.items()))
        batches = self.views.fold_batches
        batch = next((batch for batch in batches if batch.folds[0].split == "test"), batches[0])
        first_pool_by_estimator = {
            job.stage: job for job in reversed(self.planner.plan_pools(system, batch))
        }
        segments = self.study.recordings[:MAX_EXPLAINED_RECORDINGS]
        return self.graph.add_job(
            "explain_system",
            "explanation",
            self.evaluation_job,
            settings={"fold": batch.names[0], "seed": self.settings.seed},
            dependencies={
                "features": self.features.plan_features(system, batch),
                "transforms": [self.planner.plan_transforms(system, batch)],
                "pools": list(first_pool_by_estimator.values()),
                "predictions": [prediction_jobs[name]],
            },
            resources=estimate_matrix_pass(*self.features.estimate_shape(system, segments)),
        )

    def _plan_report(self, explanation_job: Job, artifact_table_jobs: list[Job]) -> OutputExport:
        get_feature_types = self.features.get_feature_types
        first_system = next(iter(self.systems.values()))
        figure_names = select_figure_names(self.study, get_feature_types(first_system))
        metadata = build_report_metadata(
            self.settings,
            self.study,
            describe_study(self.settings, self.systems, self.study, get_feature_types),
            collect_references(self.systems, get_feature_types),
            get_library_versions(),
            figure_names,
        )
        job = self.graph.add_job(
            "render_report",
            "report",
            explanation_job,
            dependencies={
                "predictions": explanation_job.dependencies["predictions"],
                "validation": [self.validation_job],
                "metadata": [self.graph.add_view("write_report_metadata", "metadata", metadata)],
                "artifacts": artifact_table_jobs,
            },
            resources=ResourceEstimate(300, 30),
        )
        figures = [f"figures/{name}.{suffix}" for name in figure_names for suffix in ("png", "pdf")]
        return self._add_export("report", [job], _map_to_directory(["report.html", *figures]))

    def _plan_paper(self, paper: str, plan_tables: PaperPlanner) -> None:
        try:
            job, files = plan_tables(self.planner, self.defined_systems)
        except InputError as error:
            self.target_errors[paper] = error
        else:
            relative_paths = _map_to_directory(files, f"papers/{paper}")
            self.targets[paper] = [self._add_export(paper, [job], relative_paths)]
