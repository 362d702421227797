"""The jobs from features to a system's predictions, and to its saved model."""

from typing import Any

from voxstate.config.loading import override_system
from voxstate.config.schema import System
from voxstate.data.turn_settings import TurnSettings
from voxstate.data.view_builders import get_label_ranges
from voxstate.features.base import FeatureExtractor
from voxstate.features.registry import get_extractor_class, resolve_extractor_order
from voxstate.models.registry import get_estimator_class
from voxstate.runtime.resources import AudioSize, ResourceEstimate, estimate_matrix_pass
from voxstate.workflow.feature_jobs import FeaturePlanner
from voxstate.workflow.jobs import Job, requests_gpu
from voxstate.workflow.manifest_views import FoldBatch

BASELINE_MODELS = ["mean"]


def build_transform_specs(system: System) -> list[dict[str, Any]]:
    """Return the name and the settings of each transform of `system`."""
    specs = []
    for name in system.transforms:
        spec: dict[str, Any] = {"name": name}
        if section := getattr(system, name, None):
            spec |= section.model_dump()
        if name == "select":
            spec["by"] = system.choose_by
        specs.append(spec)
    return specs


class SystemPlanner:
    """Plans the jobs that train and apply a system's models."""

    def __init__(self, features: FeaturePlanner) -> None:
        self.features = features
        self.views = features.views
        self.graph = features.graph
        self.corpus = features.corpus
        self.study = features.study
        self.settings = features.settings

    def _plan_labels(self, system: System, batch: FoldBatch) -> Job:
        return self.views.plan_labels(batch, system.per_corpus, self.features.scores_visits(system))

    def plan_transforms(self, system: System, batch: FoldBatch) -> Job:
        """Return the job that fits the transforms of `system` in the folds of `batch`."""
        shape = self.features.estimate_shape(system, batch.folds[0].train)
        feature_label = "+".join(self.features.get_feature_types(system))
        return self.graph.add_job(
            "fit_transforms",
            "transforms",
            self._plan_labels(system, batch),
            label="-".join([feature_label, *system.transforms]),
            settings={"specs": build_transform_specs(system), "folds": batch.names},
            dependencies={"features": self.features.plan_features(system, batch)},
            resources=estimate_matrix_pass(*shape, copy_count=4).repeat(len(batch.folds)),
        )

    def plan_pools(self, system: System, batch: FoldBatch) -> list[Job]:
        """Return the jobs that train the models of `system` in `batch`, grouped by estimator."""
        transforms_job = self.plan_transforms(system, batch)
        dependencies = transforms_job.dependencies | {
            "chunk_features": self._plan_chunk_features(system, batch),
            "analyses": self.corpus.analysis_jobs,
        }
        shape = self.features.estimate_shape(system, batch.folds[0].train)
        has_augmentations = self.features.has_augmentations(system)
        fit_count = len(batch.folds) * (2 if has_augmentations else 1)
        is_final = batch.folds[0].split not in ("dev", "cv")
        jobs = []
        for name in dict.fromkeys(system.models):
            estimator = get_estimator_class(name)
            for label, estimator_settings in estimator.get_job_settings(system, is_final).items():
                settings = {
                    "estimator": name,
                    "settings": estimator_settings,
                    "folds": batch.names,
                    "has_augmentations": has_augmentations,
                }
                job = self.graph.add_job(
                    "train_model",
                    "model",
                    transforms_job,
                    label=name + label,
                    stage=name,
                    settings=settings,
                    dependencies=dependencies,
                    resources=estimator.estimate_resources(system, *shape).repeat(fit_count),
                    needs_gpu=requests_gpu(estimator_settings),
                    extra_modules=[estimator.__module__],
                    extra_hash_input=estimator.__qualname__,
                )
                jobs.append(job)
        return jobs

    def _plan_chunk_features(self, system: System, batch: FoldBatch) -> list[Job]:
        """Return the job that cuts up long test recordings, if the saved model would do so."""
        if (
            system.trim.margin is None
            or system.transductive_steps
            or system.models == BASELINE_MODELS
            or self.features.scores_visits(system)
            or "table" in self.features.get_feature_types(system)
            or not any(fold.test for fold in batch.folds)
        ):
            return []
        extractors = self._get_extractors(system)
        pipeline = self._get_pipeline_settings(system)
        fitted_inputs = self.features.plan_fitted_inputs(system, batch)
        longest_hours = self.corpus.size.longest_hours
        size = AudioSize(1, longest_hours, longest_hours)
        estimates = [
            extractor.estimate_apply_resources(system, size) for extractor in extractors.values()
        ]
        resources = ResourceEstimate(
            max(estimate.megabytes for estimate in estimates),
            # At most about a twentieth of the recordings are longer than the limit.
            sum(estimate.seconds for estimate in estimates) * len(self.study.recordings) / 20,
        )
        analysis_jobs = [
            shard.analysis_job
            for shard_batch in self.features.plan_shard_batches(system)
            for shard in shard_batch.shards
        ]
        job = self.graph.add_job(
            "extract_chunk_features",
            "chunks",
            self.plan_transforms(system, batch),
            settings={
                "pipeline": pipeline,
                "fitted_stages": list(fitted_inputs),
                "folds": batch.names,
            },
            dependencies={"analyses": analysis_jobs},
            resources=resources,
            fitted_inputs=list(fitted_inputs.values()),
            needs_gpu=any(map(requests_gpu, pipeline["settings"].values())),
            extra_modules=[extractor.__module__ for extractor in extractors.values()],
        )
        return [job]

    def plan_fusion(self, system: System, batch: FoldBatch) -> Job:
        """Return the job that fuses the pools of `system` in `batch`."""
        return self.graph.add_job(
            "fuse_pools",
            "fusion",
            self.plan_transforms(system, batch),
            label=system.fusion,
            settings={"method": system.fusion, "folds": batch.names},
            dependencies={"pools": self.plan_pools(system, batch)},
        )

    def plan_scores(self, system: System, batch: FoldBatch) -> Job:
        """Return the job that writes the final scores of `system` in `batch`."""
        fusion_job = self.plan_fusion(system, batch)
        if system.pooling == "none":
            return fusion_job
        return self.graph.add_job(
            "average_clusters",
            "cluster_average",
            fusion_job,
            settings={"folds": batch.names},
            dependencies={"clusters": [self._plan_clusters(system, batch)]},
        )

    def _plan_clusters(self, system: System, batch: FoldBatch) -> Job:
        overrides: dict[str, Any] = {"windows": {"seconds": None}, "copies": {"each": 0}}
        method_settings = system.kmeans.model_dump() if system.pooling == "kmeans" else {}
        if system.pooling == "clusters":
            overrides["vectors"] = ["ivector"]
            method_settings = system.clusters.model_dump()
            method_settings |= {"exact_rows": system.large.exact_rows, "seed": system.seed}
        speaker_system = override_system(system, overrides)
        first_fold = batch.folds[0]
        row_count, column_count = self.features.estimate_shape(
            speaker_system, first_fold.train + first_fold.test
        )
        resources = estimate_matrix_pass(row_count, column_count)
        resources += ResourceEstimate(800 + 0.03 * row_count, 60 + 0.02 * row_count)
        needs_features = system.pooling != "speakers"
        feature_jobs = self.features.plan_features(speaker_system, batch) if needs_features else []
        return self.graph.add_job(
            "cluster_speakers",
            "clusters",
            self.views.plan_speakers(batch, system.pooling),
            label=system.pooling,
            settings={"method": system.pooling, "settings": method_settings, "folds": batch.names},
            dependencies={"features": feature_jobs},
            resources=resources.repeat(len(batch.folds)),
        )

    def plan_predictions(self, system: System) -> Job:
        """Return the job that gathers the predictions of `system` from all folds."""
        is_constant = system.models == BASELINE_MODELS
        score_jobs = [self.plan_scores(system, batch) for batch in self.views.fold_batches]
        return self.graph.add_job(
            "gather_predictions",
            "predictions",
            self.views.ground_truth_job,
            label="+".join(system.models),
            settings=self._get_fold_settings(system) | {"is_constant": is_constant},
            dependencies={"scores": score_jobs},
        )

    def plan_member_table(self, system: System) -> Job:
        """Return the job that tabulates the score of each model of `system`."""
        batches = self.views.fold_batches
        pools_by_batch = [self.plan_pools(system, batch) for batch in batches]
        pool_counts = [len(pools) for pools in pools_by_batch]
        return self.graph.add_job(
            "tabulate_members",
            "members",
            self.views.ground_truth_job,
            settings=self._get_fold_settings(system) | {"pool_counts": pool_counts},
            dependencies={
                "pools": [job for pools in pools_by_batch for job in pools],
                "fusions": [self.plan_fusion(system, batch) for batch in batches],
                "scores": [self.plan_scores(system, batch) for batch in batches],
            },
            resources=estimate_matrix_pass(len(self.study.recordings), 20 * system.gpr.members),
        )

    def _get_fold_settings(self, system: System) -> dict[str, Any]:
        return {
            "splits_by_batch": [batch.splits for batch in self.views.fold_batches],
            "label_ranges": get_label_ranges(self.study, self.settings, system.per_corpus),
        }

    def _get_extractors(self, system: System) -> dict[str, type[FeatureExtractor]]:
        names = resolve_extractor_order(self.features.get_feature_types(system))
        return {name: get_extractor_class(name) for name in names}

    def _get_pipeline_settings(self, system: System) -> dict[str, Any]:
        """Return the fields of `FeaturePipeline` that need no fitting."""
        return {
            "feature_types": self.features.get_feature_types(system),
            "sample_rate": self.settings.rate,
            "margin_seconds": system.trim.margin,
            "remove_dropouts": True,
            "settings": {
                name: extractor.get_settings(system)
                for name, extractor in self._get_extractors(system).items()
                if extractor.apply_inputs
            },
            "id_column": self.settings.columns.id,
            "missing_values": self.settings.missing_values,
            "manifest_settings": {
                **self.settings.model_dump(include={"columns", "channel", "person_pattern"}),
                "turns": TurnSettings(**self.settings.turns.model_dump()).redact_names(),
            },
        }

    def plan_saved_model(self, name: str, system: System, evaluation_job: Job) -> Job:
        """Return the job that saves `system` as `name`, with the results of `evaluation_job`."""
        if system.transductive_steps:
            return self.graph.add_job(
                "write_placeholder_model",
                "placeholder_model",
                settings={"name": name, "transductive_steps": system.transductive_steps},
            )
        batch = self.views.final_batch
        pool_jobs = self.plan_pools(system, batch)
        fitted_inputs = self.features.plan_fitted_inputs(system, batch)
        pipeline = self._get_pipeline_settings(system)
        for extractor_settings in pipeline["settings"].values():
            extractor_settings.pop("device", None)  # the model may be used on another machine
        thresholds = self.settings.thresholds
        # The job holds an encoder about as often as its download does, and part of each model.
        megabytes = sum(job.resources.megabytes for job in pool_jobs) / 8
        if "weights" in fitted_inputs:
            download = get_extractor_class("weights")
            megabytes += download.estimate_fit_resources(system, self.corpus.size).megabytes
        shape = self.features.estimate_shape(system, batch.folds[0].train)
        return self.graph.add_job(
            "build_model",
            "saved_model",
            evaluation_job,
            settings={
                "name": name,
                "study_identity": self.settings.identity,
                "target": self.settings.target,
                "thresholds": thresholds.model_dump() if thresholds else {},
                "pipeline": pipeline,
                "fitted_stages": list(fitted_inputs),
            },
            dependencies={
                "features": self.features.plan_features(system, batch),
                "transforms": [self.plan_transforms(system, batch)],
                "pools": pool_jobs,
                "scores": [self.plan_scores(system, batch)],
                "predictions": [self.plan_predictions(system)],
                "analyses": self.corpus.analysis_jobs,
            },
            resources=estimate_matrix_pass(*shape) + ResourceEstimate(megabytes, 30),
            fitted_inputs=list(fitted_inputs.values()),
        )
