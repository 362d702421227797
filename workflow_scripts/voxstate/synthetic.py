"""A synthetic corpus for the demo and the tests. It only shows that the workflow runs.

Each voice has its own pitch, vocal tract and spectral tilt. Severity adds jitter, shimmer and
breath noise, flattens the intonation, and lengthens the pauses.

    python -m voxstate.synthetic DIRECTORY
"""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy
import soundfile

RATE = 16000
VOWEL_FORMANTS = np.array(
    [[730, 1090, 2440], [270, 2290, 3010], [300, 870, 2240], [530, 1840, 2480]]
)
SPLIT_CYCLE = ("train", "test", "train", "dev", "train", "test")


@dataclass(frozen=True)
class Voice:
    """The parameters of a source-filter model of one speaker."""

    pitch: float  # Hz
    formants: np.ndarray  # (5,) scale factors for three vowel formants, then two formants in Hz
    tilt: float  # the pole of the glottal low-pass filter
    severity: float  # from 0 to 1

    @classmethod
    def from_rng(cls, rng: np.random.Generator, severity: float) -> Voice:
        """Return a voice with `severity`, whose other parameters are drawn from `rng`."""
        formant_scales = rng.uniform(0.85, 1.2) * rng.uniform(0.92, 1.08, 3)
        formants = np.append(formant_scales, rng.uniform([3500, 4800], [4600, 7000]))
        pitch = rng.uniform(90, 240)
        tilt = rng.uniform(0.8, 0.97)
        return cls(pitch, formants, tilt, severity)


def _synthesize_syllable(
    voice: Voice, vowel_formants: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    sample_count = round(RATE * rng.uniform(0.18, 0.28))
    pitch_factor = 2 ** (rng.normal(0, 3 * (1.1 - voice.severity)) / 12)
    jitter_factors = rng.normal(1, 0.003 + 0.02 * voice.severity, 200)
    pulse_indices = np.cumsum(RATE / (voice.pitch * pitch_factor) * jitter_factors).astype(int)
    pulse_indices = pulse_indices[pulse_indices < sample_count]
    samples = rng.normal(0, 0.002 + 0.02 * voice.severity, sample_count)
    samples[pulse_indices] += rng.normal(1, 0.02 + 0.15 * voice.severity, len(pulse_indices))
    samples = scipy.signal.lfilter([1], [1, -voice.tilt], samples)
    for formant_hz in [*vowel_formants * voice.formants[:3], *voice.formants[3:]]:
        radius = np.exp(-np.pi * (70 + formant_hz / 40) / RATE)
        denominator = [1, -2 * radius * np.cos(2 * np.pi * formant_hz / RATE), radius**2]
        samples = scipy.signal.lfilter([sum(denominator)], denominator, samples)
    samples = np.diff(samples, prepend=0) * scipy.signal.windows.tukey(sample_count, 0.3)
    return samples / samples.std()


def synthesize_utterance(voice: Voice, syllables: int, rng: np.random.Generator) -> np.ndarray:
    """Return samples at RATE of `voice` speaking that many `syllables`, drawn from `rng`."""
    segments = [np.zeros(RATE // 10)]
    for vowel_formants in np.resize(rng.permutation(VOWEL_FORMANTS), (syllables, 3)):
        pause_seconds = rng.uniform(0.02, 0.08 + 0.2 * voice.severity)
        segments.append(_synthesize_syllable(voice, vowel_formants, rng))
        segments.append(np.zeros(round(RATE * pause_seconds)))
    samples = np.concatenate(segments)
    return 0.05 * (samples + rng.normal(0, 0.003, len(samples)))


def make_corpus(
    directory: Path, speakers: int, recordings: int, syllables: int = 8, seed: int = 0
) -> Path:
    """Write a corpus to `directory`, and return the path of its manifest.

    `speakers`, `recordings` per speaker and `syllables` per recording are counts, and `seed` fixes
    the random draws. Half of the speakers are in train, a sixth in dev and a third in test.
    """
    rng = np.random.default_rng(seed)
    rows = [["id", "path", "speaker", "split", "severity", "group", "age", "sex"]]
    for index in range(speakers):
        severity = (index * 0.381966 + 0.05) % 1  # golden ratio steps cover every split evenly
        voice = Voice.from_rng(rng, severity)
        speaker = f"s{index:02}"
        split = SPLIT_CYCLE[index % len(SPLIT_CYCLE)]
        group = "PD" if severity > 0.5 else "HC"
        age = str(rng.integers(40, 80))
        sex = "m" if voice.pitch < 160 else "f"
        speaker_cells = [speaker, split, f"{100 * severity:.0f}", group, age, sex]
        (directory / "audio" / speaker).mkdir(parents=True, exist_ok=True)
        for take in range(recordings):
            path = f"audio/{speaker}/{take}.wav"
            soundfile.write(directory / path, synthesize_utterance(voice, syllables, rng), RATE)
            rows.append([f"{speaker}_{take}", path, *speaker_cells])
    manifest_path = directory / "synthetic.csv"
    with manifest_path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
    return manifest_path


if __name__ == "__main__":
    print(f"Wrote {make_corpus(Path(sys.argv[1]), speakers=48, recordings=6)}")
