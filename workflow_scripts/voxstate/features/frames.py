"""Frame-level features of one recording, of a shard, and of a list of shard files."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from voxstate.core.sharded import ShardedReader
from voxstate.storage import load


@dataclass(frozen=True)
class Frames:
    """The frames of one recording."""

    values: np.ndarray  # (frames, dimensions) float32
    times: np.ndarray  # (frames,) seconds from the recording's start
    duration_seconds: float  # of the whole recording, pauses included


@dataclass(frozen=True)
class FrameShard:
    """The concatenated frames of several recordings. Iteration yields (id, `Frames`) pairs."""

    ids: np.ndarray  # (recordings,)
    frame_counts: np.ndarray  # (recordings,)
    durations_seconds: np.ndarray  # (recordings,)
    values: np.ndarray  # (total frames, dimensions)
    times: np.ndarray  # (total frames,)

    @classmethod
    def from_recordings(cls, frames_by_id: dict[str, Frames]) -> FrameShard:
        """Return the concatenation of `frames_by_id`, which may be empty."""
        recordings = frames_by_id.values()
        empty_arrays = [np.zeros(0, np.float32)]
        return cls(
            ids=np.array(list(frames_by_id), str),
            frame_counts=np.array([len(frames.times) for frames in recordings], int),
            durations_seconds=np.array([frames.duration_seconds for frames in recordings], float),
            values=np.concatenate([frames.values for frames in recordings] or empty_arrays),
            times=np.concatenate([frames.times for frames in recordings] or empty_arrays),
        )

    def __iter__(self) -> Iterator[tuple[str, Frames]]:
        start = 0
        for recording_id, frame_count, duration_seconds in zip(
            self.ids.tolist(), self.frame_counts, self.durations_seconds, strict=True
        ):
            rows = slice(start, start + frame_count)
            yield recording_id, Frames(self.values[rows], self.times[rows], float(duration_seconds))
            start = rows.stop


class FrameFiles(ShardedReader):
    """Reader of `FrameShard` files. Iteration yields (id, `Frames`) pairs, one file at a time."""

    def __iter__(self) -> Iterator[tuple[str, Frames]]:
        for path in self.files:
            yield from load(path, FrameShard)

    def get_row_counts(self) -> list[int]:
        """Return the number of frames in each file."""
        return [frame_counts.sum() for frame_counts in self.read_field("frame_counts")]

    def get_frame_spans(self, ids: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the start index and the frame count of each recording, in the order of `ids`.

        Start indices refer to the concatenation of all files.
        """
        frame_counts = np.concatenate(self.read_field("frame_counts"))
        starts = np.cumsum(frame_counts) - frame_counts
        recording_indices = self.get_global_indices(ids).matrix[:, 0]
        return starts[recording_indices], frame_counts[recording_indices]
