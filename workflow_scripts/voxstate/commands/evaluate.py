"""`voxstate evaluate`: test a saved model on a labelled cohort. It caches no artifacts."""

import logging
from dataclasses import replace
from pathlib import Path

from voxstate.commands.evaluate_checks import (
    check_cohort_is_unseen,
    check_output_directory,
    check_study_identity,
)
from voxstate.config.loading import load_settings, read_study_file, split_by_target
from voxstate.config.schema import Settings
from voxstate.core.errors import InputError
from voxstate.data.label_scale import get_label_scale
from voxstate.data.study import Study, read_study
from voxstate.data.view_builders import build_ground_truth_view, build_validation_view
from voxstate.evaluation.external import remap_to_model_classes
from voxstate.evaluation.predictions import GroundTruth, format_prediction_files
from voxstate.evaluation.results import format_result_files
from voxstate.inference.cohort import Cohort, CohortEvaluation, evaluate_cohort, load_cohort
from voxstate.inference.model import MIXED_INPUTS_MESSAGE, Model
from voxstate.inference.scoring import Scorer, load_model
from voxstate.report.context import ReportContext
from voxstate.report.methods import (
    build_report_metadata,
    collect_references,
    describe_cohort,
    select_figure_names,
)
from voxstate.report.page import render_report
from voxstate.report.terminal import format_terminal_summary
from voxstate.storage import write_bytes
from voxstate.validation.checks import ValidationResult, raise_on_validation_errors, validate_study
from voxstate.workflow.exports import check_outputs_differ_from_inputs, invalidate_exports
from voxstate.workflow.locking import acquire_output_lock
from voxstate.workflow.report_inputs import get_library_versions, list_result_tables


def evaluate_model(model_directory: Path, study_file: Path) -> str:
    """Evaluate the model in `model_directory` on the cohort of `study_file`.

    Write the tables and the report under that study's `out`, and return the terminal summary.
    """
    model = load_model(model_directory).model
    settings = _load_cohort_settings(model, study_file)
    check_output_directory(settings)
    study = read_study(settings, to_fit=False)
    _check_model_inputs(model, study)
    truth = GroundTruth.from_view(build_ground_truth_view(study, settings))
    truth = remap_to_model_classes(truth, model.classes, model.has_positive)
    check_study_identity(model, model_directory, settings, truth)
    cohort = load_cohort(model, study, settings)
    check_cohort_is_unseen(model, cohort, truth)

    acquire_output_lock(settings.out)
    check_output_directory(settings)  # a run may have finished since the first check
    validation = _validate_cohort(cohort, study, settings)
    evaluation = evaluate_cohort(Scorer(replace(model, scale=truth.scale)), cohort, truth, settings)

    files = _render_cohort_report(model, study, settings, truth, evaluation, validation)
    _write_outputs(files | _format_tables(study, truth, evaluation), settings)
    summary = format_terminal_summary(evaluation.results)
    return f"{summary}\nReport: {Path(settings.out) / 'report.html'}"


def _load_cohort_settings(model: Model, study_file: Path) -> Settings:
    """Return the settings for the model's target, if there are several, and its task and scale."""
    configs = split_by_target(read_study_file(study_file))
    targets = [config.get("target") for config in configs]
    if len(configs) > 1 and model.target not in targets:
        raise InputError(
            f"The model predicts '{model.target}', which is none of the study's targets: "
            f"{', '.join(map(str, targets))}."
        )
    config = configs[targets.index(model.target) if len(configs) > 1 else 0]
    if not config.get("target"):
        raise InputError("target: needs a value, the cohort's column of labels.")
    task = "classification" if model.classes else "regression"
    settings, _ = load_settings({**config, "task": task})
    if model.scale is None:
        return settings
    cohort_scale = get_label_scale(settings)
    if cohort_scale not in (None, model.scale):
        raise InputError(
            f"scale: the cohort declares {cohort_scale}, and the model predicts {model.scale}. "
            "Convert the labels to the model's scale."
        )
    return settings.model_copy(update={"scale": {settings.target: tuple(model.scale)}})


def _check_model_inputs(model: Model, study: Study) -> None:
    if model.has_mixed_inputs:
        raise InputError(MIXED_INPUTS_MESSAGE)
    if not model.feature_pipeline.table_columns and not study.manifest.has_audio:
        raise InputError(
            f"This model scores audio, and {study.manifest.name} has no column of paths."
        )


def _validate_cohort(cohort: Cohort, study: Study, settings: Settings) -> ValidationResult:
    """Write check.csv, and then raise InputError if validation found errors."""
    view = build_validation_view(study, settings)
    validation = validate_study(view, cohort.analyses, cohort.table, cohort.refusals)
    _write_outputs(validation.files, settings)
    for warning in raise_on_validation_errors(validation, settings.bad_audio == "skip"):
        logging.getLogger("voxstate").warning(warning)
    return validation


def _render_cohort_report(
    model: Model,
    study: Study,
    settings: Settings,
    truth: GroundTruth,
    evaluation: CohortEvaluation,
    validation: ValidationResult,
) -> dict[str, bytes]:
    if evaluation.warned_count:
        warning = (
            f"{evaluation.warned_count} recording(s) get a note from the model, which "
            "`voxstate predict` shows."
        )
        validation = replace(validation, warnings=[*validation.warnings, warning])
    metadata = build_report_metadata(
        settings,
        study,
        methods=describe_cohort(
            settings, study, model.system, model.target, model.training_digest is not None
        ),
        references=collect_references({}, lambda _: []),
        library_versions=get_library_versions(),
        figure_names=select_figure_names(study, model.feature_pipeline.feature_types),
    )
    context = ReportContext(
        target=metadata.target,
        ground_truth=truth,
        results=evaluation.results,
        predictions=evaluation.predictions,
        explanation=evaluation.explanation,
        resamples=metadata.resample_count,
        seed=metadata.seed,
        prevalence=metadata.prevalence,
    )
    return render_report(context, validation, metadata, [])


def _format_tables(
    study: Study, truth: GroundTruth, evaluation: CohortEvaluation
) -> dict[str, bytes]:
    """Return the result tables and the prediction tables, by their paths under `out`."""
    result_files = format_result_files(evaluation.results)
    files = {name: result_files[name] for name in list_result_tables(study)}
    for system, predictions in evaluation.predictions_by_system.items():
        prediction_files = format_prediction_files(predictions, truth)
        files[f"predictions/{system}.csv"] = prediction_files["predictions"]
        files[f"predictions/by_visit/{system}.csv"] = prediction_files["by_visit"]
    return files


def _write_outputs(files: dict[str, bytes], settings: Settings) -> None:
    output_directory = Path(settings.out)
    output_paths = [str(output_directory / name) for name in files]
    check_outputs_differ_from_inputs(output_paths, settings.input_files)
    invalidate_exports(settings.out)  # so that a study with the same `out` exports its own again
    for name, content in files.items():
        write_bytes(output_directory / name, content)
