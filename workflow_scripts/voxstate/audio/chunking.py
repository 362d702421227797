"""Split a long recording into chunks at its pauses."""

import itertools
from dataclasses import replace

import numpy as np
import scipy

from voxstate.audio.clip import Clip
from voxstate.audio.framing import FRAMES_PER_SECOND, compute_level_db, to_standard_rate
from voxstate.audio.quality import analyze_recording
from voxstate.audio.reading import Audio

PAUSE_FRAMES = 31  # the level is smoothed over this window
SEARCH_FRACTION = 0.4  # of a chunk's length, on each side of an evenly spaced boundary


def split_at_pauses(clip: Clip, seconds: float) -> list[Clip]:
    """Return chunks of `clip` that last about `seconds`, each endpointed like a recording.

    Chunks keep the id, quality metrics and turn measures of `clip`. Those without speech are
    dropped. If none remains, the result is `[clip]`.
    """
    chunks = [
        _build_chunk(clip, start, stop)
        for start, stop in itertools.pairwise(_find_boundaries(clip, seconds))
    ]
    return [chunk for chunk in chunks if chunk is not None] or [clip]


def _find_boundaries(clip: Clip, seconds: float) -> list[int]:
    """Return the sample indices of the chunk boundaries, including both ends of `clip`."""
    level_db = compute_level_db(to_standard_rate(clip.samples, clip.rate))
    level_db = scipy.ndimage.uniform_filter1d(level_db, PAUSE_FRAMES)
    chunk_count = max(round(len(level_db) / FRAMES_PER_SECOND / seconds), 1)
    frames_per_chunk = len(level_db) / chunk_count
    boundaries = [0]
    for index in range(1, chunk_count):
        search_start = round((index - SEARCH_FRACTION) * frames_per_chunk)
        search_stop = round((index + SEARCH_FRACTION) * frames_per_chunk)
        quietest_frame = search_start + int(np.argmin(level_db[search_start:search_stop]))
        boundaries.append(quietest_frame * clip.rate // FRAMES_PER_SECOND)
    return [*boundaries, len(clip.samples)]


def _build_chunk(clip: Clip, start: int, stop: int) -> Clip | None:
    """Return samples `start` to `stop` of `clip` as a clip, or None if they have no speech."""
    samples = clip.samples[start:stop]
    audio = Audio(samples, clip.rate, channel_count=1, clipped_fraction=0.0)
    analysis = analyze_recording(audio, clip.rate, clip.trim_by_level)
    if not analysis.has_speech:
        return None
    return replace(
        clip,
        load_samples=lambda: samples,
        endpoints=analysis.endpoints,
        max_frequency_hz=analysis.max_frequency_hz,
    )
