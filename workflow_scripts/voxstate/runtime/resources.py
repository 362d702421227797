"""Estimates of a job's memory and time from the size of its input, for one current core."""

from dataclasses import dataclass, replace

PLANNING_ONLY = True

BASE_MEGABYTES = 700  # Python with its libraries, and Snakemake around a cluster job
FLOPS = 2e10
SECONDS_PER_THREAD = 120
MAX_THREADS = 8
FRAMES_PER_HOUR = 360_000


@dataclass(frozen=True)
class AudioSize:
    """The amount of audio that a job processes."""

    recording_count: int
    hours: float
    longest_hours: float = 0  # of one recording

    @property
    def frame_count(self) -> float:
        return self.hours * FRAMES_PER_HOUR


@dataclass(frozen=True)
class ResourceEstimate:
    """A job's expected memory and CPU time."""

    megabytes: float = 0
    seconds: float = 0
    is_parallel: bool = False  # True where the time goes into large matrix products

    @property
    def thread_count(self) -> int:
        if not self.is_parallel:
            return 1
        return min(1 + int(self.seconds / SECONDS_PER_THREAD), MAX_THREADS)

    def get_memory_mb(self, attempt: int) -> int:
        """Return the memory to request, with a margin, on `attempt` (from 1)."""
        return round((BASE_MEGABYTES + 1.25 * self.megabytes) * attempt)

    def get_runtime_minutes(self, attempt: int) -> int:
        """Return the time limit to request, with a margin, on `attempt` (from 1)."""
        return round((5 + 3 * self.seconds / 60 / self.thread_count) * attempt)

    def repeat(self, count: int) -> ResourceEstimate:
        """Return the estimate for doing this work `count` times in sequence."""
        return replace(self, seconds=count * self.seconds)

    def __add__(self, other: ResourceEstimate) -> ResourceEstimate:
        return ResourceEstimate(
            self.megabytes + other.megabytes,
            self.seconds + other.seconds,
            self.is_parallel or other.is_parallel,
        )


def estimate_audio_pass(
    size: AudioSize, seconds_per_hour: float, megabytes: float = 100
) -> ResourceEstimate:
    """Estimate a pass over audio of `size` at `seconds_per_hour`, plus `megabytes` of state."""
    sample_megabytes = 250 * size.hours + 1200 * size.longest_hours
    return ResourceEstimate(megabytes + sample_megabytes, seconds_per_hour * size.hours)


def estimate_matrix_pass(
    row_count: float, column_count: float, copy_count: float = 3
) -> ResourceEstimate:
    """Estimate making `copy_count` copies of a float32 matrix of `row_count` by `column_count`."""
    cell_count = copy_count * row_count * column_count
    return ResourceEstimate(4e-6 * cell_count, 3e-8 * cell_count)


def estimate_matrix_products(operation_count: float, megabytes: float = 0) -> ResourceEstimate:
    """Estimate matrix products of `operation_count` floating-point operations in `megabytes`."""
    return ResourceEstimate(megabytes, operation_count / FLOPS, is_parallel=True)


def estimate_kernel_models(
    row_count: float, column_count: int, member_count: int, exact_rows: int, landmarks: int
) -> ResourceEstimate:
    """Estimate training `member_count` kernel models on `row_count` by `column_count` features.

    Above `exact_rows` rows, the kernel has `landmarks` centres.
    """
    centre_count = row_count if row_count <= exact_rows else landmarks
    operation_count = (
        2 * row_count * centre_count * (2 * column_count + member_count * centre_count / 2)
    )
    megabytes = 1e-6 * centre_count * (4 * row_count + 28 * centre_count + 16 * column_count)
    copying = estimate_matrix_pass(row_count, column_count, copy_count=4)
    return copying + estimate_matrix_products(operation_count, megabytes)
