"""Invariants 4 and 5 for tables: spellings do not matter, and a printed line settles a question."""

import datetime
import random
import re
import uuid

import pytest
import yaml

from helpers.studies import write_rows
from voxstate.config.loading import load_settings
from voxstate.core.errors import InputError
from voxstate.data.study import read_study

SPEAKER_COUNT = 16
FIRST_DATE = datetime.date(2021, 1, 13)
# In each family, every function spells the same id or visit.
ID_FAMILIES = [
    [str, "{:03}".format, "{}.0".format, "sub-{:02}".format],
    ["P{}".format, "p{:02}".format, "sub-P{:03}".format],
    [
        lambda number: str(make_uuid(number)),
        lambda number: f"sub-{make_uuid(number)}",
        lambda number: f"sub-{make_uuid(number).hex}",
        lambda number: f"{{{str(make_uuid(number)).upper()}}}",
    ],
]
VISIT_FAMILIES = [
    [str, "{}.0".format, "{:02}".format],
    [
        *(text.format for text in ("week{}", "W{:02}", "{} wk", "Week {}", "ses-week{}", "wk-{}")),
        lambda weeks: f"day {7 * weeks}",
        "{}_weeks_arm_1".format,
    ],
    [text.format for text in ("M{}", "{}m", "month_{}", "{} months follow-up", "{}mo")],
    [
        lambda weeks, text=text: (FIRST_DATE + datetime.timedelta(weeks=weeks)).strftime(text)
        for text in (
            *("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y-%m-%d 00:00:00", "ses-%Y%m%d", "%d.%m.%Y"),
            *("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y 12:00 AM", "%d-%b-%y", "%B %d, %Y", "%d%b%Y"),
        )
    ],
]


def make_uuid(number):
    return uuid.UUID(int=random.Random(number).getrandbits(128), version=4)


def write_shuffled(path, rows, rng):
    """Write `rows` to `path` with the rows and columns in an order drawn from `rng`."""
    columns = rng.sample(list(rows[0]), len(rows[0]))
    write_rows(path, [{name: row[name] for name in columns} for row in rng.sample(rows, len(rows))])
    return str(path)


def load(config):
    settings, _ = load_settings({"target": "y", **config})
    study = read_study(settings)
    if study.manifest.errors:
        raise InputError("\n".join(study.manifest.errors))
    return study


def load_with_pasted_lines(config):
    """Return the study of `config` once each printed line is pasted, and the count of lines."""
    for question_count in range(4):
        try:
            return load(config), question_count
        except InputError as error:
            config = config | yaml.safe_load(str(error).splitlines()[-1])
    pytest.fail(f"The pasted lines settle nothing: {config}")


@pytest.mark.parametrize("seed", range(60))
def test_spellings_and_order_give_equal_labels_and_times(tmp_path, seed):
    rng = random.Random(seed)
    id_family = ID_FAMILIES[seed % 3]
    visit_family = VISIT_FAMILIES[seed % 4]
    times = [0, *sorted(rng.sample(range(1, 60), 3))]
    labels = {
        (number, time): round(rng.uniform(0, 50), 2)
        for number in range(1, SPEAKER_COUNT + 1)
        for time in times
    }
    spell_id, spell_sheet_id = rng.sample(id_family, 2)
    spell_visit, spell_sheet_visit = rng.sample(visit_family, 2)
    manifest_rows = [
        {"id": f"{number}:{time}", "speaker": spell_id(number), "visit": spell_visit(time)}
        for number, time in labels
    ]
    id_header = rng.choice(["speaker", "participant_id", "Code", "Nummer"])
    sheet_rows = [
        {id_header: spell_sheet_id(number), "session": spell_sheet_visit(time), "y": label}
        for (number, time), label in labels.items()
    ]
    study = load(
        {
            "manifest": write_shuffled(tmp_path / "m.csv", manifest_rows, rng),
            "participants": write_shuffled(tmp_path / "sheet.csv", sheet_rows, rng),
        }
    )
    assert study.labels.values == {f"{number}:{time}": y for (number, time), y in labels.items()}
    assert study.visit_timeline.has_distances
    parsed_times = [study.visit_timeline.times[spell_visit(time)] for time in times]
    span = parsed_times[-1] - parsed_times[0]
    assert span > 0
    assert [(time - parsed_times[0]) / span for time in parsed_times] == pytest.approx(
        [time / times[-1] for time in times]
    )


@pytest.mark.parametrize("seed", range(48))
def test_competing_id_columns_ask_and_pasted_line_joins(tmp_path, seed):
    rng = random.Random(seed)
    numbers = rng.sample(range(1, SPEAKER_COUNT + 1), SPEAKER_COUNT)
    labels = {number: round(rng.uniform(0, 50), 2) for number in numbers}
    spell_id = rng.choice([str, "PD{:02}".format, "sub-{}".format])
    sheet_paths = []
    for sheet_index, id_header in enumerate(["participant", "study_no"][: 1 + seed % 2]):
        counter_header = rng.choice(["No.", "id", "", "#", "record_id"])
        first_number = rng.choice([0, 1, 4])
        sheet_rows = [
            {counter_header: index, id_header: spell_id(number), "y": labels[number]}
            for index, number in enumerate(numbers, first_number)
        ]
        sheet_paths.append(write_shuffled(tmp_path / f"sheet{sheet_index}.csv", sheet_rows, rng))
    manifest_rows = [{"speaker": number, "f": 0} for number in numbers]
    manifest_path = write_shuffled(tmp_path / "m.csv", manifest_rows, rng)
    study, question_count = load_with_pasted_lines(
        {"manifest": manifest_path, "participants": sheet_paths}
    )
    assert question_count == len(sheet_paths)
    assert {
        int(segment.speaker): study.labels.values[segment.id] for segment in study.recordings
    } == labels


def write_visits(path, visits):
    rows = [
        {"speaker": f"P{number}", "visit": visit, "y": number + index / 7}
        for number in range(SPEAKER_COUNT)
        for index, visit in enumerate(visits)
    ]
    return write_shuffled(path, rows, random.Random(0))


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%d.%m.%y", "%d-%m-%y"])
def test_ambiguous_dates_ask_and_pasted_line_orders_them(tmp_path, date_format):
    dates = [datetime.date(2021, 1, 9), datetime.date(2021, 2, 3), datetime.date(2021, 11, 1)]
    visits = [date.strftime(date_format) for date in dates]
    config = {"manifest": write_visits(tmp_path / "m.csv", visits)}
    study, question_count = load_with_pasted_lines(config)
    times = [study.visit_timeline.times[visit] for visit in visits]
    assert question_count == 1
    assert [time - times[0] for time in times] == [(date - dates[0]).days for date in dates]


@pytest.mark.parametrize(
    "visits", [["on", "off", "1:30"], ["V1", "V2", "V10"], ["ses-01", "ses-02", "ses-03"]]
)
def test_unknown_visit_times_are_noted_and_pasted_line_declares_them(tmp_path, visits):
    config = {"manifest": write_visits(tmp_path / "m.csv", visits)}
    study = load(config)
    assert not study.visit_timeline.supports_elapsed_time
    (line,) = re.findall("`(visit_times.*)`", "\n".join(study.manifest.notes))
    declared_study = load(config | yaml.safe_load(line))
    assert declared_study.visit_timeline.supports_elapsed_time
    assert not declared_study.manifest.notes
    with pytest.raises(InputError, match="visit_times has no time for"):
        load(config | {"visit_times": {visits[0]: 0}})
