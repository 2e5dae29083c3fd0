"""One request's work, as seen from outside its thread: how far it has come, and ending it when nobody waits."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from mirage.runtime.console import Step, listening

_Result = TypeVar("_Result")


class Dropped(Exception):
    pass


class Work:
    def __init__(self) -> None:
        self.begun, self.dropped = False, threading.Event()
        self.step: Step | None = None

    def run(self, work: Callable[[], _Result]) -> _Result:
        """Once ``dropped`` is set, its next step raises ``Dropped``, as does whatever it does under ``droppable``."""
        self.begun, before = True, _current.set(self)
        try:
            with listening(self._hear):
                return work()
        finally:
            _current.reset(before)

    def _hear(self, step: Step | None) -> None:
        self.step = step if step and step.total != 0 else None
        if step is not None:  # a reader on another server runs no layer here
            _check()


_current: ContextVar[Work | None] = ContextVar("work", default=None)


@contextmanager
def droppable() -> Iterator[None]:
    """Checks before each layer of any network, so even a long reply ends within a token."""
    from torch.nn.modules.module import register_module_forward_pre_hook

    _check()
    with register_module_forward_pre_hook(_check):
        yield


def _check(*_: object) -> None:
    if (work := _current.get()) and work.dropped.is_set():
        raise Dropped
