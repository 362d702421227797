"""Progress lines that suit a terminal shared by many jobs, and a log file."""

import logging
import time
from collections.abc import Collection, Iterator

PROGRESS_INTERVAL_SECONDS = 10.0


def track_progress[Item](items: Collection[Item], unit: str) -> Iterator[Item]:
    """Yield `items`, and periodically log how many `unit` (such as "recordings") are done."""
    last_log_time = time.monotonic()
    for done_count, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - last_log_time > PROGRESS_INTERVAL_SECONDS:
            logging.getLogger("voxstate").info("%d of %d %s", done_count, len(items), unit)
            last_log_time = time.monotonic()
