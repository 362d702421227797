"""Find the columns by which a participant sheet joins the manifest, or ask for them."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass

from voxstate.config.schema import Settings
from voxstate.core.errors import InputError
from voxstate.data.speaker_ids import get_speaker_key
from voxstate.data.visits import VisitKey, parse_visits
from voxstate.io.table import Table, TableRow, normalize_text
from voxstate.io.writing import format_yaml_line

VISIT_COLUMN_NAMES = ("visit", "visit_id", "session", "session_id", "ses")
_PERSON_HEADER_PATTERN = re.compile(r"speaker|participant|subj|patient|person|proband")
_ID_HEADER_PATTERN = re.compile(
    rf"{_PERSON_HEADER_PATTERN.pattern}|(\b|_)((id|code)(\b|_)|(no|nr|number)\.?$)"
)
_COUNTER_HEADER_PATTERN = re.compile(r"|#|(s\.? ?)?no\.?|nr\.?|row|index|unnamed: 0|(record_)?id")
_NUMBERED_ID_PATTERN = re.compile(r"\D*?0*(\d+)\D*")  # one number, with any prefix and suffix
_SITE_PREFIX_PATTERN = re.compile(r"^[^\W_]*\d[-_](?=[^\W_]+$)")  # as in S1-07 and 2021-07
_PLAIN_ID_HEADER_PATTERN = re.compile(
    rf"{_PERSON_HEADER_PATTERN.pattern}|^(?!row|line|index).*(id|code)(\b|_)"
)
_EPOCH_SERIAL = 25569  # 1970-01-01 in a spreadsheet
_CODE_PATTERN = re.compile(r"[^\W\d_]+[-_ ]?\d+")


def _match_by_key(
    sheet_keys: Mapping[str, Hashable], manifest_keys: Mapping[str, Hashable]
) -> dict[str, str]:
    """Map each sheet value to the equal manifest value, or else to the only one with its key."""
    values_by_key = defaultdict(list)
    for value, key in manifest_keys.items():
        values_by_key[key].append(value)
    return {
        value: value if value in manifest_keys else values_by_key[key][0]
        for value, key in sheet_keys.items()
        if value in manifest_keys or len(values_by_key[key]) == 1
    }


def _get_keys(values: Collection[str], get_key: Callable[[str], str]) -> dict[str, str]:
    return {value: get_key(value) for value in set(values) if value}


def _get_id_number(identifier: str) -> str:
    match = _NUMBERED_ID_PATTERN.fullmatch(identifier)
    return match[1] if match else identifier


def match_speakers(sheet_ids: Collection[str], speakers: Collection[str]) -> dict[str, str]:
    """Map each of `sheet_ids` that is a spelling of one of `speakers` to that speaker."""
    return _match_by_key(
        _get_keys(sheet_ids, get_speaker_key), _get_keys(speakers, get_speaker_key)
    )


def _match_by_number(sheet_ids: Collection[str], manifest_ids: Collection[str]) -> dict[str, str]:
    """Match bare numbers on one side to ids such as PD36 on the other, if they are unique."""
    if not any(
        all(value.isdecimal() for value in ids if value) for ids in (sheet_ids, manifest_ids)
    ):
        return {}
    sheet_keys = _get_keys(sheet_ids, _get_id_number)
    if len(set(sheet_keys.values())) < len(sheet_keys):  # PD01 and HC01
        return {}
    return _match_by_key(sheet_keys, _get_keys(manifest_ids, _get_id_number))


def match_visits(
    sheet_visits: Collection[str], visits: Collection[str], date_order: str | None
) -> dict[str, str]:
    """Map each of `sheet_visits` that is a spelling of one of `visits` to that visit.

    Bare numbers match names such as V2 or week4 only if both sides have the same numbers.
    """
    sheet_names = set(filter(None, sheet_visits))
    visit_by_number = _match_by_number(sheet_names, visits)
    if len(visit_by_number) == len(sheet_names) == len(visits):
        return visit_by_number
    sheet_keys = parse_visits(sheet_names, date_order)
    manifest_keys = parse_visits(visits, date_order)
    matches = _match_by_key(_convert_date_serials(sheet_keys), _convert_date_serials(manifest_keys))
    return _match_by_duration(sheet_keys, manifest_keys) | matches


def _match_by_duration(
    sheet_keys: dict[str, VisitKey], manifest_keys: dict[str, VisitKey]
) -> dict[str, str]:
    """Match "3m" to "3m follow-up", if neither side has another visit of that duration.

    A bare "post" is excluded, since "day1 post" implies an earlier visit on that day.
    """
    sheet_durations, manifest_durations = (
        {name: key for name, key in keys.items() if key.kind == "duration"}
        for keys in (sheet_keys, manifest_keys)
    )
    sheet_counts = Counter(key.value for key in set(sheet_durations.values()))
    manifest_counts = Counter(key.value for key in manifest_durations.values())
    visit_by_duration = {key.value: visit for visit, key in manifest_durations.items()}
    matches = {}
    for name, key in sheet_durations.items():
        if sheet_counts[key.value] == manifest_counts[key.value] == 1:
            qualifiers = {key.text, manifest_keys[visit_by_duration[key.value]].text}
            if "" in qualifiers and "post" not in qualifiers:
                matches[name] = visit_by_duration[key.value]
    return matches


def _convert_date_serials(keys: dict[str, VisitKey]) -> dict[str, VisitKey]:
    """Return `keys` with each number that may be a spreadsheet's date serial as that date."""
    return {
        name: VisitKey("date", round(key.value - _EPOCH_SERIAL, 8))
        if key.kind == "number" and key.value > _EPOCH_SERIAL
        else key
        for name, key in keys.items()
    }


