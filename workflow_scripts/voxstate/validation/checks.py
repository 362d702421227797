"""Combine the manifest's errors, the shard analyses and the feature table into one result."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from voxstate.audio.preprocessing import NO_SPEECH_MESSAGE
from voxstate.audio.quality import QUALITY_METRIC_NAMES
from voxstate.audio.shard_analysis import ShardAnalysis, collect_speech_types
from voxstate.audio.speech_types import find_unseen_ids, format_unseen_type
from voxstate.core.errors import InputError, format_suggestion
from voxstate.core.training_set import MIN_TRAIN_SPEAKERS
from voxstate.data.views import ValidationView
from voxstate.features.table import TableFeatures
from voxstate.io.missing_values import WILDCARD_COLUMN, format_missing_values_hint
from voxstate.io.table import normalize_text
from voxstate.io.writing import encode_csv
from voxstate.validation.duplicates import find_duplicate_audio, find_overlapping_segments
from voxstate.validation.study_warnings import (
    check_dropouts,
    check_label_outliers,
    check_sample_rates,
    check_similar_speakers,
    check_speaker_balance,
    check_speech_types,
)

MAX_ERROR_LINES = 200
MAX_NO_SPEECH_FRACTION = 0.01  # of the recordings; more suggests a wrong channel or time range
NO_TABLE_ROW_MESSAGE = "no single row of the feature table has this id or file name"
CHANNEL_HINT = (
    "Set the speaker's channel; the left one is 1. Add a column `channel` to the manifest, "
    "or a line such as this to the study file:\nchannel: 1"
)


@dataclass(frozen=True)
class ValidationResult:
    """The errors and warnings of a study's input."""

    errors: list[str]  # stop the study regardless of `bad_audio`
    hints: list[str]  # how to fix the errors; each may apply to several
    unusable: dict[str, str]  # by id, why `bad_audio: skip` would skip the recording
    unusable_lines: list[str]  # the same reasons, with manifest row and path
    requires_skip: bool  # they stop the study, unless it has `bad_audio: skip`
    warnings: list[str]  # for the terminal and the report
    summary: str  # counts of recordings, speakers and labels
    files: dict[str, bytes]  # check.csv


@dataclass(frozen=True)
class ManifestEntry:
    """The manifest's cells for one recording."""

    row: str
    path: str
    speaker: str
    split: str
    label: float | None


@dataclass(frozen=True)
class _AudioCheckResult:
    metrics_by_id: dict[str, list[float]] = field(default_factory=dict)
    duplicates: list[tuple[str, str]] = field(default_factory=list)  # ids, in manifest order
    warnings: list[str] = field(default_factory=list)


