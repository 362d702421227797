"""The role of each label and tier in a turn file, its text, and the redaction of names."""

import json

import numpy as np
import pytest
import soundfile

from helpers.turn_files import FORMATTERS, format_tiers, parse_pasted_line
from voxstate.core.errors import InputError
from voxstate.data.interviews import read_assigned_turns
from voxstate.data.turn_settings import ParticipantNames, TurnSettings, parse_turns_option
from voxstate.io.reading import TableOptions

EXPECTED_SPANS = [(1, 5), (10, 14)]
PATIENT_TIER = [(1, 5, "secret one"), (10, 14, "secret two")]
DOCTOR_TIER = [(6, 9, "secret question")]
SPEAKER_TIER = [(1, 5, "Patient"), (6, 9, "Doctor"), (10, 14, "Patient")]


def format_cues(*texts):
    timings = ["00:01.000 --> 00:05.000", "00:06.000 --> 00:09.000", "00:10.000 --> 00:14.000"]
    return "WEBVTT\n\n" + "".join(map("{}\n{}\n\n".format, timings, texts, strict=False))


def format_labeled_pauses(marker):
    return format_tiers(
        {
            "Patient": [(0, 1, marker), *PATIENT_TIER, (5, 10, marker), (14, 30, marker)],
            "Doctor": [(0, 6, marker), *DOCTOR_TIER, (9, 30, marker)],
        }
    )


@pytest.fixture
def read_roles(tmp_path):
    """Return a function that reads a turn file's text for the 30 s of "visit 1.wav"."""
    audio_path = tmp_path / "visit 1.wav"
    soundfile.write(audio_path, np.zeros(30_000), 1000)

    def write_and_read_turns(text, turn_speaker="", **settings):
        (tmp_path / "turns").write_text(text)
        turn_settings = TurnSettings(**{"speaker": ["Patient"]} | settings)
        names = ParticipantNames(turn_settings, "P01", turn_speaker)
        return read_assigned_turns(tmp_path / "turns", audio_path, names, TableOptions())

    return write_and_read_turns


def get_spans(turns):
    return sorted((turn.start, turn.end) for turn in turns)


def assert_expected_roles(turns):
    assert get_spans(turns.participant) == EXPECTED_SPANS
    assert get_spans(turns.others) == [(6, 9)]


UNAMBIGUOUS_FILES = {
    "name_on_own_line": format_cues("Patient:\na", "Doctor:\nb", "Patient:\nc: d"),
    "character_reference": format_cues("<v P&#97;tient>a", "<v Bo>b", "<v.loud Patient><i>c</i>"),
    "pause_labels": format_labeled_pauses("<sil>"),
    "comment_tier": format_tiers(
        {"Patient": PATIENT_TIER, "Bo": DOCTOR_TIER, "comments": [(2, 3, "a"), (20, 21, "b")]}
    ),
    "dependent_tiers": format_tiers(
        {"Patient": PATIENT_TIER, "Bo": DOCTOR_TIER, "Bo - words": DOCTOR_TIER, "ORT": PATIENT_TIER}
    ),
    "speakers_as_labels": format_tiers(
        {"words": [(second, second + 1, f"w{second}") for second in range(20)], "who": SPEAKER_TIER}
    ),
    "speakers_on_two_tiers": format_tiers({"t1": SPEAKER_TIER[::2], "t2": SPEAKER_TIER[1:2]}),
    "speakers_in_text_column": "start,end,text\n1,5,Patient: a\n6,9,Bo: b\n10,14,Patient: c\n",
    "praat_table": "tmin,tier,text,tmax\n1,t,Patient,5\n6,t,Doctor,9\n10,t,Patient,14\n",
    "constant_id_column": (
        "participant,rolle,start,end\nP01,Patient,1,5\nP01,Arzt,6,9\nP01,Patient,10,14\n"
    ),
    "pause_as_speaker": "start,end,who\n1,5,Patient\n5,6,sil\n6,9,Bo\n10,14,patient \n",
    "unescaped_quotes": (
        'start\tend\ttext\tspeaker\n1\t5\t"a\tPatient\n6\t9\t"b" c\tBo\n10\t14\td"\tPatient\n'
    ),
    "line_break_in_cell": (
        'start\tend\tspeaker\ttext\n1\t5\tPatient\t"a\nb"\n6\t9\tBo\tc\n10\t14\tPatient\td\n'
    ),
    "unit_by_column": "startMs,dur (s),speaker\n1000,4.0,Patient\n6000,3,Bo\n10000,4,Patient\n",
    "unknown_recording_column": (
        "Sitzung,start,end,speaker\nvisit 1,1,5,Patient\nvisit 1,6,9,Bo\nvisit 1,10,14,Patient\n"
        "visit 2,20,25,Patient\n"
    ),
    "rttm_with_spaces": "".join(
        f"SPEAKER visit {visit} 1 {start} {end - start} <NA> <NA> {speaker} <NA> <NA>\n"
        for visit in (1, 2)
        for start, end, speaker in [(1, 5, "Patient"), (6, 9, "Bo Li"), (10, 14, "Patient")]
    ),
    "words_of_two_speakers": json.dumps(
        [
            {
                "start": 1,
                "end": 14,
                "speaker": "Patient",
                "words": [
                    {"word": "7"},
                    *({"start": a, "end": b, "speaker": name} for a, b, name in SPEAKER_TIER),
                ],
            }
        ]
    ),
}
AMBIGUOUS_FILES = {
    "unknown_pause_label": format_labeled_pauses("xx"),
    "unknown_tier": format_tiers(
        {"Patient": PATIENT_TIER, "Bo": DOCTOR_TIER, "Notiz": [(2, 3, "a")]}
    ),
    "unattributed_label": "start,end,speaker\n1,5,Patient\n6,9,unknown\n10,14,Patient\n",
    "name_inside_label": "1\t5\tPatient\n6\t9\tBo\n10\t14\tsecondpatientmic\n",
    "prefix_typo": format_cues("Patient: secret", "Bo: secret", "Patinet: secret"),
}


