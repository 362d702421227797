"""The study files and scripts in examples/."""

import json
import sys

import pytest
import yaml

from helpers.browser import open_report
from helpers.studies import REPOSITORY_ROOT, Study, read_rows, run_command
from voxstate.config.loading import get_systems_to_run, load_settings

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"


@pytest.mark.parametrize(
    "path", sorted(EXAMPLES_DIRECTORY.rglob("*.yaml")), ids=lambda path: path.stem
)
def test_example_settings_are_valid(path):
    assert "mean" in get_systems_to_run(*load_settings(yaml.safe_load(path.read_bytes())))


def test_convert_writes_manifest_for_published_speechocean(tmp_path):
    scores_by_id = {}
    for split, speaker_numbers in (("train", range(1, 6)), ("test", [9])):
        (tmp_path / split).mkdir()
        for speaker_number in speaker_numbers:
            speaker = f"{speaker_number:04}"
            recording_id = f"0{speaker}1"
            audio_path = f"WAVE/SPEAKER{speaker}/{recording_id}.WAV"
            scores_by_id[recording_id] = {"prosodic": speaker_number}
            (tmp_path / audio_path).parent.mkdir(parents=True)
            (tmp_path / audio_path).touch()
            line_by_file_name = {
                "wav.scp": f"{recording_id}\t{audio_path}",
                "utt2spk": f"{recording_id} {speaker}",
                "spk2age": f"{speaker}\t7",
                "spk2gender": f"{speaker}\tf",
            }
            for file_name, line in line_by_file_name.items():
                with (tmp_path / split / file_name).open("a") as file:
                    print(line, file=file)
    (tmp_path / "resource").mkdir()
    (tmp_path / "resource/scores.json").write_text(json.dumps(scores_by_id))

    run_command(sys.executable, EXAMPLES_DIRECTORY / "speechocean762/convert.py", ".", cwd=tmp_path)
    rows = read_rows(tmp_path / "manifest.csv")
    assert [row["split"] for row in rows] == ["train", "train", "dev", "train", "train", "test"]
    assert ",".join(rows[-1].values()) == "000091,WAVE/SPEAKER0009/000091.WAV,0009,test,9,7,f"


def run_example(name, corpora, directory, **settings):
    """Run example `name` on `corpora` in `directory`, and return its report's first screen."""
    study = Study(directory)
    study.settings = yaml.safe_load((EXAMPLES_DIRECTORY / f"{name}.yaml").read_bytes())
    (directory / "corpora").symlink_to(corpora)
    study.run("report", out="results", evaluation={"repeats": 1}, **settings)
    return open_report(study.output_directory / "report.html")[0]


@pytest.mark.slow
def test_uams_report_identifies_age_confound(corpora, tmp_path):
    first_screen = run_example("uams_parkinson", corpora, tmp_path)
    assert "age alone reaches AUC 0.8" in first_screen
    assert "The voice does not clearly add to age and sex" in first_screen


@pytest.mark.slow
def test_uci_report_finds_no_effect_on_unseen_speakers(corpora, tmp_path):
    first_screen = run_example("uci_telemonitoring", corpora, tmp_path)
    assert "There is no clear sign that the voice predicts" in first_screen


@pytest.mark.slow
def test_italian_pvs_report_identifies_background_confound(corpora, tmp_path):
    # Augmentation would double the audio, and the background is measured on the originals.
    first_screen = run_example("italian_pvs", corpora, tmp_path, copies={"each": 0})
    assert "The silence in the recordings explains the result" in first_screen
    assert "The voice adds to the recording conditions" not in first_screen
