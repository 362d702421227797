"""Visit names: which of them denote one visit, and what they say of its time."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from voxstate.io.dates import parse_dates
from voxstate.io.numbers import parse_number
from voxstate.io.table import normalize_text

_DAYS_BY_UNIT_PATTERN = {
    r"min(ute)?s?": 1 / 1440,
    r"h|hrs?|hours?": 1 / 24,
    r"d|days?": 1.0,
    r"w|wks?|weeks?": 7.0,
    r"m|mos?|mths?|months?": 365.25 / 12,
    r"y|yrs?|years?": 365.25,
}
# Words beside a duration that do not change it, as in "3m follow-up".
_FILLER_WORDS = frozenset({"visit", "session", "follow", "up", "followup", "fu", "post", "op"})
# Words that make a duration count backward, as in "preop 3m".
_BACKWARD_WORD_PATTERN = re.compile(r"pre(?!gnan)\w*|prior|ago|earlier|until")
# Words that make a duration count forward, as in "3 months after surgery".
_FORWARD_WORD_PATTERN = re.compile(
    r"post\w*|after|since|later|follow(up)?|fu|check(up)?|review|assessment|visit"
)
_TOKEN_PATTERN = re.compile(r"\d+(?:[.,]\d+)?|[^\W\d_]+|[+]")
_HYPHENATED_NUMBER_PATTERN = re.compile(r"[^\W\d_]-\d")
_NEGATIVE_NUMBER_PATTERN = re.compile(r"(^|[\s_(])[-−]\d")


class _Phase(IntEnum):
    """The named phases of a study, in time order."""

    SCREENING = 0
    BASELINE = 1
    PRE = 2
    DURING = 3
    POST = 4
    FOLLOW_UP = 5
    FINAL = 6


_PHASE_PATTERNS = {
    _Phase.SCREENING: r"screen(ing)?",
    _Phase.BASELINE: r"base(line)?|bl",
    _Phase.PRE: r"pre(op|test|treatment|therapy|surgery)?|before",
    _Phase.DURING: r"mid(treatment|therapy)?|during",
    _Phase.POST: r"post(op|test|treatment|therapy|surgery)?|after",
    _Phase.FOLLOW_UP: r"followup|fu",
    _Phase.FINAL: r"final|last",
}
_INITIAL_PHASES = (_Phase.SCREENING, _Phase.BASELINE, _Phase.PRE)


class VisitKey(NamedTuple):
    """What a visit's name means. Names with equal keys denote one visit."""

    # "number", "duration" or "date" (in days), "ordinal" (visit2), "phase", "ambiguous date", or
    # "text"
    kind: str
    value: float = 0.0
    text: str = ""  # the name's words, without an ordinal's number or a duration's number and unit


@dataclass(frozen=True)
class VisitTimeline:
    """The times of a study's visits."""

    times: dict[str, float]  # by name; only ranks unless `has_distances`
    has_order: bool  # if False, the ranks are alphabetical
    has_distances: bool

    @property
    def supports_changes(self) -> bool:
        """Whether changes since the first visit are defined. With two visits, order is a sign."""
        return self.has_order or len(self.times) <= 2

    @property
    def supports_elapsed_time(self) -> bool:
        """Whether elapsed times are known up to a factor, as they are with two visits."""
        return self.has_distances or len(self.times) <= 2


def parse_visits(names: Iterable[str], date_order: str | None = None) -> dict[str, VisitKey]:
    """Return the key of each distinct one of `names`, which are the cells of one column.

    `date_order` is the setting of that name.
    """
    texts = {name: re.sub(r"^ses-|_arm_\d+$", "", normalize_text(name)) for name in set(names)}
    dates = parse_dates(texts.values(), date_order)
    numbered_texts = [text for text in texts.values() if re.search(r"\d", text)]
    # The hyphen of "day-7" is a separator if all names have it, and may be a minus otherwise.
    hyphen_is_separator = all(map(_HYPHENATED_NUMBER_PATTERN.search, numbered_texts))
    keys = {}
    for name, text in texts.items():
        if len(dates.get(text, ())) == 1:
            keys[name] = VisitKey("date", round(min(dates[text]), 8))
        elif text in dates:
            keys[name] = VisitKey("ambiguous date", text=_join_tokens(text))
        elif _HYPHENATED_NUMBER_PATTERN.search(text) and not hyphen_is_separator:
            keys[name] = VisitKey("text", text=text)
        else:
            keys[name] = _parse_name(text)
    return keys


def _join_tokens(text: str) -> str:
    """Return the words and numbers of `text`, without separators and leading zeros."""
    tokens = re.findall(r"\d+|[^\W\d_]+|[+]|(?<!\w)-|-$", text)
    return " ".join(token.lstrip("0") or "0" for token in tokens) or text


def _parse_name(text: str) -> VisitKey:
    """Return the key of `text`, a normalized name that is not a date."""
    number = parse_number(text)
    if number is not None and not math.isnan(number):
        return VisitKey("number", number)
    tokens = _TOKEN_PATTERN.findall(text)
    numbers = [number for token in tokens if (number := parse_number(token)) is not None]
    numbers = [number for number in numbers if not math.isnan(number)]
    words = [token for token in tokens if not token[0].isdecimal()]
    if len(numbers) == 1:
        value = -numbers[0] if _NEGATIVE_NUMBER_PATTERN.search(text) else numbers[0]
        unit = " ".join(word for word in words if word not in _FILLER_WORDS and word != "+")
        if days := _get_unit_days(unit):
            qualifier = "".join(word for word in words if word in _FILLER_WORDS)
            return VisitKey("duration", round(value * days, 8), qualifier.replace("fu", "followup"))
        if _may_count_backward(tokens):
            return VisitKey("text", text=_join_tokens(text))
        return VisitKey("ordinal", value, " ".join(words))
    if not numbers:
        phase_name = "".join(word for word in words if word not in ("visit", "session"))
        for phase, pattern in _PHASE_PATTERNS.items():
            if re.fullmatch(pattern, phase_name):
                return VisitKey("phase", phase, phase_name if phase != _Phase.BASELINE else "")
    return VisitKey("text", text=_join_tokens(text))


