"""Render measures.csv, measures.html and its tables."""

from pathlib import Path

import numpy as np

from voxstate.data.views import GroundTruthView
from voxstate.evaluation.predictions import GroundTruth
from voxstate.measures.recording import MeasureTable
from voxstate.report.measures_page import render_measures_report
from voxstate.storage import FileBundle, load, read_record


def run_step(ground_truth: Path, measures: list[Path], target: str) -> FileBundle:
    """Return the files for `measures`, in the order of `ground_truth`. The page names `target`."""
    truth = GroundTruth.from_view(read_record(ground_truth, GroundTruthView))
    tables = [load(path, MeasureTable) for path in measures]
    rows = truth.get_rows(np.array([name for table in tables for name in table.ids]))
    order = np.argsort(rows)
    recordings = [recording for table in tables for recording in table.recordings]
    recordings = [recordings[index] for index in order]
    return FileBundle(
        render_measures_report(truth, rows[order], recordings, target, tables[0].praat_version)
    )
