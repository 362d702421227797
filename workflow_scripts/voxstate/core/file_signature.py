"""Detect whether an input file has changed since a run was planned."""

import os

from voxstate.core.errors import InputError


def get_file_signature(path: str) -> str:
    """Return the size and mtime of `path`, which change even if an older file replaces it."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return "missing"
    signature = f"{status.st_size}:{status.st_mtime_ns}"
    return signature if os.access(path, os.R_OK) else f"{signature}:unreadable"


def require_unchanged_file(path: str, expected_signature: str) -> None:
    """Raise InputError unless the file `path` still has `expected_signature`."""
    if get_file_signature(path) != expected_signature:
        raise InputError(f"{path} has changed since this run started. Run the study again.")
