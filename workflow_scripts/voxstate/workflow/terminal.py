"""What a run prints when it ends."""

import os
import sys
from pathlib import Path

from voxstate.runtime.job_log import read_failure
from voxstate.storage import load_field, read_json
from voxstate.workflow.artifacts import ArtifactIndex
from voxstate.workflow.exports import RECORD_DIRECTORY
from voxstate.workflow.study_plan import StudyPlan

MAX_LISTED_FILES = 3
DOCUMENT_LABELS = {"report.html": "Report", "measures.html": "Report", "tables.md": "Tables"}


def print_failures(output_directory: str, start_time: float) -> None:
    """Print each cause of failure that was logged under `output_directory` since `start_time`."""
    log_paths = Path(output_directory, "logs").rglob("*.log")
    causes = {read_failure(path) for path in log_paths if path.stat().st_mtime >= start_time - 1}
    for cause in sorted(filter(None, causes)):
        print(f"\n{cause}", file=sys.stderr)


def print_results(plan: StudyPlan, artifacts: ArtifactIndex) -> None:
    """Print the current results of `plan` from `artifacts`, and name the stale exports."""
    current_exports = [export for export in plan.exports if os.path.exists(export.record_path)]
    for export in current_exports:
        if export.sources[0].rule == "evaluate_study":
            has_several_targets = len(plan.target_plans) > 1
            heading = f"{os.path.dirname(export.paths[0])}:\n" if has_several_targets else ""
            summary = load_field(Path(artifacts.get_path(export.sources[0])), "summary")
            print(f"\n{heading}{summary}", file=sys.stderr)
    current_paths = [path for export in current_exports for path in export.paths]
    for path in current_paths:
        if label := DOCUMENT_LABELS.get(os.path.basename(path)):
            print(f"{label}: {path}", file=sys.stderr)
    _print_stale_exports(plan.output_directory, current_paths)


def _print_stale_exports(output_directory: str, current_paths: list[str]) -> None:
    records = Path(output_directory, RECORD_DIRECTORY).glob("*/*.json")
    paths = (Path(output_directory, name) for record in records for name in read_json(record))
    stale_paths = sorted({str(path) for path in paths if path.exists()} - set(current_paths))
    if stale_paths:
        names = ", ".join(stale_paths[:MAX_LISTED_FILES])
        if len(stale_paths) > MAX_LISTED_FILES:
            names += f" and {len(stale_paths) - MAX_LISTED_FILES} more"
        print(f"Stale, from earlier settings: {names}", file=sys.stderr)
