"""Locate the part of a recording to measure, and tell a held vowel from speech."""

from dataclasses import dataclass

import numpy as np
import scipy

from voxstate.audio import spectrum
from voxstate.audio.framing import (
    FRAMES_PER_SECOND,
    SPEECH_RANGE_DB,
    Signal,
    compute_level_db,
    detect_speech_frames,
    estimate_speech_level,
    find_runs,
    to_standard_rate,
)
from voxstate.audio.pitch import track_pitch
from voxstate.features.acoustic.timing import (
    MIN_PAUSE_FRAMES,
    find_speech_span,
    find_syllable_nuclei,
)
from voxstate.measures.dictionary import VOWEL

UNVOICED_RANGE_DB = 15  # below the speech level; softer frames belong to a vowel only if voiced
MIN_RELATIVE_RUN_LENGTH = 0.25  # of the longest run; a shorter one is a cough or a false start
MAX_BREAK_FRAMES = 50  # a longer silence separates two attempts
# `compute_spectral_spread` is below 21 dB for 99% of pvqd's vowels, and from 24 dB for sentences.
MAX_VOWEL_SPREAD_DB = 22
MIN_SPEECH_SPREAD_DB = 25
SYLLABLE_DIP_DB = 10
MIN_SYLLABLE_COUNT = 4


@dataclass(frozen=True)
class FrameAnalysis:
    """A recording at the standard rate, and its (frames,) tracks."""

    signal: Signal
    level_db: np.ndarray
    is_speech: np.ndarray
    f0_hz: np.ndarray  # NaN where unvoiced

    @classmethod
    def from_samples(cls, samples: np.ndarray, rate: int) -> FrameAnalysis:
        """Return the analysis of `samples`, at `rate` Hz."""
        signal = to_standard_rate(samples, rate)
        level_db = compute_level_db(signal)
        is_speech = detect_speech_frames(level_db)
        return cls(signal, level_db, is_speech, track_pitch(signal, is_speech).f0_hz)

    @property
    def is_voiced(self) -> np.ndarray:
        """The mask of the speech frames that have an F0."""
        return np.asarray(np.isfinite(self.f0_hz))

    def find_span(self, task_type: str) -> slice:
        """Return the frames of the vowel or the speech, by `task_type`, without the margins."""
        if task_type == VOWEL:
            return self._find_vowel_span()
        return find_speech_span(self.is_speech, self.is_voiced)

    def _find_vowel_span(self) -> slice:
        """Return the frames of the longest attempt at the vowel, with its voice breaks."""
        # Unlike `is_speech`, this does not depend on the noise floor, which margins change.
        depth_db = estimate_speech_level(self.level_db) - self.level_db
        is_voiced = np.isfinite(track_pitch(self.signal, depth_db < SPEECH_RANGE_DB).f0_hz)
        starts, lengths = find_runs(is_voiced | (depth_db < UNVOICED_RANGE_DB))
        starts, stops = _merge_runs(starts, starts + lengths, MIN_PAUSE_FRAMES)
        is_long = stops - starts >= MIN_RELATIVE_RUN_LENGTH * np.max(stops - starts)
        starts, stops = _merge_runs(starts[is_long], stops[is_long], MAX_BREAK_FRAMES)
        longest = np.argmax(stops - starts)
        return slice(starts[longest], stops[longest])

    def has_syllables(self) -> bool:
        """Return whether the level dips as in pa-pa-pa, unlike that of a vowel."""
        span = find_speech_span(self.is_speech, self.is_voiced)
        nuclei = find_syllable_nuclei(self.level_db[span], self.is_speech[span], SYLLABLE_DIP_DB)
        return len(nuclei) >= MIN_SYLLABLE_COUNT

    def compute_spectral_spread(self) -> float:
        """Return the median distance in dB of the loud frames' MFCCs from their median.

        A median filter first removes the frame-to-frame variation of a rough voice.
        """
        is_loud = self.level_db > estimate_speech_level(self.level_db) - 20
        mfccs = spectrum.compute_mfccs(spectrum.compute_mel_power(self.signal))[is_loud, :12]
        smoothed = scipy.ndimage.median_filter(mfccs, (9, 1))
        distances = np.linalg.norm(smoothed - np.median(smoothed, axis=0), axis=1)
        return float(np.median(distances))


def _merge_runs(
    starts: np.ndarray, stops: np.ndarray, min_gap: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return `starts` and `stops` of the runs after closing each gap of fewer than `min_gap`."""
    is_gap = starts[1:] - stops[:-1] >= min_gap
    return starts[np.append(True, is_gap)], stops[np.append(is_gap, True)]


def slice_frames(samples: np.ndarray, rate: int, span: slice) -> np.ndarray:
    """Return the part of `samples`, at `rate` Hz, in the frames of `span`."""
    return samples[span.start * rate // FRAMES_PER_SECOND : span.stop * rate // FRAMES_PER_SECOND]