@pytest.mark.parametrize("kind", UNAMBIGUOUS_FILES)
def test_unambiguous_file_needs_no_declaration(read_roles, kind):
    assert_expected_roles(read_roles(UNAMBIGUOUS_FILES[kind]))


@pytest.mark.parametrize("kind", AMBIGUOUS_FILES)
def test_ambiguous_file_is_settled_by_printed_line(read_roles, kind):
    with pytest.raises(InputError) as error:
        read_roles(AMBIGUOUS_FILES[kind])
    assert "secret" not in str(error.value)
    assert_expected_roles(read_roles(AMBIGUOUS_FILES[kind], **parse_pasted_line(error.value)))


def test_layer_of_participant_tier_selects_other_tiers(read_roles):
    tiers = {
        f"{name} - {layer}": intervals
        for name, intervals in (("Ann", PATIENT_TIER), ("Bo", DOCTOR_TIER))
        for layer in ("words", "phones")
    }
    assert_expected_roles(read_roles(format_tiers(tiers), speaker=["Ann - words"]))


@pytest.mark.parametrize(
    "text", ["start\tend\ttext\n1000\t5000\tsecret\n", "1\t5\tsecret words of a long sentence\n"]
)
def test_named_speaker_requires_speaker_labels(read_roles, text):
    with pytest.raises(InputError, match="has no speaker labels") as error:
        read_roles(text)
    assert "secret" not in str(error.value)
    for settings in (parse_pasted_line(error.value), {"speaker": []}):
        assert get_spans(read_roles(text, **settings).participant) == [(1, 5)]


def test_cues_without_name_require_declaration(read_roles):
    text = format_cues("Patient: a", "the secret is: b", "Doctor: c")
    with pytest.raises(InputError, match=r"line 6: 1 turn\(s\) or cue\(s\), 3.0 s") as error:
        read_roles(text)
    turns = read_roles(text, **parse_pasted_line(error.value))
    assert [turn.text for turn in turns.participant] == ["a", "the secret is: b"]
    assert get_spans(read_roles(text, unlabeled="other").others) == [(6, 9), (10, 14)]
    assert get_spans(read_roles(text, unlabeled="ignore").others) == [(10, 14)]


def test_short_unlabeled_segment_of_diarizer_is_excluded(read_roles):
    turns = read_roles("start,end,speaker\n1,20,spk_1\n21,21.5,\n", speaker=["spk_1"])
    assert get_spans(turns.others) == [(21, 21.5)]


