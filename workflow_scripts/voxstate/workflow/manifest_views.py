"""The jobs that write manifest views, and the batches of folds that share a job."""

import functools
import itertools
from dataclasses import dataclass

from voxstate.config.schema import Settings
from voxstate.data.folds import Fold
from voxstate.data.study import Study
from voxstate.data.view_builders import (
    build_fold_speakers,
    build_fold_view,
    build_ground_truth_view,
    build_validation_view,
    get_segment_ids,
)
from voxstate.data.views import LabelsView, SpeakersView, TrainIdsView
from voxstate.workflow.jobs import Job
from voxstate.workflow.shards import ShardedCorpus

# A job's start-up takes a third of a second, so small folds share one.
RECORDINGS_PER_JOB = 2000
HOURS_PER_JOB = 4


@dataclass(frozen=True, eq=False)
class FoldBatch:
    """Folds of one split that share their jobs."""

    folds: list[Fold]
    train_ids_job: Job  # without labels, so that a corrected label reruns no unsupervised stage

    @property
    def names(self) -> list[str]:
        return [fold.name for fold in self.folds]

    @property
    def splits(self) -> dict[str, str]:
        return {fold.name: fold.split for fold in self.folds}


class ViewPlanner:
    """Plans the manifest views of `study`, each once."""

    def __init__(self, corpus: ShardedCorpus, study: Study, settings: Settings) -> None:
        self.graph = corpus.graph
        self.corpus = corpus
        self.study = study
        self.settings = settings
        self.smallest_training_set = min(
            (fold.train for fold in study.folds), key=corpus.get_minutes, default=[]
        )
        self.plan_labels = functools.cache(self._plan_labels)
        self.plan_speakers = functools.cache(self._plan_speakers)

    @functools.cached_property
    def fold_batches(self) -> list[FoldBatch]:
        """The evaluation folds."""
        jobs_per_fold = max(
            len(self.study.recordings) / RECORDINGS_PER_JOB, self.corpus.size.hours / HOURS_PER_JOB
        )
        folds_per_job = max(int(1 / jobs_per_fold), 1)
        return [
            self.plan_fold_batch(list(folds))
            for _, split_folds in itertools.groupby(self.study.folds, lambda fold: fold.split)
            for folds in itertools.batched(split_folds, folds_per_job, strict=False)
        ]

    @functools.cached_property
    def final_batch(self) -> FoldBatch:
        """The fold of all labelled recordings, which the saved model is trained on."""
        return self.plan_fold_batch([self.study.final_fold])

    @functools.cached_property
    def validation_input_job(self) -> Job:
        view = build_validation_view(self.study, self.settings)
        return self.graph.add_view("write_validation_input", "validation_input", view)

    @functools.cached_property
    def ground_truth_job(self) -> Job:
        view = build_ground_truth_view(self.study, self.settings)
        label = self.settings.target or "unlabelled"
        return self.graph.add_view("write_ground_truth", "ground_truth", view, label=label)

    def plan_fold_batch(self, folds: list[Fold]) -> FoldBatch:
        """Return a batch of `folds`. Its cache key also hashes all the audio."""
        names = [fold.name for fold in folds]
        label = names[0]
        if len(names) > 1:
            label += f"-{names[-1].removeprefix(folds[0].split)}"
        view = TrainIdsView(
            ids_by_fold={fold.name: get_segment_ids(fold.train) for fold in folds},
            smallest_fold_ids=get_segment_ids(self.smallest_training_set),
        )
        job = self.graph.add_view(
            "write_train_ids",
            "folds",
            view,
            label=label,
            folds=names,
            extra_hash_input=[batch.cache_key for batch in self.corpus.batches],
        )
        return FoldBatch(folds, job)

    def _plan_labels(self, batch: FoldBatch, per_corpus: bool, by_task: bool) -> Job:
        fold_views = {
            fold.name: build_fold_view(self.study, self.settings, fold, per_corpus, by_task)
            for fold in batch.folds
        }
        return self.graph.add_view(
            "write_labels", "labels", LabelsView(fold_views), batch.train_ids_job, folds=batch.names
        )

    def _plan_speakers(self, batch: FoldBatch, pooling: str) -> Job:
        view = SpeakersView({fold.name: build_fold_speakers(fold, pooling) for fold in batch.folds})
        return self.graph.add_view(
            "write_speakers", "speakers", view, batch.train_ids_job, folds=batch.names
        )
