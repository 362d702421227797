"""Read a manifest into segments, collecting the errors of all its rows."""

import math
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from voxstate.audio.discovery import FileFinder
from voxstate.audio.source import Interview
from voxstate.config.schema import Settings
from voxstate.core.errors import InputError, format_suggestion
from voxstate.core.file_signature import get_file_signature
from voxstate.data.interviews import read_interview
from voxstate.data.participants import join_participants
from voxstate.data.segments import Manifest, Segment
from voxstate.data.speaker_ids import extract_person_id
from voxstate.data.turn_settings import ParticipantNames, TurnSettings
from voxstate.data.visit_checks import unify_visit_spellings
from voxstate.io.feature_tables import get_range_endpoints
from voxstate.io.kaldi import read_kaldi_directory
from voxstate.io.missing_values import clear_missing_cell
from voxstate.io.numbers import DecimalSeparatorValidator, is_missing, parse_number, parse_seconds
from voxstate.io.reading import read_table
from voxstate.io.table import Table, normalize_text

SPLIT_ALIASES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "devel", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation"], "test"),
}
CHANNEL_ALIASES = {"l": 1, "left": 1, "r": 2, "right": 2}
# A role is a key of the setting `columns`, whose value is the name of the manifest's column.
OPTIONAL_ROLES = ("channel", "task", "visit", "turns")
JOINABLE_ROLES = ("split", "corpus")  # these may also come from a participant sheet
KEY_ROLES = ("id", "path", "speaker", "visit", "task", "start", "channel")  # identify a recording
MISSING_SPEAKER_HINT = ". For a test set without ids, see `evaluation.shared_speakers`"


@dataclass(slots=True)
class _RoleCells:
    """The raw text of one row, by role. A role without a column is empty."""

    id: str = ""
    path: str = ""
    speaker: str = ""
    start: str = ""
    end: str = ""
    channel: str = ""
    task: str = ""
    visit: str = ""
    turns: str = ""
    turn_speaker: str = ""


def get_required_columns(settings: Settings) -> list[str]:
    """Return the columns of `settings` that identify the manifest among a workbook's sheets."""
    features = settings.features
    feature_columns = [] if features.table else get_range_endpoints(features.columns)
    names = [settings.columns.path, settings.columns.speaker, settings.target, *feature_columns]
    return [name for name in names if name]


def read_manifest(settings: Settings, lenient: bool = False) -> Manifest:
    """Read `settings.manifest`, a table or a Kaldi directory, and join the participant sheets.

    Errors in single rows are collected in the result's `errors`; a missing column raises
    InputError. With `lenient`, as for prediction, renamed columns may be absent, and split and
    corpus are not read.
    """
    file_signature = get_file_signature(settings.manifest)
    table, base_directory = _read_manifest_table(settings)
    role_indices = _find_role_columns(table, settings, lenient)
    manifest = Manifest(
        name=table.name,
        file_signature=file_signature,
        header=list(table.header),
        roles=set(role_indices),
        decimal_comma=table.decimal_comma,
        notes=table.notes,
    )
    metadata_columns = list(settings.metadata_columns)
    if not lenient:
        metadata_columns += [settings.columns.split, settings.columns.corpus]
    metadata_indices = {
        name: index for name in metadata_columns if (index := table.find_column(name)) is not None
    }

    row_reader = _RowReader(manifest, settings, base_directory)
    for row_index, (row, cells) in enumerate(table.iter_rows()):
        if len(cells) > len(table.header):
            manifest.add_row_error(
                row, "more cells than the header has; quote any cell with a comma"
            )
            continue
        role_cells = _RoleCells(**{role: cells[index] for role, index in role_indices.items()})
        metadata_cells = dict.fromkeys(metadata_columns, "")
        for name, index in metadata_indices.items():
            metadata_cells[name] = clear_missing_cell(cells[index], name, settings.missing_values)
        row_reader.add_row(row, row_index, role_cells, metadata_cells)
    if not manifest.recordings and not manifest.errors:
        raise InputError(f"{table.name} has a header but no rows.")
    for row, message in row_reader.separator_validator.get_errors():
        manifest.add_row_error(row, message)
    _remove_duplicate_ids(manifest)
    unify_visit_spellings(manifest, settings.date_order)

    available_columns = set(metadata_indices)
    if settings.participants and manifest.recordings:
        available_columns |= join_participants(manifest, settings, metadata_columns)
    _require_metadata_columns(manifest, settings, metadata_columns, available_columns)
    has_split_column = settings.columns.split in available_columns
    for segment in manifest.recordings:
        _set_split_and_corpus(manifest, segment, settings, has_split_column)
    return manifest


