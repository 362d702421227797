"""Endpoints by level alone, with which the models of formats 4 to 6 were trained."""

import numpy as np

from voxstate.audio.endpointing import ONSET_FRAMES, SpeechEndpoints, find_unpadded_range
from voxstate.audio.framing import (
    FRAMES_PER_SECOND,
    compute_level_db,
    detect_speech_frames,
    to_standard_rate,
)
from voxstate.audio.reading import MIN_SECONDS
from voxstate.audio.utterances import (
    MAX_STEADY_CHANGE_DB,
    STEADY_LAG_FRAMES,
    compute_envelope_change,
    detect_phonation,
    detect_soft_voice,
    detect_utterances,
)


def find_level_endpoints(samples: np.ndarray, rate: int, mfccs: np.ndarray) -> SpeechEndpoints:
    """Return the endpoints of the speech in `samples`, at `rate` Hz.

    `mfccs` is (frames, coefficients), of the speech frames only. A sustained vowel gets no margin:
    it has no pauses, so any silence would dominate the measures of its steadiness.
    """
    sample_count = len(samples)
    min_start, max_stop = find_unpadded_range(samples)
    if max_stop - min_start < 2 * MIN_SECONDS * rate:
        return SpeechEndpoints(0, 0, sample_count, sample_count, sample_count)

    signal = to_standard_rate(samples[min_start:max_stop], rate)
    level_db = compute_level_db(signal)
    is_speech = detect_speech_frames(level_db)
    is_soft_voice = detect_soft_voice(signal, level_db, detect_utterances(is_speech))
    is_utterance = detect_utterances(is_speech | is_soft_voice)
    frame_indices = np.flatnonzero(is_utterance)
    is_sustained_vowel = False
    if compute_envelope_change(mfccs) < MAX_STEADY_CHANGE_DB:
        vowel_indices = np.flatnonzero(detect_phonation(signal, is_utterance))
        is_sustained_vowel = len(vowel_indices) > 2 * STEADY_LAG_FRAMES
        if is_sustained_vowel:
            frame_indices = vowel_indices[ONSET_FRAMES:-ONSET_FRAMES]
    if not len(frame_indices):
        return SpeechEndpoints(min_start, min_start, max_stop, max_stop, sample_count)

    start_frame = int(frame_indices[0])
    stop_frame = int(frame_indices[-1]) + 1
    start = min(min_start + start_frame * rate // FRAMES_PER_SECOND, max_stop)
    stop = min(min_start + stop_frame * rate // FRAMES_PER_SECOND, max_stop)
    return SpeechEndpoints(
        min_start=start if is_sustained_vowel else min_start,
        start=start,
        stop=stop,
        max_stop=stop if is_sustained_vowel else max_stop,
        sample_count=sample_count,
        pause_fraction=1 - float(is_speech[start_frame:stop_frame].mean()),
        is_sustained_vowel=is_sustained_vowel,
    )
