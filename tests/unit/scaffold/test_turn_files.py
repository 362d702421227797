"""Pairing of recordings and turn files by `voxstate init`."""

from pathlib import Path

import pytest
import yaml

from helpers.studies import read_rows
from voxstate.scaffold.study_files import create_study_files

TRANSCRIPT = "start_time\tstop_time\tspeaker\tvalue\n1\t2\tEllie\tsecret\n3\t4\tParticipant\thi\n"
PARTICIPANT_IDS = (30, 300, 301)


@pytest.fixture
def run_init(tmp_path, monkeypatch):
    """Return a function that writes files, runs init, and returns the pairs and the summary."""
    monkeypatch.chdir(tmp_path)

    def write_and_init(text_by_path):
        for name, text in text_by_path.items():
            Path("data", name).parent.mkdir(parents=True, exist_ok=True)
            Path("data", name).write_text(text)
        summary = create_study_files(Path("data"), Path())
        rows = read_rows("recordings.csv")
        return {row["path"][5:]: row.get("turns", "")[5:] for row in rows}, summary

    return write_and_init


@pytest.mark.parametrize(
    ("audio_pattern", "turn_pattern"),
    [
        ("P#.wav", "P#_TRANSCRIPT.csv"),
        ("P#_AUDIO.wav", "P#_TRANSCRIPT.csv"),
        ("#_P/#_AUDIO.wav", "#_P/#_TRANSCRIPT.csv"),
        ("audio/P#_interview.wav", "transcripts/p#.tsv"),
        ("P#/audio.wav", "P#/transcript.txt"),
        ("audio/#/a.wav", "turns/#/a.wav.csv"),
    ],
)
def test_init_pairs_turn_files(run_init, audio_pattern, turn_pattern):
    expected_pairs = {
        audio_pattern.replace("#", str(number)): turn_pattern.replace("#", str(number))
        for number in PARTICIPANT_IDS
    }
    files = dict.fromkeys(expected_pairs, "") | dict.fromkeys(expected_pairs.values(), TRANSCRIPT)
    pairs, summary = run_init(files)
    assert pairs == expected_pairs
    assert "not used" not in summary
    assert yaml.safe_load(Path("study.yaml").read_text())["turns"] == {"speaker": ["Participant"]}


def test_init_pairs_table_of_several_recordings(run_init):
    table = "file,start,end,speaker\nP1.wav,1,2,Patient\nP2.wav,3,4,Patient\n"
    pairs, _ = run_init({"P1.wav": "", "P2.wav": "", "P.wav": "", "all.csv": table})
    assert pairs == {"P1.wav": "all.csv", "P2.wav": "all.csv", "P.wav": ""}


def test_init_reports_each_unused_turn_file(run_init):
    files = dict.fromkeys(["P1.wav", "P2.wav", "P3_a.wav", "P3_b.wav"], "")
    files |= dict.fromkeys(["P1.tsv", "P3.tsv", "P9.tsv"], TRANSCRIPT)
    files |= {
        "P1.csv": "start,end\n1,2\n",
        "P2_TRANSCRIPT.csv": "start,end\n2,1\n",
        "P1.json": "{}",
    }
    pairs, summary = run_init(files)
    assert {audio: turns for audio, turns in pairs.items() if turns} == {"P1.wav": "P1.tsv"}
    assert summary.count("Turn file not used") == 4
    assert "P1.csv: P1.tsv is used for P1.wav" in summary
    assert "P2_TRANSCRIPT.csv, line 2: a turn needs numeric times" in summary
    assert "P3.tsv: its name matches 2 recordings" in summary
    assert "P9.tsv: its name matches no recording" in summary


def test_init_leaves_out_events_and_another_participants_file(run_init):
    events = "onset\tduration\ttrial_type\n1\t2\tprompt\n"
    pairs, summary = run_init(
        {"P1/P1.wav": "", "P1/P1_events.tsv": events, "P1/P2_TRANSCRIPT.csv": TRANSCRIPT}
    )
    assert pairs == {"P1/P1.wav": ""}
    assert summary.count("Turn file not used") == 2
