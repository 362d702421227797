"""Derive variants of speechocean762 that resemble the papers' corpora.

    python examples/speechocean762/derive.py corpora/speechocean762/manifest.csv VARIANT

writes scratch/VARIANT/manifest.csv, and any new audio beside it. VARIANT is one of:

noisy   babble noise of four training speakers added to each test recording, at an SNR of 15 dB
joined  each speaker's sentences as one file with their mean score; 50 training speakers
cross   adults as train and dev, children as test, as two corpora
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

from voxstate.audio.reading import read_audio
from voxstate.io.writing import encode_csv

SAMPLE_RATE = 16000
BABBLE_SNR_DB = 15
BABBLE_VOICE_COUNT = 4
TRAIN_SPEAKER_COUNT = 50
MIN_ADULT_AGE = 18

type CsvRow = dict[str, str]


def read_samples(row: CsvRow) -> np.ndarray:
    """Return the audio of manifest `row` at SAMPLE_RATE."""
    return read_audio(Path(row["path"]), SAMPLE_RATE).samples


def add_babble_noise(rows: list[CsvRow], output_directory: Path) -> list[CsvRow]:
    """Write noisy audio for the test `rows` to `output_directory`, and return the updated rows."""
    rng = np.random.default_rng(0)
    train_rows = [row for row in rows if row["split"] == "train"]
    voices = [read_samples(train_rows[index]) for index in rng.permutation(len(train_rows))[:200]]
    for row in rows:
        if row["split"] != "test":
            continue
        speech = read_samples(row)
        babble = np.zeros(len(speech))
        for index in rng.integers(len(voices), size=BABBLE_VOICE_COUNT):
            voice = np.roll(voices[index], rng.integers(len(voices[index])))
            babble += np.resize(voice / voice.std(), len(speech))
        mixture = speech + babble * speech.std() / babble.std() * 10 ** (-BABBLE_SNR_DB / 20)
        mixture /= max(abs(mixture).max(), 1)
        row["path"] = f"{row['id']}.wav"
        soundfile.write(output_directory / row["path"], mixture, SAMPLE_RATE)
    return rows


def concatenate_by_speaker(rows: list[CsvRow], output_directory: Path) -> list[CsvRow]:
    """Write one file per speaker of `rows` to `output_directory`, and return their rows."""
    rows_by_speaker = defaultdict(list)
    for row in rows:
        rows_by_speaker[row["speaker"]].append(row)
    train_speakers = sorted(
        speaker for speaker in rows_by_speaker if rows_by_speaker[speaker][0]["split"] == "train"
    )
    stride = max(len(train_speakers) // TRAIN_SPEAKER_COUNT, 1)
    excluded_speakers = set(train_speakers) - set(train_speakers[::stride])
    output_rows = []
    for speaker, speaker_rows in rows_by_speaker.items():
        if speaker in excluded_speakers:
            continue
        file_name = f"{speaker}.wav"
        samples = np.concatenate([read_samples(row) for row in speaker_rows])
        soundfile.write(output_directory / file_name, samples, SAMPLE_RATE)
        mean_score = np.mean([float(row["prosodic"]) for row in speaker_rows])
        output_rows.append(
            speaker_rows[0] | {"id": speaker, "path": file_name, "prosodic": f"{mean_score:.2f}"}
        )
    return output_rows


def split_by_age(rows: list[CsvRow]) -> list[CsvRow]:
    """Return `rows` with adults in train and dev, children in test, and a column `corpus`."""
    for row in rows:
        if int(row["age"]) >= MIN_ADULT_AGE:
            row["corpus"] = "adults"
            row["split"] = "dev" if row["split"] == "dev" else "train"
        else:
            row["corpus"] = "children"
            row["split"] = "test"
    return rows


def derive_corpus(manifest_path: Path, variant: str, output_directory: Path) -> None:
    """Write `variant` of the corpus in `manifest_path` to `output_directory`."""
    with manifest_path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row["path"] = str(manifest_path.parent.absolute() / row["path"])
    output_directory.mkdir(parents=True, exist_ok=True)
    match variant:
        case "noisy":
            rows = add_babble_noise(rows, output_directory)
        case "joined":
            rows = concatenate_by_speaker(rows, output_directory)
        case "cross":
            rows = split_by_age(rows)
        case _:
            sys.exit(f"VARIANT must be noisy, joined or cross, got '{variant}'.")
    cells = [list(row.values()) for row in rows]
    (output_directory / "manifest.csv").write_bytes(encode_csv(list(rows[0]), cells))


if __name__ == "__main__":
    derive_corpus(Path(sys.argv[1]), sys.argv[2], Path("scratch", sys.argv[2]))
