"""Rendering of the HTML templates from synthetic results, without running the workflow.

Neither mypy nor a renaming tool sees the names in a template, so these tests render each section.
"""

from dataclasses import replace

import jinja2
import numpy as np
import pytest
import scipy

from voxstate.core.augmentation_ids import AUGMENTATION_TYPES
from voxstate.core.feature_matrix import compute_group_means
from voxstate.evaluation.explanation import Explanation
from voxstate.evaluation.external import build_external_predictions
from voxstate.evaluation.learning_curve import LearningCurve
from voxstate.evaluation.predictions import GroundTruth
from voxstate.evaluation.study import evaluate_study
from voxstate.measures.dictionary import MEASURES, VOWEL
from voxstate.measures.recording import RecordingMeasures
from voxstate.report.context import ReportContext
from voxstate.report.figures import PLOT_FUNCTIONS
from voxstate.report.measures_page import render_measures_report
from voxstate.report.metadata import ReportMetadata
from voxstate.report.page import render_report
from voxstate.report.templates import render_template
from voxstate.validation.checks import ValidationResult

SPEAKER_COUNT = 40
RESAMPLE_COUNT = 50
VALIDATION = ValidationResult(
    requires_skip=False,
    errors=[],
    hints=[],
    unusable={"/home/user/silent.wav": "no speech"},
    unusable_lines=[],
    warnings=["<b>warning</b>"],
    summary="",
    files={},
)
METADATA = ReportMetadata(
    target="severity",
    methods=["Methods paragraph."],
    references=["Reference."],
    library_versions={"numpy": "2.0"},
    figure_names=list(PLOT_FUNCTIONS),
    resample_count=RESAMPLE_COUNT,
    seed=0,
    prevalence=None,
)


def make_ground_truth(rng, classes):
    """Return 3 visits per speaker, 2 tasks per visit, and 2 recordings per task."""
    speakers, visits, tasks, _ = np.indices((SPEAKER_COUNT, 3, 2, 2)).reshape(4, -1)
    if classes:
        labels = speakers % len(classes)
    else:
        labels = rng.normal(size=(SPEAKER_COUNT, 3))[speakers, visits]
    return GroundTruth(
        ids=np.array([f"r{index}" for index in range(len(speakers))]),
        speakers=speakers.astype(str),
        corpora=np.full(len(speakers), ""),
        labels=labels.astype(float),
        classes=classes,
        confounds={"sex": ["f" if speaker < SPEAKER_COUNT / 2 else "m" for speaker in speakers]},
        visits=visits.astype(str),
        tasks=np.array(["reading", "vowel"])[tasks],
        groups={"site": ["small" if speaker < 2 else "large" for speaker in speakers]},
        level="visit",
        has_positive=len(classes) == 2,
    )


def make_context(rng, classes):
    ground_truth = make_ground_truth(rng, classes)
    labels = ground_truth.labels
    targets = np.eye(len(classes))[labels.astype(int)] if classes else labels[:, None]
    recording_scores = targets + rng.normal(size=targets.shape)
    if classes:
        recording_scores = scipy.special.softmax(recording_scores, axis=1)
    visit_codes = ground_truth.visit_codes
    scores = compute_group_means(recording_scores, visit_codes)[visit_codes]
    # The confound models take raw scores, which have one column for two classes.
    raw_scores = scores[:, 1:] if len(classes) == 2 else scores
    predictions, baseline, confound_fits = build_external_predictions(
        ground_truth, "default", ground_truth.ids, raw_scores, None, np.zeros(1), None, None, 0
    )
    means = np.broadcast_to(targets.mean(axis=0), scores.shape)
    priors = means if classes else np.ones_like(scores)
    baseline = replace(baseline, values=means, priors=priors)
    predictions = replace(
        predictions,
        values=scores,
        priors=priors,
        recording_scores=recording_scores,
        clusters=visit_codes,
        augmented_scores=np.stack([scores] * len(AUGMENTATION_TYPES)),
    )
    systems = {"default": predictions, "copy": predictions, "mean": baseline}
    transductive = {"default": True, "copy": False, "mean": False}
    results = evaluate_study(ground_truth, systems, transductive, confound_fits, RESAMPLE_COUNT, 0)
    results.duration_r_squared["default"] = 0.25
    features = [("f0_median", 0.5, 0.4), ("jitter", -0.3, -0.2)]
    explanation = Explanation(
        rows=np.arange(100),
        embedding=rng.normal(size=(100, 2)),
        top_features=features,
        top_interpretable_features=features,
        selected_hyperparameters=[
            {"weights": {"acoustic": 3.0, "units": 1.0}},
            {"count": 10, "counts": [10, 20], "c": 0.1},
            {"survivors": [0], "hyperparameters": [{}, {}]},
        ],
        learning_curve=LearningCurve([8, 16, 32], rng.random((10, 3))),
    )
    return ReportContext(
        "severity", ground_truth, results, predictions, explanation, RESAMPLE_COUNT, 0, None
    )


@pytest.mark.parametrize(
    ("classes", "figure_names", "expected_text"),
    [
        ([], list(PLOT_FUNCTIONS), "Change since the first visit"),
        (["control", "patient"], ["fit", "usefulness"], "Positive predictive value"),
    ],
    ids=["regression", "classification"],
)
def test_render_report_includes_optional_sections(rng, classes, figure_names, expected_text):
    metadata = replace(METADATA, figure_names=figure_names)
    files = render_report(make_context(rng, classes), VALIDATION, metadata, [])
    html = files["report.html"].decode()
    for text in [
        expected_text,
        "Differences, paired by speaker",
        "adjusted Rand index",
        "A second take",
        "Task alone",
        "as recorded and in synthetic conditions",
        "length alone explains 25%",
        "Hardest to beat",
        "In a matched sample",
        "further group(s)",
        "acoustic 75%",
        "1 of 2 GPRs",
        "From 16 to 32 speakers",
        "<td>…/silent.wav</td>",
        "&lt;b&gt;warning",
    ]:
        assert text in html
    assert html.count("<img") == len(figure_names)
    assert len(files) == 1 + 2 * len(figure_names)


@pytest.mark.parametrize("logit_offset", [0, 3])
def test_headline_reports_large_offset_of_probabilities(rng, logit_offset):
    context = make_context(rng, ["control", "patient"])
    values = scipy.special.softmax(np.log(context.predictions.values) + [0, logit_offset], axis=1)
    context = replace(context, predictions=replace(context.predictions, values=values))
    files = render_report(context, VALIDATION, replace(METADATA, figure_names=[]), [])
    headline = files["report.html"].decode().split("</h1>")[0]
    assert ("probabilities of &#39;patient&#39; are too high" in headline) == bool(logit_offset)


def test_render_measures_report_includes_effects_and_reliability(rng):
    ground_truth = make_ground_truth(rng, ["control", "patient"])
    rows = np.arange(len(ground_truth.ids))
    values = ground_truth.labels + rng.normal(size=len(rows))
    recordings = [RecordingMeasures(VOWEL, {"f0_mean_hz": value}, {}) for value in values]
    files = render_measures_report(ground_truth, rows, recordings, "diagnosis", "Praat 6")
    html = files["measures.html"].decode()
    assert "2 of 2 comparisons with diagnosis are significant" in html
    assert "adjusted for sex" in html
    assert "ICC(2,1)" in html
    assert files["measures/dictionary.csv"].count(b"\n") == 1 + len(MEASURES)


def test_render_template_raises_for_undefined_name():
    with pytest.raises(jinja2.UndefinedError, match="'context' is undefined"):
        render_template("page.html.j2")
