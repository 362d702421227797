"""The jobs from audio to feature matrices: extraction by shard, and fitting by fold."""

import functools
import os
from typing import Any

from voxstate.config.schema import System
from voxstate.core.errors import InputError, require_extra
from voxstate.core.file_signature import get_file_signature
from voxstate.data.segments import Segment
from voxstate.data.view_builders import build_feature_table_view
from voxstate.features.base import CLIPS, FITTED, FRAMES, TRAINING_IDS
from voxstate.features.registry import (
    get_extractor_class,
    get_feature_type_class,
    resolve_extractor_order,
)
from voxstate.runtime.resources import ResourceEstimate
from voxstate.workflow.jobs import Job, JobInput, Wildcards, requests_gpu
from voxstate.workflow.manifest_views import FoldBatch, ViewPlanner
from voxstate.workflow.shards import ShardBatch

FRAME_EXTRACTORS = ("mfcc", "spectrogram")
# The built-in stages whose inputs no generic rule offers.
APPLY_RULES = {"statistics": "statistics", "ivector": "ivector", "kl": "extract_kl_supervectors"}
# The pairs of apply_inputs and fit_inputs that the generic rules offer.
GENERIC_INPUTS = (
    ((CLIPS,), None),
    ((CLIPS, "weights"), None),
    ((FITTED, FRAMES), (FRAMES, TRAINING_IDS)),
)
TABLE_MEGABYTES_PER_CELL = 3e-5  # of a job's memory, to infer a table's width from its size


