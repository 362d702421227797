"""Ambiguous input gives an error with a line of YAML, and that setting resolves the error."""

import numpy as np
import pytest
import yaml

from voxstate.data.speaker_ids import find_similar_speaker_ids
from voxstate.io.missing_values import find_suspected_codes

HEADER = ["path", "speaker", "score"]


def make_manifest_rows(speakers, labels=None, **columns):
    labels = labels or range(len(speakers))
    rows = zip(speakers, labels, *columns.values(), strict=True)
    return [[*HEADER, *columns], *([f"{index}.wav", *row] for index, row in enumerate(rows))]


def parse_suggested_settings(study):
    """Return the YAML lines in the only error of `study`, parsed."""
    (error,) = study.manifest.errors
    return [
        yaml.safe_load(line) for line in error.splitlines() if line.split(":")[0].isidentifier()
    ]


@pytest.mark.parametrize(
    ("regular_values", "candidates", "is_suspected"),
    [
        (range(40, 85), [999], True),
        (range(46), [99], True),
        (range(5, 71), [99, 99], True),
        ([0, 1], [-1], True),
        ([0, 1, 2], [9], True),
        (range(20), [-9, -8], True),
        (np.linspace(-3, 3, 20), [-999], True),
        (range(96), [99], False),
        (range(40, 71), [77, 88], False),
        (range(9), [9], False),
        ([-3, -2, 0, 1, 2], [-1], False),
        ([1], [-1], False),
        (range(700, 1100, 7), [999], False),
    ],
)
def test_find_suspected_codes_flags_outlying_codes(regular_values, candidates, is_suspected):
    codes = find_suspected_codes(np.array([*regular_values, *candidates, np.nan], float))
    assert codes == (sorted(set(candidates)) if is_suspected else [])


def test_missing_values_setting_resolves_codes_in_labels_and_confounds(load_study):
    rows = make_manifest_rows(range(12), [-1, *[0, 1] * 5, "refused"], age=[999, *range(50, 61)])
    manifest = load_study(rows, confounds=["age"]).manifest
    assert manifest.suspected_codes == {"score": [-1], "age": [999]}
    assert len(manifest.errors) == 3

    study = load_study(confounds=["age"], missing_values={"Score": [-1, "Refused"], "age": [999]})
    assert not study.manifest.errors
    assert study.labels.classes == ["0", "1"]
    assert len(study.labels.values) == 10
    assert max(study.confounds["age"].values()) == 60

    study = load_study(confounds=["age"], missing_values={"score": ["refused"], "*": []})
    assert not study.manifest.errors
    assert not study.labels.classes
    assert max(study.confounds["age"].values()) == 999


@pytest.mark.parametrize(
    "id_formats",
    [
        ["P{}_BL", "P{}_3m", "P{}_FU"],
        ["BL_P{}", "3m_P{}"],
        ["v1-S{:02}", "v2-S{:02}"],
        ["{:03}a", "{:03}b"],
        ["P{}", "P{} (again)"],
        ["2{:02}_1", "2{:02}_2"],
        ["sub-{0}_2021-03-{0:02}", "sub-{0}_2022-04-{0:02}"],
    ],
)
def test_similar_speaker_ids_require_person_pattern(load_study, id_formats):
    speakers = [id_format.format(number) for number in range(1, 13) for id_format in id_formats]
    merge_setting, distinct_setting = parse_suggested_settings(
        load_study(make_manifest_rows(speakers))
    )
    for setting, expected_count in ((merge_setting, 12), (distinct_setting, len(speakers))):
        study = load_study(**setting)
        assert not study.manifest.errors
        assert len({segment.speaker for segment in study.recordings}) == expected_count


@pytest.mark.parametrize(
    "speakers",
    [
        [f"{group}_{number:02}" for group in ("HC", "PD") for number in range(12)],
        [f"{number:02}_{group}" for group in ("control", "ALS") for number in range(12)],
        [f"{site}_{100 * site + number}" for site in range(1, 9) for number in range(5)],
        [f"s{number}" for number in range(200)],
        ["John Smith", "John Doe", "Ann Lee", "Bo Lee", "Al Ng", "Di Fox"],
    ],
)
def test_find_similar_speaker_ids_ignores_distinct_people(speakers):
    assert not find_similar_speaker_ids(speakers).groups


@pytest.mark.parametrize(
    "id_formats", [["pre_{}", "post_{}"], ["M{:02}", "F{:02}"], ["P{}", "P-0{}"]]
)
def test_speaker_ids_with_same_number_share_folds(load_study, id_formats):
    speakers = [id_format.format(number) for number in range(12) for id_format in id_formats]
    study = load_study(make_manifest_rows(speakers))
    assert not study.manifest.errors
    assert "same fold" in study.manifest.notes[0]
    for fold in study.folds:
        train_numbers = {segment.row_index // 2 for segment in fold.train}
        test_numbers = {segment.row_index // 2 for segment in fold.test}
        assert not train_numbers & test_numbers


@pytest.mark.parametrize(
    ("prefixes", "is_accepted"),
    [
        (("pre_", "post_"), False),
        (("HC_", "PD_"), True),
        (("train_", "test_"), True),
        (("M", "F"), True),
    ],
)
def test_same_number_in_two_splits_is_rejected_for_ambiguous_prefix(
    load_study, prefixes, is_accepted
):
    speakers = [f"{prefix}{number:02}" for prefix in prefixes for number in range(8)]
    study = load_study(make_manifest_rows(speakers, split=["train"] * 8 + ["test"] * 8))
    assert (not study.manifest.errors) == is_accepted


def test_shared_file_requires_several_speakers_per_file(load_study):
    rows = [["a.wav", start, start + 1, start] for start in range(12)]
    study = load_study([["path", "start", "end", "score"], *rows], one_recording_per_speaker=True)
    (setting,) = parse_suggested_settings(study)
    assert not load_study(one_recording_per_speaker=True, **setting).manifest.errors


def test_channel_column_overrides_channel_setting(load_study):
    rows = make_manifest_rows(range(8), channel=["2", "left", "R", "", "", "", "", ""])
    segments = load_study(rows, channel=3).manifest.recordings
    assert [segment.channel for segment in segments[:4]] == [2, 1, 2, 3]


def test_non_numeric_channel_column_must_be_confound(load_study):
    rows = make_manifest_rows(range(8), channel=["phone", "studio"] * 4)
    assert "the channel is 'phone'" in load_study(rows).manifest.errors[0]
    assert not load_study(confounds=["channel"]).manifest.errors


@pytest.mark.parametrize(
    ("classes", "declared_positive", "expected_positive"),
    [
        (["AD", "CN"], None, "AD"),
        (["0", "1"], None, "1"),
        (["MSA", "PD"], None, None),
        (["1", "2"], None, None),
        (["MSA", "PD"], "msa", "MSA"),
        (["No", "Yes"], False, "No"),
    ],
)
def test_positive_class_is_inferred_or_declared(
    load_study, classes, declared_positive, expected_positive
):
    study = load_study(make_manifest_rows(range(12), classes * 6), positive=declared_positive)
    assert (study.labels.classes[1] if study.labels.has_positive else None) == expected_positive
    has_note = any("`positive: " in note for note in study.manifest.notes)
    assert has_note == (expected_positive is None)
