"""Parser for WebVTT and SRT subtitles, through webvtt-py."""

import re
from collections import Counter
from dataclasses import replace

from voxstate.core.errors import InputError
from voxstate.io.turns.labels import (
    has_bracketed_names,
    is_generic_person,
    is_non_speech,
    split_speaker_prefix,
)
from voxstate.io.turns.records import Turn, TurnQuery, split_lines

_TIMESTAMP = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,9}))?"
_TIMING_PATTERN = re.compile(rf"\s*{_TIMESTAMP}\s*-->\s*{_TIMESTAMP}(?!\S)", re.ASCII)
_WEBVTT_HEADER = ["WEBVTT", ""]

type Timestamp = tuple[str, ...]  # the digits of the hours, minutes, seconds and fraction


def parse_subtitles(file_name: str, text: str, query: TurnQuery) -> list[Turn]:
    """Return a turn for each cue in `text`. Its speaker is a voice tag or a "Name:" prefix."""
    import webvtt

    lines = [line.strip() for line in split_lines(text)]
    timing_line_numbers = _normalize_timings(file_name, lines)
    # With normalized timings, SRT is WebVTT without the header.
    header = [] if text.lstrip().startswith("WEBVTT") else _WEBVTT_HEADER
    content = "\n".join(header + lines)
    line_offset = len(content) - len(content.lstrip()) - len(header)
    try:
        document = webvtt.from_string(content.lstrip())
    except webvtt.WebVTTError:  # Its messages quote the text of cues.
        raise InputError(f"{file_name}, line 1: invalid WebVTT or SRT") from None
    if document.parse_issues or len(document.captions) != len(timing_line_numbers):
        line_number = next((issue.line + line_offset for issue in document.parse_issues), 1)
        raise InputError(f"{file_name}, line {line_number}: expected a cue with `START --> END`")
    has_voice_tags = any(caption.voices for caption in document.captions)
    turns = []
    for caption, line_number in zip(document.captions, timing_line_numbers, strict=True):
        start = caption.start_in_milliseconds / 1000
        end = caption.end_in_milliseconds / 1000
        cue = Turn(start, end, None, f"line {line_number}", caption.text)
        if caption.voices:
            # Several voices in one cue overlap, so that none of them is kept as the participant's.
            turns += [replace(cue, speaker=voice) for voice in dict.fromkeys(caption.voices)]
        elif cue.text.strip() and not is_non_speech(cue.text):
            turns.append(cue)
    if not has_voice_tags:
        turns = _extract_speaker_prefixes(turns, query)
    return [replace(turn, text=" ".join(turn.text.split())) for turn in turns]


def _normalize_timings(file_name: str, lines: list[str]) -> list[int]:
    """Rewrite the cue timings in `lines` as standard WebVTT, and return their line numbers."""
    timings: dict[int, tuple[Timestamp, Timestamp]] = {}
    for index, line in enumerate(lines):
        if "-->" not in line:
            continue
        if not (match := _TIMING_PATTERN.match(line)):
            raise InputError(
                f"{file_name}, line {index + 1}: expected times such as "
                "00:01:02.500 --> 00:01:04.000"
            )
        timings[index] = (match.groups("")[:4], match.groups("")[4:])
    is_unpadded = _has_unpadded_milliseconds([time for pair in timings.values() for time in pair])
    for index, pair in timings.items():
        lines[index] = " --> ".join(
            f"{hours:0>2}:{minutes:0>2}:{seconds:0>2}."
            + (f"{fraction:0>3}" if is_unpadded else f"{fraction:0<3.3}")
            for hours, minutes, seconds, fraction in pair
        )
    return [index + 1 for index in timings]


def _has_unpadded_milliseconds(timestamps: list[Timestamp]) -> bool:
    """Return whether every field is an unpadded integer: Teams writes 15.090 s as 0:0:15.90."""
    return (
        max((len(fraction) for *_, fraction in timestamps), default=0) == 3
        and any(len(minutes) == 1 or len(seconds) == 1 for _, minutes, seconds, _ in timestamps)
        and all(all(fields) for fields in timestamps)
        and not any(re.match(r"0\d", field) for fields in timestamps for field in fields)
    )


def _extract_speaker_prefixes(cues: list[Turn], query: TurnQuery) -> list[Turn]:
    """Return `cues` with the "Name:" prefixes of their text as speakers."""
    brackets_hold_names = has_bracketed_names([cue.text for cue in cues])
    prefixes = [split_speaker_prefix(cue.text, brackets_hold_names)[0] for cue in cues]
    prefix_counts = Counter(prefixes)

    def is_known_name(prefix: str) -> bool:
        return query.is_participant(prefix) or (len(prefix) > 1 and is_generic_person(prefix))

    def is_name(prefix: str) -> bool:
        if prefix_counts[prefix] > 1 or is_known_name(prefix):
            return True
        # A prefix that occurs once may be words before a colon.
        lowercase_count = sum(word.islower() for word in prefix.split())
        return lowercase_count <= (0 if None in prefix_counts else 1)

    names = {prefix for prefix in prefix_counts if prefix and is_name(prefix)}
    # In subtitles without speakers, a few cues have a colon too.
    if None in prefix_counts and not any(
        is_known_name(name) or prefix_counts[name] > 1 for name in names
    ):
        names = set()
    turns = []
    for cue in cues:
        cue_turns: list[Turn] = []
        for line in cue.text.strip().split("\n"):
            speaker, words = split_speaker_prefix(line, brackets_hold_names)
            if speaker in names or (speaker and cue_turns and is_known_name(speaker)):
                cue_turns.append(replace(cue, speaker=speaker, text=words))
            elif cue_turns:
                cue_turns[-1] = replace(cue_turns[-1], text=f"{cue_turns[-1].text} {line}")
            else:
                cue_turns.append(replace(cue, text=line))
        turns += cue_turns
    return turns
