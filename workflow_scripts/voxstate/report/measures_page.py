"""Rendering of measures.html, measures.csv and the tables under measures/."""

import base64
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from voxstate.evaluation.effects import EffectRecord, add_q_values, estimate_effects
from voxstate.evaluation.predictions import GroundTruth
from voxstate.evaluation.reliability import (
    ReliabilityRecord,
    compute_retest_reliability,
    group_by_task,
)
from voxstate.evaluation.results import INTERVAL, encode_records
from voxstate.io.writing import encode_csv
from voxstate.measures.dictionary import (
    MAX_PRAAT_SECONDS,
    MEASURES,
    RANGE_COLUMNS,
    VOWEL,
)
from voxstate.measures.recording import RecordingMeasures, add_vowel_space, stack_values
from voxstate.report.font_fallback import FontFallback
from voxstate.report.plot_style import BLUE, GREY, create_figure, render_figure
from voxstate.report.templates import render_template

_KEY_COLUMNS = ["task", "measure"]
# By field of `_MeasureTables`, which is also the stem of the CSV file.
CSV_COLUMNS = {
    "summary": [*_KEY_COLUMNS, "median", "lower_quartile", "upper_quartile", "recordings"],
    "effects": [
        *_KEY_COLUMNS,
        "contrast",
        *INTERVAL,
        "sd",
        "p",
        "q",
        "significant",
        "n_speakers",
        "outliers",
        "p_without_outliers",
    ],
    "reliability": [*_KEY_COLUMNS, *INTERVAL, "sem", "sdc", "n_speakers"],
    "dictionary": ["name", "unit", "words", "definition", "settings", "tasks"],
}
MAX_PLOTTED_EFFECTS = 60


@dataclass(frozen=True)
class _SummaryRecord:
    """A row of measures/summary.csv."""

    task: str
    measure: str
    median: float
    lower_quartile: float
    upper_quartile: float
    recordings: int


@dataclass(frozen=True)
class _DictionaryRecord:
    """A row of measures/dictionary.csv."""

    name: str
    unit: str
    words: str  # the display name
    definition: str
    settings: str
    tasks: str


@dataclass(frozen=True)
class _MeasureTables:
    summary: list[_SummaryRecord]
    effects: list[EffectRecord]
    reliability: list[ReliabilityRecord]
    dictionary: list[_DictionaryRecord]


def render_measures_report(
    ground_truth: GroundTruth,
    rows: np.ndarray,
    recordings: list[RecordingMeasures],
    target: str,
    praat_version: str,
) -> dict[str, bytes]:
    """Return the files of the `measures` target, by their paths under the output directory.

    `recordings` has an entry for each of the `rows` of `ground_truth`. The page names the `target`
    and the `praat_version`.
    """
    task_types = [recording.task_type for recording in recordings]
    matrix = stack_values(recordings, list(MEASURES))
    if len(ground_truth.tasks):
        matrix = add_vowel_space(matrix, ground_truth.visit_codes[rows], ground_truth.tasks[rows])
    tables = _build_tables(ground_truth, rows, matrix, task_types)
    files = {
        f"measures/{name}.csv": encode_records(header, getattr(tables, name))
        for name, header in CSV_COLUMNS.items()
    }
    font_fallback = FontFallback([*ground_truth.classes, *ground_truth.tasks.tolist()])
    font_fallback.use_fonts()
    files |= render_figure("measures/effects", _plot_effects(tables.effects, font_fallback))
    files["measures.csv"] = _encode_measures_csv(
        ground_truth, rows, matrix, recordings, praat_version
    )
    files["measures.html"] = render_template(
        "measures_page.html.j2",
        tables=tables,
        measures=MEASURES,
        target=target,
        confounds=list(ground_truth.confounds),
        task_type_counts={name: task_types.count(name) for name in sorted(set(task_types))},
        placeholders=font_fallback.placeholders,
        effects_image=base64.b64encode(files["measures/effects.png"]).decode(),
        praat_version=praat_version,
        max_praat_seconds=MAX_PRAAT_SECONDS,
        empty_counts=_count_empty_values(recordings),
    )
    return files