def _get_unit_days(word: str) -> float | None:
    """Return the length in days of the time unit `word`, or None if it is no unit."""
    units = _DAYS_BY_UNIT_PATTERN.items()
    return next((days for pattern, days in units if re.fullmatch(pattern, word)), None)


def _may_count_backward(tokens: list[str]) -> bool:
    """Return whether the only number in `tokens` may be a time before an event.

    "week 3 clinic" counts forward, whereas "3 weeks ..." needs a word that gives that direction.
    """
    if not {"pre", "before", "minus"}.isdisjoint(tokens):
        return True
    if any(map(_get_unit_days, tokens)) and any(map(_BACKWARD_WORD_PATTERN.fullmatch, tokens)):
        return True
    has_trailing_unit = any(
        number[0].isdecimal() and _get_unit_days(unit)
        for number, unit in itertools.pairwise(tokens)
    )
    return has_trailing_unit and not any(map(_FORWARD_WORD_PATTERN.fullmatch, tokens))


def build_timeline(
    names: Iterable[str],
    declared_times: Mapping[str, float] | None = None,
    date_order: str | None = None,
) -> VisitTimeline:
    """Return the timeline of the visits `names`, which does not depend on their order.

    `declared_times`, by name, apply if they cover all of `names`. `date_order` is the setting.
    """
    keys = dict(sorted(parse_visits(names, date_order).items()))
    if declared_times and keys.keys() <= declared_times.keys():
        return VisitTimeline({name: declared_times[name] for name in keys}, True, True)
    if _has_ambiguous_unit(keys) or _has_tied_durations(keys.values()):
        return VisitTimeline(_rank_names(keys), has_order=False, has_distances=False)
    if (times := _get_plain_times(keys)) is not None:
        # A session label such as ses-2 counts the visits, and gives no distance.
        is_counted = all(
            key.kind == "number" and normalize_text(name).startswith("ses-")
            for name, key in keys.items()
        )
        return VisitTimeline(times, has_order=True, has_distances=not is_counted)
    if not _has_plain_order(keys.values()):
        return VisitTimeline(_rank_names(keys), has_order=False, has_distances=False)
    ordered_names = sorted(keys, key=lambda name: _get_sort_key(keys[name]))
    return VisitTimeline(_rank_names(ordered_names), has_order=True, has_distances=False)


def _rank_names(names: Iterable[str]) -> dict[str, float]:
    return {name: float(rank) for rank, name in enumerate(names)}


def _has_ambiguous_unit(keys: dict[str, VisitKey]) -> bool:
    """Return whether "m" occurs beside minutes or hours, where it need not mean months."""
    words = {word for name in keys for word in _TOKEN_PATTERN.findall(normalize_text(name))}
    return "m" in words and any((_get_unit_days(word) or 1) < 1 for word in words)


def _has_tied_durations(keys: Iterable[VisitKey]) -> bool:
    """Return whether distinct `keys` have one duration, as "day1" and "day1 post" do."""
    durations = [key.value for key in set(keys) if key.kind == "duration"]
    return len(set(durations)) < len(durations)


def _get_plain_times(keys: dict[str, VisitKey]) -> dict[str, float] | None:
    """Return the time of each name in `keys`, or None unless they are all on one scale.

    "baseline" and "0" are the origin of positive durations.
    """
    kinds = {key.kind for key in keys.values()}
    if kinds in ({"number"}, {"date"}, {"duration"}):
        return {name: key.value for name, key in keys.items()}
    origin_keys = (VisitKey("phase", _Phase.BASELINE), VisitKey("number", 0))
    origins = [name for name, key in keys.items() if key in origin_keys]
    durations = {name: key.value for name, key in keys.items() if key.kind == "duration"}
    if len(origins) == 1 and len(durations) == len(keys) - 1 and 0 not in durations.values():
        return {origins[0]: 0.0, **durations}
    return None


def _has_plain_order(keys: Collection[VisitKey]) -> bool:
    """Return whether `keys` are distinct phases, and at most one numbered series among them."""
    phases = [key.value for key in keys if key.kind == "phase"]
    numbered_keys = [key for key in keys if key.kind != "phase"]
    series = {(key.kind, "" if key.kind == "duration" else key.text) for key in numbered_keys}
    if len(set(phases)) < len(phases) or {_Phase.BASELINE, _Phase.PRE} <= set(phases):
        return False
    if not series:
        return True
    if len(series) > 1 or numbered_keys[0].kind in ("text", "ambiguous date"):
        return False
    if phases and any(key.value < 0 for key in numbered_keys):
        return False
    return all(phase in (*_INITIAL_PHASES, _Phase.FINAL) for phase in phases)


def _get_sort_key(key: VisitKey) -> tuple[float, float]:
    return (key.value, 0.0) if key.kind == "phase" else (_Phase.DURING, key.value)
