import os
from pathlib import Path

import pytest
import yaml

from helpers.audio_files import write_audio
from helpers.studies import read_rows
from voxstate.audio.discovery import find_audio_files
from voxstate.core.errors import InputError
from voxstate.scaffold.study_files import create_study_files


def test_create_study_files_rejects_non_utf8_name_before_writing(tmp_path):
    (tmp_path / os.fsdecode(b"M\xfcller.wav")).touch()
    with pytest.raises(InputError, match=r"not UTF-8.*M\\xfcller"):
        create_study_files(tmp_path, tmp_path)
    assert len(list(tmp_path.iterdir())) == 1


def test_create_study_files_reads_kaldi_directory_and_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("=a.wav").touch()
    Path("data/wav.scp").write_text("u1 =a.wav\n")
    Path("data/utt2spk").write_text("u1 ann\n")
    assert "from utt2spk" in create_study_files(Path("data"), Path())
    assert read_rows("recordings.csv") == [
        {"id": "u1", "path": "./=a.wav", "speaker": "ann", "label": ""}
    ]

    Path("recordings.csv").unlink()
    Path("study.yaml").write_text("user content")
    with pytest.raises(InputError, match="nothing was written"):
        create_study_files(Path("data"), Path())
    assert Path("study.yaml").read_text() == "user content"
    assert not Path("recordings.csv").exists()


def test_find_audio_files_follows_directory_symlinks_once(tmp_path):
    for relative_path in ("audio/local/a.wav", "audio/local/._a.wav", "external/b.WAV"):
        (tmp_path / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / relative_path).touch()
    (tmp_path / "audio/linked").symlink_to(tmp_path / "external")
    (tmp_path / "audio/local/loop").symlink_to(tmp_path / "audio")
    files, _ = find_audio_files(tmp_path / "audio")
    assert [file.name for file in files] == ["b.WAV", "a.wav"]


def test_create_study_files_detects_confounds_by_whole_word(tmp_path, speech):
    for speaker in range(8):
        write_audio(tmp_path / f"P{speaker}.wav", speech, 16000)
    rows = "".join(f"P{speaker},{speaker},60,f,2\n" for speaker in range(8))
    (tmp_path / "clinic.csv").write_text(f"id,phq,Age (years),Sex,stage\n{rows}")
    summary = create_study_files(tmp_path, tmp_path, [str(tmp_path / "clinic.csv")])
    assert "Confounds: Age (years), Sex." in summary
    study = yaml.safe_load((tmp_path / "study.yaml").read_text())
    assert study["target"] == "phq"
    assert study["confounds"] == ["Age (years)", "Sex"]
