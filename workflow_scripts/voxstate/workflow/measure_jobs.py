"""The jobs of the target `measures`."""

import math

from voxstate.core.errors import InputError, require_extra
from voxstate.data.views import TasksView
from voxstate.runtime.resources import ResourceEstimate, estimate_audio_pass
from voxstate.workflow.jobs import Job
from voxstate.workflow.manifest_views import ViewPlanner

MIN_JOB_COUNT = 4  # Praat is slow, so even one shard is worth several cores
MEASURE_FILES = (
    "measures.html",
    "measures.csv",
    "measures/effects.png",
    "measures/effects.pdf",
    "measures/summary.csv",
    "measures/effects.csv",
    "measures/reliability.csv",
    "measures/dictionary.csv",
)


def plan_measures(views: ViewPlanner) -> Job:
    """Return the job that writes MEASURE_FILES for the study of `views`."""
    if not views.study.manifest.has_audio:
        raise InputError("The target 'measures' needs audio.")
    require_extra("praat")
    task_by_id = {segment.id: segment.task for segment in views.study.recordings}
    shards = views.corpus.shards
    measure_jobs = []
    for shard in shards:
        job_count = min(math.ceil(MIN_JOB_COUNT / len(shards)), len(shard.ids))
        for offset in range(job_count):
            view = TasksView({name: task_by_id[name] for name in shard.ids[offset::job_count]})
            view_job = views.graph.add_view("write_tasks", "tasks", view, shard.analysis_job)
            resources = estimate_audio_pass(shard.size, 600)
            measure_jobs.append(
                views.graph.add_job(
                    "compute_measures",
                    "measures",
                    view_job,
                    settings={"ranges": views.settings.measures.model_dump()},
                    resources=resources,
                )
            )
    return views.graph.add_job(
        "render_measures_report",
        "measures_report",
        views.ground_truth_job,
        settings={"target": views.settings.target},
        dependencies={"measures": measure_jobs},
        resources=ResourceEstimate(300, 30),
    )
