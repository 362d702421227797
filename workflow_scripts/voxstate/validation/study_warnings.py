"""Checks that do not stop a study. Each returns a list of warnings, which may be empty."""

import numpy as np

from voxstate.audio.speech_types import find_unseen_ids, format_unseen_type
from voxstate.validation.similar_speakers import find_similar_speakers

MAX_RATE_DISTANCE = 0.3  # total variation distance between the sample rates of two splits
TAIL_FRACTION = 0.03  # of the labels at each end, which may be outliers
MIN_LABEL_COUNT = 10
DOMINANT_SPEAKER_FRACTION = 0.1
MAX_DROPOUT_FRACTION = 0.05
MAX_LISTED_ROWS = 5
MERGE_SPEAKERS_HINT = "If a pair is one person, give them one id, or the metrics are optimistic."


def check_label_outliers(labelled_rows: list[tuple[str, str, float]]) -> list[str]:
    """Warn of continuous labels far from the rest. `labelled_rows` are (row, speaker, label)."""
    # A label that is repeated for one speaker counts once.
    unique_pairs = {(speaker, label) for _, speaker, label in labelled_rows}
    labels = sorted(label for _, label in unique_pairs)
    if len(labels) < MIN_LABEL_COUNT:
        return []
    tail_count = int(TAIL_FRACTION * len(labels)) + 1
    low = labels[tail_count]
    high = labels[-tail_count - 1]
    outliers = [
        f"{label:g} in row {row}"
        for row, _, label in labelled_rows
        if max(low - label, label - high) > 2 * (high - low) > 0
    ]
    if not outliers:
        return []
    if len(outliers) > MAX_LISTED_ROWS:
        outliers = [*outliers[:MAX_LISTED_ROWS], "and more"]
    return [
        f"Nearly all labels are from {low:g} to {high:g}, but there is {', '.join(outliers)}. "
        "If that is a data entry error, correct it: one outlier can dominate the results."
    ]


def check_speaker_balance(speakers: list[str]) -> list[str]:
    """Warn if few speakers made most recordings. `speakers` has one id per labelled recording."""
    counts = np.sort(np.unique(speakers, return_counts=True)[1])[::-1]
    dominant_count = int(np.searchsorted(np.cumsum(counts), len(speakers) / 2, "right")) + 1
    if dominant_count > DOMINANT_SPEAKER_FRACTION * len(counts):
        return []
    fraction = counts[:dominant_count].sum() / len(speakers)
    return [
        f"{dominant_count} of the {len(counts)} speakers made {fraction:.0%} of the labelled "
        "recordings, and have that weight in the metrics by recording. See those by speaker."
    ]


def check_dropouts(dropout_seconds: np.ndarray, remaining_seconds: np.ndarray) -> list[str]:
    """Warn if a recording's `dropout_seconds` are large relative to its `remaining_seconds`."""
    total_seconds = dropout_seconds + remaining_seconds
    count = np.count_nonzero(dropout_seconds > MAX_DROPOUT_FRACTION * total_seconds)
    if not count:
        return []
    return [
        f"In {count} recording(s), over {MAX_DROPOUT_FRACTION:.0%} of the time is digital silence "
        "inside the audio. It is removed. If a noise gate caused it, pauses cannot be measured."
    ]


def check_speech_types(type_by_id: dict[str, str], train_ids: list[str]) -> list[str]:
    """Warn of recordings whose speech type in `type_by_id` is unseen among `train_ids`."""
    unseen_ids = find_unseen_ids(type_by_id, train_ids, type_by_id)
    if not unseen_ids:
        return []
    reason = format_unseen_type(type_by_id[unseen_ids[0]])
    listed_ids = ", ".join(unseen_ids[:MAX_LISTED_ROWS])
    suffix = ", and more" if len(unseen_ids) > MAX_LISTED_ROWS else ""
    return [f"{len(unseen_ids)} recording(s) get no score ({reason}): {listed_ids}{suffix}."]


def check_similar_speakers(cepstral_statistics: np.ndarray, speakers: np.ndarray) -> list[str]:
    """Warn of `speakers` with unusually close `cepstral_statistics`. Both are per recording."""
    pairs = [
        f"'{first}' and '{second}'"
        for first, second, _ in find_similar_speakers(cepstral_statistics, speakers)
    ]
    if not pairs:
        return []
    return [f"These speakers sound unusually similar: {'; '.join(pairs)}. {MERGE_SPEAKERS_HINT}"]


def check_sample_rates(rates: np.ndarray, splits: np.ndarray) -> list[str]:
    """Warn of `splits` whose source `rates`, in Hz per recording, differ from those of train."""
    if "train" not in splits:
        return []
    train_rates = rates[splits == "train"]
    warnings = []
    for split in sorted(set(splits.tolist()) - {"", "train"}):
        split_rates = rates[splits == split]
        differences = [
            abs(np.mean(split_rates == rate) - np.mean(train_rates == rate))
            for rate in np.unique(rates)
        ]
        if sum(differences) / 2 > MAX_RATE_DISTANCE:
            warnings.append(
                f"The source sample rate is confounded with the split: {split} averages "
                f"{split_rates.mean():.0f} Hz, and train {train_rates.mean():.0f} Hz."
            )
    return warnings
