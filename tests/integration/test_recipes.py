"""The recipes of docs/recipes.md on synthetic voices. test_deployment.py runs "A cluster"."""

import re
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
import soundfile

from helpers.audio_files import synthesize_vowel
from helpers.studies import find_code_blocks, read_recipe, read_rows, run_script, write_rows
from voxstate.synthetic import RATE, Voice, synthesize_utterance

pytestmark = pytest.mark.slow

SEVERITY_BY_SPEAKER = {f"P{number:02}": number * 0.382 % 1 for number in range(1, 21)}


@pytest.fixture
def voices(rng):
    return {
        speaker: Voice.from_rng(rng, severity) for speaker, severity in SEVERITY_BY_SPEAKER.items()
    }


def write_wav(path, samples):
    """Write `samples` to `path`, creating its directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE)


def write_participant_sheet(directory, header, rows):
    """Write `header` and `rows` to clinic.xlsx in `directory`."""
    workbook = openpyxl.Workbook()
    for row in [header, *rows]:
        workbook.active.append(row)
    workbook.save(directory / "clinic.xlsx")


def run_recipe(title, directory):
    """Execute the code blocks of the recipe `title` in `directory`.

    A YAML block is written to the file that its first line names. A CSV block must be the start
    of the generated manifest. Other blocks are shell scripts.
    """
    for language, text in find_code_blocks(read_recipe(title)):
        if language == "yaml":
            (directory / re.match(r"# (\S+)", text)[1]).write_text(text)
        elif language == "csv":
            assert (directory / "recordings.csv").read_text("utf-8-sig").startswith(text)
        else:
            run_script(text, directory)


def read_metric(output_directory, metric, **filters):
    """Return the first `metric` of `default` in `output_directory` that matches `filters`."""
    rows = read_rows(output_directory / "metrics.csv")
    filters |= {"system": "default", "metric": metric}
    return float(next(row["value"] for row in rows if filters.items() <= row.items()))


def test_vowel_recipe(tmp_path, rng):
    def synthesize_noisy_vowel(severity):
        samples = synthesize_vowel(rng, 1.5)
        return samples + rng.normal(0, samples.std() * (0.02 + 0.2 * severity), len(samples))

    rows = []
    for speaker, severity in SEVERITY_BY_SPEAKER.items():
        for take in (1, 2):
            path = tmp_path / f"vowels/{speaker}_take{take}.wav"
            write_wav(path, synthesize_noisy_vowel(severity))
        diagnosis = "PD" if severity > 0.5 else "HC"
        rows.append([speaker, diagnosis, 50 + int(speaker[1:]), "f" if speaker < "P10" else "m"])
    write_wav(tmp_path / "new.wav", synthesize_noisy_vowel(0.9))
    write_participant_sheet(tmp_path, ["id", "diagnosis", "age", "sex"], rows)
    run_recipe("Vowels and a participant sheet", tmp_path)
    assert read_metric(tmp_path / "results", "auc") > 0.8
    assert all(row["hnr_db"] for row in read_rows(tmp_path / "results/measures.csv"))
    assert [row["prediction"] for row in read_rows(tmp_path / "scores.csv")] == ["PD"]


def test_task_recipe(tmp_path, rng, voices):
    syllable_counts = {"reading": 8, "vowel": 3}
    for speaker, voice in voices.items():
        for task, syllable_count in syllable_counts.items():
            if (speaker, task) != ("P05", "vowel"):  # one missing task
                samples = synthesize_utterance(voice, syllable_count, rng)
                write_wav(tmp_path / f"tasks/{speaker}/{task}.wav", samples)
    rows = [[speaker, round(60 * severity)] for speaker, severity in SEVERITY_BY_SPEAKER.items()]
    write_participant_sheet(tmp_path, ["id", "updrs"], rows)
    new_rows = [
        {"path": f"tasks/P01/{task}.wav", "speaker": "N", "task": task} for task in syllable_counts
    ]
    write_rows(tmp_path / "new.csv", new_rows)
    run_recipe("Several tasks", tmp_path)
    task_rows = read_rows(tmp_path / "results/tasks.csv")
    assert {row["task"] for row in task_rows} == {"reading", "vowel"}
    reading_row, vowel_row = read_rows(tmp_path / "scores.csv")
    assert float(reading_row["prediction"]) == float(vowel_row["prediction"])


def test_interview_recipe(tmp_path, rng, voices):
    interviewer_voice = Voice.from_rng(rng, 0)
    for speaker, participant_voice in voices.items():
        turns = []
        rttm_lines = []
        exchange = [("Interviewer", interviewer_voice), ("Participant", participant_voice)]
        for role, voice in exchange * 2:
            start = sum(map(len, turns)) / RATE
            turns.append(synthesize_utterance(voice, 4, rng))
            duration = len(turns[-1]) / RATE
            rttm_lines.append(f"SPEAKER {speaker} 1 {start} {duration} <NA> <NA> {role} <NA>")
        write_wav(tmp_path / f"interviews/{speaker}.wav", np.concatenate(turns))
        (tmp_path / f"interviews/{speaker}.rttm").write_text("\n".join(rttm_lines))
    rows = [[speaker, round(24 * severity)] for speaker, severity in SEVERITY_BY_SPEAKER.items()]
    write_participant_sheet(tmp_path, ["id", "phq"], rows)
    new_row = {"path": "interviews/P01.wav", "turns": "interviews/P01.rttm"}
    write_rows(tmp_path / "new.csv", [new_row])
    run_recipe("Interviews", tmp_path)
    assert "no turns" not in read_rows(tmp_path / "scores.csv")[0]["note"]
    assert read_metric(tmp_path / "results", "pearson") > 0.6
    talk_shares = [float(row["talk_share"]) for row in read_rows(tmp_path / "results/check.csv")]
    assert 0.4 < min(talk_shares) < max(talk_shares) < 0.7


def test_visit_recipe(tmp_path, rng, voices):
    rows = []
    for speaker, voice in voices.items():
        for visit in ("week0", "week12"):
            severity = rng.random()
            samples = synthesize_utterance(replace(voice, severity=severity), 8, rng)
            write_wav(tmp_path / f"visits/{speaker}/{visit}/reading.wav", samples)
            rows.append([speaker, visit, round(60 * severity)])
    write_participant_sheet(tmp_path, ["id", "visit", "updrs"], rows)
    run_recipe("Visits", tmp_path)
    change_rows = read_rows(tmp_path / "results/changes.csv")
    assert any((row["against"], row["verdict"]) == ("no change", "better") for row in change_rows)


def test_second_site_recipe(tmp_path, rng, voices):
    rows = []
    for index, (speaker, voice) in enumerate(voices.items()):
        file_name = f"{speaker}.wav"
        write_wav(tmp_path / file_name, synthesize_utterance(voice, 8, rng))
        updrs = round(60 * voice.severity)
        site = "A" if index < 12 else "B"
        rows.append({"path": file_name, "speaker": speaker, "updrs": updrs, "site": site})
    write_rows(tmp_path / "first.csv", rows[:12])
    write_rows(tmp_path / "second.csv", rows[12:])
    write_rows(tmp_path / "both.csv", rows)
    run_recipe("A second site", tmp_path)
    pearson = read_metric(tmp_path / "second_results", "pearson", split="external", n_speakers="8")
    assert pearson > 0.6
    assert {row["group"] for row in read_rows(tmp_path / "both_results/groups.csv")} == {"a", "b"}


def test_feature_table_recipe(tmp_path, rng):
    rows = [
        {"patient": speaker, "updrs": round(60 * severity), "age": 50 + int(speaker[1:])}
        | {measure: severity + rng.normal(0, 0.2) for measure in ("jitter", "shimmer", "hnr")}
        for speaker, severity in [*SEVERITY_BY_SPEAKER.items()] * 5
    ]
    write_rows(tmp_path / "features.csv", rows)
    write_rows(tmp_path / "new_features.csv", rows[:2])
    run_recipe("A feature table", tmp_path)
    mild_row, severe_row = read_rows(tmp_path / "scores.csv")
    assert float(mild_row["prediction"]) < float(severe_row["prediction"])
