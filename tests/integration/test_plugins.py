"""The extractor and the estimator of docs/extending.md, as a package outside voxstate."""

import os
import tomllib

import numpy as np
import pytest
import soundfile
import yaml

from helpers.studies import (
    REPOSITORY_ROOT,
    VOXSTATE,
    assert_predictions_close,
    find_code_blocks,
    get_artifact_type,
    run_command,
)

pytestmark = pytest.mark.slow


def install_example_package(site_directory):
    """Lay the manual's package out as pip would, and return its study settings."""
    blocks = find_code_blocks((REPOSITORY_ROOT / "docs/extending.md").read_text())
    project, settings, features, models = (content for _, content in blocks)
    package_directory = site_directory / "my_speech_lab"
    package_directory.mkdir(parents=True)
    for name, source in (("__init__", ""), ("features", features), ("models", models)):
        (package_directory / f"{name}.py").write_text(source)
    metadata_directory = site_directory / "my_speech_lab-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Name: my-speech-lab\nVersion: 1.0\n")
    lines = []
    for group, entry_points in tomllib.loads(project)["project"]["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {value}" for name, value in entry_points.items())]
    (metadata_directory / "entry_points.txt").write_text("\n".join(lines))
    return yaml.safe_load(settings)


def test_plugins_train_save_predict_and_rerun_after_edit(study, tmp_path):
    site_directory = tmp_path / "site"
    settings = install_example_package(site_directory)
    command = study.prepare_command(**settings, trim={"margin": None})
    search_path = os.pathsep.join(filter(None, [str(site_directory), os.getenv("PYTHONPATH")]))
    options = {"cwd": study.directory, "env": os.environ | {"PYTHONPATH": search_path}}
    # Without test labels, the saved model has the training set of the test fold.
    study.rows = [row | ({"severity": ""} if row["split"] == "test" else {}) for row in study.rows]
    run_command(*command, **options)

    report = (study.output_directory / "report.html").read_text()
    assert "used the rate of zero crossings" in report
    assert "a nearest-neighbour model" in report
    (artifact,) = study.find_artifacts("crossings")
    samples = soundfile.read(study.directory / "audio/s00/0.wav")[0]
    expected_rate = 16000 * np.mean(np.diff(samples > 0))
    assert np.load(artifact)["matrix"][0, 0] == pytest.approx(expected_rate, rel=0.05)

    predict_command = VOXSTATE, "predict", "results/models/mine", "audio/s01/0.wav"
    score = float(run_command(*predict_command, **options).splitlines()[1].split(",")[1])
    assert_predictions_close({"s01_0": score}, study.read_predictions("mine", id="s01_0"), 1e-3)
    output = run_command(*predict_command, cwd=study.directory, ok=False)
    assert "package" in output
    assert "damaged" not in output

    def rerun_after_edit(module_name, old_text, new_text):
        path = site_directory / "my_speech_lab" / module_name
        assert old_text in path.read_text()
        path.write_text(path.read_text().replace(old_text, new_text))
        previous_paths = study.get_artifact_mtimes().keys()
        run_command(*study.prepare_command("predictions"), **options)
        return set(map(get_artifact_type, study.get_artifact_mtimes().keys() - previous_paths))

    rerun_types = rerun_after_edit("models.py", "[indices][None]", "[indices][None] + 1")
    assert "nearest" in rerun_types
    assert "crossings" not in rerun_types
    assert "crossings" in rerun_after_edit("features.py", "> 0", "> 0.01")
