"""Join participant sheets to the manifest by speaker, or by speaker and visit."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from voxstate.config.schema import Settings
from voxstate.core.errors import InputError, format_suggestion
from voxstate.data.segments import Manifest, Segment
from voxstate.data.sheet_keys import (
    VISIT_COLUMN_NAMES,
    find_speaker_column,
    find_visit_column,
    match_visits,
)
from voxstate.data.visit_checks import describe_ambiguous_date
from voxstate.data.visits import parse_visits
from voxstate.io.missing_values import clear_missing_cell
from voxstate.io.numbers import parse_number
from voxstate.io.reading import TableOptions, expand_path_patterns, read_table
from voxstate.io.table import Table, TableRow, normalize_text

ID_COLUMN_NAMES = ("speaker", "participant_id", "participant", "subject", "patient", "id")
MAX_LISTED_IDS = 8


@dataclass(frozen=True)
class SourcedCell:
    """The text of a cell and where it was read."""

    text: str
    location: str  # file and row


def normalize_id(identifier: str) -> str:
    """Return `identifier` without what spreadsheets and typing change: case and leading zeros."""
    text = normalize_text(identifier)
    return (text.lstrip("0") or text) if text.isdecimal() else text


def read_sheet(
    path: str,
    requested_columns: Collection[str],
    table_options: TableOptions,
    key_columns: Collection[str] = (),
) -> tuple[Table, list[TableRow]]:
    """Return the participant table at `path` and its rows, read with `table_options`.

    In a workbook, `requested_columns` select the sheet. `key_columns` help to locate the header.
    """
    expected_columns = [*ID_COLUMN_NAMES, *VISIT_COLUMN_NAMES, *key_columns]
    table = read_table(Path(path), expected_columns, requested_columns, table_options)
    return table, list(table.iter_rows())


def join_participants(
    manifest: Manifest, settings: Settings, requested_columns: list[str]
) -> set[str]:
    """Fill `requested_columns` of the segments of `manifest` from `settings.participants`.

    Conflicting values go to `manifest.errors`, and unmatched rows to `manifest.notes`. Returns
    the requested columns that at least one sheet has.
    """
    joiner = _SheetJoiner(manifest, settings, requested_columns)
    for path in expand_path_patterns(settings.participants):
        joiner.join_sheet(path)
    joiner.require_declared_columns()
    joiner.add_errors_and_notes()
    return joiner.available_columns


class _SheetJoiner:
    """The state of joining several sheets to one manifest."""

    def __init__(
        self, manifest: Manifest, settings: Settings, requested_columns: list[str]
    ) -> None:
        self.manifest = manifest
        self.settings = settings
        self.requested_columns = requested_columns
        self.segments_by_speaker: dict[str, list[Segment]] = defaultdict(list)
        for segment in manifest.recordings:
            self.segments_by_speaker[segment.speaker].append(segment)
        self.visits = {segment.visit for segment in manifest.recordings}
        self.declared_columns = [
            name for _, names in settings.participant_columns for name in names or []
        ]
        self.sheet_headers: list[str] = []
        self.zero_padding_matches: list[str] = []  # descriptions, for the notes
        self.other_matches: list[str] = []
        self.available_columns: set[str] = set()
        self.joined_ids: set[str] = set()  # of segments with a row in a sheet that has the target
        self.unmatched_rows: list[str] = []
        self.unmatched_visit: SourcedCell | None = None  # of a known speaker, with the target
        self.filled_cells: dict[tuple[str, str], SourcedCell] = {}  # by (segment id, column)
        self.conflicts: dict[tuple[str, str], str] = {}  # messages by (location, column)

    def join_sheet(self, path: str) -> None:
        """Copy the requested columns of the sheet at `path` into the matching segments."""
        manifest = self.manifest
        settings = self.settings
        table, rows = read_sheet(
            path, self.requested_columns, settings.table_options, self.declared_columns
        )
        self.sheet_headers += table.header
        manifest.notes += table.notes
        manifest.header += table.header
        column_indices = {
            column: index
            for column in self.requested_columns
            if (index := table.find_column(column)) is not None
        }
        self.available_columns |= column_indices.keys()
        sheet_visits, visit_by_name = self._read_visits(table, rows)
        speaker_column = find_speaker_column(
            table, rows, sheet_visits, self.segments_by_speaker, settings
        )
        for speaker, visit, (row, cells) in zip(
            speaker_column.cells, sheet_visits, rows, strict=True
        ):
            location = f"{table.name}, row {row}"
            visit = visit if manifest.has_visits else ""
            segments = []
            if manifest_speaker := speaker_column.speaker_by_id.get(speaker):
                self._record_spelling(speaker, manifest_speaker)
                segments = [
                    segment
                    for segment in self.segments_by_speaker[manifest_speaker]
                    if not visit or segment.visit == visit_by_name.get(visit)
                ]
            if len(cells) > len(table.header):
                manifest.errors.append(f"{location}: more cells than the header has")
                continue
            if not segments:
                if manifest_speaker and settings.target in column_indices:
                    self.unmatched_visit = self.unmatched_visit or SourcedCell(visit, location)
                self.unmatched_rows.append(_format_visit(speaker, visit) or f"row {row}")
                continue
            if settings.target in column_indices or not settings.target:
                self.joined_ids.update(segment.id for segment in segments)
            for column, index in column_indices.items():
                if text := clear_missing_cell(cells[index], column, settings.missing_values):
                    self._fill_cells(segments, column, SourcedCell(text, location))

    def _read_visits(self, table: Table, rows: list[TableRow]) -> tuple[list[str], dict[str, str]]:
        """Return the visit of each of `rows`, or "", and the manifest's name for each visit."""
        index = find_visit_column(table, rows, self.visits, self.settings)
        sheet_visits = ["" if index is None else cells[index] for _, cells in rows]
        if not self.manifest.has_visits:
            return sheet_visits, {}
        date_order = self.settings.date_order
        visit_by_name = match_visits(sheet_visits, self.visits, date_order)
        keys = parse_visits(sheet_visits, date_order)
        for visit, row in zip(sheet_visits, rows, strict=True):
            if keys[visit].kind == "ambiguous date" and visit not in visit_by_name:
                raise InputError(
                    f"{table.name}, row {row.number}: {describe_ambiguous_date(visit)}"
                )
        for name, visit in sorted(visit_by_name.items()):
            self._record_spelling(name, visit)
        return sheet_visits, visit_by_name

    def _record_spelling(self, sheet_id: str, manifest_id: str) -> None:
        """Record for the notes that `sheet_id` is joined to `manifest_id`, if they differ."""
        if normalize_text(sheet_id) != normalize_text(manifest_id):
            is_zero_padded = normalize_id(sheet_id) == normalize_id(manifest_id)
            matches = self.zero_padding_matches if is_zero_padded else self.other_matches
            matches.append(f"{sheet_id} (as {manifest_id})")

    def require_declared_columns(self) -> None:
        """Raise InputError if no sheet has a column that `participant_columns` names."""
        headers = set(map(normalize_text, self.sheet_headers))
        for name in self.declared_columns:
            if normalize_text(name) not in headers:
                raise InputError(
                    f"participant_columns: no sheet has a column '{name}'. "
                    + format_suggestion(name, self.sheet_headers)
                )

    def _fill_cells(self, segments: list[Segment], column: str, cell: SourcedCell) -> None:
        """Set `column` of `segments` to `cell` where it is empty, and record any conflict."""
        for segment in segments:
            existing_cell = self.filled_cells.get((segment.id, column)) or SourcedCell(
                segment.cells.get(column, ""), self.manifest.format_location(segment.row)
            )
            if not existing_cell.text:
                segment.cells[column] = cell.text
                self.filled_cells[segment.id, column] = cell
            elif _parse_value(existing_cell.text) != _parse_value(cell.text):
                self.conflicts[cell.location, column] = (
                    f"{cell.location}: {column} of '{segment.speaker}' is '{cell.text}', but "
                    f"'{existing_cell.text}' in {existing_cell.location}. Correct one; if they are "
                    "of different visits, give the manifest and the sheet a `visit` column"
                )

    def add_errors_and_notes(self) -> None:
        """Add the conflicts, cell locations and unmatched ids of all sheets to the manifest."""
        manifest = self.manifest
        manifest.errors += self.conflicts.values()
        if self.unmatched_visit and not self.joined_ids:
            manifest.errors.append(
                f"{self.unmatched_visit.location}: no visit with {self.settings.target}, such as "
                f"'{self.unmatched_visit.text}', is among that speaker's in {manifest.name}, such "
                f"as '{min(self.visits)}'. Spell them alike, or name the sheet's column of visits "
                "under `participant_columns`"
            )
        manifest.cell_locations |= {key: cell.location for key, cell in self.filled_cells.items()}
        if self.settings.target in self.available_columns:
            unmatched_visits = (
                _format_visit(segment.speaker, segment.visit)
                for segment in manifest.recordings
                if segment.id not in self.joined_ids
            )
            self._add_note("have recordings, but no row with the target", unmatched_visits)
        self._add_note(
            "have a row in the participants' sheets, but no recording", self.unmatched_rows
        )
        self._add_note(
            "match an id only without leading zeros, and are joined",
            self.zero_padding_matches,
        )
        self._add_note("match an id in another spelling, and are joined", self.other_matches)

    def _add_note(self, description: str, ids: Iterable[str]) -> None:
        if unique_ids := list(dict.fromkeys(ids)):
            omitted_count = len(unique_ids) - MAX_LISTED_IDS
            suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
            listed_ids = ", ".join(unique_ids[:MAX_LISTED_IDS])
            self.manifest.notes.append(f"These {description}: {listed_ids}{suffix}.")


def _parse_value(text: str) -> float | str:
    number = parse_number(text)
    return normalize_text(text) if number is None else number


def _format_visit(speaker: str, visit: str) -> str:
    return f"{speaker} at {visit}" if visit else speaker
