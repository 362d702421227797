"""Run one job: call its step with the inputs and settings, and save the result."""

import contextlib
import importlib
import json
import logging
import os
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxstate import storage
from voxstate.core.errors import InputError
from voxstate.runtime.job_log import FAILED, FAILURES_ARE_SUMMARIZED, format_usage_line


@dataclass(frozen=True)
class JobCommand:
    """A rule's command line."""

    step: str  # a module of voxstate.steps
    stage: str  # the name in messages
    settings: dict[str, Any]
    inputs: dict[str, list[Path]]
    output_path: Path
    log_path: Path


def parse_command(arguments: list[str]) -> JobCommand:
    """Parse `arguments`: `STEP [--INPUT PATH...]... --job JSON --output PATH --log PATH`."""
    step, *words = arguments
    options: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            values = options[word.removeprefix("--").replace("-", "_")] = []
        else:
            values.append(word)
    job = json.loads(options.pop("job")[0])
    paths = {name: list(map(Path, values)) for name, values in options.items()}
    (output_path,) = paths.pop("output")
    (log_path,) = paths.pop("log")
    return JobCommand(step, job["stage"], job["settings"], paths, output_path, log_path)


def _call_step(command: JobCommand) -> None:
    """A parameter that is annotated as `Path` takes one path, and any other input a list."""
    run_step = importlib.import_module(f"voxstate.steps.{command.step}").run_step
    inputs = {
        name: paths[0] if run_step.__annotations__.get(name) is Path else paths
        for name, paths in command.inputs.items()
    }
    result = run_step(**inputs, **command.settings)
    if command.output_path.suffix == ".json":
        storage.write_bytes(command.output_path, json.dumps(result).encode())
    else:
        storage.save(command.output_path, result)


def _configure_logging(command: JobCommand) -> None:
    logging.basicConfig(
        filename=command.log_path, filemode="w", format="%(message)s", encoding="utf-8"
    )
    logging.captureWarnings(True)
    terminal_handler = logging.StreamHandler()
    terminal_handler.setFormatter(logging.Formatter(f"{command.stage}: %(message)s"))
    logger = logging.getLogger("voxstate")
    logger.addHandler(terminal_handler)
    logger.setLevel(logging.INFO)


def _report_failure(command: JobCommand, error: Exception) -> None:
    if isinstance(error, InputError):
        cause = str(error)
    elif isinstance(error, OSError | MemoryError):
        cause = f"Step {command.stage} failed: {str(error) or 'out of memory'}"
    else:
        cause = f"Step {command.stage} failed: {''.join(traceback.format_exception(error))}"
    is_summarized = False
    with contextlib.suppress(OSError):  # a full disk takes no log either
        command.log_path.write_text(f"{FAILED}\n{cause}\n", encoding="utf-8", errors="replace")
        is_summarized = FAILURES_ARE_SUMMARIZED in os.environ
    if not is_summarized:
        print(cause, file=sys.stderr)


def run_job(arguments: list[str]) -> int:
    """Run the job with the command line `arguments`, and return its exit status."""
    command = parse_command(arguments)
    start_time = time.monotonic()
    try:
        _configure_logging(command)
        _call_step(command)
    except Exception as error:
        _report_failure(command, error)
        return 1
    logging.warning(format_usage_line(time.monotonic() - start_time))
    return 0