class FeaturePlanner:
    """Plans the jobs that produce a system's features."""

    def __init__(self, views: ViewPlanner) -> None:
        self.views = views
        self.graph = views.graph
        self.corpus = views.corpus
        self.study = views.study
        self.settings = views.settings
        self.has_audio = self.study.manifest.has_audio
        self.min_training_minutes = self.corpus.get_minutes(views.smallest_training_set)

    @functools.cached_property
    def table_job(self) -> Job | None:
        """Reads the user's features. Without audio, they default to the manifest's columns."""
        files = self.settings.features.table or ([] if self.has_audio else [self.settings.manifest])
        if not files:
            return None
        view_job = self.graph.add_view(
            "write_table_view",
            "table_view",
            build_feature_table_view(self.study, self.settings, files),
            label=os.path.basename(files[0]),
        )
        megabytes = sum(os.path.getsize(file) for file in files if os.path.isfile(file)) / 1e6
        return self.graph.add_job(
            "read_feature_table",
            "table",
            view_job,
            dependencies={"analyses": self.corpus.analysis_jobs},
            resources=ResourceEstimate(3 * megabytes, megabytes / 5),
        )

    def get_feature_types(self, system: System) -> list[str]:
        """Return those of the `vectors` of `system` that apply to this study.

        A feature table replaces the ComParE features, and all features where there is no audio.
        """
        for name in system.vectors:
            _check_extractor_inputs(name)
        if not self.has_audio:
            return ["table"]
        if "table" in system.vectors and self.table_job is None:
            raise InputError("`vectors: [table]` needs `features: {table: FILE}`.")
        names = dict.fromkeys(
            "table" if self.table_job and name == "compare" else name for name in system.vectors
        )
        has_turns = "turns" in self.study.manifest.roles
        applicable_names = [
            name
            for name in names
            if get_extractor_class(name).has_enough_audio(system, self.min_training_minutes)
            and (has_turns or not get_extractor_class(name).needs_turns)
        ]
        return applicable_names or list(names)  # with none, the step reports what is missing

    def has_augmentations(self, system: System) -> bool:
        """Return whether `system` trains on augmentations, which a feature table cannot have."""
        return bool(system.copies.each) and "table" not in self.get_feature_types(system)

    def scores_visits(self, system: System) -> bool:
        """Return whether `system` pools the tasks of a visit in this study."""
        return system.by_task and self.study.has_visit_level_labels

    def plan_features(self, system: System, folds: FoldBatch) -> list[Job]:
        """Return the jobs that write the features of `system` in `folds`, grouped by type."""
        return [
            job
            for name in self.get_feature_types(system)
            for job in self.plan_apply(name, system, folds)
        ]

    def plan_apply(self, name: str, system: System, folds: FoldBatch) -> list[Job]:
        """Return the jobs that apply the extractor `name` of `system` in `folds`."""
        if name == "table":
            return [self.table_job] if self.table_job else []
        extractor = get_extractor_class(name)
        if CLIPS in extractor.apply_inputs:
            return self.plan_extraction(name, system)
        wildcards = self._plan_apply_inputs(name, system, folds)
        settings = self._get_step_settings(name, system) | {"folds": folds.names}
        return [
            self.graph.register_job(
                Job(
                    rule=APPLY_RULES.get(name, "apply_frame_model"),
                    wildcards=wildcards | {"batch": batch.cache_key},
                    stage=name,
                    settings=settings,
                    resources=extractor.estimate_apply_resources(system, batch.size).repeat(
                        len(folds.folds)
                    ),
                    folds=folds.names,
                    needs_gpu=requests_gpu(extractor.get_settings(system)),
                )
            )
            for batch in self.plan_shard_batches(system)
        ]

    def _plan_apply_inputs(self, name: str, system: System, folds: FoldBatch) -> Wildcards:
        """Plan what the extractor `name` takes, and return the wildcards that its jobs share."""
        if name == "statistics":
            parent_wildcards = self.plan_fit("ubm", system, folds).wildcards
        elif name == "kl":
            parent_wildcards = self._plan_statistics(system, folds)
        else:
            return self.plan_fit("t_matrix" if name == "ivector" else name, system, folds).wildcards
        return parent_wildcards | {name: self._make_cache_key(name, system, ["apply_extractor"])}

    def _plan_statistics(self, system: System, folds: FoldBatch) -> Wildcards:
        """Plan the Baum-Welch statistics, and return the wildcards that all batches share."""
        first_job = self.plan_apply("statistics", system, folds)[0]
        return {name: key for name, key in first_job.wildcards.items() if name != "batch"}

    def plan_fit(self, name: str, system: System, folds: FoldBatch) -> Job:
        """Return the job that fits the extractor `name` of `system` in `folds`."""
        extractor = get_extractor_class(name)
        if name == "t_matrix":
            rule, wildcard = "train_t_matrix", "t_matrix"
            parent_wildcards = self._plan_statistics(system, folds)
        else:
            rule, wildcard = (
                ("train_ubm", "ubm") if name == "ubm" else ("train_frame_model", "frame_model")
            )
            frame_wildcards = self.plan_extraction(extractor.frame_extractor, system)[0].wildcards
            parent_wildcards = folds.train_ids_job.wildcards | {
                "rate": frame_wildcards["rate"],
                "frames": frame_wildcards["frames"],
            }
        steps = ["fit_extractor", "apply_extractor"]
        cache_key = self._make_cache_key(name, system, steps, system.seed)
        settings = self._get_step_settings(name, system)
        resources = extractor.estimate_fit_resources(system, self.corpus.size)
        job = Job(
            rule=rule,
            wildcards=parent_wildcards | {wildcard: cache_key},
            stage=name,
            settings=settings | {"folds": folds.names, "seed": system.seed},
            resources=resources.repeat(len(folds.folds)),
            folds=folds.names,
            needs_gpu=requests_gpu(extractor.get_settings(system)),
        )
        return self.graph.register_job(job)

    def plan_extraction(self, name: str, system: System) -> list[Job]:
        """Return the jobs, one per shard, that apply the extractor `name` of `system` to clips."""
        extractor = get_extractor_class(name)
        cache_key = self._make_cache_key(name, system, ["extract_features"], system.trim.margin)
        if name in FRAME_EXTRACTORS:
            rule, wildcards = "extract_frames", {"frames": cache_key}
        elif "weights" in extractor.apply_inputs:
            rule = "extract_encoder_features"
            wildcards = self._plan_download(system).wildcards | {"extractor": cache_key}
        else:
            rule, wildcards = "extract_features", {"extractor": cache_key}
        settings = self._get_step_settings(name, system) | {"margin_seconds": system.trim.margin}
        return [
            self.graph.register_job(
                Job(
                    rule=rule,
                    wildcards=shard.analysis_job.wildcards | wildcards,
                    stage=name,
                    settings=settings,
                    resources=extractor.estimate_apply_resources(system, shard.size),
                    needs_gpu=requests_gpu(extractor.get_settings(system)),
                )
            )
            for batch in self.plan_shard_batches(system)
            for shard in batch.shards
        ]

    def plan_fitted_inputs(self, system: System, folds: FoldBatch) -> dict[str, list[JobInput]]:
        """Return, by fitted extractor of `system`, the inputs that take its state in `folds`."""
        inputs_by_stage: dict[str, list[JobInput]] = {}
        for name in resolve_extractor_order(self.get_feature_types(system)):
            for input_name in get_extractor_class(name).apply_inputs:
                if input_name in (CLIPS, FRAMES):
                    continue
                stage = name if input_name == FITTED else input_name
                if get_extractor_class(stage).fit_inputs is not None:
                    job = self.plan_apply(name, system, folds)[0]
                    inputs_by_stage.setdefault(stage, []).append(JobInput(job, input_name))
        return inputs_by_stage

    def plan_shard_batches(self, system: System) -> list[ShardBatch]:
        """Return the batches that `system` needs, with those of its augmentations."""
        if not self.has_augmentations(system):
            return self.corpus.batches
        augmented = self.corpus.plan_augmented_batches(system, self.scores_visits(system))
        return self.corpus.batches + augmented

    def _plan_download(self, system: System) -> Job:
        extractor = get_extractor_class("weights")
        settings = self._get_step_settings("weights", system)
        model = settings["settings"]["model"]  # a hub name or a directory
        files = os.scandir(model) if os.path.isdir(model) else ()
        signatures = {file.name: get_file_signature(file.path) for file in files if file.is_file()}
        return self.graph.add_job(
            "download_weights",
            "weights",
            label="weights" + extractor.format_label(system),
            settings=settings,
            resources=extractor.estimate_fit_resources(system, self.corpus.size),
            extra_modules=[extractor.__module__],
            extra_hash_input=signatures,
        )

    def _get_step_settings(self, name: str, system: System) -> dict[str, Any]:
        extractor = get_extractor_class(name)
        if extractor.required_extra:
            require_extra(extractor.required_extra)
        return {"extractor": name, "settings": extractor.get_settings(system)}

    def _make_cache_key(
        self, name: str, system: System, steps: list[str], extra_hash_input: Any = None
    ) -> str:
        extractor = get_extractor_class(name)
        return self.graph.make_cache_key(
            name + extractor.format_label(system),
            [name, extractor.__qualname__, extractor.get_settings(system), extra_hash_input],
            [*(f"voxstate.steps.{step}" for step in steps), extractor.__module__],
        )

    def estimate_shape(self, system: System, segments: list[Segment]) -> tuple[float, int]:
        """Return the approximate shape of the features of `segments` under `system`."""
        extractors = {name: get_extractor_class(name) for name in self.get_feature_types(system)}
        column_counts = {
            name: extractor.estimate_column_count(system) for name, extractor in extractors.items()
        }
        if self.table_job and "table" in column_counts:
            cell_count = self.table_job.resources.megabytes / TABLE_MEGABYTES_PER_CELL
            column_counts["table"] = int(cell_count / len(self.study.recordings))
        row_count: float = len(segments)
        has_windows = any(extractor.has_windows for extractor in extractors.values())
        if system.windows.seconds and has_windows:
            row_count += 60 * self.corpus.get_minutes(segments) / system.windows.hop
        if self.has_augmentations(system):
            row_count += min(system.copies.each * row_count, system.copies.recordings)
        return row_count, sum(column_counts.values())


def _check_extractor_inputs(name: str) -> None:
    """Raise InputError unless `name` is a feature type whose inputs a rule offers."""
    extractor = get_feature_type_class(name)
    inputs = extractor.apply_inputs, extractor.fit_inputs
    if name not in (*APPLY_RULES, "table") and inputs not in GENERIC_INPUTS:
        raise InputError(
            f"The extractor '{name}' has (apply_inputs, fit_inputs) = {inputs}. The workflow "
            f"offers these: {', '.join(map(str, GENERIC_INPUTS))}."
        )
