"""Derive the participant's speech spans and the dialogue measures from a turn file."""

import itertools
import math
from pathlib import Path

import numpy as np

from voxstate.audio.decoding import read_header_duration
from voxstate.audio.source import Interview
from voxstate.core.errors import InputError
from voxstate.data.spans import Span, merge_spans, subtract_spans, sum_durations
from voxstate.data.turn_roles import AssignedTurns, assign_roles
from voxstate.data.turn_settings import ParticipantNames
from voxstate.io.reading import TableOptions
from voxstate.io.table import normalize_text
from voxstate.io.turns.reading import read_turns
from voxstate.io.turns.records import Turn, TurnQuery

# Between two turns of the participant. A longer gap may contain an unannotated speaker.
MAX_PAUSE_SECONDS = 3.0
MAX_SINGLE_SPEAKER_PAUSE_SECONDS = 0.3  # the same, where no other speaker is annotated
MAX_DELAY_SECONDS = 10.0
MIN_SPAN_SECONDS = 0.1


def read_assigned_turns(
    turn_path: Path, audio_path: Path, names: ParticipantNames, table_options: TableOptions
) -> AssignedTurns:
    """Return the turns of `audio_path` in the file at `turn_path`, by role and with their text.

    `names` identify the participant, and `table_options` apply to the turn file.
    """
    query = TurnQuery(
        audio_path=audio_path.absolute(),
        participant_names=set(map(normalize_text, names.labels)),
        audio_seconds=read_header_duration(audio_path) or math.inf,
    )
    turns = read_turns(turn_path, query, table_options)
    if not turns:
        raise InputError(f"{turn_path.name}, line 1: it holds no turns")
    return assign_roles(turn_path.name, turns, names)


def read_interview(
    turn_path: Path,
    audio_path: Path,
    names: ParticipantNames,
    time_range: tuple[float, float | None],
    table_options: TableOptions,
) -> Interview:
    """Return the participant's part of `audio_path`, without any label or text.

    Turns are clipped to `time_range`, a start and an end in seconds (None: the end of the file).
    For the other parameters, see `read_assigned_turns`. Raises InputError if the participant has
    no usable speech.
    """
    turns = read_assigned_turns(turn_path, audio_path, names, table_options)
    range_start = time_range[0]
    range_end = time_range[1] or math.inf

    def clip_turn(turn: Turn) -> Span:
        # Rounding makes start + duration equal to the end that another format writes.
        return max(round(turn.start, 6), range_start), min(round(turn.end, 6), range_end)

    participant_spans = merge_spans(map(clip_turn, turns.participant))
    interviewer_spans = merge_spans(map(clip_turn, turns.others))
    responses = _join_across_pauses(participant_spans, interviewer_spans)
    speech_spans = [
        (start, end)
        for start, end in subtract_spans(responses, interviewer_spans)
        if end - start >= MIN_SPAN_SECONDS
    ]
    if not speech_spans:
        raise InputError(f"{turn_path.name}: none of the participant's speech is free of overlap")
    last_turn = max(turns.participant + turns.others, key=lambda turn: turn.end)
    return Interview(
        spans=speech_spans,
        measures=_compute_dialogue_measures(participant_spans, responses, interviewer_spans),
        last_turn_end=min(last_turn.end, range_end),
        last_turn_location=f"{turn_path.name}, {last_turn.location}",
    )


def _join_across_pauses(participant_spans: list[Span], interviewer_spans: list[Span]) -> list[Span]:
    """Return `participant_spans` joined across short gaps in which no interviewer speaks."""
    max_pause = MAX_PAUSE_SECONDS if interviewer_spans else MAX_SINGLE_SPEAKER_PAUSE_SECONDS
    gaps = [(before[1], after[0]) for before, after in itertools.pairwise(participant_spans)]
    silent_gaps = set(subtract_spans(gaps, interviewer_spans))
    pauses = [gap for gap in gaps if gap in silent_gaps and gap[1] - gap[0] <= max_pause]
    return merge_spans(participant_spans + pauses)


def _compute_response_delays(responses: list[Span], interviewer_spans: list[Span]) -> list[float]:
    """Return the delay in seconds of each response that directly follows an interviewer's turn."""
    interviewer_starts = [start for start, _ in interviewer_spans]
    delays = []
    previous_response_end = -1.0
    for start, end in responses:
        question_index = int(np.searchsorted(interviewer_starts, start)) - 1
        if question_index >= 0:
            _, question_end = interviewer_spans[question_index]
            if question_end > previous_response_end:
                delays.append(max(start - question_end, 0))
        previous_response_end = end
    return [delay for delay in delays if delay <= MAX_DELAY_SECONDS]


def _compute_dialogue_measures(
    participant_spans: list[Span], responses: list[Span], interviewer_spans: list[Span]
) -> dict[str, float | None]:
    """Return the dialogue features by name. A feature that is undefined is None."""
    response_durations = np.diff(responses).ravel()
    delays = _compute_response_delays(responses, interviewer_spans)
    participant_seconds = sum_durations(participant_spans)
    interviewer_seconds = sum_durations(interviewer_spans)
    talk_share = participant_seconds / (participant_seconds + interviewer_seconds)
    return {
        "turn_median_s": float(np.median(response_durations)),
        "turn_mean_s": float(response_durations.mean()),
        "delay_median_s": float(np.median(delays)) if delays else None,
        "delay_mean_s": float(np.mean(delays)) if delays else None,
        "talk_share": talk_share if interviewer_spans else None,
    }
