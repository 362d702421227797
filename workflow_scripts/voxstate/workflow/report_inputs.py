"""What the workflow and `voxstate evaluate` both state about their outputs."""

from voxstate.data.study import Study
from voxstate.workflow.code_hash import get_library_version

RESULT_TABLES = ("metrics.csv", "comparisons.csv", "confounds.csv", "groups.csv", "gaps.csv")
TABLE_BY_ROLE = {"task": "tasks.csv", "visit": "changes.csv"}
REPORTED_LIBRARIES = ("voxstate", "snakemake", "numpy", "scipy", "sklearn", "torch", "soundfile")


def list_result_tables(study: Study) -> list[str]:
    """Return the file names of the result tables that the columns of `study` allow."""
    role_tables = [table for role, table in TABLE_BY_ROLE.items() if role in study.manifest.roles]
    return [*RESULT_TABLES, *role_tables]


def get_library_versions() -> dict[str, str]:
    """Return the versions that a report lists, by module name."""
    return {library: get_library_version(library) for library in REPORTED_LIBRARIES}
