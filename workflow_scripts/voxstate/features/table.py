"""User-supplied feature tables, matched to the manifest's recordings."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from voxstate.core.errors import InputError
from voxstate.core.feature_matrix import FeatureMatrix
from voxstate.data.views import FeatureTableView
from voxstate.features.base import FeatureExtractor
from voxstate.features.table_columns import find_suspicious_columns
from voxstate.io import missing_values
from voxstate.io.feature_tables import (
    KEY_COLUMNS,
    FeatureTable,
    compress_to_ranges,
    get_range_endpoints,
    is_metadata_column,
    match_rows,
    read_features,
    resolve_column_indices,
)
from voxstate.io.reading import read_table
from voxstate.io.table import Table, normalize_text
from voxstate.io.writing import format_yaml_line

MIN_CONTINUOUS_VALUE_COUNT = 4  # rows of counts and ratings can be equal by chance
MAX_LISTED_COLUMNS = 30  # in one message
OPENSMILE_DEFAULT_NAME = "unknown"  # openSMILE's name for every row when -instname is not set


class TableExtractor(FeatureExtractor):
    """Registry entry of `vectors: [table]`. `load_table_features` reads the features."""

    description = "the features of the supplied table"
    apply_inputs = ()
    has_named_features = True


@dataclass(frozen=True)
class TableFeatures(FeatureMatrix):
    """The feature matrix of a table, with the diagnostics that validation reports."""

    problems: list[str]
    unmatched_ids: list[str]  # recordings without a row
    notes: list[str]
    duplicates: list[tuple[str, str]]  # pairs of ids whose rows are equal
    header: list[str]  # of the first file
    suspected_codes: dict[str, list[float]]  # possible missing-value codes, by column


def load_table_features(view: FeatureTableView, bad_audio_ids: set[str]) -> TableFeatures:
    """Return the features in the tables of `view` for its recordings, except `bad_audio_ids`.

    Input errors are returned in `problems` and not raised, so that validation can list them
    together with all others.
    """
    try:
        tables, headers = zip(
            *(_read_feature_table(Path(file), view) for file in view.files), strict=True
        )
        table = _concatenate_tables(list(tables), view.files)
        row_indices = _match_recordings(table, view)
    except InputError as error:
        return _build_empty_features(problem=str(error))

    all_ids = np.array(view.ids, str)
    has_row = np.array([index is not None for index in row_indices], bool)
    is_used = has_row & ~np.isin(all_ids, list(bad_audio_ids))
    ids = all_ids[is_used]
    matrix = table.matrix[np.array(row_indices)[is_used].astype(int)]

    problems = list(table.errors)
    notes = list(table.notes)
    if not view.requested_columns:
        speakers = np.array(view.speakers)[is_used]
        labels = np.array(view.labels, float)[is_used]
        reasons = find_suspicious_columns(table.names, matrix, speakers, labels)
        if view.is_manifest or reasons:
            problems.append(_format_columns_request(table, headers[0], reasons, view))
        notes.append(_format_columns_note(table.names))
    suspected_codes, code_problems = _find_undeclared_codes(table.names, matrix, view)

    return TableFeatures(
        ids=ids,
        matrix=matrix,
        blocks=np.full(len(table.names), "table"),
        names=np.array(table.names, str),
        problems=problems + code_problems,
        unmatched_ids=all_ids[~has_row].tolist(),
        notes=notes,
        duplicates=_find_duplicate_rows(ids, matrix),
        header=headers[0],
        suspected_codes=suspected_codes,
    )


def _build_empty_features(problem: str) -> TableFeatures:
    return TableFeatures(
        ids=np.zeros(0, str),
        matrix=np.zeros((0, 0)),
        blocks=np.zeros(0, str),
        names=np.zeros(0, str),
        problems=[problem],
        unmatched_ids=[],
        notes=[],
        duplicates=[],
        header=[],
        suspected_codes={},
    )


def _read_feature_table(path: Path, view: FeatureTableView) -> tuple[FeatureTable, list[str]]:
    """Return the feature columns of the file `path`, and its full header."""
    key_columns = [view.id_column, *KEY_COLUMNS]
    if view.is_manifest:
        required_columns = view.manifest_required_columns
    else:
        required_columns = [*key_columns, *get_range_endpoints(view.requested_columns)]
    table = read_table(path, view.reserved_columns, required_columns, view.table_options)
    if view.is_manifest:
        table.notes.clear()  # they were reported when the manifest was read

    reserved_indices = {table.find_column(name) for name in view.reserved_columns}
    candidate_indices = resolve_column_indices(table, view.requested_columns)
    if not candidate_indices:
        candidate_indices = _find_default_columns(table, view)
    column_indices = [index for index in candidate_indices if index not in reserved_indices]
    are_columns_inferred = not view.requested_columns
    features = read_features(
        table, column_indices, key_columns, view.table_options.missing_values, are_columns_inferred
    )
    if not features.names:
        raise InputError(
            f"{path.name} has no feature columns. If it lists audio files, set "
            "`columns: {path: NAME}`. Otherwise set `features: {columns: [...]}`."
        )
    return features, table.header


def _find_default_columns(table: Table, view: FeatureTableView) -> list[int]:
    """Return the indices of the candidate feature columns when features.columns is not set.

    In a separate table, a column that the manifest also has is participant metadata.
    """
    manifest_columns = set() if view.is_manifest else set(map(normalize_text, view.manifest_header))
    return [
        index
        for index, name in enumerate(table.header)
        if not is_metadata_column(name) and normalize_text(name) not in manifest_columns
    ]


def _concatenate_tables(tables: list[FeatureTable], files: list[str]) -> FeatureTable:
    """Return the rows of all `tables`, such as train, devel and test, in one column order."""
    if len(tables) == 1:
        return tables[0]
    names = tables[0].names
    name_ranks = np.argsort(np.argsort(names))
    matrices = []
    for table, file in zip(tables, files, strict=True):
        if unshared_names := sorted(set(names) ^ set(table.names)):
            raise InputError(
                f"features.table: only one of {files[0]} and {file} has a numeric column "
                f"'{unshared_names[0]}'."
            )
        matrices.append(table.matrix[:, np.argsort(table.names)[name_ranks]])
    return replace(
        tables[0],
        row_numbers=[number for table in tables for number in table.row_numbers],
        keys=[key for table in tables for key in table.keys],
        matrix=np.concatenate(matrices),
        errors=[error for table in tables for error in table.errors],
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
    )


def _match_recordings(table: FeatureTable, view: FeatureTableView) -> list[int | None]:
    """Return the index of each recording's row in `table`, or None if it has no row."""
    if view.is_manifest:
        index_by_row_number = {number: index for index, number in enumerate(table.row_numbers)}
        return [index_by_row_number.get(number) for number in view.rows]
    file_names = " and ".join(Path(file).name for file in view.files)
    if not any(table.keys):
        raise InputError(
            f"{file_names}: no column names the recordings. Add a column id, name or file."
        )
    if len(table.keys) > 1 and len(set(table.keys)) == 1:
        message = (
            f"{file_names}: every row is named '{table.keys[0]}', so no row can be matched to a "
            "recording. Name each row with its recording's id or file name."
        )
        if table.keys[0] == OPENSMILE_DEFAULT_NAME:
            message += " In openSMILE, set `-instname`."
        raise InputError(message)
    recording_keys = [list(pair) for pair in zip(view.ids, view.paths, strict=True)]
    return match_rows(table.keys, recording_keys)


