"""Read the user's feature tables, and match their rows to the manifest."""

from pathlib import Path

from voxstate.core.file_signature import require_unchanged_file
from voxstate.data.views import FeatureTableView
from voxstate.features.table import TableFeatures, load_table_features
from voxstate.storage import load_field, read_record


def run_step(table_view: Path, analyses: list[Path]) -> TableFeatures:
    """Return the features that `table_view` describes, less the bad audio of `analyses`."""
    view = read_record(table_view, FeatureTableView)
    bad_audio_ids = {name for path in analyses for name in load_field(path, "errors")}
    features = load_table_features(view, bad_audio_ids)
    for file, signature in zip(view.files, view.file_signatures, strict=True):
        require_unchanged_file(file, signature)
    return features
