"""Process rows in chunks, which bounds memory use and keeps the data in the CPU cache."""

from collections.abc import Callable, Iterator

import numpy as np

DEFAULT_CHUNK_SIZE = 512


def iter_chunks(count: int, size: int = DEFAULT_CHUNK_SIZE) -> Iterator[slice]:
    """Yield consecutive slices of `size` that cover `count` rows. The last may end beyond them."""
    return (slice(start, start + size) for start in range(0, count, size))


def compute_in_chunks(
    compute_rows: Callable[[slice], np.ndarray], count: int, size: int = DEFAULT_CHUNK_SIZE
) -> np.ndarray:
    """Return `count` rows, computed by `compute_rows` for one slice of at most `size` at a time.

    Only one chunk's intermediate arrays are in memory at once.
    """
    first_chunk = compute_rows(slice(0, min(size, count)))
    if count <= size:
        return first_chunk
    result = np.empty((count, *first_chunk.shape[1:]), first_chunk.dtype)
    result[:size] = first_chunk
    for start in range(size, count, size):
        chunk = slice(start, min(start + size, count))
        result[chunk] = compute_rows(chunk)
    return result
