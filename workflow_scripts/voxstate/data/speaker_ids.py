"""Find speaker ids that may denote one person, who must not be in both training and test sets."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from voxstate.io.table import normalize_text

SUMMARY_ROW_NAMES = frozenset(
    {"total", "totals", "grand total", "sum", "mean", "average", "median"}
)
CONTROL_PATTERN = re.compile(
    r"[eyo]?hc|cn|nc|hs|td|co?ntro?ls?|ctl|healthy.*|normal|typical|no|none|false|low"
    r"|neg(ative)?|no[nt]\W?.*"
)
_DATE_PATTERN = re.compile(
    r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?!\d)|\d\d[-_.]\d\d[-_.](?:19|20)\d\d"
)
_PART_PATTERN = re.compile(rf"{_DATE_PATTERN.pattern}|\d+|[^\W\d_]+")
_UUID_PATTERN = re.compile(r"\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?")
MAX_STEM_PARTS = 8
MIN_STEM_COUNT = 3

type IdParts = tuple[str, ...]  # the dates, numbers and words of an id


@dataclass(frozen=True)
class SimilarSpeakerIds:
    """Groups of ids that share a stem, and differ only in a prefix or suffix."""

    groups: list[list[str]]
    pattern: str  # a regular expression that extracts the stem
    # True if the stem is a complete id, as P1 in P1_3m. False for a bare number, as in M01 and F01.
    stem_is_identifier: bool = False


class _StemKey(NamedTuple):
    """Ids with equal keys are similar. A control and a patient are never one person."""

    stem: IdParts
    is_control: bool


@dataclass(frozen=True)
class _StemCandidate:
    """The similar ids that result from one choice of the stem's length and position."""

    similar_ids: SimilarSpeakerIds
    stem_count: int
    part_count: int

    @property
    def sort_key(self) -> tuple[bool, int, int]:
        """Prefers stems that are identifiers, then fewer distinct stems, then longer stems."""
        return not self.similar_ids.stem_is_identifier, self.stem_count, -self.part_count


def get_speaker_key(identifier: str) -> str:
    """Return a key that is equal for the spellings of `identifier` that tools and typing produce.

    It ignores case, BIDS's "sub-", leading zeros, the ".0" of an integer and a UUID's punctuation.
    """
    text = normalize_text(identifier).removeprefix("sub-")
    if _UUID_PATTERN.fullmatch(text):
        return re.sub(r"\W", "", text)
    if match := re.fullmatch(r"(\D*?)0*(\d+)(?:[.,]0+)?", text):
        return match[1] + match[2]
    return text


def extract_person_id(speaker: str, pattern: re.Pattern[str] | None) -> str:
    """Return the match of `pattern` in `speaker` (its first group, if any), or else `speaker`."""
    match = pattern.search(speaker) if pattern else None
    if match is None:
        return speaker
    return match[1 if match.re.groups else 0] or speaker


def find_similar_speaker_ids(speakers: list[str]) -> SimilarSpeakerIds:
    """Return the groups of `speakers` that share a stem.

    A stem is the leading or trailing parts of an id, provided that there are at least as many
    distinct stems as affixes. That criterion needs no list of visit names.
    """
    parts_by_speaker = {speaker: _split_id(speaker) for speaker in dict.fromkeys(speakers)}
    max_part_count = min(max(map(len, parts_by_speaker.values()), default=0), MAX_STEM_PARTS)
    candidates = [
        candidate
        for part_count in range(1, max_part_count + 1)
        for at_start in (True, False)
        if (candidate := _group_by_stem(parts_by_speaker, part_count, at_start))
    ]
    similar_ids = SimilarSpeakerIds(groups=[], pattern="")
    if candidates:
        similar_ids = min(candidates, key=lambda candidate: candidate.sort_key).similar_ids
    if similar_ids.stem_is_identifier:
        return similar_ids
    return SimilarSpeakerIds(
        groups=similar_ids.groups + _group_spelling_variants(list(parts_by_speaker)),
        pattern=similar_ids.pattern,
    )


