"""Render report.html and its figures."""

import csv
from pathlib import Path

from voxstate.data.views import GroundTruthView
from voxstate.evaluation.explanation import Explanation
from voxstate.evaluation.predictions import GroundTruth, PredictionTable
from voxstate.evaluation.results import Evaluation
from voxstate.report.context import ReportContext
from voxstate.report.metadata import ReportMetadata
from voxstate.report.page import render_report
from voxstate.runtime.job_log import get_log_path
from voxstate.storage import FileBundle, load, read_record
from voxstate.validation.checks import ValidationResult


def run_step(
    evaluation: Path,
    predictions: Path,
    explanation: Path,
    ground_truth: Path,
    validation: Path,
    metadata: Path,
    artifacts: Path,
) -> FileBundle:
    """Return the report on `predictions` of `ground_truth`, with `evaluation` and `explanation`.

    `validation` gives its warnings, `metadata` its methods, and `artifacts` the jobs' logs.
    """
    report_metadata = read_record(metadata, ReportMetadata)
    context = ReportContext(
        report_metadata.target,
        GroundTruth.from_view(read_record(ground_truth, GroundTruthView)),
        load(evaluation, Evaluation).results,
        load(predictions, PredictionTable).predictions,
        load(explanation, Explanation),
        report_metadata.resample_count,
        report_metadata.seed,
        report_metadata.prevalence,
    )
    with artifacts.open(encoding="utf-8", newline="") as file:
        stage_by_path = {row["path"]: row["stage"] for row in csv.DictReader(file)}
    logs = [(stage, Path(get_log_path(path))) for path, stage in stage_by_path.items()]
    validation_result = load(validation, ValidationResult)
    return FileBundle(render_report(context, validation_result, report_metadata, logs))
