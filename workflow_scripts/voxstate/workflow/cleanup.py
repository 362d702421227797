"""The target `clean`: removal of the artifacts and logs that a study no longer uses."""

import contextlib
import os
import re
import sys
from pathlib import Path

from voxstate.runtime.job_log import get_log_path
from voxstate.storage import PARTIAL_SUFFIX
from voxstate.workflow.artifacts import ArtifactIndex
from voxstate.workflow.exports import OutputExport
from voxstate.workflow.jobs import Job
from voxstate.workflow.study_plan import StudyPlan
from voxstate.workflow.target_plan import RequestedOutputs, TargetPlan

PARTIAL_PATTERN = re.compile(rf"\.\w+{re.escape(PARTIAL_SUFFIX)}$")
OPTIONAL_TARGETS = ("grosz", "cummins", "measures")  # in use only once their files exist


def _list_outputs_in_use(plan: TargetPlan) -> RequestedOutputs:
    outputs = plan.get_requested_outputs("check")
    for name, target_outputs in plan.targets.items():
        exports = [output for output in target_outputs if isinstance(output, OutputExport)]
        is_exported = any(os.path.exists(path) for export in exports for path in export.paths)
        if name not in OPTIONAL_TARGETS or is_exported:
            outputs += target_outputs
    return outputs


def _find_paths_in_use(plan: StudyPlan, artifacts: ArtifactIndex) -> set[str]:
    outputs: RequestedOutputs = list(plan.overview_exports)
    for target_plan in plan.target_plans:
        outputs += _list_outputs_in_use(target_plan)
    root_jobs = [
        job
        for output in outputs
        for job in ([output] if isinstance(output, Job) else output.sources)
    ]
    paths = [artifacts.get_path(job) for job in artifacts.find_ancestors(root_jobs)]
    return {*paths, *map(get_log_path, paths)}


def remove_unused_files(plan: StudyPlan, artifacts: ArtifactIndex) -> None:
    """Remove the files in `work` and `logs` that match a rule of `artifacts`, but not `plan`.

    Exported files and the user's own files stay.
    """
    output_directory = Path(plan.output_directory)
    paths_in_use = _find_paths_in_use(plan, artifacts)
    patterns = artifacts.snakemake.list_file_patterns()
    unused_files = [
        file
        for name in ("work", "logs")
        for file in (output_directory / name).rglob("*.*")
        if file.is_file()
        and str(file) not in paths_in_use
        and any(pattern.fullmatch(PARTIAL_PATTERN.sub("", str(file))) for pattern in patterns)
    ]
    unused_files += output_directory.glob("work/plans/*.pickle")
    for path in (Path(path) for export in plan.exports for path in export.paths):
        unused_files += path.parent.glob(f"{path.name}.{'[0-9a-f]' * 8}{PARTIAL_SUFFIX}")
    megabytes = sum(file.stat().st_size for file in unused_files) / 1e6
    for file in unused_files:
        file.unlink()
        with contextlib.suppress(OSError):  # it stops at the first directory that is not empty
            os.removedirs(file.parent)
    print(f"Removed {len(unused_files)} unused files, {megabytes:.0f} MB.", file=sys.stderr)
