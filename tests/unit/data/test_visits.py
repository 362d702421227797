"""The order and distances that visit names give."""

import pytest

from voxstate.data.sheet_keys import match_visits
from voxstate.data.visits import build_timeline, parse_visits

MONTH = 365.25 / 12


@pytest.mark.parametrize(
    "days_by_name",
    [
        {"week6": 42, "month3": 3 * MONTH, "year1": 365.25},
        {"Baseline": 0, "2wk": 14, "1.5m": 1.5 * MONTH, "M6": 6 * MONTH},
        {"day -7": -7, "0": 0, "12h": 0.5},
        {"baseline": 0, "1wk post-op": 7, "3m follow-up": 3 * MONTH},
        {"01042021": 0, "15042021": 14, "1052021": 30},
        {"202111": 0, "202112": 30, "202201": 61},
        {"112021": 0, "122021": 30, "012022": 61},
        {"120000": 120000, "240000": 240000, "101010": 101010},
        {"Dec 2020": 0, "1st January 2021": 31, "2021-01-02T06:00": 32.25, "3 Sept 2021": 276},
    ],
)
def test_timeline_has_distances_of_durations_and_dates(days_by_name):
    timeline = build_timeline(days_by_name)
    offsets = [timeline.times[name] - days for name, days in days_by_name.items()]
    assert timeline.has_distances
    assert offsets == pytest.approx([offsets[0]] * len(offsets))


@pytest.mark.parametrize(
    "names",
    [
        ["visit1", "visit2", "visit10"],
        ["pre", "mid", "post", "follow-up"],
        ["screening", "baseline", "week 4", "3m", "final"],
        ["baseline", "fu1", "fu2"],
        ["study day 1", "study day 2", "study day 10"],
        ["1 month after surgery", "3 month after surgery", "12 month after surgery"],
    ],
)
def test_timeline_has_only_order_of_ordinals_and_phases(names):
    timeline = build_timeline(reversed(names))
    assert sorted(names, key=timeline.times.__getitem__) == names
    assert timeline.has_order and not timeline.supports_elapsed_time


@pytest.mark.parametrize(
    "names",
    [
        ["home", "clinic", "phone"],
        ["pre", "post", "week4"],
        ["V1", "V2", "month6"],
        ["day-7", "day0", "day7"],
        ["30m", "1h", "2h"],
        ["5m", "15m", "60min"],
        ["day1", "day1 post", "day2"],
        ["1 months prior", "3 months prior", "6 months prior"],
        ["preop 1m", "preop 3m", "preop 6m"],
        ["preop day 1", "preop day 3", "preop day 6"],
        ["2 weeks to surgery", "4 weeks to surgery", "6 weeks to surgery"],
        ["210430", "211231", "220101"],
        ["3m before", "6m before", "baseline"],
        ["03/04/2021", "04/03/2021", "05/05/2021"],
    ],
)
def test_timeline_has_no_order_for_ambiguous_names(names):
    timeline = build_timeline(names)
    assert len(timeline.times) == 3
    assert not timeline.supports_changes


def test_parse_visits_distinguishes_qualifiers_of_one_duration():
    keys = parse_visits(["1wk", "1wk post", "1wk post-op", "1wk follow-up", "FU day 7"])
    assert len(set(keys.values())) == 4
    assert keys["1wk follow-up"] == keys["FU day 7"]


@pytest.mark.parametrize(
    ("sheet_visits", "visits", "expected_matches"),
    [
        (["3m follow-up"], ["M3"], {"3m follow-up": "M3"}),
        (["D1", "D1 post"], ["day1", "day1 post"], {"D1": "day1", "D1 post": "day1 post"}),
        (["1wk", "1wk follow-up"], ["week1"], {"1wk": "week1"}),
        (["1wk post-op"], ["1wk follow-up"], {}),
        (["day1 post"], ["day1"], {}),
    ],
)
def test_match_visits_respects_qualifiers(sheet_visits, visits, expected_matches):
    assert match_visits(sheet_visits, visits, None) == expected_matches


def test_manifest_unifies_spellings_of_one_visit(load_study):
    visits = ["1", "1.0", "1", "02", "2", "2"]
    rows = [[f"P{number}", visit, number] for number in range(8) for visit in visits]
    study = load_study([["speaker", "visit", "score"], *rows])
    assert [segment.visit for segment in study.manifest.recordings] == list("111222") * 8
