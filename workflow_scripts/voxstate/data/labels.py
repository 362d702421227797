"""Parse the target as numbers or classes, and the confounds as numbers or categories."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from voxstate.config.schema import Settings
from voxstate.data.segments import Manifest, Segment
from voxstate.data.speaker_ids import CONTROL_PATTERN
from voxstate.io.missing_values import (
    describe_suspected_codes,
    find_suspected_codes,
    get_missing_codes,
)
from voxstate.io.numbers import DecimalSeparatorValidator, parse_number
from voxstate.io.table import normalize_text
from voxstate.io.writing import format_yaml_line

# YAML parses `positive: yes` as a boolean, which loses the original spelling.
BOOLEAN_SPELLINGS = {True: ("yes", "true", "on"), False: ("no", "false", "off")}


@dataclass(frozen=True)
class Labels:
    """The target values of the labelled recordings."""

    classes: list[str]  # empty in a regression
    values: dict[str, float]  # by id: the continuous value, or the class index
    has_positive: bool = False  # of two classes, the second is known to be the positive one
    scores: dict[str, float] = field(default_factory=dict)  # by id: values before `thresholds`

    def is_between_thresholds(self, recording_id: str) -> bool:
        """Return whether the score of `recording_id` lies between the thresholds, in no class."""
        return recording_id in self.scores and recording_id not in self.values


def read_labels(manifest: Manifest, settings: Settings) -> Labels:
    """Return the labels in the column `settings.target`, adding errors to `manifest.errors`.

    Test labels affect neither the inferred task nor the list of classes.
    """
    target = settings.target
    thresholds = settings.thresholds
    if not target:
        return Labels(classes=[], values={})
    labelled_segments = [segment for segment in manifest.recordings if segment.cells[target]]
    distinct_numbers = {  # None stands for all non-numeric labels
        parse_number(segment.cells[target])
        for segment in labelled_segments
        if segment.split != "test"
    }
    initial_error_count = len(manifest.errors)
    _check_missing_value_codes(manifest, target, settings)
    infer_task = settings.task == "auto"
    is_categorical = settings.task == "classification" or (
        infer_task and distinct_numbers == {None}
    )
    if is_categorical and not thresholds:
        return _read_class_labels(manifest, labelled_segments, settings)
    values = _read_numeric_column(
        manifest,
        target,
        lambda cell: (
            f"the label '{cell}' is not a number; correct or empty it, list it under "
            "`missing_values`, or set `task: classification` if the labels are classes"
        ),
    )
    if thresholds:
        return binarize_scores(values, thresholds.low, thresholds.high)
    if infer_task and len(distinct_numbers) == 2 and len(manifest.errors) == initial_error_count:
        return _read_class_labels(manifest, labelled_segments, settings)
    return Labels(classes=[], values=values)


def binarize_scores(scores: dict[str, float], low: float, high: float) -> Labels:
    """Return `scores` (by id) as the classes "low" (<= `low`) and "high" (>= `high`)."""
    values = {
        recording_id: float(score >= high)
        for recording_id, score in scores.items()
        if not low < score < high
    }
    return Labels(classes=["low", "high"], values=values, has_positive=True, scores=scores)


def read_confound(manifest: Manifest, column: str, settings: Settings) -> dict[str, float | str]:
    """Return the non-missing values of `column` by id, adding errors to `manifest.errors`.

    They are all numbers if more than half are numeric, and else all categories. `settings`
    declare the missing-value codes.
    """
    cells = {
        segment.id: segment.cells[column]
        for segment in manifest.recordings
        if segment.cells[column]
    }
    non_numeric_count = sum(parse_number(cell) is None for cell in cells.values())
    if 2 * non_numeric_count >= len(cells):
        return {recording_id: normalize_text(cell) for recording_id, cell in cells.items()}
    _check_missing_value_codes(manifest, column, settings)
    values = _read_numeric_column(
        manifest,
        column,
        lambda cell: (
            f"{column} is '{cell}' among numbers; correct or empty it, or list it under "
            "`missing_values`"
        ),
    )
    return dict(values)


def _read_numeric_column(
    manifest: Manifest, column: str, format_error: Callable[[str], str]
) -> dict[str, float]:
    """Return the numbers of `column` by id. `format_error` describes a non-numeric cell."""
    separator_validator = DecimalSeparatorValidator(manifest.decimal_comma)
    values = {}
    for segment in manifest.recordings:
        if cell := segment.cells[column]:
            separator_validator.add_cell(segment.row, cell)
            if (number := parse_number(cell)) is None:
                manifest.add_cell_error(segment, column, format_error(cell))
            else:
                values[segment.id] = number
    for row, message in separator_validator.get_errors():
        manifest.add_row_error(row, message)
    return values


def _check_missing_value_codes(manifest: Manifest, column: str, settings: Settings) -> None:
    """Add an error if `column` has values such as 999, and `missing_values` does not cover it."""
    if get_missing_codes(column, settings.missing_values) is not None:
        return
    values = np.array(
        [parse_number(segment.cells[column]) for segment in manifest.recordings], float
    )
    if codes := find_suspected_codes(values):
        manifest.suspected_codes[column] = codes
        first_segment = manifest.recordings[int(np.isin(values, codes).argmax())]
        message = describe_suspected_codes(column, codes, values)
        manifest.add_cell_error(first_segment, column, message)


def _get_class_key(cell: str) -> str:
    """Return a key that is equal for all spellings of one class, such as "1" and "1.0"."""
    number = parse_number(cell)
    return normalize_text(cell) if number is None else f"{number:.12g}"


def _choose_class_names(spelling_counts: Counter[str]) -> dict[str, str]:
    """Return the display name of each class key: its most frequent spelling, or its number."""
    name_by_key: dict[str, str] = {}
    for spelling in sorted(spelling_counts, key=lambda text: (-spelling_counts[text], text)):
        key = _get_class_key(spelling)
        name_by_key.setdefault(key, spelling if parse_number(spelling) is None else key)
    return name_by_key


def _read_class_labels(
    manifest: Manifest, labelled_segments: list[Segment], settings: Settings
) -> Labels:
    target = settings.target
    name_by_key = _choose_class_names(
        Counter(segment.cells[target] for segment in labelled_segments if segment.split != "test")
    )
    positive_key = _find_positive_class(manifest, name_by_key, settings)

    def get_sort_key(key: str) -> tuple[bool, bool, float, str]:
        """Order control classes first and the positive class last."""
        return key == positive_key, not CONTROL_PATTERN.fullmatch(key), parse_number(key) or 0, key

    sorted_keys = sorted(name_by_key, key=get_sort_key)
    class_names = [name_by_key[key] for key in sorted_keys]
    index_by_key = {key: float(index) for index, key in enumerate(sorted_keys)}
    values = {}
    for segment in labelled_segments:
        cell = segment.cells[target]
        if (key := _get_class_key(cell)) in index_by_key:
            values[segment.id] = index_by_key[key]
        else:
            manifest.add_cell_error(
                segment,
                target,
                f"the class '{cell}' occurs only in test; correct it, or set `task: regression` "
                "if the labels are scores",
            )
    is_binary = len(class_names) == 2
    if is_binary and positive_key is None:
        manifest.notes.append(
            "The positive class cannot be inferred, so each class's recall is given by its name. "
            f"For a sensitivity, declare it: `{format_yaml_line('positive', class_names[1])}`."
        )
    return Labels(class_names, values, has_positive=is_binary and positive_key is not None)


def _find_positive_class(
    manifest: Manifest, name_by_key: dict[str, str], settings: Settings
) -> str | None:
    """Return the key of `settings.positive`, or else of the only class that is not a control."""
    declared_class = settings.positive
    if declared_class is None:
        candidate_keys = [
            key
            for key in name_by_key
            if not CONTROL_PATTERN.fullmatch(key) and key not in ("0", "-1")
        ]
        return candidate_keys[0] if len(candidate_keys) == 1 else None
    spellings = (
        BOOLEAN_SPELLINGS[declared_class]
        if isinstance(declared_class, bool)
        else (_get_class_key(declared_class),)
    )
    positive_key = next((key for key in spellings if key in name_by_key), None)
    # With several targets, the declared class may belong to another target.
    if positive_key is None and not settings.targets:
        manifest.errors.append(
            f"positive: '{declared_class}' is none of {', '.join(name_by_key.values())}"
        )
    return positive_key
