"""Synthetic corpora in the layouts of clinical ones, from `voxstate init` to new scores."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import soundfile
import yaml

from helpers.studies import (
    TINY_SETTINGS,
    VOXSTATE,
    Study,
    assert_predictions_close,
    read_rows,
    run_command,
    write_rows,
)
from helpers.turn_files import parse_pasted_line
from voxstate import InputError, load_model
from voxstate.synthetic import RATE, Voice, synthesize_utterance

pytestmark = pytest.mark.slow

FAST_SETTINGS = {name: TINY_SETTINGS[name] for name in ("ubm", "ivector", "units", "evaluation")}


def init_study(directory, *arguments, **settings):
    run_command(VOXSTATE, "init", *arguments, cwd=directory)
    generated_settings = yaml.safe_load((directory / "study.yaml").read_text())
    return Study(directory, **generated_settings | FAST_SETTINGS | settings)


def write_wav(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE)


def run_predict(study, manifest, model="models/default"):
    model_directory = study.output_directory / model
    output = run_command(VOXSTATE, "predict", model_directory, manifest, cwd=study.directory)
    return list(csv.DictReader(io.StringIO(output)))


def write_interview(stem, answers, interviewer, rng, question_syllables=4):
    """Write the audio and the transcript of an interview in the format of DAIC-WOZ."""
    segments = []
    lines = ["start_time\tstop_time\tspeaker\tvalue"]
    for answer in answers:
        question = synthesize_utterance(interviewer, question_syllables, rng)
        turns = (("Ellie", question, 0.5), ("Participant", answer, rng.random()))
        for speaker, samples, pause_seconds in turns:
            start = sum(map(len, segments)) / RATE
            lines += [f"{start:.3f}\t{start + len(samples) / RATE:.3f}\t{speaker}\twords", ""]
            segments += [samples, rng.normal(0, 1.5e-4, round(pause_seconds * RATE))]
    write_wav(Path(f"{stem}_AUDIO.wav"), np.concatenate(segments))
    Path(f"{stem}_TRANSCRIPT.csv").write_text("\n".join(lines))


def test_daic_woz_scores_only_participant_turns(tmp_path, rng):
    rows_by_split = {"train": [], "dev": []}
    interviewer = Voice.from_rng(rng, 0)
    for participant in range(300, 320):
        severity = participant * 0.382 % 1
        voice = Voice.from_rng(rng, severity)
        answers = [synthesize_utterance(voice, syllables, rng) for syllables in (1, 6, 2, 5)]
        write_interview(tmp_path / f"daic/{participant}_P/{participant}", answers, interviewer, rng)
        score = round(24 * severity)
        rows_by_split["train" if participant % 3 else "dev"].append(
            {
                "Participant_ID": participant,
                "PHQ8_Binary": int(score > 9),
                "PHQ8_Score": score,
                "Gender": participant % 2,
                "PHQ8_Sleep": score // 8,
            }
        )
    for split, rows in rows_by_split.items():
        write_rows(tmp_path / f"{split}_split_Depression_AVEC2017.csv", rows)
    transcript = tmp_path / "daic/301_P/301_TRANSCRIPT.csv"
    transcript.write_text(transcript.read_text().replace("Participant", "Ann Zyx"))
    sheets = sorted(path.name for path in tmp_path.glob("*.csv"))
    study = init_study(tmp_path, "daic", *sheets, turns={"speaker": ["Participant", "Ann Zyx"]})
    study.run()
    output_files = [path for path in study.output_directory.rglob("*") if path.is_file()]
    assert [path for path in output_files if b"Ann Zyx" in path.read_bytes()] == []
    prediction_rows = study.read_table("predictions/default.csv")
    labels = {str(row["Participant_ID"]): row["PHQ8_Score"] for row in rows_by_split["dev"]}
    assert {row["speaker"]: float(row["label"]) for row in prediction_rows} == labels
    assert study.read_metric("default", "pearson", "dev") > 0.7
    assert all(0.3 < float(row["talk_share"]) < 0.7 for row in study.read_table("check.csv"))

    # The same answers, with different interviewers and question lengths.
    write_interview(tmp_path / "a", answers, interviewer, rng, question_syllables=2)
    write_interview(tmp_path / "b", answers, Voice.from_rng(rng, 1), rng, question_syllables=14)
    new_rows = [{"path": f"{stem}_AUDIO.wav", "turns": f"{stem}_TRANSCRIPT.csv"} for stem in "ab"]
    write_rows(tmp_path / "new.csv", new_rows)
    first, second = (float(row["prediction"]) for row in run_predict(study, "new.csv"))
    assert abs(first - second) < 0.1 * np.std(list(study.read_predictions().values()))

    transcript = tmp_path / "a_TRANSCRIPT.csv"
    transcript.write_text(transcript.read_text().replace("Participant", "Ann Zyx"))
    model = load_model(study.output_directory / "models/default")
    with pytest.raises(InputError, match="--turns") as error:
        model.predict(tmp_path / "new.csv")
    scores = model.predict(tmp_path / "new.csv", turns=parse_pasted_line(error.value))
    assert scores[0].prediction == pytest.approx(first, abs=0.01)


@pytest.fixture(scope="module")
def gita_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("gita")
    rng = np.random.default_rng(0)
    workbook = openpyxl.Workbook()
    workbook.active.append(["RECODING ORIGINAL NAME", "UPDRS", "SEX", "AGE"])
    for number in range(1, 15):
        for group, name in (("pd", f"AVPEPUDEA{number:04}"), ("hc", f"AVPEPUDEAC{number:04}")):
            severity = 0.3 + 0.05 * number if group == "pd" else 0.1
            voice = Voice.from_rng(rng, severity)
            updrs = 90 * severity if group == "pd" else None
            workbook.active.append([name, updrs, "MF"[number % 2], 50 + number])
            for task, syllables in (("DDK analysis", 5), ("monologue", 12), ("read text", 8)):
                if (task, number) != ("monologue", 3):
                    path = directory / f"PC-GITA/{task}/{group}/{name}_{task.split()[0]}.wav"
                    write_wav(path, synthesize_utterance(voice, syllables, rng))
    workbook.save(directory / "PCGITA_metadata.xlsx")
    study = init_study(directory, "PC-GITA", "PCGITA_metadata.xlsx", target=["UPDRS", "group"])
    study.run()
    return study


def test_pc_gita_with_two_targets(gita_study):
    assert {row["target"] for row in gita_study.read_table("targets.csv")} == {"UPDRS", "group"}
    # The targets share one shard of originals and one of augmentations.
    assert len(gita_study.find_artifacts("analysis")) == 2
    assert len(gita_study.find_artifacts("acoustic")) == 2
    visits = gita_study.read_table("group/predictions/by_visit/default.csv")
    assert len(visits) == 28
    assert np.mean([visit["label"] == visit["prediction"] for visit in visits]) > 0.8
    updrs_rows = gita_study.read_table("UPDRS/predictions/default.csv")
    assert len({(row["speaker"], row["prediction"]) for row in updrs_rows}) == 28
    task_rows = gita_study.read_table("UPDRS/tasks.csv", against="all tasks")
    assert {row["task"] for row in task_rows} == {"ddk analysis", "monologue", "read text"}


def test_visit_with_missing_tasks_has_wider_interval(gita_study):
    rows = [row for row in gita_study.rows if row["speaker"] == "AVPEPUDEA0007"]
    write_rows(gita_study.directory / "complete.csv", rows)
    write_rows(gita_study.directory / "partial.csv", rows[:1])
    complete = run_predict(gita_study, "complete.csv", "UPDRS/models/default")[0]
    partial = run_predict(gita_study, "partial.csv", "UPDRS/models/default")[0]
    assert "the visit lacks monologue, read text" in partial["note"]
    assert "lacks" not in complete["note"]
    complete_width = float(complete["high"]) - float(complete["low"])
    assert float(partial["high"]) - float(partial["low"]) > complete_width


@pytest.fixture(scope="module")
def bids_study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bids")
    rng = np.random.default_rng(0)
    participant_lines = ["participant_id\tage\tsite"]
    score_lines = ["participant_id\tsession_id\tscore"]
    for number in range(18):
        voice = Voice.from_rng(rng, 0)
        subject = f"sub-{number:02}"
        age = "n/a" if number == 4 else 50 + number
        site = ["Leeds", "York", "Hull"][number % 3]
        participant_lines.append(f"{subject}\t{age}\t{site}")
        for session in ("ses-1", "ses-2"):
            session_voice = replace(voice, severity=rng.random())
            score_lines.append(f"{subject}\t{session}\t{100 * session_voice.severity:.1f}")
            audio_directory = directory / "bids" / subject / session / "audio"
            for task in ("rainbow", "story"):
                path = audio_directory / f"{subject}_{session}_task-{task}.wav"
                write_wav(path, synthesize_utterance(session_voice, 7, rng))
                path.with_suffix(".json").write_text('{"SamplingFrequency": 16000}')
    (directory / "bids/participants.tsv").write_text("\n".join(participant_lines))
    (directory / "bids/phenotype").mkdir()
    (directory / "bids/phenotype/scale.tsv").write_text("\n".join(score_lines))
    study = init_study(directory, "bids", evaluation={"folds": "site", "resamples": 200})
    study.run()
    return study


def test_bids_with_two_sessions_and_leave_one_site_out(bids_study):
    visits = bids_study.read_table("predictions/by_visit/default.csv")
    score_lines = (bids_study.directory / "bids/phenotype/scale.tsv").read_text().splitlines()[1:]
    visit_lines = [f"{row['speaker']}\t{row['visit']}\t{float(row['label']):.1f}" for row in visits]
    assert visit_lines == score_lines
    sites = {row["group"] for row in bids_study.read_table("groups.csv", column="site")}
    assert sites == {"leeds", "york", "hull"}
    (change,) = bids_study.read_table(
        "changes.csv", predictor="voice", against="", metric="pearson"
    )
    pairs = np.array([[float(row["label"]), float(row["prediction"])] for row in visits])
    expected = np.corrcoef((pairs[1::2] - pairs[::2]).T)[0, 1]
    assert float(change["value"]) == pytest.approx(expected, abs=1e-3)
    assert expected > 0.7


def test_predict_and_evaluate_match_workflow_on_visits(bids_study, tmp_path):
    study = bids_study.copy_to(tmp_path / "study")
    train_rows = [row | {"split": "train"} for row in study.rows if row["speaker"] < "sub-12"]
    new_rows = [row for row in study.rows if row["speaker"] >= "sub-12"]
    first_row = study.rows[0]
    new_rows.pop()  # a visit without its last task
    write_rows(study.directory / "new.csv", new_rows)
    study.rows = train_rows + [row | {"split": "test"} for row in new_rows]
    # The test labels are hidden during the run, or the saved model would be trained on them.
    labels_path = study.directory / "bids/phenotype/scale.tsv"
    labels = labels_path.read_text()
    labels_path.write_text(labels[: labels.index("sub-12")])
    study.run("models", "predictions", evaluation=TINY_SETTINGS["evaluation"])
    labels_path.write_text(labels)
    expected = study.read_predictions(split="test")
    predicted = {row["id"]: float(row["prediction"]) for row in run_predict(study, "new.csv")}
    assert_predictions_close(dict(sorted(predicted.items())), dict(sorted(expected.items())), 1e-2)

    cohort_settings = study.settings | {"manifest": "new.csv", "out": "cohort"}
    (study.directory / "cohort.yaml").write_text(yaml.safe_dump(cohort_settings))
    run_command(VOXSTATE, "evaluate", "results/models/default", "cohort.yaml", cwd=study.directory)
    rows = read_rows(study.directory / "cohort/predictions/default.csv")
    assert_predictions_close({row["id"]: float(row["prediction"]) for row in rows}, expected, 1e-2)
    assert "Nothing in it was refitted" in (study.directory / "cohort/report.html").read_text()
    for row, score in zip(rows, run_predict(study, "new.csv"), strict=True):
        assert float(row["high"]) == pytest.approx(float(score["high"]), abs=1e-2)

    write_rows(study.directory / "new.csv", [*new_rows, first_row])
    arguments = ("evaluate", "results/models/default", "cohort.yaml")
    output = run_command(VOXSTATE, *arguments, cwd=study.directory, ok=False)
    assert "1 of the cohort's 24 labelled recordings are the model's own training data" in output


def test_shared_speakers_require_declaration_and_are_reported(tmp_path, rng):
    rows = [
        {
            "speaker": f"p{index % 12}",
            "split": "train" if index < 24 else "test",
            "y": label,
            "f": label + rng.random(),
        }
        for index, label in enumerate(rng.normal(size=48))
    ]
    write_rows(tmp_path / "rows.csv", rows)
    study = Study(tmp_path, manifest="rows.csv", target="y", features={"columns": ["f"]})
    assert "evaluation.shared_speakers" in study.run("check", ok=False)
    output = study.run("report", evaluation={"shared_speakers": True, "resamples": 200})
    assert "not for new people" in output
    assert "not for new people" in (study.output_directory / "report.html").read_text()
