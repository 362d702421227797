"""The targets of `voxstate run`. This module has no imports, so that `--help` is fast."""

TARGETS = (
    "check",
    "features",
    "ubm",
    "ivectors",
    "predictions",
    "metrics",
    "report",
    "models",
    "all",
    "measures",
    "grosz",
    "cummins",
    "clean",
)
