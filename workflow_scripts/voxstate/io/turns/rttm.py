"""Parser for RTTM: `SPEAKER FILE_ID CHANNEL START DURATION <NA> <NA> NAME <NA> <NA>`."""

import re

from voxstate.core.errors import InputError
from voxstate.io.turns.records import Turn, TurnQuery, iter_lines
from voxstate.io.turns.time_units import TimeColumn, convert_to_seconds

_FIELD_COUNT = 8  # up to the speaker's name
# Anchored on the placeholders, as tools write file ids and names that contain spaces.
_LINE_PATTERN = re.compile(
    r"SPEAKER (.{1,500}?) \S+ (-?\d\S*) (-?\d\S*) <NA> <NA> (.+?)(?: (?:<NA>|\d\.\d+)){0,2}"
)


def parse_rttm(file_name: str, text: str, query: TurnQuery) -> list[Turn]:
    """Return the turns in `text` of the recording of `query`."""
    records = []
    for location, line in iter_lines(text):
        fields = line.split()
        if fields[:1] != ["SPEAKER"]:
            continue
        if len(fields) < _FIELD_COUNT:
            raise InputError(
                f"{file_name}, {location}: an RTTM line needs its speaker in the eighth field, "
                f"got {len(fields)} fields"
            )
        match = _LINE_PATTERN.fullmatch(" ".join(fields))
        values = match.groups() if match else (fields[1], fields[3], fields[4], fields[7])
        records.append((*values, location))
    file_ids = {file_id for file_id, *_ in records}
    if len(file_ids) > 1 and not (file_ids := query.match_recording(file_ids)):
        raise query.build_recording_error(file_name)
    records = [record for record in records if record[0] in file_ids]
    columns = [TimeColumn([record[index] for record in records]) for index in (1, 2)]
    starts, durations = convert_to_seconds(columns, query.audio_seconds)
    return [
        Turn(start, start + duration, None if speaker == "<NA>" else speaker, location)
        for start, duration, (*_, speaker, location) in zip(starts, durations, records, strict=True)
    ]
