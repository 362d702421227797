"""Find everything that is wrong with the recordings, and write check.csv."""

from pathlib import Path

from voxstate.audio.shard_analysis import ShardAnalysis
from voxstate.data.views import ValidationView
from voxstate.features.table import TableFeatures
from voxstate.storage import load, read_record
from voxstate.validation.checks import ValidationResult, validate_study


def run_step(validation_input: Path, analyses: list[Path], table: list[Path]) -> ValidationResult:
    """Validate `validation_input` with the shards' `analyses` and at most one feature `table`."""
    return validate_study(
        read_record(validation_input, ValidationView),
        [load(path, ShardAnalysis, without=["decoded"]) for path in analyses],
        load(table[0], TableFeatures, without=["matrix"]) if table else None,
    )
