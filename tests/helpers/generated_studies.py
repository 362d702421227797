"""Seeded studies with a known ground truth, and their evaluation without Snakemake.

The features are noise, carry only a declared confound, or carry a planted effect. The numbers of
takes, tasks and visits, the site and the missing values can each depend on the label.
"""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy

from voxstate.config.loading import get_systems_to_run, load_settings
from voxstate.config.schema import Settings, System
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.data.study import Study, read_study
from voxstate.data.view_builders import build_fold_view, build_ground_truth_view
from voxstate.data.views import FoldView
from voxstate.evaluation.confounds import FoldPredictions, fit_confounds
from voxstate.evaluation.predictions import GroundTruth, gather_predictions
from voxstate.evaluation.results import Results, select_records
from voxstate.evaluation.study import evaluate_study
from voxstate.io.writing import encode_csv
from voxstate.models.fold_data import fit_fold_preprocessing, get_training_labels, load_training_set
from voxstate.models.pools import FusedPredictions, Pool, fuse_pools
from voxstate.models.registry import get_estimator_class
from voxstate.models.training import FoldInputs, train_fold
from voxstate.report.formatting import get_baseline_verdict
from voxstate.report.summary import build_summary
from voxstate.storage import save
from voxstate.workflow.system_jobs import build_transform_specs

type Signal = Literal["noise", "confound", "planted"]
type Row = dict[str, Any]

TASK_NAMES = ("vowel_a", "reading", "vowel_i")
RESAMPLE_COUNT = 200
# Lengths of the mean shift per standard deviation of its cause, in units of a feature's s.d.
PLANTED_EFFECT_SIZE = 1.2
CONFOUND_EFFECT_SIZE = 3.0


@dataclass(frozen=True)
class Design:
    """A kind of study. "by_label" is a strong dependence on the label, and "random" is none."""

    signal: Signal = "noise"
    target: str = "classes"  # or "three_classes", "score", "skewed_score"
    speaker_count: int = 60
    positive_fraction: float = 0.5  # of two classes
    feature_count: int = 30
    takes: str = "one"  # or "random", "by_label"
    tasks: str = "complete"  # or "no_column", "random", "by_label"
    visits: str = "one"  # or "random", "by_label"
    sites: str = "random"  # or "by_label"
    site_count: int = 4
    missing_values: str = "none"  # of the confound `age`: or "random", "by_label"
    confound: str = "none"  # the declared one: or "site", "age"
    splitter: str = "speakers"  # or "site", "test_set"


def draw_design(signal: Signal, seed: int) -> Design:
    """Return a random design whose features carry `signal`."""
    rng = np.random.default_rng([seed, 0])

    def choose[Value](*values: Value) -> Value:
        return values[rng.integers(len(values))]

    confound = choose("site", "age") if signal == "confound" else choose("none", "site", "age")
    sites = choose("random", "by_label")
    missing_values = choose("none", "random", "by_label")
    return Design(
        signal=signal,
        target=choose("classes", "classes", "three_classes", "score", "skewed_score"),
        speaker_count=choose(40, 60, 100),
        positive_fraction=choose(0.5, 0.3),
        feature_count=choose(10, 30, 200),
        takes=choose("one", "random", "by_label"),
        tasks=choose("no_column", "complete", "random", "by_label"),
        visits=choose("one", "one", "random", "by_label"),
        sites="by_label" if signal == "confound" and confound == "site" else sites,
        site_count=choose(3, 4, 6),
        missing_values=missing_values if confound == "age" else "none",
        confound=confound,
        splitter=choose("speakers", "speakers", "site", "test_set"),
    )


