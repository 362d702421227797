"""Parser for the JSON of WhisperX, AWS Transcribe and other tools that list timed segments."""

import bisect
import json
import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

from voxstate.core.errors import InputError
from voxstate.io.turns.labels import SPEAKER_FIELD_NAMES, has_person_labels, split_label
from voxstate.io.turns.records import Turn, TurnQuery
from voxstate.io.turns.tiers import find_speaker_tiers
from voxstate.io.turns.time_units import TimeColumn, convert_to_seconds, parse_time

type JsonObject = dict[str, Any]

_START_KEYS = ("start", "start_time")
_END_KEYS = ("end", "end_time")
_SPEAKER_KEYS = ("speaker", "speaker_label", "speaker_id")
_TEXT_KEYS = ("text", "transcript", "word")
_SEGMENT_PATHS = (
    ("segments",),
    ("utterances",),
    ("results", "speaker_labels", "segments"),  # AWS Transcribe
    ("results", "audio_segments"),
)


def parse_json_segments(file_name: str, text: str, query: TurnQuery) -> list[Turn]:
    """Return the segments in `text`, each split where the speaker of its words changes."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file_name}, line {error.lineno}: not valid JSON ({error.msg})"
        ) from None
    except RecursionError, ValueError:
        document = None
    segment_lists = (_get_objects(document, *path) for path in ((), *_SEGMENT_PATHS))
    if not (segments := next(filter(None, segment_lists), None)):
        raise InputError(f"{file_name}, line 1: expected a list of `segments`")
    speaker_keys = _find_speaker_keys(segments, query)
    turns = []
    for segment_number, segment in enumerate(segments, start=1):
        turn = _build_turn(segment, f"segment {segment_number}", speaker_keys)
        words = [
            _build_turn(word, turn.location, speaker_keys)
            for word in _get_objects(segment, "words")
        ]
        turns += _split_by_speaker(turn, words)
    columns = [
        TimeColumn([str(turn.start) for turn in turns]),
        TimeColumn([str(turn.end) for turn in turns]),
    ]
    starts, ends = convert_to_seconds(columns, query.audio_seconds)
    turns = [
        replace(turn, start=start, end=end)
        for turn, start, end in zip(turns, starts, ends, strict=True)
    ]
    if not any(turn.speaker for turn in turns):  # The text may hold them, as in "Name: words".
        turns = find_speaker_tiers({"text": turns}, query).get("text", turns)
    items = _get_objects(document, "results", "items")
    return _attach_aws_items(turns, items) if items else turns


def _find_speaker_keys(segments: list[JsonObject], query: TurnQuery) -> tuple[str, ...]:
    """Return the keys of the speaker: the usual ones, or else one chosen by name and values."""
    if any(_get_string(segment, _SPEAKER_KEYS) for segment in segments):
        return _SPEAKER_KEYS
    values_by_key = defaultdict(list)
    for segment in segments:
        for key in segment.keys() - {*_START_KEYS, *_END_KEYS, *_TEXT_KEYS}:
            values_by_key[key].append(_get_string(segment, (key,)))
    aliases = {name.replace("_", "") for name in SPEAKER_FIELD_NAMES}
    ranks = {}
    for key, values in sorted(values_by_key.items()):
        labels = set(values) - {""}
        is_named = "".join(split_label(key)) in aliases
        is_varying = len(labels) > 1
        has_participant = any(
            query.is_participant(label) and (is_named or not label.isdigit()) for label in labels
        )
        if is_named or has_person_labels(key, values) or (has_participant and is_varying):
            ranks[key] = (is_varying, has_participant, is_named)
    return (*_SPEAKER_KEYS, max(ranks, key=ranks.__getitem__)) if ranks else _SPEAKER_KEYS


def _get_objects(value: object, *keys: str) -> list[JsonObject]:
    """Return the list at the path `keys` in `value`, or []. An item that is no object is {}."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    items = value if isinstance(value, list) else []
    return [item if isinstance(item, dict) else {} for item in items]


def _get_string(fields: JsonObject, keys: tuple[str, ...]) -> str:
    values = (fields.get(key) for key in keys)
    return next(
        (str(value).strip() for value in values if isinstance(value, str | int | float)), ""
    )


def _build_turn(fields: JsonObject, location: str, speaker_keys: tuple[str, ...]) -> Turn:
    return Turn(
        start=parse_time(_get_string(fields, _START_KEYS)),
        end=parse_time(_get_string(fields, _END_KEYS)),
        speaker=_get_string(fields, speaker_keys) or None,
        location=location,
        text=_get_string(fields, _TEXT_KEYS),
    )


def _split_by_speaker(segment: Turn, words: list[Turn]) -> list[Turn]:
    """Return a turn for each run of `words` with one speaker, or `segment` if it is the only one.

    A word without a speaker or without times continues the current run.
    """
    if all(word.speaker in (None, segment.speaker) for word in words):
        return [segment]
    runs = [replace(segment, end=segment.start, speaker=None, text="")]
    for word in words:
        run = runs[-1]
        is_timed = not math.isnan(word.start + word.end)
        speaker = (word.speaker if is_timed else None) or run.speaker
        if run.speaker and speaker != run.speaker:
            runs.append(word)
        else:
            end = max(run.end, word.end) if is_timed else run.end
            runs[-1] = replace(
                run, end=end, speaker=speaker, text=f"{run.text} {word.text}".strip()
            )
    last_run = runs[-1]
    end = max(segment.end, last_run.end)
    runs[-1] = replace(last_run, end=end, speaker=last_run.speaker or segment.speaker)
    return runs


def _attach_aws_items(turns: list[Turn], items: list[JsonObject]) -> list[Turn]:
    """Return `turns` with the text of the AWS Transcribe `items` that start in each of them."""
    turns = sorted(turns, key=lambda turn: turn.start)
    starts = [turn.start for turn in turns]
    texts = [""] * len(turns)
    turn_index = 0
    for item in items:
        start = parse_time(_get_string(item, _START_KEYS))
        if not math.isnan(start):  # Punctuation has no time, and follows its word.
            turn_index = max(bisect.bisect_right(starts, start) - 1, 0)
            texts[turn_index] += " "
        for alternative in _get_objects(item, "alternatives")[:1]:
            texts[turn_index] += _get_string(alternative, ("content",))
    return [
        replace(turn, text=turn.text or text.strip())
        for turn, text in zip(turns, texts, strict=True)
    ]
