"""Stop the run, with every error at once, unless validation passed."""

import logging
from pathlib import Path

from voxstate.storage import load
from voxstate.validation.checks import ValidationResult, raise_on_validation_errors


def run_step(validation: Path, skip_bad_audio: bool) -> str:
    """Log the warnings of `validation`, or raise. With `skip_bad_audio`, bad audio is no error."""
    for line in raise_on_validation_errors(load(validation, ValidationResult), skip_bad_audio):
        logging.getLogger("voxstate").info(line)
    return "passed"
