"""Argument parsing for the `voxstate` command. `voxstate.commands` does the work."""

import argparse
import gc
import os
import sys
from importlib.metadata import version
from pathlib import Path

from voxstate.commands.targets import TARGETS
from voxstate.core.errors import InputError

INTERRUPTED_EXIT_STATUS = 130
MODEL_HELP = "a saved model's directory, such as results/models/default"


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of the `voxstate` command and its subcommands."""
    parser = argparse.ArgumentParser(
        prog="voxstate", description="Estimate a speaker's state from speech. For research only."
    )
    parser.add_argument("--version", action="version", version=version("voxstate"))
    subparsers = parser.add_subparsers(dest="command", required=True)

    run_parser = subparsers.add_parser("run", help="run a study")
    run_parser.add_argument("study", type=Path, help="the study file")
    run_parser.add_argument(
        "options",
        nargs=argparse.REMAINDER,
        help=f"a target ({', '.join(TARGETS)}), then Snakemake's options, such as -n or --cores 4",
    )

    predict_parser = subparsers.add_parser(
        "predict", help="score new recordings, and write CSV to standard output"
    )
    predict_parser.add_argument("model", type=Path, help=MODEL_HELP)
    predict_parser.add_argument(
        "inputs", type=Path, nargs="+", help="audio files, directories, manifests or feature tables"
    )
    predict_parser.add_argument(
        "--speaker", metavar="NAME", help="all inputs are from this speaker: add a joint score"
    )
    predict_parser.add_argument(
        "--channel", type=int, metavar="N", help="the speaker's channel; 1 is the left channel"
    )
    predict_parser.add_argument(
        "--turns", metavar="YAML", help="the roles in turn files, as in '{speaker: Ann}'"
    )

    evaluate_parser = subparsers.add_parser(
        "evaluate", help="test a saved model on a labelled cohort"
    )
    evaluate_parser.add_argument("model", type=Path, help=MODEL_HELP)
    evaluate_parser.add_argument("study", type=Path, help="the cohort's study file")

    init_parser = subparsers.add_parser("init", help="generate recordings.csv and study.yaml")
    init_parser.add_argument(
        "directory", type=Path, help="a directory of audio, or a Kaldi data directory"
    )
    init_parser.add_argument(
        "participants", nargs="*", help="tables with one row per participant, for the labels"
    )
    return parser


def _run_subcommand(arguments: argparse.Namespace) -> int:
    """Return the exit status. Imports are local, so a subcommand loads only its own libraries."""
    match arguments.command:
        case "run":
            from voxstate.commands.run import run_workflow

            run_workflow(arguments.study, arguments.options)
        case "predict":
            from voxstate.commands.predict import print_predictions

            return print_predictions(
                arguments.model,
                arguments.inputs,
                arguments.speaker,
                arguments.channel,
                arguments.turns,
            )
        case "evaluate":
            from voxstate.commands.evaluate import evaluate_model

            print(evaluate_model(arguments.model, arguments.study))
        case "init":
            from voxstate.scaffold.study_files import create_study_files

            print(create_study_files(arguments.directory, Path(), arguments.participants))
    return 0


def main() -> int:
    """Run the subcommand in `sys.argv`, and return its exit status."""
    arguments = build_parser().parse_args()
    # Per-recording matrix products are too small for BLAS threads, which would only busy-wait.
    # Workflow jobs get their own thread counts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At the default threshold, garbage collection takes a fifth of the import time.
    gc.set_threshold(50_000)
    try:
        return _run_subcommand(arguments)
    except (InputError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED_EXIT_STATUS
