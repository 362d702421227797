"""Read the inputs of `predict`: audio files, directories, manifests and feature tables."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from voxstate.audio.discovery import find_audio_files, is_audio
from voxstate.audio.preprocessing import load_recording
from voxstate.audio.source import AudioSource
from voxstate.core.errors import BadAudioError, InputError, UndeclaredChannelError
from voxstate.data.segments import Segment
from voxstate.inference.model import MIXED_INPUTS_MESSAGE, Model
from voxstate.inference.records import InputRecord, LoadedClip, build_table_record, extract_records
from voxstate.io.feature_tables import KEY_COLUMNS, read_features, resolve_column_indices
from voxstate.io.reading import TableOptions, read_table

MANIFEST_SUFFIXES = (".csv", ".tsv", ".xlsx")
TURNS_HINT = 'A saved model stores no names. Give `predict` the line as --turns "turns: {...}".'


def read_inputs(model: Model, paths: list[Path], channel: int | None) -> Iterator[InputRecord]:
    """Return a lazy record for each recording or table row in `paths`, as `model` reads it.

    `channel` counts from 1. Manifests are read at once, so an invalid one fails before any audio.
    """
    if model.has_mixed_inputs:
        raise InputError(MIXED_INPUTS_MESSAGE)
    if model.feature_pipeline.table_columns:
        return (record for path in paths for record in _read_table_records(model, path))
    inputs = _list_audio_inputs(model, paths, channel)
    records = extract_records(model, (_load_clip(model, source) for source, _ in inputs))
    return (
        record.attach_segment(segment) for record, (_, segment) in zip(records, inputs, strict=True)
    )


def replace_turn_settings(model: Model, turns: Mapping[str, object]) -> Model:
    """Return `model` with `turns` in place of the stored setting of that name."""
    settings = model.feature_pipeline.manifest_settings | {"turns": turns}
    pipeline = replace(model.feature_pipeline, manifest_settings=settings)
    return replace(model, feature_pipeline=pipeline)


def _list_audio_inputs(
    model: Model, paths: list[Path], channel: int | None
) -> list[tuple[AudioSource, Segment | None]]:
    """Return each distinct recording in `paths`, with its segment if it is from a manifest."""
    inputs: dict[tuple[Path, str], tuple[AudioSource, Segment | None]] = {}
    for path in paths:
        if _is_manifest(model, path):
            for segment in _read_segments(model, path, channel):
                inputs[path, segment.id] = (segment.audio_source, segment)
            continue
        files, skipped_files_warning = find_audio_files(path) if path.is_dir() else ([], "")
        if skipped_files_warning:
            logging.getLogger("voxstate").warning(skipped_files_warning)
        for file in files or [path]:
            source = AudioSource(id=str(file), path=str(file), channel=channel)
            inputs[file.resolve(), ""] = (source, None)
    return list(inputs.values())


def _is_manifest(model: Model, path: Path) -> bool:
    if path.is_dir() or not path.exists():
        return (path / "wav.scp").is_file()
    if is_audio(path):
        return False
    path_column = model.feature_pipeline.manifest_settings.get("columns", {}).get("path", "path")
    try:
        table = read_table(path, [path_column], [path_column], TableOptions())
        return table.find_column(path_column) is not None
    except InputError:
        return path.suffix.lower() in MANIFEST_SUFFIXES  # reading it as one reports the error


def _read_segments(model: Model, path: Path, channel: int | None) -> list[Segment]:
    """Read the manifest `path` with the study's `columns`, `turns`, `channel` and id pattern."""
    # These import pydantic, which scoring audio files does not need.
    from voxstate.config.loading import load_settings
    from voxstate.data.manifest import read_manifest

    config = {"manifest": str(path), "target": "", "one_recording_per_speaker": True}
    config |= model.feature_pipeline.manifest_settings
    if channel:
        config["channel"] = channel
    settings, _ = load_settings(config)
    manifest = read_manifest(settings, lenient=True)
    if manifest.errors:
        needs_hint = any("`turns: {" in error for error in manifest.errors)
        raise InputError("\n".join(manifest.errors + [TURNS_HINT] * needs_hint))
    return manifest.recordings


def _load_clip(model: Model, source: AudioSource) -> LoadedClip | InputRecord:
    """Return the clip of `source`, or a record with the reason why it is unusable."""
    pipeline = model.feature_pipeline
    if Path(source.path).is_dir():
        return InputRecord(source.id, warnings=["the directory contains no audio files"])
    try:
        recording = load_recording(
            source,
            pipeline.sample_rate,
            pipeline.remove_dropouts,
            trim_by_level=pipeline.trim_by_level,
        )
    except BadAudioError as error:
        hint = ", as in --channel 1" if isinstance(error, UndeclaredChannelError) else ""
        return InputRecord(source.id, warnings=[f"{error}{hint}"])
    clip = recording.to_clip(pipeline.sample_rate, pipeline.margin_seconds)
    return LoadedClip(clip, recording.dropout_seconds)


def _read_table_records(model: Model, path: Path) -> Iterator[InputRecord]:
    pipeline = model.feature_pipeline
    key_columns = [pipeline.id_column, *KEY_COLUMNS]
    try:
        if path.is_dir() or is_audio(path):
            raise InputError(f"{path} is no table.")
        table = read_table(path, key_columns, pipeline.table_columns, TableOptions())
        column_indices = resolve_column_indices(table, pipeline.table_columns)
        features = read_features(table, column_indices, key_columns, pipeline.missing_values)
    except InputError as error:
        raise InputError(
            f"This model scores tables with its features, not audio. {error}"
        ) from None
    if features.errors:
        raise InputError("\n".join(features.errors))
    segments = _read_segments(model, path, channel=None) if model.task_pooling else []
    segment_by_row = {segment.row: segment for segment in segments}
    rows = zip(features.row_numbers, features.keys, features.matrix, strict=True)
    for position, (row_number, key, values) in enumerate(rows, start=1):
        record = build_table_record(model, key or f"{path.name}:{position}", values)
        yield record.attach_segment(segment_by_row.get(row_number))
