"""`voxstate run`: build Snakemake's command line, and run Snakemake in this process."""

import argparse
import atexit
import itertools
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from voxstate.commands.memory_limit import get_memory_limit_mb
from voxstate.commands.targets import TARGETS
from voxstate.config.loading import get_workflow_directory, read_study_file
from voxstate.core.errors import InputError, format_suggestion

# Snakemake treats these as one resource, and rejects a command line that sets two of them.
MEMORY_RESOURCES = {"mem", "mem_mb", "mem_mib"}
INTERRUPT_MESSAGE = "Interrupted. Run the same command to resume."


def run_workflow(study_path: Path, options: list[str]) -> None:
    """Run the study in `study_path`, and exit with Snakemake's status.

    `options` are targets and Snakemake's options. Snakemake runs in this process, so a signal to
    this process stops the run.
    """
    read_study_file(study_path)  # Snakemake would report invalid YAML with a traceback
    arguments = build_snakemake_arguments(study_path, options)
    check_working_directory(_parse_options(options).directory)

    from snakemake.cli import main as run_snakemake  # slow to import, so after the checks

    signal.signal(signal.SIGINT, _handle_interrupt)
    run_snakemake(arguments)


def build_snakemake_arguments(study_path: Path, options: list[str]) -> list[str]:
    """Return Snakemake's arguments for the study in `study_path` and the user's `options`.

    A local run without a profile gets all cores and limits for memory and GPUs, unless `options`
    set them. Snakemake ignores a job's resources if they have no limit.
    """
    profiles, options = _extract_profiles(options)
    _validate_targets(options)
    parsed_options = _parse_options(options)

    snakefile = get_workflow_directory() / "Snakefile"
    arguments = ["--configfile", str(study_path), "--snakefile", str(snakefile)]
    for profile in profiles:
        arguments += ["--profile", _resolve_profile(profile)]

    active_profiles = profiles or [os.environ.get("SNAKEMAKE_PROFILE") or "none"]
    if active_profiles == ["none"] and parsed_options.executor == "local":
        if parsed_options.jobs is None:  # in a local run, --jobs is an alias of --cores
            arguments += ["--cores", "all"]
        # Snakemake keeps only the last --resources, and takes what follows "--" as targets.
        end_index = options.index("--") if "--" in options else len(options)
        limits = _add_default_limits(parsed_options.resources)
        options = [*options[:end_index], "--resources", *limits, *options[end_index:]]

    if options and os.sep in options[0] and not options[0].startswith("-"):
        # Otherwise a requested file that already exists would hide an invalid study.
        options = ["check", *options]
    # The workflow has its own lock on `out`. Unlike Snakemake's, it is released on SIGKILL.
    return [*arguments, "--rerun-incomplete", "--nolock", *options]


def check_working_directory(working_directory: Path) -> None:
    """Raise InputError unless Snakemake can write `.snakemake` in `working_directory`."""
    state_directory = working_directory.absolute() / ".snakemake"
    existing_directory = next(
        path for path in (state_directory, *state_directory.parents) if os.path.exists(path)
    )
    try:
        # os.access can be wrong on network file systems.
        tempfile.TemporaryFile(dir=existing_directory).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to '{existing_directory}': {error.strerror}. Snakemake keeps its state "
            "in .snakemake in the working directory. Run voxstate from a writable directory, and "
            "give the paths in the study file relative to it, or as absolute paths."
        ) from None


def _extract_profiles(options: list[str]) -> tuple[list[str], list[str]]:
    """Return the values of --profile, and the other options."""
    parser = argparse.ArgumentParser(prog="voxstate run", add_help=False)
    parser.add_argument("--profile", action="append", default=[])
    parsed_options, other_options = parser.parse_known_args(options)
    return parsed_options.profile, other_options


def _parse_options(options: list[str]) -> argparse.Namespace:
    """Parse the options that affect our defaults, with argparse's spellings, as Snakemake does."""
    parser = argparse.ArgumentParser(prog="voxstate run", add_help=False)
    parser.add_argument("--directory", "-d", type=Path, default=Path())
    parser.add_argument("--executor", "-e", default="local")
    parser.add_argument("--jobs", "-j")
    parser.add_argument("--resources", "--res", nargs="+", action="extend", default=[])
    return parser.parse_known_args(options)[0]


def _validate_targets(options: list[str]) -> None:
    if options and options[0].isalpha() and options[0] not in TARGETS:
        raise InputError(f"Unknown target '{options[0]}'. {format_suggestion(options[0], TARGETS)}")
    for previous_option, option in itertools.pairwise(options):
        # After NAME=VALUE, Snakemake would take a target for another value of that option.
        if option in TARGETS and "=" in previous_option and not previous_option.startswith("-"):
            raise InputError(
                f"Put the target '{option}' right after the study file, before options."
            )


def _resolve_profile(profile: str) -> str:
    """Return the path of the built-in `profile`, unless the user or site has one of that name."""
    from snakemake.cli import get_profile_dir

    built_in_directory = get_workflow_directory() / "profiles" / profile
    if built_in_directory.is_dir() and not get_profile_dir(profile):
        return str(built_in_directory)
    return profile


def _add_default_limits(limits: list[str]) -> list[str]:
    """Return `limits`, each NAME=VALUE, after defaults for memory and GPUs if it has none."""
    resource_names = {limit.partition("=")[0].strip() for limit in limits}
    default_limits = []
    if resource_names.isdisjoint(MEMORY_RESOURCES):
        default_limits.append(f"mem_mb={get_memory_limit_mb()}")
    if "gpu" not in resource_names:
        default_limits.append("gpu=1")
    return [*default_limits, *limits]


def _handle_interrupt(*_: object) -> NoReturn:
    """Print INTERRUPT_MESSAGE at exit, after Snakemake has reported the interrupt as a failure."""
    atexit.register(print, INTERRUPT_MESSAGE, file=sys.stderr)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    raise KeyboardInterrupt