def _group_by_reason(recording: RecordingMeasures) -> dict[str, list[str]]:
    """Return the names of the empty measures of `recording`, by reason."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in recording.empty_reasons.items():
        names_by_reason.setdefault(reason, []).append(name)
    return names_by_reason


def _count_empty_values(recordings: list[RecordingMeasures]) -> list[tuple[str, str, str, int]]:
    """Return each task type, reason and list of empty measures, with its count of `recordings`."""
    counts = Counter(
        (recording.task_type, reason, ", ".join(MEASURES[name].label for name in names))
        for recording in recordings
        for reason, names in _group_by_reason(recording).items()
    )
    return [(*key, count) for key, count in sorted(counts.items())]


def _encode_measures_csv(
    ground_truth: GroundTruth,
    rows: np.ndarray,
    matrix: np.ndarray,
    recordings: list[RecordingMeasures],
    praat_version: str,
) -> bytes:
    id_columns = [ground_truth.ids, ground_truth.speakers, ground_truth.visits, ground_truth.tasks]
    id_cells = np.column_stack(
        [column[rows] if len(column) else np.full(len(rows), "") for column in id_columns]
    )
    numbers = np.column_stack([matrix, stack_values(recordings, RANGE_COLUMNS)])
    csv_rows = []
    for identifiers, values, recording in zip(
        id_cells.tolist(), numbers.tolist(), recordings, strict=True
    ):
        reasons = "; ".join(
            f"{' '.join(names)}: {reason}" for reason, names in _group_by_reason(recording).items()
        )
        csv_rows.append([*identifiers, *values, reasons, praat_version])
    number_columns = [*MEASURES, *RANGE_COLUMNS]
    header = ["id", "speaker", "visit", "task", *number_columns, "empty_reasons", "praat_version"]
    return encode_csv(header, csv_rows)


def _build_tables(
    ground_truth: GroundTruth, rows: np.ndarray, matrix: np.ndarray, task_types: list[str]
) -> _MeasureTables:
    has_task_column = len(ground_truth.tasks) > 0
    # Without a task column, group by task type, so that vowels and speech are not averaged.
    indices_by_task = group_by_task(ground_truth, rows) or {
        task_type: np.flatnonzero(np.array(task_types) == task_type)
        for task_type in sorted(set(task_types))
    }
    summary = []
    effects = []
    reliability = []
    for task, indices in indices_by_task.items():
        # Without a task column, only sustained vowels are known to repeat the same task.
        is_single_task = has_task_column or task == VOWEL
        for measure, values in zip(MEASURES, matrix[indices].T, strict=True):
            finite_values = values[np.isfinite(values)]
            if not len(finite_values):
                continue
            median, lower, upper = np.quantile(finite_values, [0.5, 0.25, 0.75])
            summary.append(_SummaryRecord(task, measure, median, lower, upper, len(finite_values)))
            for effect in estimate_effects(ground_truth, rows[indices], values):
                effects.append(replace(effect, task=task, measure=measure))
            if is_single_task and (
                record := compute_retest_reliability(ground_truth, rows[indices], values)
            ):
                reliability.append(replace(record, task=task, measure=measure))
    return _MeasureTables(summary, add_q_values(effects), reliability, _build_dictionary())


def _build_dictionary() -> list[_DictionaryRecord]:
    return [
        _DictionaryRecord(
            name=measure.name,
            unit=measure.unit,
            words=measure.label,
            definition=measure.definition,
            settings=measure.settings,
            tasks=", ".join(measure.task_types),
        )
        for measure in MEASURES.values()
    ]


def _plot_effects(effects: list[EffectRecord], font_fallback: FontFallback) -> Figure:
    """Plot the standardized `effects` with the smallest p-values, in their original order."""
    indices = sorted(np.argsort([effect.p for effect in effects])[:MAX_PLOTTED_EFFECTS])
    plotted_effects = [effects[index] for index in indices]
    class_contrasts = {effect.contrast for effect in plotted_effects if " - " in effect.contrast}
    figure = create_figure(7, 0.9 + 0.17 * len(plotted_effects))
    axes = figure.subplots()
    labels = []
    for index, effect in enumerate(plotted_effects):
        color = BLUE if effect.significant else GREY
        face_color = color if effect.significant else "white"
        axes.plot([effect.low / effect.sd, effect.high / effect.sd], [index, index], color=color)
        axes.plot(effect.value / effect.sd, index, "o", color=color, mfc=face_color)
        label = f"{font_fallback(effect.task)[:20]}: {MEASURES[effect.measure].label}"
        if len(class_contrasts) > 1:
            label += f", {font_fallback(effect.contrast)[:28]}"
        labels.append(label)
    axes.axvline(0, color=GREY, linestyle=":")
    axes.set_yticks(range(len(labels)), labels, fontsize=7)
    axes.set(ylim=(max(len(labels), 1) - 0.5, -0.5), xlabel="Effect, in s.d. of the measure")
    return figure
