"""Timing by medians, and reading off memory."""

import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

Work = Callable[[], object]

_REST = 0.2  # seconds, after which the last one's idle threads no longer spin


def median_seconds(work: Work, runs: int) -> float:
    return alternating([work], runs)[0]


def alternating(works: list[Work], runs: int, before: Work = tuple) -> list[float]:
    """Each one's median. They take turns, so that a machine's changing load falls on all alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(runs):
        for work, own in zip(works, times, strict=True):
            before()
            time.sleep(_REST)
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def memory_mb(field: str) -> float | None:
    """Linux only. For a peak, ``getrusage`` would report the parent's, which a child inherits."""
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else None