def _find_undeclared_codes(
    names: list[str], matrix: np.ndarray, view: FeatureTableView
) -> tuple[dict[str, list[float]], list[str]]:
    """Return the probable missing-value codes of undeclared columns, and a message for each."""
    codes_by_column = {}
    messages = []
    has_common_code = np.isin(matrix, missing_values.COMMON_MISSING_CODES).any(axis=0)
    for index in np.flatnonzero(has_common_code).tolist():
        name = names[index]
        if missing_values.get_missing_codes(name, view.table_options.missing_values) is not None:
            continue
        values = matrix[:, index]
        if codes := missing_values.find_suspected_codes(values):
            codes_by_column[name] = codes
            description = missing_values.describe_suspected_codes(name, codes, values)
            messages.append(f"{Path(view.files[0]).name}: {description}")
    return codes_by_column, messages


def _find_duplicate_rows(ids: np.ndarray, matrix: np.ndarray) -> list[tuple[str, str]]:
    """Return (first id, later id) for equal rows that have enough continuous values."""
    first_id_by_digest: dict[bytes, str] = {}
    duplicates = []
    for recording_id, row in zip(ids.tolist(), matrix, strict=True):
        # A multiple of 0.25 may be a count or a rating.
        if np.count_nonzero(row * 4 % 1 > 0) < MIN_CONTINUOUS_VALUE_COUNT:
            continue
        digest = hashlib.sha256(row.tobytes()).digest()
        first_id = first_id_by_digest.setdefault(digest, recording_id)
        if first_id != recording_id:
            duplicates.append((first_id, recording_id))
    return duplicates


def _format_columns_request(
    table: FeatureTable, header: list[str], reasons: dict[str, str], view: FeatureTableView
) -> str:
    """Return the error that asks for features.columns, ending in a suggested line of YAML."""
    # Scores, stages and ages are integers. This heuristic only shapes a line that the user reviews.
    integer_columns = [
        name
        for name, column in zip(table.names, table.matrix.T, strict=True)
        if view.is_manifest and name not in reasons and not np.any(column % 1 > 0)
    ]
    excluded_columns = {*reasons, *integer_columns}
    suggested_columns = [name for name in table.names if name not in excluded_columns]
    suggested_settings = {} if view.is_manifest else {"table": view.files}
    suggested_settings["columns"] = compress_to_ranges(header, suggested_columns) or ["FIRST..LAST"]

    sentences = [
        f"{Path(view.files[0]).name}: set features.columns to the columns that measure the voice, "
        "because a row number or a clinical score among them would inflate the results."
    ]
    for name, reason in list(reasons.items())[:MAX_LISTED_COLUMNS]:
        sentences.append(f"'{name}' {reason}.")
    if integer_columns:
        integer_ranges = ", ".join(compress_to_ranges(header, integer_columns))
        sentences.append(f"These columns contain only integers: {integer_ranges}.")
    sentences.append("Check this line, and put it in the study file:")
    return " ".join(sentences) + "\n" + format_yaml_line("features", suggested_settings)


def _format_columns_note(names: list[str]) -> str:
    """Return the note that lists the columns used when features.columns is not set."""
    listed_names = names
    if len(names) > MAX_LISTED_COLUMNS:
        # List both ends, because clinical columns precede or follow the features.
        count_per_end = MAX_LISTED_COLUMNS // 2
        listed_names = [*names[:count_per_end], "…", *names[-count_per_end:]]
    return (
        f"{len(names):,} column(s) are used as voice features: {', '.join(listed_names)}. "
        "To select other columns, set `features: {columns: [...]}`."
    )
