"""Sharing one model between indexing and questions. MPS does not survive two threads at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """A question waits only for the batches in hand, and no other starts until it is answered."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._batches, self._asked = 0, False

    @contextmanager
    def indexing(self) -> Iterator[None]:
        """A CPU encodes several batches at a time."""
        with self._changed:
            self._changed.wait_for(lambda: not self._asked)
            self._batches += 1
        try:
            yield
        finally:
            with self._changed:
                self._batches -= 1
                self._changed.notify_all()

    @contextmanager
    def asking(self) -> Iterator[None]:
        """For one thread at a time."""
        with self._changed:
            self._asked = True
            self._changed.wait_for(lambda: not self._batches)
        try:
            yield
        finally:
            with self._changed:
                self._asked = False
                self._changed.notify_all()
