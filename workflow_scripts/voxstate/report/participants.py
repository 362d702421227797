"""The participant flow, and the table of participant characteristics ("Table 1")."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from voxstate.core.feature_matrix import compute_group_means, factorize, get_first_indices
from voxstate.evaluation.predictions import GroundTruth, Predictions
from voxstate.report.formatting import SPLIT_NAMES, format_number

MAX_CATEGORY_COUNT = 12
MAX_CLASS_COLUMNS = 6


class FlowStage(NamedTuple):
    """One row of the participant flow."""

    label: str
    recording_count: int
    speaker_count: int


def build_participant_flow(
    ground_truth: GroundTruth, predictions: Predictions, unusable_ids: list[str]
) -> list[FlowStage]:
    """Count the recordings and speakers of `ground_truth` that were excluded, trained on or tested.

    `predictions` gives each recording's split, and `unusable_ids` are those that failed validation.
    Empty stages are omitted.
    """
    is_usable = ~np.isin(ground_truth.ids, unusable_ids)
    is_labelled = np.isfinite(ground_truth.labels)
    is_included = is_usable & is_labelled
    splits = np.full(len(ground_truth.ids), "", object)
    splits[predictions.rows] = predictions.splits
    masks = {
        "In the manifest": np.ones_like(is_usable),
        "Left out: unusable recording": ~is_usable,
        "Left out: no label": is_usable & ~is_labelled,
        "Only fitted on": is_included & ~np.isin(splits, list(SPLIT_NAMES)),
    }
    for split, split_name in SPLIT_NAMES.items():
        masks[f"Scored: {split_name}"] = is_included & (splits == split)
    return [
        FlowStage(label, int(mask.sum()), len(set(ground_truth.speakers[mask])))
        for label, mask in masks.items()
        if mask.any()
    ]


def build_characteristics_table(
    ground_truth: GroundTruth, target: str, unusable_ids: list[str]
) -> list[list[str]]:
    """Return the header and rows of a table that describes the speakers of `ground_truth`.

    Groups and confounds are taken from each speaker's first labelled recording that is not in
    `unusable_ids`. A continuous `target` is averaged over the speaker's recordings.
    """
    is_included = np.isfinite(ground_truth.labels) & ~np.isin(ground_truth.ids, unusable_ids)
    rows = np.flatnonzero(is_included)
    speaker_codes = factorize(ground_truth.speakers[rows])
    speaker_labels = compute_group_means(ground_truth.labels[rows], speaker_codes)
    first_rows = rows[get_first_indices(speaker_codes)]
    differs_from_mean = speaker_labels[speaker_codes] != ground_truth.labels[rows]
    has_mixed_labels = np.bincount(speaker_codes, differs_from_mean) > 0

    column_masks = {"All": np.ones(len(first_rows), bool)}
    if 0 < len(ground_truth.classes) <= MAX_CLASS_COLUMNS and has_mixed_labels.mean() < 0.5:
        for class_index, name in enumerate(ground_truth.classes):
            # The trailing space distinguishes a class named "All" from the first column.
            column_masks[f"{name} "] = (speaker_labels == class_index) & ~has_mixed_labels
        if has_mixed_labels.any():
            column_masks["In several classes"] = has_mixed_labels

    variables = {} if ground_truth.classes else {target: speaker_labels.astype(object)}
    for name, cells in (ground_truth.groups | ground_truth.confounds).items():
        variables[name] = np.array(cells, object)[first_rows]

    masks = column_masks.values()
    table = [["", *column_masks], ["People", *(str(mask.sum()) for mask in masks)]]
    for name, values in variables.items():
        table += _summarize_variable(name, values, masks)
    return table


def _summarize_variable(
    name: str, values: np.ndarray, masks: Collection[np.ndarray]
) -> Iterator[list[str]]:
    """Yield the rows for the per-speaker `values`, with a cell for each speaker mask in `masks`."""
    is_present = np.array([value is not None for value in values])
    present_values = values[is_present]
    if len(present_values):
        if len(set(present_values)) <= 2 or isinstance(present_values[0], str):
            for category, _ in sorted(Counter(present_values).most_common(MAX_CATEGORY_COUNT)):
                label = category if isinstance(category, str) else f"{category:g}"
                cells = [_format_count(values[mask] == category) for mask in masks]
                yield [f"{name}: {label}", *cells]
        else:
            cells = [_format_quartiles(values[mask & is_present].astype(float)) for mask in masks]
            yield [f"{name}, median (quartiles)", *cells]
    if not is_present.all():
        yield [f"{name}: missing", *(_format_count(~is_present[mask]) for mask in masks)]


def _format_count(mask: np.ndarray) -> str:
    return f"{mask.sum()} ({mask.mean():.0%})" if len(mask) else ""


def _format_quartiles(values: np.ndarray) -> str:
    if not len(values):
        return ""
    median, lower, upper = (
        format_number(value).removesuffix(".00") for value in np.quantile(values, [0.5, 0.25, 0.75])
    )
    return f"{median} ({lower} to {upper})"