def _format_declaration(settings: Settings, role: str, name: str) -> str:
    """Return the line `participant_columns` of `settings`, with `name` added for `role`."""
    names_by_role = settings.participant_columns.model_dump()
    names_by_role[role] = [*(names_by_role[role] or []), name]
    declaration = {
        key: names[0] if len(names) == 1 else names for key, names in names_by_role.items() if names
    }
    return format_yaml_line("participant_columns", declaration)


def _find_first_column(table: Table, names: Collection[str] | None) -> int | None:
    indices = (table.find_column(name) for name in names or [])
    return next((index for index in indices if index is not None), None)


def _get_cells(rows: list[TableRow], index: int) -> list[str]:
    return [" ".join(cells[index].split()) for _, cells in rows]


def find_visit_column(
    table: Table, rows: list[TableRow], visits: Collection[str], settings: Settings
) -> int | None:
    """Return the index of the column of `table` that holds the manifest's `visits`, if any.

    It is the declared column, or the manifest's, or one with a usual name, or one whose values are
    the manifest's visits and not bare numbers. Raises InputError if several disagree.
    """
    names = [*(settings.participant_columns.visit or []), *filter(None, [settings.columns.visit])]
    if (declared_index := _find_first_column(table, names)) is not None:
        return declared_index
    named_indices = [
        index for name in VISIT_COLUMN_NAMES if (index := table.find_column(name)) is not None
    ]
    if not any(visits):
        return next(iter(named_indices), None)
    has_worded_visits = all(re.search(r"[^\W\d]", visit) for visit in visits)
    index_by_join: dict[tuple[str | None, ...], int] = {}
    for index in named_indices or range(len(table.header) if has_worded_visits else 0):
        cells = _get_cells(rows, index)
        if not named_indices and table.header[index] in settings.metadata_columns:
            continue
        if not named_indices and not all(re.search(r"[^\W\d]|^$", cell) for cell in cells):
            continue
        matches = match_visits(cells, visits, settings.date_order)
        if matches:
            index_by_join.setdefault(tuple(map(matches.get, cells)), index)
    if len(index_by_join) > 1:
        headers = [table.header[index] for index in index_by_join.values()]
        raise InputError(
            f"{table.name}: the columns {' and '.join(map(repr, headers))} could each hold the "
            "manifest's visits. Declare the right one in the study file:\n"
            + _format_declaration(settings, "visit", headers[0])
        )
    return next(iter([*index_by_join.values(), *named_indices]), None)


