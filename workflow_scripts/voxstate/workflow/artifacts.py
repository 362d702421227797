"""The path of each job's artifact, and the artifacts that it is computed from."""

import functools
from collections.abc import Iterable

from voxstate.io.writing import encode_csv
from voxstate.workflow.jobs import Job, JobGraph
from voxstate.workflow.snakemake_adapter import SnakemakeAdapter


class ArtifactIndex:
    """Relates the jobs of `graph` through the inputs and outputs that the rules declare."""

    def __init__(self, graph: JobGraph, snakemake: SnakemakeAdapter) -> None:
        self.graph = graph
        self.snakemake = snakemake
        self._get_parents = functools.cache(self._find_parents)

    def get_path(self, job: Job) -> str:
        """Return the path of the artifact of `job`."""
        return self.snakemake.get_output_path(job.rule, job.wildcards)

    @functools.cached_property
    def _jobs_by_path(self) -> dict[str, Job]:
        return {self.get_path(job): job for job in self.graph.jobs.values()}

    def _find_parents(self, job: Job) -> list[Job]:
        paths = self.snakemake.get_input_paths(job.rule, job.wildcards)
        return [self._jobs_by_path[path] for path in paths if path in self._jobs_by_path]

    def find_ancestors(self, jobs: Iterable[Job], excluded: Iterable[Job] = ()) -> list[Job]:
        """Return `jobs` and their ancestors in topological order, not passing `excluded`."""
        visited = set(excluded)
        ancestors = []

        def visit_job(job: Job) -> None:
            if job not in visited:
                visited.add(job)
                for parent in self._get_parents(job):
                    visit_job(parent)
                ancestors.append(job)

        for job in jobs:
            visit_job(job)
        return ancestors

    def format_table(self, root_jobs: dict[str, list[Job]]) -> str:
        """Return artifacts.csv for `root_jobs` by system. The key "" is the whole study."""
        evaluation_jobs = [job for job in self.graph.jobs.values() if job.rule == "evaluate_study"]
        jobs_by_system = {
            system: self.find_ancestors(jobs, evaluation_jobs)
            for system, jobs in root_jobs.items()
            if system
        }
        system_jobs = {job for jobs in jobs_by_system.values() for job in jobs}
        jobs_by_system[""] = [
            job for job in self.find_ancestors(root_jobs[""]) if job not in system_jobs
        ]
        rows = (
            [system, fold, job.stage, self.get_path(job)]
            for system, jobs in jobs_by_system.items()
            for job in jobs
            for fold in job.folds or [""]
        )
        return encode_csv(["system", "fold", "stage", "path"], rows).decode()
