"""One writer at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from mirage.errors import StorageError
from mirage.runtime import private
from mirage.runtime.console import say

LOCK_NAME = "writer.lock"


@contextmanager
def locked(folder: Path, *, wait: bool) -> Iterator[None]:
    """The system releases this lock when its holder dies, so a kill never leaves one behind."""
    lock = filelock.FileLock(folder / LOCK_NAME, mode=private.file_mode(folder))
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        if not wait:
            raise StorageError(
                f"The index at {folder} is locked: another process is writing to it. Run again when that has finished."
            ) from None
        say("Waiting for another process that is indexing the same folder.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