def validate_study(
    view: ValidationView,
    analyses: list[ShardAnalysis],
    table: TableFeatures | None,
    refusals: dict[str, str] | None = None,
) -> ValidationResult:
    """Validate the manifest `view` with the `analyses` of its audio and its feature `table`.

    `analyses` is empty for a study without audio, and `table` is None for one without a table.
    `refusals` gives, by id, why a saved model scores no such recording. Those stop no study.
    """
    entries = _build_entries(view)
    audio_result = _check_audio(entries, analyses)
    duplicates = audio_result.duplicates + (table.duplicates if table else [])
    unusable, fatal = _collect_recording_errors(entries, analyses, table)
    requires_skip = needs_skip_setting(list(unusable.values()), len(entries))
    refusals = dict(refusals or {})
    type_warnings = []
    if view.is_trained_on:
        type_by_id = collect_speech_types(analyses)
        test_ids = [key for key, entry in entries.items() if entry.split == "test"]
        labelled_ids = [key for key, entry in entries.items() if entry.label is not None]
        train_ids = [key for key in labelled_ids if entries[key].split != "test"]
        type_warnings = check_speech_types(type_by_id, train_ids)
        for key in find_unseen_ids(type_by_id, train_ids, test_ids):
            refusals[key] = format_unseen_type(type_by_id[key])
    unusable = refusals | unusable
    fatal |= _find_leaks(entries, duplicates, "audio" if analyses else "features")
    usable_entries = [entry for key, entry in entries.items() if key not in unusable]

    errors = view.problems + (table.problems if table else [])
    if not table or table.header:
        errors += _check_missing_value_columns(view, table.header if table else [])
    if unusable:
        errors += _check_remaining_recordings(view, entries, unusable)
    errors += _format_recording_errors(view, entries, fatal)

    warnings = (
        [f"{len(unusable)} unusable recording(s) are left out; see check.csv."] if unusable else []
    )
    warnings += audio_result.warnings + view.notes + (table.notes if table else [])
    if duplicates:
        warnings.append(f"{len(duplicates)} recording(s) duplicate another of the same speaker.")
    warnings += _check_labels(view, usable_entries) + type_warnings

    check_table = _encode_check_table(
        list(entries), analyses, audio_result.metrics_by_id, fatal | unusable
    )
    return ValidationResult(
        errors=errors,
        hints=_collect_hints(view, analyses, table),
        unusable=unusable,
        unusable_lines=_format_recording_errors(view, entries, unusable),
        requires_skip=requires_skip or len(unusable) == len(entries),  # then list the reasons
        warnings=warnings,
        summary=_format_summary(usable_entries, view.classes),
        files={"check.csv": check_table},
    )


def needs_skip_setting(reasons: list[str], recording_count: int) -> bool:
    """Return whether unusable recordings with `reasons` stop a study of `recording_count`.

    A large corpus has a few takes in which nobody speaks, and no score is their right result.
    """
    has_bad_file = any(reason != NO_SPEECH_MESSAGE for reason in reasons)
    return has_bad_file or len(reasons) > MAX_NO_SPEECH_FRACTION * recording_count


def raise_on_validation_errors(result: ValidationResult, skip: bool) -> list[str]:
    """Raise one InputError with all errors of `result`, or return its summary and warnings.

    Unusable recordings are errors unless `skip`, which stands for `bad_audio: skip`.
    """
    errors = result.errors + (result.unusable_lines if result.requires_skip and not skip else [])
    if not errors:
        return [f"The check passed: {result.summary}", *result.warnings]
    lines = [f"The study cannot start. {len(errors)} problem(s):"]
    lines += [f"  {error}" for error in errors[:MAX_ERROR_LINES]]
    if len(errors) > MAX_ERROR_LINES:
        lines.append(f"  ... and {len(errors) - MAX_ERROR_LINES} more")
    lines += result.hints
    if result.unusable and not skip:
        lines.append("To leave unusable recordings out, set `bad_audio: skip`.")
    raise InputError("\n".join(lines))


def _build_entries(view: ValidationView) -> dict[str, ManifestEntry]:
    """Return the entries by recording id, in manifest order."""
    rows = zip(
        view.ids, view.rows, view.paths, view.speakers, view.splits, view.labels, strict=True
    )
    return {
        recording_id: ManifestEntry(row, path, speaker, split, label)
        for recording_id, row, path, speaker, split, label in rows
    }


