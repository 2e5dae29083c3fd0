"""Timing by medians."""

import statistics
import time
from collections.abc import Callable

Work = Callable[[], object]


def median_seconds(work: Work, runs: int) -> float:
    return alternating([work], runs)[0]


def alternating(works: list[Work], runs: int) -> list[float]:
    """Each one's median. They take turns, so that a machine's changing load falls on all alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(runs):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]