@dataclass(frozen=True)
class SpeakerColumn:
    """A column of a sheet, read as speaker ids."""

    name: str
    cells: list[str]
    speaker_by_id: dict[str, str]  # the manifest's speaker, for each cell that matches one
    is_matched_by_number: bool = False  # as PD36 to 36, which only a declaration permits

    @property
    def match_count(self) -> int:
        """The number of the manifest's speakers that the column holds."""
        return len(set(self.speaker_by_id.values()))

    @property
    def has_id_header(self) -> bool:
        """Whether the name is that of an identifier."""
        return bool(_ID_HEADER_PATTERN.search(normalize_text(self.name)))

    @property
    def may_be_counter(self) -> bool:
        """Whether the cells count from 0 or 1, in any order, and the name is not a person's."""
        if _PERSON_HEADER_PATTERN.search(normalize_text(self.name)):
            return False
        keys = sorted(get_speaker_key(cell) for cell in self.cells if cell)
        return any(keys == sorted(map(str, range(first, first + len(keys)))) for first in (0, 1))

    @property
    def needs_declaration(self) -> bool:
        """Whether the cells may number the rows, and the name is not plainly a person's id."""
        name = normalize_text(self.name)
        keys = {get_speaker_key(cell) for cell in self.cells if cell}
        if _PLAIN_ID_HEADER_PATTERN.search(name) or any(map(str.isalpha, "".join(self.cells))):
            return False
        # Deleted rows leave gaps in a counter.
        has_counter_header = bool(_COUNTER_HEADER_PATTERN.fullmatch(name))
        return self.may_be_counter or (has_counter_header and not keys.isdisjoint({"0", "1"}))

    @property
    def counter_evidence(self) -> int:
        """The count of signs of a row counter: its name, and consecutive ascending cells."""
        numbers = [int(cell) for cell in self.cells if cell.isdecimal() and len(cell) < 10]
        steps = {second - first for first, second in itertools.pairwise(numbers)}
        return (steps == {1}) + bool(_COUNTER_HEADER_PATTERN.fullmatch(normalize_text(self.name)))

    def is_unique(self, visits: list[str]) -> bool:
        """Return whether no two rows share their cell and their entry of `visits`."""
        pairs = [pair for pair in zip(self.cells, visits, strict=True) if pair[0]]
        return len(set(pairs)) == len(pairs)

    def is_identifier(self, visits: list[str]) -> bool:
        """Return whether the column is unique within `visits`, with an id's name or with codes."""
        cells = list(filter(None, self.cells))
        has_codes = all(map(_CODE_PATTERN.fullmatch, cells))
        return bool(cells) and self.is_unique(visits) and (self.has_id_header or has_codes)

    def agrees_with(self, other: SpeakerColumn) -> bool:
        """Return whether this column gives each row that it matches the speaker of `other`."""
        return all(
            self.speaker_by_id[cell] == other.speaker_by_id.get(other_cell)
            for cell, other_cell in zip(self.cells, other.cells, strict=True)
            if cell in self.speaker_by_id
        )


def _read_speaker_column(name: str, cells: list[str], speakers: Collection[str]) -> SpeakerColumn:
    if speaker_by_id := match_speakers(cells, speakers):
        return SpeakerColumn(name, cells, speaker_by_id)
    short_ids = {cell: _SITE_PREFIX_PATTERN.sub("#", cell) for cell in cells}
    if len(set(short_ids.values())) == len(short_ids):  # unlike S1-07 and S2-07
        matches = _match_by_number(list(short_ids.values()), speakers)
        speaker_by_id = {cell: matches[id_] for cell, id_ in short_ids.items() if id_ in matches}
    return SpeakerColumn(name, cells, speaker_by_id, is_matched_by_number=bool(speaker_by_id))


