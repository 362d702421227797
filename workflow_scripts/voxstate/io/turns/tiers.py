"""Conversion of the tiers of a TextGrid or an ELAN file to turns."""

from dataclasses import replace

from voxstate.io.turns.labels import (
    MAX_NAME_WORDS,
    has_bracketed_names,
    is_generic_person,
    is_other_role,
    is_participant_role,
    split_speaker_prefix,
)
from voxstate.io.turns.records import Turn, TurnQuery

MAX_SPEAKER_COUNT = 12
MIN_PERSON_SHARE = 0.3  # of the intervals of a tier of speaker labels

type Tiers = dict[str, list[Turn]]  # by name; each interval has its label in `text`


def convert_tiers_to_turns(tiers: Tiers, query: TurnQuery) -> list[Turn]:
    """Return the turns in `tiers`, whose speakers are the tier names or else interval labels."""
    speaker_tiers: Tiers = {}
    if not any(tiers[name] and query.is_participant(name) for name in tiers):
        speaker_tiers = find_speaker_tiers(tiers, query)
    turns = [turn for intervals in speaker_tiers.values() for turn in intervals]
    text_by_span: dict[tuple[float, float], str] = {}
    for name, intervals in tiers.items():
        if name in speaker_tiers:
            continue
        if not speaker_tiers or is_generic_person(name):
            turns += [replace(interval, speaker=name, is_tier=True) for interval in intervals]
        else:
            text_by_span = {(turn.start, turn.end): turn.text for turn in intervals} | text_by_span
    return [
        replace(turn, text=turn.text or text_by_span.get((turn.start, turn.end), ""))
        for turn in turns
    ]


def find_speaker_tiers(tiers: Tiers, query: TurnQuery) -> Tiers:
    """Return those of `tiers` whose labels are speakers and not words, as turns."""
    labeled_tiers = {name: _parse_speaker_labels(intervals) for name, intervals in tiers.items()}
    return {
        name: turns
        for name, turns in labeled_tiers.items()
        if _are_speaker_labels([turn.speaker or "" for turn in turns], query)
        and not is_participant_role(name)
        and not is_other_role(name)
    }


def _are_speaker_labels(labels: list[str], query: TurnQuery) -> bool:
    """Return whether `labels` denote people. Words can include a person's label by chance."""
    if len(set(labels)) > MAX_SPEAKER_COUNT:
        return False
    has_repetition = len(set(labels)) < len(labels)
    if has_repetition and any(map(query.is_participant, labels)):
        return all(len(label.split()) <= 2 * MAX_NAME_WORDS for label in labels)
    # Single letters and digits also occur as phones and ratings.
    person_count = sum(
        query.is_participant(label) or (len(label) > 2 and is_generic_person(label))
        for label in labels
    )
    return person_count > MIN_PERSON_SHARE * len(labels)


def _parse_speaker_labels(intervals: list[Turn]) -> list[Turn]:
    """Read each label of `intervals` as a speaker or, if most have a prefix, "speaker: words"."""
    brackets_hold_names = has_bracketed_names([interval.text for interval in intervals])
    prefixed_turns = []
    for interval in intervals:
        speaker, words = split_speaker_prefix(interval.text, brackets_hold_names)
        prefixed_turns.append(replace(interval, speaker=speaker, text=words))
    if 2 * sum(bool(turn.speaker) for turn in prefixed_turns) > len(intervals):
        return prefixed_turns
    return [replace(interval, speaker=interval.text or None, text="") for interval in intervals]
