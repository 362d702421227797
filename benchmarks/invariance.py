"""Measure how far other sounds and joining move a score, and how many recordings are refused.

python benchmarks/invariance.py CORPORA [shifts | refusals]
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile

import voxstate
from harness import CsvRow, read_manifest, run_study, write_rows
from voxstate.audio.framing import RATE, compute_level_db, estimate_noise_floor
from voxstate.audio.quality import analyze_recording
from voxstate.audio.reading import Audio, read_audio

SCRATCH_DIRECTORY = Path("scratch", "invariance")
MAX_SHIFT = 0.15  # mean absolute shift, in s.d. of the scores
MAX_REFUSED_FRACTION = 0.01

# Takes one speaker's sentences, and returns a variant of the first.
type Perturbation = Callable[[list[np.ndarray], np.random.Generator], np.ndarray]


def read_row_audio(row: CsvRow) -> Audio:
    """Return the audio of the manifest's `row`."""
    end = float(row["end"]) if "end" in row else None
    return read_audio(Path(row["path"]), RATE, float(row.get("start", 0)), end)


def synthesize_room_tone(
    speech: np.ndarray, seconds: float, rng: np.random.Generator
) -> np.ndarray:
    """Return about `seconds` of low-pass noise at the noise floor of `speech`."""
    sample_count = round(seconds * rng.uniform(0.9, 1.1) * RATE)
    noise = scipy.signal.lfilter([1], [1, -0.9], rng.normal(size=sample_count))
    return noise / noise.std() * 10 ** (estimate_noise_floor(compute_level_db(speech)) / 20)


def add_room_tone(sentences: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Add a second of room tone on each side."""
    before, after = (synthesize_room_tone(sentences[0], 1, rng) for _ in range(2))
    return np.concatenate([before, sentences[0], after])


def prepend_cough(sentences: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Prepend a decaying burst of noise, 6 dB above the speech."""
    times = np.arange(round(0.35 * RATE)) / RATE
    cough = scipy.signal.lfilter([1], [1, -0.8], rng.normal(size=len(times))) * np.exp(-times / 0.1)
    cough *= 2 * sentences[0].std() / cough.std()
    return np.concatenate([cough, synthesize_room_tone(sentences[0], 0.4, rng), sentences[0]])


def append_knock(sentences: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Append a damped resonance, 30 dB above the speech."""
    times = np.arange(RATE // 5) / RATE
    knock = np.sin(2 * np.pi * rng.uniform(100, 600) * times) * np.exp(-times / 0.03)
    knock *= 10 ** (30 / 20) * sentences[0].std() / knock.std()
    return np.concatenate([sentences[0], synthesize_room_tone(sentences[0], 0.4, rng), knock])


def join_sentences(sentences: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Join the first two sentences directly."""
    return np.concatenate(sentences[:2])


def join_with_pause(sentences: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Join the first two sentences with 0.6 s of room tone."""
    pause = synthesize_room_tone(sentences[0], 0.6, rng)
    return np.concatenate([sentences[0], pause, sentences[1]])


PERTURBATIONS: dict[str, Perturbation] = {
    "room tone": add_room_tone,
    "cough": prepend_cough,
    "knock": append_knock,
}
# These are compared with the mean score of the two sentences.
JOININGS: dict[str, Perturbation] = {
    "joined": join_sentences,
    "joined with a pause": join_with_pause,
}


def measure_shifts(corpora_directory: Path) -> bool:
    """Fit `default` on half of pvqd's speakers, and print the shifts of the others' scores.

    Return whether each is at most MAX_SHIFT.
    """
    rows = read_manifest(corpora_directory / "pvqd/by_task.csv")
    rows = [row for row in rows if not row["task"].startswith("vowel")]
    speaker_rows = read_manifest(corpora_directory / "pvqd/manifest.csv")
    test_speakers = [row["speaker"] for row in speaker_rows if row["half"] == "score"]
    columns = ("id", "path", "speaker", "start", "end", "severity")
    train_rows = [row for row in rows if row["speaker"] not in test_speakers]
    write_rows(
        SCRATCH_DIRECTORY / "sentences.csv",
        [{column: row[column] for column in columns} for row in train_rows],
    )
    run_study(SCRATCH_DIRECTORY, {"manifest": "sentences.csv", "target": "severity"})
    scorer = voxstate.load_model(SCRATCH_DIRECTORY / "results/models/default")

    rng = np.random.default_rng(0)
    sentence_sets = []
    for speaker in test_speakers:
        sentences = [read_row_audio(row).samples for row in rows if row["speaker"] == speaker]
        if len(sentences) > 1:
            sentence_sets.append([sentences[index] for index in rng.permutation(len(sentences))])

    def score_recordings(recordings: list[np.ndarray]) -> np.ndarray:
        paths = [SCRATCH_DIRECTORY / f"{index}.wav" for index in range(len(recordings))]
        for path, samples in zip(paths, recordings, strict=True):
            soundfile.write(path, samples, RATE, "FLOAT")
        return np.array([score.prediction for score in scorer.predict(paths)], float)

    original_scores = score_recordings([sentences[0] for sentences in sentence_sets])
    second_scores = score_recordings([sentences[1] for sentences in sentence_sets])
    mean_shifts = []
    for name, perturb in (PERTURBATIONS | JOININGS).items():
        scores = score_recordings([perturb(sentences, rng) for sentences in sentence_sets])
        expected = (original_scores + second_scores) / 2 if name in JOININGS else original_scores
        shifts = abs(scores - expected) / np.nanstd(original_scores)
        mean_shifts.append(np.nanmean(shifts))
        print(f"{name}: {mean_shifts[-1]:.3f} s.d.; {np.isnan(shifts).sum()} unscored")
    return bool(max(mean_shifts) <= MAX_SHIFT)


def measure_refusals(corpora_directory: Path) -> bool:
    """Print the recordings without speech in each manifest. Return whether they are few enough."""
    fractions = []
    for manifest_path in sorted(corpora_directory.glob("*/*.csv")):
        if not manifest_path.with_name("audio").is_dir():
            continue
        rows = read_manifest(manifest_path)
        refused_ids = [
            row.get("id", row["path"])
            for row in rows
            if not analyze_recording(read_row_audio(row), RATE).has_speech
        ]
        fractions.append(len(refused_ids) / len(rows))
        name = manifest_path.relative_to(corpora_directory)
        print(f"{name}: {len(refused_ids)} of {len(rows)} refused", *refused_ids, flush=True)
    return max(fractions) <= MAX_REFUSED_FRACTION


if __name__ == "__main__":
    measures = {"shifts": measure_shifts, "refusals": measure_refusals}
    results = [measures[name](Path(sys.argv[1]).absolute()) for name in sys.argv[2:] or measures]
    sys.exit(0 if all(results) else 1)