def test_turn_speaker_accepts_several_labels(read_roles):
    text = "start,end,speaker\n1,5,Renee\n6,9,Bo\n10,14,Renée\n"
    with pytest.raises(InputError, match=r"write `Renee\|Renée` in `turn_speaker`"):
        read_roles(text, turn_speaker="Renee")
    assert_expected_roles(read_roles(text, turn_speaker="Renee|Renée"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,start,end,speaker\nb,1,5,Patient\nb,6,9,Bo\nc,1,5,Patient\n", "none of 'visit 1'"),
        ("n,start,end,speaker\nb,1,5,Patient\nc,2,6,Patient\n", "several recordings"),
        ('start,end,speaker,text\n1,5,Bo,"secret\n6,9,Patient,secret"\n', "unmatched quote"),
        (format_cues("Patient: a", "Bo: b\n\nsecret"), "line 9: expected a cue"),
    ],
)
def test_inconsistent_file_is_rejected(read_roles, text, message):
    with pytest.raises(InputError, match=message) as error:
        read_roles(text)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("file_name", "expected_text"),
    [
        ("daic.csv", "um, it's fine"),
        ("a.cha", "well yes ."),
        ("teams.vtt", "a: b"),
        ("a.srt", "hi there"),
        ("aws.json", "hi."),
        ("a.eaf", "hi"),
        ("short.TextGrid", 'say "2" [3]\nagain'),
    ],
)
def test_turn_keeps_its_text(read_roles, file_name, expected_text):
    (turn,) = read_roles(
        FORMATTERS[file_name]([(0, 900, "Bo"), (1000, 5000, "Patient")])
    ).participant
    assert turn.text == expected_text


def test_redacted_settings_keep_roles_and_ask_for_names(read_roles):
    settings = TurnSettings(["Patient", "Renée Roy", "P300"], ["Bo"], ["Renée notes"])
    stored = settings.redact_names()
    assert not any(name in str(stored) for name in ("Ren", "Bo", "300"))
    assert_expected_roles(read_roles(format_tiers({"who": SPEAKER_TIER}), **stored))
    with pytest.raises(InputError, match="does not store"):
        read_roles(format_cues("Patient: a", "Doctor: b", "Renée Roy: c"), **stored)
    with pytest.raises(InputError, match="has no speaker labels"):
        read_roles("start,end\n1,5\n", **TurnSettings(["Renée"]).redact_names())


def test_parse_turns_option_accepts_printed_line():
    assert parse_turns_option("turns: {speaker: A}") == parse_turns_option("{speaker: A}")
    with pytest.raises(InputError, match="must be a mapping"):
        parse_turns_option("{A")


def format_speaker_field(file_format, field_name, participant, other):
    rows = [(1, 5, participant), (6, 9, other), (10, 14, participant), (14, 14, other)]
    header = ["start", "end", field_name]
    if file_format == "json":
        return json.dumps([dict(zip(header, row, strict=True)) for row in rows])
    return "".join("{},{},{}\n".format(*row) for row in [header, *rows])


@pytest.mark.parametrize(
    ("text", "participant"),
    [
        *(
            (format_speaker_field(file_format, field_name, participant, other), participant)
            for file_format in ("csv", "json")
            for field_name, participant, other in [
                ("label", "SPEAKER_01", "SPEAKER_00"),
                ("label", "B", "A"),
                ("role", "user", "assistant"),
                ("name", "Ann", "Bo"),
                ("text", "Patient: a", "Doctor: b"),
            ]
        ),
        (format_cues("[Patient] a", "[Doctor] b", "[Patient]\nc"), "Patient"),
        (format_cues("(Ann) a", "(Bo) b", "(Ann) c"), "Ann"),
    ],
)
def test_speaker_labels_require_declared_participant(read_roles, text, participant):
    with pytest.raises(InputError, match="Name the participant"):
        read_roles(text, speaker=[])
    turns = read_roles(text, speaker=[participant.partition(":")[0]])
    assert get_spans(turns.participant) == EXPECTED_SPANS


@pytest.mark.parametrize(
    "text",
    [
        format_cues("[sighs] a", "b", "[sighs] c"),
        "start,end,label\n1,5,a\n6,9,i\n10,14,a\n",
        '[{"id":0,"start":1,"end":5},{"id":1,"start":6,"end":9},{"id":2,"start":10,"end":14}]',
    ],
)
def test_annotations_are_not_speaker_labels(read_roles, text):
    assert len(read_roles(text, speaker=[]).participant) == 3
