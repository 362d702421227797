"""Reading turn files in each format, and deriving the participant's speech spans from them.

A turn is written as (start in ms, end in ms, speaker).
"""

from pathlib import PurePath

import numpy as np
import pytest
import soundfile
from hypothesis import assume, given
from hypothesis import strategies as st

from helpers.turn_files import FORMATTERS, make_formatter
from voxstate.audio.preprocessing import load_recording
from voxstate.audio.source import AudioSource
from voxstate.core.errors import BadAudioError, InputError
from voxstate.data.interviews import read_interview
from voxstate.data.turn_settings import ParticipantNames, TurnSettings
from voxstate.io.reading import TableOptions
from voxstate.io.turns.reading import read_turns
from voxstate.io.turns.records import TurnQuery

INTERVIEW_TURNS = [
    (0, 2000, "I"),
    (2500, 4000, "PAR"),
    (5000, 9000, "PAR"),
    (6000, 6500, "I"),
    (10_000, 12_000, "I"),
    (13_500, 15_000, "PAR"),
]


@st.composite
def draw_turns(draw):
    steps = st.tuples(st.integers(0, 90_000), st.integers(1, 90_000), st.sampled_from(["PAR", "I"]))
    turns = []
    end = 0
    for pause, duration, speaker in draw(st.lists(steps, min_size=1, max_size=8)):
        start = end + pause
        end = start + duration
        turns.append((start, end, speaker))
    return turns


def make_names(participant):
    return ParticipantNames(TurnSettings([participant]))


def read_turn_file(path):
    return read_turns(path, TurnQuery(PurePath("a.wav"), {"par"}), TableOptions())


@pytest.mark.parametrize("file_name", FORMATTERS)
@given(draw_turns(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.booleans())
def test_read_turns_round_trips(tmp_path_factory, file_name, turns, encoding, use_crlf):
    # Without a fraction of three digits, unpadded times are decimal numbers.
    assume(file_name != "unpadded.vtt" or any(end % 1000 >= 100 for _, end, _ in turns))
    path = tmp_path_factory.mktemp("turns") / file_name
    path.write_text(FORMATTERS[file_name](turns), encoding, newline="\r\n" if use_crlf else "\n")
    parsed_turns = [
        (round(turn.start * 1000), round(turn.end * 1000), turn.speaker)
        for turn in read_turn_file(path)
    ]
    assert sorted(parsed_turns) == turns


@pytest.mark.parametrize("file_name", FORMATTERS)
@given(draw_turns(), st.data())
def test_read_turns_parses_or_names_corrupt_file(tmp_path_factory, file_name, turns, data):
    path = tmp_path_factory.mktemp("turns") / file_name
    text = FORMATTERS[file_name](turns)
    offset = data.draw(st.integers(0, len(text)))
    inserted_text = data.draw(st.text('\n\t",-.:[{x9e\x15 ', max_size=3))
    deleted_count = data.draw(st.integers(0, 30))
    path.write_text(text[:offset] + inserted_text + text[offset + deleted_count :])
    try:
        assert all(0 <= turn.start <= turn.end < np.inf for turn in read_turn_file(path))
    except InputError as error:
        assert file_name in str(error)


@pytest.mark.parametrize("file_name", FORMATTERS)
def test_read_turns_reports_location_of_negative_duration(tmp_path, file_name):
    path = tmp_path / file_name
    path.write_text(FORMATTERS[file_name]([(0, 900, "I"), (5000, 2000, "PAR")]))
    with pytest.raises(InputError, match=rf"{file_name}, (line|segment|annotation) \d+"):
        read_turn_file(path)


@pytest.fixture
def make_interview(tmp_path, speech):
    """Return a function that writes turns to a.csv, and reads them for the 20 s of a.wav."""
    audio_path = tmp_path / "a.wav"
    turn_path = tmp_path / "a.csv"
    soundfile.write(audio_path, np.tile(speech, 8)[: 16000 * 20], 16000)

    def write_and_read_interview(turns, participant="PAR", formatter=FORMATTERS["daic.csv"]):
        turn_path.write_text(formatter(turns))
        return read_interview(
            turn_path, audio_path, make_names(participant), (0, None), TableOptions()
        )

    return write_and_read_interview


def test_read_interview_keeps_participant_pauses_and_drops_overlaps(make_interview):
    interview = make_interview(INTERVIEW_TURNS)
    assert interview.spans == [(2.5, 6), (6.5, 9), (13.5, 15)]
    assert interview.measures["delay_mean_s"] == 1
    assert interview.measures["turn_mean_s"] == 4
    assert interview.measures["talk_share"] == pytest.approx(7 / 11.5)
    unitless_formatter = make_formatter(
        "speaker,begin,end\n", lambda start, end, speaker: f"{speaker},{start},{end}\n"
    )
    assert make_interview(INTERVIEW_TURNS, formatter=unitless_formatter).spans == interview.spans


def test_read_interview_rejects_unknown_participant(make_interview):
    with pytest.raises(InputError, match=r"a.csv, line 2 on: no turn is of 'Ann', only of I, PAR"):
        make_interview(INTERVIEW_TURNS, "Ann")


def test_load_recording_rejects_turn_past_end_of_audio(make_interview, tmp_path):
    interview = make_interview([*INTERVIEW_TURNS, (30_000, 31_000, "I")])
    source = AudioSource(id="a", path=str(tmp_path / "a.wav"), interview=interview)
    with pytest.raises(BadAudioError, match=r"a.csv, line 14: a turn ends at 31 s"):
        load_recording(source, 16000)


@pytest.mark.parametrize("meeting", ["dev00", "dev01", "trn03"])
def test_read_interview_matches_millisecond_masks_on_ami(corpora, meeting):
    path = corpora / "ami_dialogues" / f"{meeting}.rttm"
    masks = {}
    for fields in map(str.split, path.read_text(encoding="utf-8").splitlines()):
        start, duration = (round(1000 * float(field)) for field in fields[3:5])
        masks.setdefault(fields[7], np.zeros(60_000, bool))[start : start + duration] = True
    for participant, participant_mask in masks.items():
        other_speakers_mask = np.zeros_like(participant_mask)
        for speaker, mask in masks.items():
            if speaker != participant:
                other_speakers_mask |= mask
        interview = read_interview(
            path, path.with_suffix(".flac"), make_names(participant), (0, None), TableOptions()
        )
        span_mask = np.zeros_like(participant_mask)
        for start, end in interview.spans:
            span_mask[round(1000 * start) : round(1000 * end)] = True
        assert not (span_mask & other_speakers_mask).any()
        assert (participant_mask & ~other_speakers_mask & ~span_mask).sum() <= 200
