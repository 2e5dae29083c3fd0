"""When to look at a folder again."""

import os
import time
from collections.abc import Callable, Iterator
from threading import Event

import watchfiles

from mirage.runtime.console import warn_once

_TICK_MS = 1000
_QUIET_MS = 300  # without an event, after which a file has probably been written


def changes(folder: str, matters: Callable[[str], bool], stop: Event, sweep_seconds: float) -> Iterator[None]:
    """Yields once the watch is set, so that nothing falls between the first look and it, and then at every change.

    A watch dies with its drive, so it is set anew when the folder is another. Network shares, and drives mounted
    below the folder, may send no events, so it is also set anew every ``sweep_seconds``. ``matters`` gets real paths.
    """
    while not stop.is_set():
        identity, due = _identity(folder), time.monotonic() + sweep_seconds
        for tick, changed in enumerate(_ticks(folder, matters, stop)):
            if _identity(folder) != identity or (tick and time.monotonic() > due):
                break
            if changed or not tick:
                yield


def _ticks(folder: str, matters: Callable[[str], bool], stop: Event) -> Iterator[bool]:
    """About once a second, whether something has changed."""
    try:
        batches = watchfiles.watch(
            os.path.realpath(folder),
            watch_filter=lambda _, path: matters(path),
            step=_QUIET_MS,
            stop_event=stop,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        yield from map(bool, batches)
    except (OSError, RuntimeError) as error:  # it is gone, or the system has no watches left
        if os.path.exists(folder):
            warn_once(f"{folder} cannot be watched, so changes show late, or only after a restart: {error}")
        while not stop.wait(_TICK_MS / 1000):
            yield False


def _identity(folder: str) -> tuple[int, int] | None:
    try:
        found = os.stat(folder)
    except OSError:
        return None
    return found.st_dev, found.st_ino
