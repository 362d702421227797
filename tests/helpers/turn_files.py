"""Writers for turn files. A turn is (start in ms, end in ms, speaker)."""

import functools
import json
import re
from collections import defaultdict

import yaml


def parse_pasted_line(message):
    """Return the value of the `turns` line that `message` asks the user to paste."""
    return yaml.safe_load(re.search(r"`(turns: .*?)`", str(message))[1])["turns"]


def format_timestamp(ms):
    return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"


def format_cue_timing(start, end):
    return f"{format_timestamp(start)} --> {format_timestamp(end)}"


def format_textgrid(turns, is_long_form):
    def format_field(key, value):
        return f"    {key} = {value} \n" if is_long_form else f"{value}\n"

    def format_comment(comment):
        return comment if is_long_form else ""

    tier_names = sorted({speaker for _, _, speaker in turns})
    duration = max(end for _, end, _ in turns) / 1000 + 1
    time_range = format_field("xmin", 0) + format_field("xmax", duration)
    text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + time_range
    text += format_comment("tiers? ") + "<exists>\n" + format_field("size", len(tier_names))
    for tier_number, tier_name in enumerate(tier_names, 1):
        intervals = [
            (start / 1000, end / 1000, '"say ""2"" [3]\nagain"')
            for start, end, speaker in turns
            if speaker == tier_name
        ]
        intervals.append((duration - 0.5, duration, '""'))
        text += format_comment(f"item [{tier_number}]:\n") + format_field("class", '"IntervalTier"')
        text += format_field("name", f'"{tier_name}"') + time_range
        text += format_field("intervals: size", len(intervals))
        for interval_number, (start, end, label) in enumerate(intervals, 1):
            text += format_comment(f"intervals [{interval_number}]:\n")
            text += format_field("xmin", start) + format_field("xmax", end)
            text += format_field("text", label)
    return text


def format_whisperx(turns):
    segments = [
        {"start": start / 1000, "end": end / 1000, "speaker": speaker}
        for start, end, speaker in turns
    ]
    return json.dumps({"segments": segments})


def format_unpadded(ms):
    return f"{ms // 3600000}:{ms // 60000 % 60}:{ms // 1000 % 60}.{ms % 1000}"


def format_aws_transcribe(turns):
    segments = [
        {"start_time": str(start / 1000), "end_time": str(end / 1000), "speaker_label": speaker}
        for start, end, speaker in turns
    ]
    items = []
    for segment in segments:
        items.append({"start_time": segment["start_time"], "alternatives": [{"content": "hi"}]})
        items.append({"alternatives": [{"content": "."}]})
    return json.dumps({"results": {"speaker_labels": {"segments": segments}, "items": items}})


def format_elan(turns):
    time_slots = ""
    annotations = defaultdict(str)
    for index, (start, end, speaker) in enumerate(turns):
        time_slots += f'<TIME_SLOT TIME_SLOT_ID="s{index}" TIME_VALUE="{start}"/>\n'
        time_slots += f'<TIME_SLOT TIME_SLOT_ID="e{index}" TIME_VALUE="{end}"/>\n'
        annotations[speaker] += (
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{index}" TIME_SLOT_REF1="s{index}" '
            f'TIME_SLOT_REF2="e{index}"><ANNOTATION_VALUE>hi</ANNOTATION_VALUE>'
            "</ALIGNABLE_ANNOTATION></ANNOTATION>\n"
        )
    tiers = "".join(f'<TIER TIER_ID="{name}">{xml}</TIER>' for name, xml in annotations.items())
    return (
        '<ANNOTATION_DOCUMENT xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        'xsi:noNamespaceSchemaLocation="EAFv3.0.xsd">'
        f"<TIME_ORDER>{time_slots}</TIME_ORDER>{tiers}</ANNOTATION_DOCUMENT>"
    )


def format_tiers(intervals_by_tier):
    """Return a short TextGrid. An interval is (start in seconds, end in seconds, label)."""
    text = f'File type = "ooTextFile"\n"TextGrid"\n0\n30\n<exists>\n{len(intervals_by_tier)}\n'
    for name, intervals in intervals_by_tier.items():
        text += f'"IntervalTier"\n"{name}"\n0\n30\n{len(intervals)}\n'
        text += "".join(f'{start}\n{end}\n"{label}"\n' for start, end, label in intervals)
    return text


def make_formatter(header, format_turn):
    return lambda turns: header + "".join(format_turn(*turn) for turn in turns)


# File name -> function from turns to the file's text.
FORMATTERS = {
    "daic.csv": make_formatter(
        "start_time\tstop_time\tspeaker\tvalue\n",
        lambda start, end, speaker: f"{start / 1000}\t{end / 1000}\t{speaker}\tum, it's fine\n\n",
    ),
    "ms.csv": make_formatter(
        "speaker;begin (ms);end (ms)\n", lambda start, end, speaker: f"{speaker};{start};{end}\n"
    ),
    "clock.csv": make_formatter(
        "Start,End,Who\n",
        lambda start, end, speaker: (
            f"{format_timestamp(start)},{format_timestamp(end)},{speaker}\n"
        ),
    ),
    "a.rttm": make_formatter(
        "SPEAKER other 1 0.0 9.0 <NA> <NA> PAR <NA> <NA>\n",
        lambda start, end, speaker: (
            f"SPEAKER a 1 {start / 1000} {(end - start) / 1000} <NA> <NA> {speaker} <NA> <NA>\n"
        ),
    ),
    "a.cha": make_formatter(
        "@UTF8\n@Begin\n",
        lambda start, end, speaker: (
            f"*{speaker}:\twell\n\tyes . \x15{start}_{end}\x15\n%mor:\tco\n"
        ),
    ),
    "zoom.vtt": make_formatter(
        "WEBVTT\n\n",
        lambda start, end, speaker: f"1\n{format_cue_timing(start, end)}\n{speaker}: hi\n\n",
    ),
    "teams.vtt": make_formatter(
        "WEBVTT\n\n",
        lambda start, end, speaker: f"{format_cue_timing(start, end)}\n<v {speaker}>a: b\n\n",
    ),
    "a.json": format_whisperx,
    "aws.json": format_aws_transcribe,
    "a.eaf": format_elan,
    "unpadded.vtt": make_formatter(
        "WEBVTT\n\n",
        lambda start, end, speaker: (
            f"{format_unpadded(start)} --> {format_unpadded(end)}\n<v {speaker}>hi</v>\n\n"
        ),
    ),
    "a.srt": make_formatter(
        "",
        lambda start, end, speaker: (
            f"1\n{format_cue_timing(start, end).replace('.', ',')}\n[{speaker}]: hi\nthere\n\n"
        ),
    ),
    "audacity.txt": make_formatter(
        "", lambda start, end, speaker: f"{start / 1000:f}\t{end / 1000:f}\t{speaker}\n\\\t9\t99\n"
    ),
    "long.TextGrid": functools.partial(format_textgrid, is_long_form=True),
    "short.TextGrid": functools.partial(format_textgrid, is_long_form=False),
}
