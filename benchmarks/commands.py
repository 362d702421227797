"""Time every command on one corpus, with all cores.

    python benchmarks/commands.py MANIFEST TARGET [measures]

The model scores its own training audio, so only the times are meaningful.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import yaml

from harness import Timing, measure_time, read_manifest, run_study, run_voxstate
from voxstate import load_model
from voxstate.inference.serialization import serialize_model
from voxstate.inference.training_digest import build_audio_digest
from voxstate.storage import write_bytes

MODEL_DIRECTORY = "results/models/default"


def print_timing(title: str, timing: Timing) -> None:
    """Print `title` and `timing` on one line."""
    print(f"{title:22} {timing.wall_seconds:7.2f} s {timing.cpu_seconds:7.2f} CPU s", flush=True)


def run_benchmark(manifest_path: Path, target: str, extra_targets: list[str]) -> None:
    """Time the commands on column `target` of `manifest_path`, and Snakemake's `extra_targets`."""
    settings = {"manifest": str(manifest_path), "target": target}
    audio_path = read_manifest(manifest_path)[0]["path"]
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        print_timing("init", run_voxstate(directory, "init", manifest_path.parent))
        print_timing("check", run_study(directory, settings, "check"))
        print_timing("the rest of a run", run_study(directory, settings))
        print_timing("an idle rerun", run_study(directory, settings))
        for title, input_path in (("one file", audio_path), ("all", str(manifest_path))):
            timing = run_voxstate(directory, "predict", MODEL_DIRECTORY, input_path)
            print_timing(f"predict, {title}", timing)

        scorer = load_model(directory / MODEL_DIRECTORY)
        scorer.predict(audio_path)  # warm-up
        with measure_time() as timing:
            scorer.predict(audio_path)
        print_timing("Python API, one file", timing)

        for extra_target in extra_targets:
            print_timing(extra_target, run_study(directory, settings, extra_target))

        # `evaluate` refuses training audio, so it gets a copy of the model with an empty digest.
        model = replace(scorer.model, training_digest=build_audio_digest([], []))
        for name, content in serialize_model(model, study_identity="").items():
            write_bytes(directory / "model" / name, content)
        (directory / "cohort.yaml").write_text(yaml.safe_dump(settings | {"out": "cohort"}))
        print_timing("evaluate", run_voxstate(directory, "evaluate", "model", "cohort.yaml"))


if __name__ == "__main__":
    run_benchmark(Path(sys.argv[1]).absolute(), sys.argv[2], sys.argv[3:])