def _split_id(speaker: str) -> IdParts:
    """Return the parts of `speaker`. A UUID is one part, as its pieces recur only by chance."""
    key = get_speaker_key(speaker)
    if _UUID_PATTERN.fullmatch(key):
        return (key,)
    return tuple(_PART_PATTERN.findall(speaker.casefold()))


def _group_spelling_variants(speakers: list[str]) -> list[list[str]]:
    """Return the groups of ids that differ only in spelling, such as P3, P-03 and sub-P3."""
    speakers_by_key = defaultdict(list)
    for speaker in speakers:
        parts = _PART_PATTERN.findall(get_speaker_key(speaker))
        speakers_by_key[tuple(part.lstrip("0") for part in parts) or speaker].append(speaker)
    return [group for group in speakers_by_key.values() if len(group) > 1]


def _group_by_stem(
    parts_by_speaker: dict[str, IdParts], part_count: int, at_start: bool
) -> _StemCandidate | None:
    """Group ids by their first (`at_start`) or last `part_count` parts; None if implausible."""
    speakers_by_key: dict[_StemKey, list[str]] = defaultdict(list)
    affixes_by_key: dict[_StemKey, set[IdParts]] = defaultdict(set)
    distinct_affixes = set()  # all dates count as one affix
    for speaker, parts in parts_by_speaker.items():
        stem = parts[:part_count] if at_start else parts[-part_count:]
        affix = parts[part_count:] if at_start else parts[:-part_count]
        key = _StemKey(stem or (speaker,), any(CONTROL_PATTERN.fullmatch(part) for part in affix))
        speakers_by_key[key].append(speaker)
        affixes_by_key[key].add(affix)
        distinct_affixes.add(
            tuple("date" if _DATE_PATTERN.fullmatch(part) else part for part in affix)
        )
    stem_count = len({key.stem for key in speakers_by_key})
    shared_keys = [key for key, affixes in affixes_by_key.items() if len(affixes) > 1]
    has_date_in_stem = any(
        _DATE_PATTERN.fullmatch(part) for key in shared_keys for part in key.stem
    )
    if (
        not shared_keys
        or has_date_in_stem
        or stem_count < max(len(distinct_affixes), MIN_STEM_COUNT)
        or len(parts_by_speaker) < 2 * len(distinct_affixes)
    ):
        return None
    groups = [speakers_by_key[key] for key in shared_keys]
    similar_ids = SimilarSpeakerIds(
        groups=groups,
        pattern=_build_stem_pattern([group[0] for group in groups], part_count, at_start),
        stem_is_identifier=at_start or part_count > 1 or not shared_keys[0].stem[0].isdigit(),
    )
    return _StemCandidate(similar_ids, stem_count, part_count)


def _build_stem_pattern(example_ids: list[str], part_count: int, at_start: bool) -> str:
    """Return a `person_pattern` that matches stems of the same form as the first example's."""
    first_id = example_ids[0]
    part_matches = list(_PART_PATTERN.finditer(first_id))
    stem_matches = part_matches[:part_count] if at_start else part_matches[-part_count:]
    stem = first_id[stem_matches[0].start() : stem_matches[-1].end()] if stem_matches else ""
    is_ascii = all(example_id.isascii() for example_id in example_ids)
    pattern = ""
    for token in re.findall(r"\d+|[^\W\d_]+|.", stem):
        if token.isdigit():
            pattern += r"\d+"
        elif token.isalpha():
            pattern += "[A-Za-z]+" if is_ascii else r"[^\W\d_]+"
        else:
            pattern += re.escape(token)
    return f"^{pattern}" if at_start else rf"({pattern})\W*$"


def assign_cv_groups(similar_ids: SimilarSpeakerIds) -> dict[str, str]:
    """Map each id in `similar_ids` to the smallest id of its connected component (union-find)."""
    parents: dict[str, str] = {}

    def find_root(speaker: str) -> str:
        while parents.setdefault(speaker, speaker) != speaker:
            speaker = parents[speaker]
        return speaker

    for group in similar_ids.groups:
        roots = sorted(map(find_root, group))
        parents.update(dict.fromkeys(roots, roots[0]))
    return {speaker: find_root(speaker) for speaker in parents}
