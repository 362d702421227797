"""Detection of feature-table columns that are probably metadata, which the user must confirm."""

import numpy as np

from voxstate.core.feature_matrix import factorize
from voxstate.io.table import normalize_text

DEMOGRAPHIC_COLUMNS = {"age", "sex", "gender"}
MAX_TARGET_CORRELATION = 0.95
MIN_ROW_COUNT = 12  # with fewer rows, one of thousands of features matches any pattern by chance


def find_suspicious_columns(
    names: list[str], matrix: np.ndarray, speakers: np.ndarray, labels: np.ndarray
) -> dict[str, str]:
    """Return, by column name, the reason why a column is probably not a voice feature.

    `matrix` is (recordings, columns), with column `names`. `speakers` and `labels` have one entry
    per recording, and an unknown label is NaN.
    """
    if len(matrix) < MIN_ROW_COUNT:
        return {}
    speaker_codes = factorize(speakers)
    reasons = {}
    for name, column in zip(names, matrix.T, strict=True):
        is_finite = np.isfinite(column)
        values = column[is_finite]
        if len(values) < MIN_ROW_COUNT or not np.ptp(values):
            continue
        if normalize_text(name) in DEMOGRAPHIC_COLUMNS:
            reasons[name] = "is a demographic variable"
        elif np.array_equal(np.sort(column), values.min() + np.arange(len(column))):
            reasons[name] = "is a row counter"
        elif _is_correlated_with_target(values, labels[is_finite]):
            reasons[name] = f"correlates with the target (|r| > {MAX_TARGET_CORRELATION})"
        elif _is_constant_within_speakers(values, speaker_codes[is_finite]):
            reasons[name] = "is constant within each speaker"
    return reasons


def _is_correlated_with_target(values: np.ndarray, labels: np.ndarray) -> bool:
    has_label = np.isfinite(labels)
    values = values[has_label]
    labels = labels[has_label]
    if len(labels) < MIN_ROW_COUNT or not np.ptp(values) or not np.ptp(labels):
        return False
    return bool(abs(np.corrcoef(values, labels)[0, 1]) > MAX_TARGET_CORRELATION)


def _is_constant_within_speakers(values: np.ndarray, speaker_codes: np.ndarray) -> bool:
    value_by_speaker = np.empty(speaker_codes.max() + 1, values.dtype)
    value_by_speaker[speaker_codes] = values
    # A single value per speaker is no evidence: it may be a feature of one task, such as the vowel.
    is_repeated = np.bincount(speaker_codes)[speaker_codes] > 1
    is_constant = np.array_equal(value_by_speaker[speaker_codes], values)
    return bool(is_repeated.mean() > 0.5 and is_constant)
