"""The named features that depend on how speech is cut into files."""

import re

import numpy as np

# Totals, counts and maxima: they grow when two recordings are joined, unlike means and rates.
_LENGTH_FEATURE_PATTERN = re.compile(
    r"peaks\..*"
    r"|(timing|activity)\.\w*(total|span|longest)_log_s"
    r"|timing\.(talking|voiced)_log_s"
    r"|(timing|activity)\.\w*(syllables|bursts|pauses|stretches)_log"
)


def find_length_features(names: np.ndarray) -> np.ndarray:
    """Return a boolean mask of the feature `names` that grow with a recording's length."""
    return np.array(
        [bool(_LENGTH_FEATURE_PATTERN.fullmatch(name)) for name in names.tolist()], bool
    )