def _read_manifest_table(settings: Settings) -> tuple[Table, str]:
    """Return the manifest's table, and the directory that its paths are relative to."""
    path = Path(settings.manifest)
    if path.is_dir():
        return read_kaldi_directory(path, settings.encoding), str(path)
    required_columns = get_required_columns(settings)
    key_columns = [name for role, name in settings.columns if name and role in KEY_ROLES]
    table = read_table(
        path, settings.reserved_columns, required_columns, settings.table_options, key_columns
    )
    return table, os.path.dirname(path)


def _raise_on_missing_columns(
    table_name: str, missing_columns: list[str], header: list[str]
) -> None:
    if missing_columns:
        raise InputError(
            "\n".join(
                f"{table_name} has no column '{name}'. {format_suggestion(name, header)}"
                for name in missing_columns
            )
        )


def _require_metadata_columns(
    manifest: Manifest,
    settings: Settings,
    requested_columns: list[str],
    available_columns: set[str],
) -> None:
    """Raise InputError unless each metadata column that `settings` name is available."""
    renamed_columns = [
        name
        for role, name in settings.columns
        if role in JOINABLE_ROLES and name != role and name in requested_columns
    ]
    missing_columns = [
        name
        for name in (*settings.metadata_columns, *renamed_columns)
        if name not in available_columns
    ]
    table_name = f"{manifest.name}, with its sheets," if settings.participants else manifest.name
    _raise_on_missing_columns(table_name, missing_columns, manifest.header)


def _find_role_columns(table: Table, settings: Settings, lenient: bool) -> dict[str, int]:
    """Return the column index of each role that `table` has, except for JOINABLE_ROLES."""
    name_by_role = settings.columns.model_dump(exclude=set(JOINABLE_ROLES), exclude_none=True)
    # An optional role gives up its default column if the settings use that column otherwise.
    used_names = {normalize_text(name) for role, name in name_by_role.items() if name != role}
    used_names |= {normalize_text(name) for name in (settings.target, *settings.targets)}
    if "channel" in map(normalize_text, settings.confounds):  # such as telephone or microphone
        used_names.add("channel")
    for role in OPTIONAL_ROLES:
        if name_by_role.get(role) == role and role in used_names:
            del name_by_role[role]
    role_indices = {
        role: index
        for role, name in name_by_role.items()
        if (index := table.find_column(name)) is not None
    }
    if not lenient:
        missing_columns = [
            name for role, name in name_by_role.items() if name != role and role not in role_indices
        ]
        _raise_on_missing_columns(table.name, missing_columns, table.header)
    if "speaker" not in role_indices and not settings.one_recording_per_speaker:
        raise InputError(
            f"{table.name} has no speaker column, and without one the same person could be in the "
            "training and test sets. Name it with `columns: {speaker: NAME}`. If each recording "
            "is a different person, set `one_recording_per_speaker: true`."
        )
    return role_indices


