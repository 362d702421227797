"""Invariants 4 and 5 for turn files: equivalent spellings agree, and a printed line suffices."""

import random

import numpy as np
import pytest
import soundfile

from helpers.turn_files import FORMATTERS, format_timestamp, parse_pasted_line
from voxstate.config.loading import load_settings
from voxstate.data.manifest import read_manifest

AUDIO_SECONDS = 60
SPEAKER_PAIRS = [("Patient", "Doctor"), ("SPEAKER_01", "SPEAKER_00"), ("Renée Roy", "Dr. Okoye")]
# Header suffix -> function from milliseconds to a cell.
TIME_FORMATS = {
    "": lambda ms: str(ms / 1000),
    " (s)": lambda ms: f"{ms / 1000:.3f}",
    "_ms": str,
    " - msec": str,
    " - ss.msec": lambda ms: str(ms / 1000),
    " [min]": lambda ms: repr(ms / 60000),
    " ": format_timestamp,
}


@pytest.fixture
def read_recording(tmp_path):
    """Return a function from a turn file's text and the setting `turns` to a parsed manifest."""
    soundfile.write(tmp_path / "a.wav", np.zeros(1000 * AUDIO_SECONDS), 1000)
    (tmp_path / "m.csv").write_text("path,speaker,turns\na.wav,s1,turns\n")
    settings, _ = load_settings({"manifest": str(tmp_path / "m.csv"), "target": ""})

    def write_and_read_manifest(text, turn_settings):
        (tmp_path / "turns").write_text(text)
        turns = settings.turns.model_validate(settings.turns.model_dump() | turn_settings)
        return read_manifest(settings.model_copy(update={"turns": turns}))

    return write_and_read_manifest


def generate_turns(rng, participant, interviewer):
    """Return alternating, disjoint turns, so that the participant's are the expected spans."""
    turns = []
    end = 123
    for speaker in [interviewer, participant] * rng.randint(3, 6):
        start = end + rng.randint(0, 900) if turns else end
        end = start + rng.randint(500, 4000)
        turns.append((start, end, speaker))
    return turns


def get_spans(turns, participant):
    return [(start / 1000, end / 1000) for start, end, speaker in turns if speaker == participant]


def format_random_table(turns, rng):
    """Write `turns` with random column names, units, order and rows of another recording."""
    start_unit, end_unit = rng.choices(list(TIME_FORMATS), k=2)
    end_name = rng.choice(["end", "Stop Time", "duration"])
    header = [
        rng.choice(["start", "Begin Time", "onset"]) + start_unit,
        end_name + end_unit,
        rng.choice(["speaker", "speaker_label", "Role", "Sprecher"]),
        "file",
        "text",
    ]
    rows = [
        [
            TIME_FORMATS[start_unit](start),
            TIME_FORMATS[end_unit](end - start if end_name == "duration" else end),
            speaker,
            file_name,
            "some words",
        ]
        for file_name, file_turns in (("audio/a.wav", turns), ("audio/b.wav", turns[1:3]))
        for start, end, speaker in file_turns
    ]
    order = rng.sample(range(len(header)), len(header))
    delimiter = rng.choice(",;\t")
    rng.shuffle(rows)
    return "".join(delimiter.join(row[index] for index in order) + "\n" for row in [header, *rows])


@pytest.mark.parametrize("seed", range(12))
def test_every_format_and_order_gives_equal_spans(read_recording, seed):
    rng = random.Random(seed)
    participant, interviewer = SPEAKER_PAIRS[seed % len(SPEAKER_PAIRS)]
    turns = generate_turns(rng, participant, interviewer)
    texts = [format_turns(rng.sample(turns, len(turns))) for format_turns in FORMATTERS.values()]
    texts += [format_random_table(turns, rng) for _ in range(10)]
    measures = []
    for text in texts:
        manifest = read_recording(text, {"speaker": participant})
        assert not manifest.errors, text
        assert manifest.recordings[0].interview.spans == get_spans(turns, participant), text
        measures.append(manifest.recordings[0].interview.measures)
    assert all(other == measures[0] for other in measures)


@pytest.mark.parametrize("file_name", FORMATTERS)
@pytest.mark.parametrize("fault", ["typo", "annotation", "unnamed"])
def test_pasted_line_settles_the_question(read_recording, file_name, fault):
    rng = random.Random(f"{file_name} {fault}")
    turns = generate_turns(rng, "Patient", "Doctor")
    expected_spans = get_spans(turns, "Patient")
    start, end, _ = turns[3]
    if fault == "typo":
        turns[3] = (start, end, rng.choice(["Patient.", "Pateint", "Pt", "Patient 2", "Subject"]))
    elif fault == "annotation":
        turns.append((start + 100, end - 100, rng.choice(["Bemerkung", "SPEECH", "creak's"])))
    text = FORMATTERS[file_name](turns)
    (error,) = read_recording(text, {} if fault == "unnamed" else {"speaker": "Patient"}).errors
    manifest = read_recording(text, parse_pasted_line(error))
    assert not manifest.errors
    assert manifest.recordings[0].interview.spans == expected_spans
