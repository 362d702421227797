"""The target `measures`, compared with Praat and with known syllable counts."""

import numpy as np
import pytest
import soundfile
import soxr

from helpers.browser import open_report
from helpers.studies import Study, read_rows, write_rows
from voxstate.synthetic import Voice, synthesize_utterance

pytestmark = pytest.mark.slow
parselmouth = pytest.importorskip("parselmouth")
call = parselmouth.praat.call


def compute_reference_measures(sound):
    """Return measures of `sound` from direct Praat calls, independently of the dictionary."""
    pitch = sound.to_pitch(None, 60, 600)
    pulses = call(sound, "To PointProcess (periodic, cc)", 60, 600)
    is_high_voice = call(pitch, "Get quantile", 0, 0, 0.5, "Hertz") >= 165
    formants = sound.to_formant_burg(maximum_formant=5500 if is_high_voice else 5000)
    cepstrogram = call(sound, "To PowerCepstrogram", 60, 0.002, 5000, 50)
    periods = (0, 0, 1e-4, 0.02, 1.3)
    smoothing = (False, 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust")
    return {
        "f0_mean_hz": call(pitch, "Get mean", 0, 0, "Hertz"),
        "jitter_local_percent": 100 * call(pulses, "Get jitter (local)", *periods),
        "shimmer_local_percent": 100 * call([sound, pulses], "Get shimmer (local)", *periods, 1.6),
        "hnr_db": call(sound.to_harmonicity_cc(minimum_pitch=60), "Get mean", 0, 0),
        "cpps_db": call(cepstrogram, "Get CPPS", *smoothing),
        "f2_hz": call(formants, "Get quantile", 2, 0, 0, "hertz", 0.5),
    }


def test_measures_match_praat_on_pvqd_vowels_without_target(corpora, tmp_path):
    directory = corpora / "pvqd"
    rows = [row for row in read_rows(directory / "by_task.csv") if "vowel" in row["task"]][::60]
    # The central part of each vowel has no margins, so Praat and voxstate get the same samples.
    for row in rows:
        center = round((float(row["start"]) + float(row["end"])) / 2, 2)
        row |= {"start": round(center - 0.4, 2), "end": round(center + 0.4, 2)}
    write_rows(tmp_path / "rows.csv", [row | {"path": directory / row["path"]} for row in rows])
    study = Study(tmp_path, manifest="rows.csv")
    study.run("measures")
    incomplete_count = 0
    for row, result in zip(rows, study.read_table("measures.csv"), strict=True):
        samples, rate = soundfile.read(directory / row["path"])
        start = round(float(row["start"]) * rate)
        stop = round(float(row["end"]) * rate)
        expected = compute_reference_measures(parselmouth.Sound(samples[start:stop], rate))
        empty_names = [name for name in expected if not result[name]]
        incomplete_count += bool(empty_names)
        for name in empty_names:
            assert name in result["empty_reasons"]
            del expected[name]
        assert {name: float(result[name]) for name in expected} == pytest.approx(expected, rel=2e-3)
        assert result["speech_rate_per_s"] == result["ddk_rate_per_s"] == ""
        assert parselmouth.PRAAT_VERSION in result["praat_version"]
    assert incomplete_count <= 1  # the pitch trackers disagree on one vowel
    assert "target: needs a value" in study.run("report", ok=False)


def test_measures_report_effects_and_reliability_with_escaped_text(tmp_path, rng):
    task = "<img src=x onerror=alert(1)>"
    rows = []
    for speaker in range(16):
        voice = Voice.from_rng(rng, 0.1 + 0.8 * (speaker % 2))
        group = "=<b>PD</b>" if speaker % 2 else "HC"
        for take in range(2):
            path = f"{speaker}_{take}.wav"
            samples = soxr.resample(synthesize_utterance(voice, 8, rng), 16000, 22050)
            soundfile.write(tmp_path / path, samples, 22050)
            rows.append({"path": path, "speaker": f"p{speaker}", "task": task, "y": group})
    write_rows(tmp_path / "rows.csv", rows)
    study = Study(tmp_path, manifest="rows.csv", target="y", measures={"pitch_range_hz": [65, 500]})
    study.run("measures")
    syllable_counts = [
        float(row["speech_rate_per_s"]) * float(row["speech_time_s"])
        for row in study.read_table("measures.csv")
    ]
    assert {float(row["pitch_floor_hz"]) for row in study.read_table("measures.csv")} == {65}
    assert np.mean(syllable_counts) == pytest.approx(8, rel=0.1)
    (effect,) = study.read_table("measures/effects.csv", measure="cpps_db")
    assert float(effect["high"]) < 0
    assert effect["significant"].lower() == "true"
    assert effect["contrast"].startswith("'=")
    (reliability,) = study.read_table("measures/reliability.csv", measure="f0_median_hz")
    assert float(reliability["value"]) > 0.8
    assert reliability["n_speakers"] == "16"
    page_path = study.output_directory / "measures.html"
    page = page_path.read_text()
    assert "<img src=x" not in page
    assert "<b>" not in page
    assert "32 recording(s) of speech" in open_report(page_path)[0]