class _RowReader:
    """Converts rows to segments, and adds them and their errors to `manifest`."""

    def __init__(self, manifest: Manifest, settings: Settings, base_directory: str) -> None:
        self.manifest = manifest
        self.settings = settings
        self.base_directory = base_directory
        self.separator_validator = DecimalSeparatorValidator(manifest.decimal_comma)
        self.file_finder = FileFinder()
        self.person_pattern = (
            re.compile(settings.person_pattern) if settings.person_pattern else None
        )
        self.used_ids: set[str] = set()

    def add_row(
        self, row: str, row_index: int, cells: _RoleCells, metadata_cells: dict[str, str]
    ) -> None:
        """Add the segment with `cells` and `metadata_cells`; see Segment for `row`, `row_index`."""
        if role := self._find_empty_required_role(cells):
            hint = MISSING_SPEAKER_HINT if role == "speaker" else ""
            self.manifest.add_row_error(row, f"no {role}; fill it in, or remove the row{hint}")
            return
        listed_path = cells.path.replace("\\", "/")
        audio_path = self._resolve_audio_path(row, listed_path) if listed_path else ""
        start, end = self._parse_time_range(row, cells.start, cells.end)
        channel = self._parse_channel(row, cells.channel) if listed_path else None
        speaker_id = " ".join(unicodedata.normalize("NFC", cells.speaker).split())
        segment_id = (
            cells.id or _make_default_id(listed_path, channel, start, end) or str(row_index + 1)
        )
        interview = None
        if listed_path and not is_missing(cells.turns):
            interview = self._read_interview(row, cells, audio_path, speaker_id, (start, end))
        if interview and not cells.id and segment_id in self.used_ids:
            segment_id += f"#{speaker_id}"  # the manifest lists both speakers of one dialogue
        self.used_ids.add(segment_id)
        speaker = extract_person_id(speaker_id or segment_id, self.person_pattern)
        self.manifest.recordings.append(
            Segment(
                row=row,
                row_index=row_index,
                id=segment_id,
                path=audio_path,
                channel=channel or self.settings.channel,
                start=start,
                end=end,
                interview=interview,
                speaker=speaker,
                cv_group=speaker,
                visit=cells.visit,
                task=normalize_text(cells.task),
                cells=metadata_cells,
            )
        )

    def _find_empty_required_role(self, cells: _RoleCells) -> str | None:
        for role in ("path", "speaker", "visit", "task"):
            may_be_empty = role == "speaker" and self.settings.evaluation.shared_speakers
            if role in self.manifest.roles and not getattr(cells, role) and not may_be_empty:
                return role
        return None

    def _resolve_audio_path(self, row: str, listed_path: str) -> str:
        path = os.path.join(self.base_directory, listed_path)
        matches = self.file_finder.find_matches(path)
        if len(matches) > 1:
            self.manifest.add_row_error(
                row, f"the path could mean {' or '.join(matches[:3])}; write it in full"
            )
        return matches[0] if matches else path

    def _parse_time_range(
        self, row: str, start_cell: str, end_cell: str
    ) -> tuple[float, float | None]:
        """Return start and end in seconds. An end of None is the end of the file."""
        if not start_cell and not end_cell:
            return 0.0, None
        self.separator_validator.add_cell(row, start_cell)
        self.separator_validator.add_cell(row, end_cell)
        start = parse_seconds(start_cell)  # NaN for an empty cell, and None for an invalid one
        end = parse_seconds(end_cell)
        if start is None or end is None or start < 0 or end <= 0 or end <= start:
            self.manifest.add_row_error(
                row,
                f"start '{start_cell}' and end '{end_cell}' must be seconds or times such as "
                "1:02.5, with 0 <= start < end",
            )
            return 0.0, None
        return (0.0 if math.isnan(start) else start), (None if math.isnan(end) else end)

    def _parse_channel(self, row: str, cell: str) -> int | None:
        if is_missing(cell):
            return None
        channel = CHANNEL_ALIASES.get(normalize_text(cell)) or parse_number(cell) or 0
        if channel < 1 or channel % 1:
            self.manifest.add_row_error(
                row,
                f"the channel is '{cell}'; write left, right or an integer >= 1, or rename the "
                "column",
            )
            return None
        return int(channel)

    def _read_interview(
        self,
        row: str,
        cells: _RoleCells,
        audio_path: str,
        speaker_id: str,
        time_range: tuple[float, float | None],
    ) -> Interview | None:
        turn_settings = TurnSettings(**self.settings.turns.model_dump())
        participant_names = ParticipantNames(turn_settings, speaker_id, cells.turn_speaker)
        turn_path = os.path.join(self.base_directory, cells.turns.replace("\\", "/"))
        if not os.path.isfile(turn_path):
            self.manifest.add_row_error(row, f"the turn file {cells.turns} is missing")
            return None
        try:
            return read_interview(
                Path(turn_path),
                Path(audio_path),
                participant_names,
                time_range,
                self.settings.table_options,
            )
        except InputError as error:
            self.manifest.add_row_error(row, str(error))
            return None


def _make_default_id(path: str, channel: int | None, start: float, end: float | None) -> str:
    """Return `path#channel@start-end`, without the parts that have their default value."""
    segment_id = f"{path}#{channel}" if channel else path
    if not start and end is None:
        return segment_id
    return f"{segment_id}@{start:.10g}-{end or math.inf:.10g}"


def _remove_duplicate_ids(manifest: Manifest) -> None:
    """Keep the first segment of each id, and add an error for each later one."""
    segment_by_id: dict[str, Segment] = {}
    for segment in manifest.recordings:
        first_segment = segment_by_id.setdefault(segment.id, segment)
        if first_segment is not segment:
            manifest.add_row_error(
                segment.row,
                f"'{segment.id}' is also in row {first_segment.row}; list each recording once",
            )
    manifest.recordings = list(segment_by_id.values())


def _set_split_and_corpus(
    manifest: Manifest, segment: Segment, settings: Settings, has_split_column: bool
) -> None:
    split_column = settings.columns.split
    split_cell = segment.cells.get(split_column, "")
    segment.corpus = normalize_text(segment.cells.get(settings.columns.corpus, ""))
    segment.split = SPLIT_ALIASES.get(normalize_text(split_cell), "")
    if has_split_column and not segment.split:
        manifest.add_cell_error(
            segment, split_column, f"the split is '{split_cell}'; write train, dev or test"
        )
