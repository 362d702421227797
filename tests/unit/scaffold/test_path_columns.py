import itertools
from pathlib import PurePath

import pytest

from voxstate.scaffold.path_columns import infer_columns_from_paths

GROUPS = ["HC", "PD"]
TASKS = ["vowel", "pataka", "read", "monologue", "PAN_VINO", "words", "story"]


@pytest.mark.parametrize(
    ("path_format", "expected_speaker"),
    [
        ("p{speaker}/{take}.wav", "p0"),
        ("{group}/p{speaker}/{take}.wav", "p0"),
        ("{group}/p{speaker}_{take}.wav", "p0"),
        ("{group}_{speaker}_{take}.wav", "HC_0"),
        ("{group}/{speaker}{take}.wav", "0"),
        ("{group}/take{take}{speaker}.wav", ""),
    ],
)
def test_infer_columns_distinguishes_speakers_from_classes(path_format, expected_speaker):
    files = [
        PurePath(path_format.format(speaker=speaker, take=take, group=GROUPS[speaker % 2]))
        for speaker in range(8)
        for take in "ab"
    ]
    inferred = infer_columns_from_paths(files)
    assert inferred.columns["speaker"][:2] == [expected_speaker, expected_speaker]
    expected_prefix = "8 guessed" if expected_speaker else "not guessed"
    assert inferred.speaker_explanation.startswith(expected_prefix)


@pytest.mark.parametrize(
    ("path_format", "expected_value_counts"),
    [
        ("{task}/{group}/AVPEPUDEA{control_mark}00{speaker}{take}.wav", {"task": 7, "group": 2}),
        ("{group}_{task}_00{speaker}.wav", {"task": 7, "group": 2}),
        ("{group}/0{number_in_group}_{task}.wav", {"task": 7, "group": 2}),
        ("{task}/p{speaker}/{take}.wav", {"task": 7}),
        (
            "sub-{speaker}/ses-{visit}/audio/sub-{speaker}_ses-{visit}_task-{take}.wav",
            {"task": 2, "visit": 2},
        ),
        ("p{speaker}/visit{visit}/{task}.wav", {"task": 7, "visit": 2}),
        ("2{speaker}_{visit}_Northwind_audio.wav", {"visit": 2}),
    ],
)
def test_infer_columns_handles_published_corpus_layouts(path_format, expected_value_counts):
    speaker_by_file = {}
    for speaker, task, take, visit in itertools.product(range(10, 26), TASKS, "ab", (1, 2)):
        group = GROUPS[speaker % 2]
        path = path_format.format(
            speaker=speaker,
            number_in_group=speaker // 2,
            group=group,
            control_mark="C" if group == "HC" else "",
            task=task,
            take=take,
            visit=visit,
        )
        speaker_by_file[PurePath(path)] = speaker
    columns = infer_columns_from_paths(list(speaker_by_file)).columns
    inferred_speakers = columns.pop("speaker")
    assert len(set(inferred_speakers)) == 16
    assert len(set(zip(inferred_speakers, speaker_by_file.values(), strict=True))) == 16
    assert {name: len(set(column)) for name, column in columns.items()} == expected_value_counts
