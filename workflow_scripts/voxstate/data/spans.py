"""Set operations on time spans."""

import bisect
from collections.abc import Iterable

type Span = tuple[float, float]  # start and end, in seconds


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Return the union of `spans` as sorted, disjoint, non-empty spans."""
    merged_spans: list[Span] = []
    for start, end in sorted(span for span in spans if span[1] > span[0]):
        if merged_spans and start <= merged_spans[-1][1]:
            previous_start, previous_end = merged_spans[-1]
            merged_spans[-1] = (previous_start, max(previous_end, end))
        else:
            merged_spans.append((start, end))
    return merged_spans


def subtract_spans(spans: list[Span], excluded_spans: list[Span]) -> list[Span]:
    """Return the parts of `spans` outside `excluded_spans`. Each list is sorted and disjoint."""
    remaining_spans = []
    for start, end in spans:
        first_index = bisect.bisect_right(excluded_spans, start, key=lambda span: span[1])
        for index in range(first_index, len(excluded_spans)):
            excluded_start, excluded_end = excluded_spans[index]
            if excluded_start >= end:
                break
            remaining_spans.append((start, excluded_start))
            start = excluded_end
        remaining_spans.append((start, end))
    return [(start, end) for start, end in remaining_spans if end > start]


def sum_durations(spans: Iterable[Span]) -> float:
    """Return the total length of `spans` in seconds."""
    return sum(end - start for start, end in spans)


def compute_covered_share(spans: list[Span], covering_spans: list[Span]) -> float:
    """Return the share of `spans` inside `covering_spans`. Each list is sorted and disjoint."""
    if not spans:
        return 0.0
    return 1 - sum_durations(subtract_spans(spans, covering_spans)) / sum_durations(spans)
