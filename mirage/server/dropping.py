"""Ending the model's work for a request that nobody waits for any more."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Result = TypeVar("_Result")
_dropped: ContextVar[threading.Event | None] = ContextVar("dropped", default=None)


class Dropped(Exception):
    pass


def until(dropped: threading.Event, work: Callable[[], _Result]) -> _Result:
    """Once ``dropped`` is set, whatever ``work`` does under ``droppable`` raises ``Dropped``."""
    before = _dropped.set(dropped)
    try:
        return work()
    finally:
        _dropped.reset(before)


@contextmanager
def droppable() -> Iterator[None]:
    """Checks before each layer of any network, so even a long reply ends within a token."""
    from torch.nn.modules.module import register_module_forward_pre_hook

    _check()
    with register_module_forward_pre_hook(_check):
        yield


def _check(*_: object) -> None:
    if (dropped := _dropped.get()) and dropped.is_set():
        raise Dropped
