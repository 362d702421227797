"""The jobs behind the two papers' tables."""

from typing import Any

from voxstate.config.schema import System
from voxstate.core.errors import InputError
from voxstate.data.folds import Fold, select_training_segments
from voxstate.data.labels import binarize_scores
from voxstate.data.view_builders import get_segment_ids
from voxstate.data.views import LabelledRecordingsView, TrialSetView
from voxstate.papers import variants
from voxstate.papers.variants import SystemsByName
from voxstate.runtime.resources import ResourceEstimate, estimate_kernel_models
from voxstate.workflow.jobs import Dependencies, Job
from voxstate.workflow.manifest_views import FoldBatch
from voxstate.workflow.system_jobs import SystemPlanner, build_transform_specs


def _plan_table_rows(
    planner: SystemPlanner, tables: dict[str, SystemsByName]
) -> tuple[dict[str, Any], Dependencies]:
    """Return the settings and dependencies from which a step evaluates each row of `tables`."""
    settings = {
        "rows": [(table, row) for table, systems in tables.items() for row in systems],
        "resample_count": planner.settings.evaluation.resamples,
        "seed": planner.settings.seed,
    }
    prediction_jobs = [
        planner.plan_predictions(system)
        for systems in tables.values()
        for system in systems.values()
    ]
    return settings, {"predictions": prediction_jobs}


def plan_grosz_tables(planner: SystemPlanner, systems: SystemsByName) -> tuple[Job, list[str]]:
    """Return the job for Grósz et al. and its file names. `planner` plans variants of `systems`."""
    if planner.study.labels.classes:
        raise InputError("The target 'grosz' needs a score to predict, not classes.")
    tables = variants.build_grosz_tables(systems, planner.settings.run)
    settings, dependencies = _plan_table_rows(planner, tables)
    job = planner.graph.add_job(
        "render_grosz_tables",
        "grosz_tables",
        planner.views.ground_truth_job,
        settings=settings,
        dependencies=dependencies,
        resources=ResourceEstimate(300, 60),
    )
    figures = ["figure1.png", "figure1.pdf"] if "table3" in tables else []
    return job, ["tables.md", *(f"{table}.csv" for table in tables), *figures]


def plan_cummins_tables(planner: SystemPlanner, systems: SystemsByName) -> tuple[Job, list[str]]:
    """Return the job for Cummins et al. and its file names, as `plan_grosz_tables` does."""
    trials = planner.settings.trials
    batch, trial_set_job = _plan_trial_set(planner)
    trial_rows = variants.build_cummins_trials(systems, trials)
    tables = {}
    if not planner.study.labels.classes:
        tables["table3"] = variants.build_cummins_regressions(systems)
    settings, dependencies = _plan_table_rows(planner, tables)
    settings |= {
        "trial_rows": [(table, row) for table, row, _ in trial_rows],
        "trial_fold_count": trials.folds,
        "panels": variants.build_cummins_panels(systems, trials),
    }
    dependencies |= {
        "trials": [_plan_trials(planner, row[-1], batch, trial_set_job) for row in trial_rows],
        "trial_set": [trial_set_job],
        "features": planner.features.plan_features(systems["cummins_ivector"], batch),
    }
    job = planner.graph.add_job(
        "render_cummins_tables",
        "cummins_tables",
        planner.views.ground_truth_job,
        settings=settings,
        dependencies=dependencies,
        resources=ResourceEstimate(500, 120),
    )
    figures = [f"figure{number}.{suffix}" for number in (2, 3) for suffix in ("png", "pdf")]
    table_names = ["table1", "table2", *tables, "figure2"]
    return job, ["tables.md", *(f"{table}.csv" for table in table_names), *figures]


def _plan_trial_set(planner: SystemPlanner) -> tuple[FoldBatch, Job]:
    """Return the fold that trains the UBM and T, and the view of what is cross-validated."""
    study = planner.study
    trials = planner.settings.trials
    labels = study.labels
    if not labels.classes:
        labels = binarize_scores(labels.values, trials.thresholds.low, trials.thresholds.high)
    segments = [
        segment
        for segment in study.recordings
        if segment.split == trials.split and segment.id in labels.values
    ]
    for index, class_name in enumerate(labels.classes):
        speakers = {segment.speaker for segment in segments if labels.values[segment.id] == index}
        if len(speakers) < trials.folds:
            raise InputError(
                f"The target 'cummins' needs {trials.folds} speakers of each class in the split "
                f"'{trials.split}', and '{class_name}' has {len(speakers)}. See the settings "
                "under `trials`."
            )
    recordings = LabelledRecordingsView(
        ids=get_segment_ids(segments),
        labels=[labels.values[segment.id] for segment in segments],
        class_count=len(labels.classes),
        speakers=[segment.speaker for segment in segments],
        validation_groups=[-1] * len(segments),
    )
    view = TrialSetView(recordings, labels.classes)
    view_job = planner.graph.add_view("write_trial_set", "trial_set", view, label=trials.split)
    # It has the name of the fold with the same training set, so that they share their UBM and T.
    train_segments = select_training_segments(study.recordings, study.labels, "train")
    fold = Fold("dev", "dev", train_segments, segments)
    return planner.views.plan_fold_batch([fold]), view_job


def _plan_trials(
    planner: SystemPlanner, system: System, batch: FoldBatch, trial_set_job: Job
) -> Job:
    trials = planner.settings.trials
    size_limits = system.large.model_dump()
    shape = planner.features.estimate_shape(system, batch.folds[0].test)
    per_fit = estimate_kernel_models(*shape, 1, **size_limits)
    fit_count = trials.count * trials.folds
    return planner.graph.add_job(
        "run_trials",
        "trials",
        trial_set_job,
        label="-".join([*system.vectors, *system.transforms]),
        settings={
            "count": trials.count,
            "folds": trials.folds,
            "specs": build_transform_specs(system),
            "kernel": system.svm.kernel,
            "c": system.svm.c[0],
            "solver_settings": size_limits | {"seed": system.seed},
        },
        dependencies={"features": planner.features.plan_features(system, batch)},
        resources=ResourceEstimate(per_fit.megabytes, fit_count * (per_fit.seconds + 0.1)),
    )
