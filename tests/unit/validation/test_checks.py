import pytest
import soundfile

from helpers.audio_files import synthesize_vowel
from voxstate.audio.preprocessing import NO_SPEECH_MESSAGE
from voxstate.audio.shard_analysis import analyze_shard
from voxstate.config.loading import load_settings
from voxstate.data.study import read_study
from voxstate.data.view_builders import build_validation_view
from voxstate.synthetic import Voice, synthesize_utterance
from voxstate.validation.checks import (
    needs_skip_setting,
    raise_on_validation_errors,
    validate_study,
)


@pytest.mark.parametrize(
    ("reasons", "recording_count", "expected"),
    [
        ([], 10, False),
        ([NO_SPEECH_MESSAGE] * 2, 200, False),
        ([NO_SPEECH_MESSAGE] * 3, 200, True),
        (["not readable as audio"], 1000, True),
    ],
)
def test_only_rare_recordings_without_speech_are_skipped_by_default(
    reasons, recording_count, expected
):
    assert needs_skip_setting(reasons, recording_count) == expected


def test_recordings_that_get_no_score_are_listed_with_reason_and_stop_nothing(tmp_path, rng):
    lines = ["id,path,speaker,split,y"]
    for index in range(12):
        path = tmp_path / f"{index}.wav"
        sentence = synthesize_utterance(Voice.from_rng(rng, 0.6), 6, rng)
        soundfile.write(path, synthesize_vowel(rng) if index == 11 else sentence, 16000)
        lines.append(f"r{index},{path},{index},{'train' if index < 8 else 'test'},{index}")
    (tmp_path / "m.csv").write_text("\n".join(lines))
    settings, _ = load_settings({"manifest": str(tmp_path / "m.csv"), "target": "y"})
    study = read_study(settings)
    analysis = analyze_shard([segment.audio_source for segment in study.recordings], 16000)
    view = build_validation_view(study, settings)

    result = validate_study(view, [analysis], None, refusals={"r10": "refused by the model"})
    assert set(result.unusable) == {"r10", "r11"}
    assert b"a sustained vowel, but" in result.files["check.csv"]
    assert b"refused by the model" in result.files["check.csv"]
    assert any("2 unusable" in line for line in raise_on_validation_errors(result, skip=False))