def _draw_labels(design: Design, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return each speaker's label, and its severity: the label as a z-score."""
    quantiles = (rng.permutation(design.speaker_count) + 0.5) / design.speaker_count
    values = scipy.special.ndtri(quantiles)
    if design.target == "skewed_score":
        values = np.exp(0.7 * values)
    elif design.target == "classes":
        values = (quantiles < design.positive_fraction).astype(int)
    elif design.target == "three_classes":
        values = (3 * quantiles).astype(int)
    severities = (values - values.mean()) / values.std()
    if design.target.endswith("classes"):
        return np.array(["control", "patient", "severe"])[values], severities
    return np.round(50 + 10 * severities, 2), severities


def _draw_flags(mode: str, severities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a flag for each speaker, which under the `mode` "by_label" follows `severities`."""
    noise = rng.normal(size=len(severities))
    if mode == "by_label":
        return severities * rng.choice([-1, 1]) + noise * rng.choice([0.1, 0.7]) > 0
    return (noise > 0) & (mode == "random")


def generate_study(design: Design, seed: int) -> tuple[list[Row], np.ndarray]:
    """Return the manifest rows of a study of `design`, and their (rows, columns) features."""
    rng = np.random.default_rng([seed, 1])
    speaker_count = design.speaker_count
    labels, severities = _draw_labels(design, rng)
    take_counts = 1 + 2 * _draw_flags(design.takes, severities, rng)
    visit_counts = 1 + _draw_flags(design.visits, severities, rng)
    skips_task = _draw_flags(design.tasks, severities, rng)
    lacks_age = _draw_flags(design.missing_values, severities, rng)
    lacks_age &= rng.random(speaker_count) < 0.5
    ages = 0.7 * severities + 0.7 * rng.normal(size=speaker_count)
    site_order = (design.sites == "by_label") * severities + rng.normal(size=speaker_count)
    sites = np.argsort(np.argsort(site_order)) * design.site_count // speaker_count
    is_test = rng.random(speaker_count) < 0.4

    direction = rng.normal(size=design.feature_count)
    direction /= np.linalg.norm(direction)
    shifts = np.zeros(speaker_count)
    if design.signal == "planted":
        shifts = PLANTED_EFFECT_SIZE * severities
    elif design.signal == "confound":
        # Half of the sites share one microphone, and the rest another.
        microphones = np.where(sites < design.site_count / 2, -1, 1)
        shifts = CONFOUND_EFFECT_SIZE * (ages if design.confound == "age" else microphones)
    speaker_sd = rng.choice([0.0, 0.7])
    speaker_means = speaker_sd * rng.normal(size=(speaker_count, design.feature_count))
    speaker_means += shifts[:, None] * direction
    task_count = 1 if design.tasks == "no_column" else rng.integers(2, len(TASK_NAMES) + 1)
    task_means = rng.normal(size=(task_count, design.feature_count))
    skipped_task = rng.integers(task_count)
    is_skewed = rng.random(design.feature_count) < 0.3

    rows: list[Row] = []
    means = []
    for speaker in range(speaker_count):
        counts = (visit_counts[speaker], task_count, take_counts[speaker])
        for visit, task, _ in np.ndindex(counts):
            if skips_task[speaker] and task == skipped_task:
                continue
            row = {
                "id": f"r{len(rows):04}",
                "speaker": f"P{speaker:03}",
                "label": labels[speaker],
                "visit": visit + 1,
                "site": f"site_{sites[speaker]}",
                "age": "" if lacks_age[speaker] else round(60 + 8 * ages[speaker], 1),
                "f0": round(rng.normal(), 3),  # a manifest without audio needs a feature column
            }
            if design.tasks != "no_column":
                row["task"] = TASK_NAMES[task]
            if design.splitter == "test_set":
                row["split"] = "test" if is_test[speaker] else "train"
            rows.append(row)
            means.append(speaker_means[speaker] + task_means[task])
    shape = (len(rows), design.feature_count)
    noise = np.where(is_skewed, rng.exponential(size=shape), rng.normal(size=shape))
    matrix = np.array(means) + np.sqrt(1 - speaker_sd**2) * noise
    if rng.random() < 0.3:
        matrix[rng.random(shape) < 0.05] = np.nan
    return rows, matrix


@functools.cache
def _load_settings(confound: str, splitter: str, model: str) -> tuple[Settings, dict[str, System]]:
    """Return the settings and the systems to run. Cached, as parsing takes as long as a fit."""
    settings, systems = load_settings(
        {
            "manifest": "manifest.csv",
            "target": "label",
            "features": {"columns": ["f0"]},
            "confounds": [] if confound == "none" else [confound],
            "evaluation": {"folds": "site" if splitter == "site" else 5, "repeats": 1},
            "systems": {"default": {"models": [model]}},
        }
    )
    return settings, get_systems_to_run(settings, systems)


class StudyRunner:
    """Runs the study of `rows` and `matrix` with the functions that the workflow's steps call.

    `directory` receives its files, and must not be used for another study. `model` names the
    estimator of the system `default`.
    """

    def __init__(
        self,
        design: Design,
        rows: list[Row],
        matrix: np.ndarray,
        directory: Path,
        model: str = "multikernel",
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        manifest_path = directory / "manifest.csv"
        manifest_path.write_bytes(encode_csv(list(rows[0]), (list(row.values()) for row in rows)))
        self.feature_paths = [directory / "features.npz"]
        ids = [row["id"] for row in rows]
        save(self.feature_paths[0], FeatureMatrix.from_matrix(ids, matrix, "table"))
        settings, self.systems = _load_settings(design.confound, design.splitter, model)
        self.settings = settings.model_copy(update={"manifest": str(manifest_path)})
        self.study: Study = read_study(self.settings)

    def build_views(self, system: System) -> list[FoldView]:
        """Return each fold as the estimator of `system` sees it."""
        by_task = system.by_task and self.study.has_visit_level_labels
        return [
            build_fold_view(self.study, self.settings, fold, False, by_task)
            for fold in self.study.folds
        ]

    def prepare_fold(self, system: System, view: FoldView) -> FoldInputs:
        """Return the inputs of `view`, with the transforms of `system` fitted."""
        training_set = load_training_set(self.feature_paths, "", view.train)
        specs = build_transform_specs(system)
        preprocessing = fit_fold_preprocessing(specs, training_set, view.train)
        return FoldInputs("", view, self.feature_paths, preprocessing, None, False)

    def train_pools(self, system: System, view: FoldView) -> list[Pool]:
        """Train the estimator of `system` on `view`."""
        inputs = self.prepare_fold(system, view)
        (name,) = system.models
        estimator_class = get_estimator_class(name)
        return [
            train_fold(name, estimator_class(**settings), inputs)
            for settings in estimator_class.get_job_settings(system, False).values()
        ]

    def predict_fold(self, system: System, view: FoldView) -> FusedPredictions:
        """Return the predictions of `system` for the test set of `view`."""
        pools = self.train_pools(system, view)
        return fuse_pools(pools, get_training_labels(view.train), system.fusion)

    def evaluate_systems(self) -> Results:
        """Return the result tables of the study."""
        truth = GroundTruth.from_view(build_ground_truth_view(self.study, self.settings))
        splits = [fold.split for fold in self.study.folds]
        views = {name: self.build_views(system) for name, system in self.systems.items()}
        fused = {
            name: [self.predict_fold(system, view) for view in views[name]]
            for name, system in self.systems.items()
        }
        confound_folds = [
            FoldPredictions(
                split,
                get_training_labels(view.train),
                truth.get_rows(voice.ids),
                {"default": voice},
            )
            for split, view, voice in zip(splits, views["mean"], fused["default"], strict=True)
        ]
        predictions = {
            name: gather_predictions(zip(splits, folds, strict=True), truth, {}, name == "mean")
            for name, folds in fused.items()
        }
        confound_fits = fit_confounds(truth, None, confound_folds)
        transductive = dict.fromkeys(predictions, False)
        return evaluate_study(truth, predictions, transductive, confound_fits, RESAMPLE_COUNT, 0)


@dataclass(frozen=True)
class Claims:
    """What the report of a study states."""

    predicts: bool  # the voice beats the baseline
    has_unqualified_headline: bool  # and the headline names no confound
    adds_to_declared: bool | None  # None without a declared confound
    adds_to_standing: bool | None  # None without a confound that is tested undeclared

    @property
    def adds(self) -> bool | None:
        """Whether the voice adds to either set of confounds. None if neither is tested."""
        tests = [
            test for test in (self.adds_to_declared, self.adds_to_standing) if test is not None
        ]
        return any(tests) if tests else None


def get_claims(results: Results) -> Claims:
    """Return the claims of `results` for the system `default`."""
    split = results.splits[0]

    def get_added_value(is_declared: bool) -> bool | None:
        tests = select_records(
            results.confounds,
            split=split,
            declared=is_declared,
            kind="voice adds",
            metric=results.tested_metric,
        )
        return tests[-1].verdict == "better" if tests else None

    return Claims(
        predicts=get_baseline_verdict(results, "default", split) == "better",
        has_unqualified_headline=build_summary(results, "label").tone == "good",
        adds_to_declared=get_added_value(is_declared=True),
        adds_to_standing=get_added_value(is_declared=False),
    )


def run_generated_study(design: Design, seed: int, directory: Path) -> Claims | None:
    """Return the claims of the study of `design` and `seed`, or None if the check refuses it."""
    rows, matrix = generate_study(design, seed)
    runner = StudyRunner(design, rows, matrix, directory / f"{design.signal}{seed}")
    if runner.study.manifest.errors:
        return None
    return get_claims(runner.evaluate_systems())
