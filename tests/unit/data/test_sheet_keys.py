"""A participant sheet does not join on a row counter without a declaration."""

import pytest
import yaml

from voxstate.core.errors import InputError

NUMBERS = range(1, 21)


@pytest.fixture
def load_scores(load_study, tmp_path):
    """Return a function that joins a sheet, whose row n has the score n, to speakers 1 to 20."""

    def write_and_join_sheet(header, cell_format, **settings):
        sheet_path = tmp_path / "sheet.csv"
        lines = [f"{number},{cell_format.format(21 - number)},{number}" for number in NUMBERS]
        sheet_path.write_text("\n".join([f"{header},other,score", *lines]))
        rows = [["path", "speaker"], *([f"{number}.wav", number] for number in NUMBERS)]
        manifest = load_study(rows, participants=[str(sheet_path)], **settings).manifest
        if manifest.errors:
            raise InputError(manifest.errors[0])
        return [int(segment.cells["score"]) for segment in manifest.recordings]

    return write_and_join_sheet


@pytest.mark.parametrize(
    ("header", "cell_format", "expected_scores"),
    [
        ("No", "2021-{:02}", NUMBERS[::-1]),
        ("id", "S1-{:02}", NUMBERS[::-1]),
        ("No", "2021.{:02}.a", NUMBERS),
        ("Lfd", "text", NUMBERS),
    ],
)
def test_row_counter_requires_declaration(load_scores, header, cell_format, expected_scores):
    with pytest.raises(InputError, match="may only count the rows") as error:
        load_scores(header, cell_format)
    setting = yaml.safe_load(str(error.value).splitlines()[-1])
    assert load_scores(header, cell_format, **setting) == list(expected_scores)


@pytest.mark.parametrize("header", ["id", "PID", "Patient No", "code"])
def test_consecutive_ids_join_under_id_header(load_scores, header):
    assert load_scores(header, "2021-03-{:02}") == list(NUMBERS)