def _collect_recording_errors(
    entries: dict[str, ManifestEntry], analyses: list[ShardAnalysis], table: TableFeatures | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the errors that `bad_audio: skip` may skip, and those that it may not, by id."""
    skippable = {}
    fatal = {}
    for analysis in analyses:
        skippable.update(analysis.errors)
        # Skipping these would discard a good recording that only needs a setting.
        for recording_id in analysis.ambiguous_channel_ids:
            fatal[recording_id] = skippable.pop(recording_id)
    if table:
        unmatched = dict.fromkeys(table.unmatched_ids, NO_TABLE_ROW_MESSAGE)
        if analyses:  # not skippable: the systems that read the audio would still use them
            fatal.update(unmatched)
        else:
            skippable.update(unmatched)
    return {key: skippable[key] for key in entries if key in skippable}, fatal


def _find_leaks(
    entries: dict[str, ManifestEntry], duplicates: list[tuple[str, str]], data_name: str
) -> dict[str, str]:
    """Return an error, by id, for each duplicate under another speaker or split."""
    errors = {}
    for original_id, duplicate_id in duplicates:
        original = entries[original_id]
        duplicate = entries[duplicate_id]
        if (original.speaker, original.split) != (duplicate.speaker, duplicate.split):
            errors[duplicate_id] = (
                f"the same {data_name} as row {original.row} ('{original_id}'), "
                "under another speaker or split, which would leak; remove one of them"
            )
    return errors


def _collect_hints(
    view: ValidationView, analyses: list[ShardAnalysis], table: TableFeatures | None
) -> list[str]:
    hints = []
    if any(analysis.ambiguous_channel_ids for analysis in analyses):
        hints.append(CHANNEL_HINT)
    suspected_codes = view.suspected_codes | (table.suspected_codes if table else {})
    if suspected_codes:
        hints.append(format_missing_values_hint(suspected_codes, view.missing_values))
    return hints


def _format_recording_errors(
    view: ValidationView, entries: dict[str, ManifestEntry], errors_by_id: dict[str, str]
) -> list[str]:
    return [
        f"{view.manifest_name}, row {entry.row}: {entry.path or key}: {errors_by_id[key]}"
        for key, entry in entries.items()
        if key in errors_by_id
    ]


def _encode_check_table(
    ids: list[str],
    analyses: list[ShardAnalysis],
    metrics_by_id: dict[str, list[float]],
    errors_by_id: dict[str, str],
) -> bytes:
    """Return check.csv: each recording's quality metrics, error and turn measures."""
    turn_measures_by_id = {
        source.id: source.turn_measures
        for analysis in analyses
        for source in analysis.sources
        if source.interview
    }
    turn_columns = list(next(iter(turn_measures_by_id.values()), ()))
    missing_metrics = [None] * len(QUALITY_METRIC_NAMES)

    def iter_rows() -> Iterator[list[object]]:
        for recording_id in ids:
            turn_measures = turn_measures_by_id.get(recording_id, {})
            yield [
                recording_id,
                *metrics_by_id.get(recording_id, missing_metrics),
                errors_by_id.get(recording_id, ""),
                *map(turn_measures.get, turn_columns),
            ]

    return encode_csv(["id", *QUALITY_METRIC_NAMES, "problem", *turn_columns], iter_rows())


def _check_missing_value_columns(view: ValidationView, table_header: list[str]) -> list[str]:
    """Return an error for each key of `missing_values` that names no column."""
    columns = [*view.header, *table_header]
    valid_names = {WILDCARD_COLUMN, *map(normalize_text, columns)}
    return [
        f"missing_values: there is no column '{name}'. {format_suggestion(name, columns)}"
        for name in view.missing_values
        if normalize_text(name) not in valid_names
    ]


def _check_labels(view: ValidationView, entries: list[ManifestEntry]) -> list[str]:
    """Return warnings about the labels of `entries`."""
    labelled_rows = [
        (entry.row, entry.speaker, entry.label) for entry in entries if entry.label is not None
    ]
    warnings = check_speaker_balance([speaker for _, speaker, _ in labelled_rows])
    if view.between_thresholds_count:
        warnings.append(
            f"{view.between_thresholds_count} recording(s) lie between the thresholds and are not "
            "scored, so the metrics apply only to clear cases."
        )
    if not view.classes:
        warnings += check_label_outliers(labelled_rows)
    return warnings


def _format_summary(entries: list[ManifestEntry], classes: list[str]) -> str:
    speaker_count = len({entry.speaker for entry in entries})
    totals = f"{len(entries)} recordings of {speaker_count} speakers"
    labels = [entry.label for entry in entries if entry.label is not None]
    if not labels:
        return f"{totals}; none has a label."
    if classes:
        details = ", ".join(f"{name} {labels.count(index)}" for index, name in enumerate(classes))
    else:
        details = f"scores from {min(labels):g} to {max(labels):g}"
    return f"{totals}; {len(labels)} have a label ({details})."


def _check_audio(
    entries: dict[str, ManifestEntry], analyses: list[ShardAnalysis]
) -> _AudioCheckResult:
    """Compare the usable recordings of all shards, in manifest order."""
    analyses = [analysis for analysis in analyses if analysis.sources]
    if not analyses:
        return _AudioCheckResult()
    sources = [source for analysis in analyses for source in analysis.sources]
    fingerprints = [codes for analysis in analyses for codes in analysis.split_fingerprints()]
    manifest_indices = {recording_id: index for index, recording_id in enumerate(entries)}
    order = np.argsort([manifest_indices[source.id] for source in sources])
    sources = [sources[index] for index in order]
    fingerprints = [fingerprints[index] for index in order]
    metrics = np.concatenate([analysis.quality_metrics for analysis in analyses])[order]
    checksums = np.concatenate([analysis.checksums for analysis in analyses])[order]
    statistics = np.concatenate([analysis.cepstral_statistics for analysis in analyses])[order]
    dropout_seconds = np.concatenate([analysis.dropout_seconds for analysis in analyses])[order]
    durations = metrics[:, QUALITY_METRIC_NAMES.index("duration")]
    source_rates = metrics[:, QUALITY_METRIC_NAMES.index("rate")]

    # Within one file, only an equal checksum counts as a duplicate: channels have crosstalk, and
    # one speaker's remark can fall inside another's turn.
    paths = [os.path.normpath(source.path) for source in sources]
    duplicate_pairs = {
        (first, second)
        for first, second in find_duplicate_audio(checksums, fingerprints)
        if paths[first] != paths[second] or checksums[first] == checksums[second]
    }
    duplicate_pairs.update(find_overlapping_segments(sources, durations + dropout_seconds))

    ids = [source.id for source in sources]
    speakers = np.array([entries[recording_id].speaker for recording_id in ids])
    splits = np.array([entries[recording_id].split for recording_id in ids])
    return _AudioCheckResult(
        metrics_by_id=dict(zip(ids, metrics.tolist(), strict=True)),
        duplicates=[(ids[first], ids[second]) for first, second in sorted(duplicate_pairs)],
        warnings=[
            *check_similar_speakers(statistics, speakers),
            *check_sample_rates(source_rates, splits),
            *check_dropouts(dropout_seconds, durations),
        ],
    )


def _check_remaining_recordings(
    view: ValidationView, entries: dict[str, ManifestEntry], unusable: dict[str, str]
) -> list[str]:
    """Return errors if too little data would remain after skipping the `unusable` recordings."""
    prefix = f"{view.manifest_name}: the unusable recordings leave"
    if len(unusable) == len(entries):
        return [f"{prefix} nothing; audio paths are relative to the manifest's directory"]
    if not view.is_trained_on:
        return []
    labelled = {key: entry for key, entry in entries.items() if entry.label is not None}
    remaining = [entry for key, entry in labelled.items() if key not in unusable]
    train_pairs = {
        (entry.speaker, entry.label) for entry in remaining if entry.split in ("", "train")
    }
    errors = [
        f"{prefix} fewer than 2 training speakers of the class '{name}'"
        for index, name in enumerate(view.classes)
        if sum(label == index for _, label in train_pairs) < 2
    ]
    if len({speaker for speaker, _ in train_pairs}) < MIN_TRAIN_SPEAKERS:
        errors.append(f"{prefix} fewer than {MIN_TRAIN_SPEAKERS} training speakers")
    empty_splits = {entry.split for entry in labelled.values()}
    empty_splits -= {entry.split for entry in remaining}
    for split in ("dev", "test"):
        if split in empty_splits:
            errors.append(f"{prefix} no labelled recording in {split}")
    return errors
