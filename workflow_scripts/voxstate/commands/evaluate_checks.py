"""What `voxstate evaluate` refuses before it writes: training data, and a study's `out`."""

import csv
import json
import os
from pathlib import Path

import numpy as np

from voxstate.config.schema import Settings
from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import factorize
from voxstate.core.speaker_weights import compute_speaker_weights
from voxstate.evaluation.predictions import GroundTruth
from voxstate.inference.cohort import Cohort
from voxstate.inference.model import Model
from voxstate.io.writing import format_yaml_line

WORKFLOW_ONLY_FILES = ("artifacts.csv", "targets.csv")  # `evaluate` writes neither
MAX_LISTED_IDS = 5
TRAINING_DATA_ADVICE = (
    "Metrics on a model's training data are optimistic, even for features of pure noise. Evaluate "
    "on new people; the model card has the study's results on unseen speakers."
)


def check_output_directory(settings: Settings) -> None:
    """Raise InputError if `settings.out` holds results that `evaluate` did not write."""
    result_path = _find_study_result(Path(settings.out))
    if result_path is None:
        return
    output_line = format_yaml_line("out", f"{os.path.normpath(settings.out)}_external")
    raise InputError(
        f"out='{settings.out}' holds the results of a study ({result_path}), which `evaluate` "
        "would overwrite. Give a cohort that is not the model's training data, with an output "
        f"directory of its own: `{output_line}`."
    )


def _find_study_result(output_directory: Path) -> Path | None:
    """Return a file in `output_directory` that a study's run wrote, if there is one."""
    for name in WORKFLOW_ONLY_FILES:
        if (output_directory / name).exists():
            return output_directory / name
    for path in output_directory.glob("*/artifacts.csv"):
        if not (path.parent / "work").exists():  # one of several targets, and not another `out`
            return path
    tables = [*output_directory.glob("metrics.csv"), *output_directory.glob("predictions/*.csv")]
    if not tables:
        return next(output_directory.glob("report.html"), None)
    return next((path for path in tables if not _is_external_table(path)), None)


def _is_external_table(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        return all(row.get("split") == "external" for row in csv.DictReader(file))


def check_cohort_is_unseen(model: Model, cohort: Cohort, truth: GroundTruth) -> None:
    """Raise InputError if the digest in `model` has a recording of `cohort` labelled in `truth`."""
    digest = model.training_digest
    if digest is None:
        return
    labelled_ids = set(truth.ids[np.isfinite(truth.labels)].tolist())
    if cohort.table is None:
        matching_ids = digest.find_recordings(cohort.analyses, labelled_ids)
    else:
        matching_ids = digest.find_rows(cohort.table, labelled_ids)
    if not matching_ids:
        return
    listed_ids = ", ".join(matching_ids[:MAX_LISTED_IDS])
    if len(matching_ids) > MAX_LISTED_IDS:
        listed_ids += ", ..."
    raise InputError(
        f"{len(matching_ids)} of the cohort's {len(labelled_ids)} labelled recordings are the "
        f"model's own training data ({listed_ids}). Remove every recording of their speakers. "
        f"{TRAINING_DATA_ADVICE}"
    )


def check_study_identity(
    model: Model, model_directory: Path, settings: Settings, truth: GroundTruth
) -> None:
    """Raise InputError if `model` has no training digest, and is from the study of `settings`.

    The identity in `model_directory` hashes the manifest's path as it was written, and two clinics
    may both write `recordings.csv`. So a relative path needs a second sign: the model is among
    results in the working directory, or `truth` has the label distribution of its training set.
    """
    if model.training_digest is not None:
        return
    stored_identity = json.loads((model_directory / "model.json").read_bytes()).get("study")
    identities = {
        settings.model_copy(update={"task": task}).identity for task in ("auto", settings.task)
    }
    if stored_identity not in identities:
        return
    output_directory = model_directory.resolve().parent.parent
    is_local_result = (
        output_directory.is_relative_to(Path.cwd())
        and _find_study_result(output_directory) is not None
    )
    if os.path.isabs(settings.manifest) or is_local_result or _has_training_labels(model, truth):
        raise InputError(
            f"The model's own training data is a study with manifest='{settings.manifest}' and "
            f"target='{settings.target}', like this one. {TRAINING_DATA_ADVICE} If this is another "
            "cohort, rename its manifest."
        )


def _has_training_labels(model: Model, truth: GroundTruth) -> bool:
    """Return whether `truth` has the mean label, or the class fractions, that `model` stores."""
    is_labelled = np.isfinite(truth.labels)
    if not is_labelled.any():
        return False
    labels = truth.labels[is_labelled]
    weights = compute_speaker_weights(factorize(truth.speakers[is_labelled]))
    if model.calibration is None:
        return bool(np.allclose(np.average(labels, weights=weights), model.fusion.offset))
    fractions = np.bincount(labels.astype(int), weights, len(model.classes)) / weights.sum()
    model_order = [truth.classes.index(name) for name in model.classes]
    return bool(np.allclose(fractions[model_order], model.calibration.prior))
