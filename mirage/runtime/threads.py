"""Working on a stream in several threads, in order and within bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from threading import RLock, Thread
from typing import TypeVar

import torch

_MAX_SIDE_BY_SIDE = 16  # each holds a batch's memory, and takes its turns with Python's lock

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class Lock:
    """Re-entrant. A copy of its owner gets a new one."""

    def __init__(self) -> None:
        self._lock = RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Lock, ()


def ahead(
    work: Callable[[_In], _Out],
    items: Iterable[_In],
    *,
    threads: int,
    depth: int,
    prepare: Callable[[], None] | None = None,
) -> Iterator[_Out]:
    """``map`` in other threads, running at most ``depth`` items ahead of its reader. Each first calls ``prepare``."""
    pool = ThreadPoolExecutor(threads, initializer=prepare)
    waiting: deque[Future[_Out]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(work: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
    """``map`` for torch's work on a CPU, with its threads shared out among the items.

    Cores that each have an item of their own never wait for one another, as they do at the end of every operation
    that they share. Too few items to go round are worked on in turn.
    """
    threads, items = torch.get_num_threads(), iter(items)
    share = -(-threads // _MAX_SIDE_BY_SIDE)
    lanes = threads // share
    first = list(islice(items, lanes))
    if lanes == 1 or len(first) < lanes or "ATen parallel backend: OpenMP" not in torch.__config__.parallel_info():
        return map(work, chain(first, items))
    prepare = partial(_limit_this_thread, share, others=threads)
    return ahead(work, chain(first, items), threads=lanes, depth=lanes + 1, prepare=prepare)


def _limit_this_thread(threads: int, *, others: int) -> None:
    """With OpenMP each thread has a limit of its own, but setting it also changes what new threads begin with."""
    torch.get_num_threads()  # a thread's first call resets its limit
    torch.set_num_threads(threads)
    restore = Thread(target=torch.set_num_threads, args=[others])
    restore.start()
    restore.join()