def find_speaker_column(
    table: Table,
    rows: list[TableRow],
    row_visits: list[str],
    speakers: Collection[str],
    settings: Settings,
) -> SpeakerColumn:
    """Return the column of `table` that holds the manifest's `speakers`.

    `row_visits` is the visit of each of `rows`, or "". Unless the column is declared, raises
    InputError if there is no candidate, if the only one may be a row counter, or if candidates
    would give a row to different speakers.
    """

    def read_column(index: int) -> SpeakerColumn:
        return _read_speaker_column(table.header[index], _get_cells(rows, index), speakers)

    if (index := _find_first_column(table, settings.participant_columns.speaker)) is not None:
        return read_column(index)
    named_index = table.find_column(settings.columns.speaker)
    named_column = None if named_index is None else read_column(named_index)
    if named_column and not named_column.is_matched_by_number:
        row_id_count = len(set(filter(None, named_column.cells)))
        if named_column.match_count >= min(len(speakers), row_id_count):
            return named_column
    # BIDS has one sessions file per speaker, which has no speaker column.
    file_id, is_sessions_file, _ = table.name.partition("_sessions.")
    if is_sessions_file and not named_column and file_id.startswith("sub-"):
        return SpeakerColumn("", [file_id] * len(rows), match_speakers([file_id], speakers))
    if is_sessions_file and not named_column and file_id in speakers:
        return SpeakerColumn("", [file_id] * len(rows), {file_id: file_id})

    value_names = {*settings.metadata_columns, *settings.targets, *VISIT_COLUMN_NAMES}
    value_headers = set(map(normalize_text, value_names))
    columns = [
        column
        for column in map(read_column, range(len(table.header)))
        if column.has_id_header or normalize_text(column.name) not in value_headers
    ]
    candidates = _select_candidates(columns, row_visits)
    if named_column and not named_column.is_matched_by_number:
        # The manifest's own name for the column holds, unless another column matches more.
        rivals = [column for column in candidates if column.match_count > named_column.match_count]
        candidates = [*rivals, named_column]
    if len(candidates) == 1 and not candidates[0].is_matched_by_number:
        equivalents = [column for column in columns if candidates[0].agrees_with(column)]
        if named_column is candidates[0] or not all(
            column.needs_declaration or column.is_matched_by_number for column in equivalents
        ):
            return candidates[0]
    if not rows:
        raise InputError(f"{table.name} has a header but no rows.")
    raise InputError(_describe_candidates(table.name, candidates, speakers, settings))


def _select_candidates(columns: list[SpeakerColumn], row_visits: list[str]) -> list[SpeakerColumn]:
    """Return those of `columns` that may hold the speakers and disagree, the likeliest first."""
    direct_columns = [column for column in columns if not column.is_matched_by_number]
    best_column = max(direct_columns, key=lambda column: column.match_count, default=None)
    if best_column and any(
        not get_speaker_key(id_).isdecimal() for id_ in best_column.speaker_by_id
    ):
        columns = direct_columns  # ids such as P01 do not match by chance, as numbers do
    max_match_count = max((column.match_count for column in columns), default=0)
    likely_columns = [
        column
        for column in columns
        if 2 * column.match_count > max_match_count
        and (
            column.has_id_header
            or column.is_unique(row_visits)
            or column.match_count == max_match_count
        )
    ]
    likely_columns.sort(
        key=lambda column: (-column.match_count, column.is_matched_by_number, column.name)
    )
    candidates: list[SpeakerColumn] = []
    for column in likely_columns:
        if not any(column.agrees_with(candidate) for candidate in candidates):
            candidates.append(column)
    if len(candidates) == 1 and all(column.may_be_counter for column in likely_columns):
        candidates += [
            column
            for column in columns
            if column not in likely_columns and column.is_identifier(row_visits)
        ]
    return sorted(
        candidates,
        key=lambda column: (column.counter_evidence, -column.match_count, not column.has_id_header),
    )


def _describe_candidates(
    table_name: str, candidates: list[SpeakerColumn], speakers: Collection[str], settings: Settings
) -> str:
    """Return the message that asks for the speaker column, and ends with the line to paste."""
    descriptions = [
        f" '{column.name}' has {column.match_count} of them"
        + (" by their numbers" if column.is_matched_by_number else "")
        + (
            ", but may only count the rows."
            if column.counter_evidence or column.needs_declaration
            else "."
        )
        for column in candidates
    ]
    name = next(
        (column.name for column in candidates if column.name and column.match_count), "NAME"
    )
    return (
        f"{table_name}: declare which column holds the manifest's {len(speakers)} speakers, such "
        f"as '{min(speakers)}'.{''.join(descriptions)} Put the right one in the study file:\n"
        + _format_declaration(settings, "speaker", name)
    )
