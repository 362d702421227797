"""The lock that keeps two runs from writing to one output directory."""

import fcntl
import os
import sys
from pathlib import Path


def acquire_output_lock(output_directory: str) -> None:
    """Lock `output_directory` until this process ends, or exit if another process holds it."""
    lock_path = Path(output_directory, "work", "lock")
    try:
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(lock_path, os.O_CREAT | os.O_WRONLY, 0o666)
    except OSError as error:
        sys.exit(
            f"Cannot write to out='{output_directory}': {error.strerror}. Choose another `out`."
        )
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(
            f"Another run is writing to '{output_directory}'. Wait for it, or choose another `out`."
        )
    except OSError as error:
        print(
            f"The file system of '{output_directory}' has no locks ({error.strerror}). Start no "
            "second run on it while this one lasts, or choose an `out` elsewhere.",
            file=sys.stderr,
        )
