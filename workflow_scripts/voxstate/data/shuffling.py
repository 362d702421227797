"""Shuffling by hashes of ids, so that results do not depend on the order of the manifest's rows."""

import hashlib


def strip_leading_zeros(identifier: str) -> str:
    """Return `identifier` without leading zeros if it is all digits, else unchanged.

    Spreadsheets drop these zeros, so sort keys and hashes are computed from this form.
    """
    return identifier.lstrip("0") if identifier.isdigit() else identifier


def assign_folds(strata: dict[str, int], fold_count: int, salt: str) -> dict[str, int]:
    """Return a fold index below `fold_count` for each speaker in `strata` (speaker -> stratum).

    Speakers are shuffled within each stratum by a hash with `salt`, then assigned round-robin.
    """

    def get_sort_key(speaker: str) -> tuple[int, bytes, str]:
        digest = hashlib.sha256(f"{salt}/{strip_leading_zeros(speaker)}".encode()).digest()
        return -strata[speaker], digest, speaker

    shuffled_speakers = sorted(strata, key=get_sort_key)
    return {speaker: index % fold_count for index, speaker in enumerate(shuffled_speakers)}
