"""Work that may outlast a call. Clients give up on a slow tool, so a call stops waiting first, and can be repeated."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any

import anyio

from mirage.errors import MirageError
from mirage.runtime.console import Step
from mirage.server.work import Work

POLL_SECONDS = 0.02
_KEPT_SECONDS = 300  # for a result that nobody has come back for


class Unfinished(MirageError):
    pass


class Jobs:
    """For one event loop."""

    def __init__(self, at_once: int) -> None:
        self._places = threading.Semaphore(at_once)
        self._jobs: dict[Hashable, _Job] = {}

    async def run(self, key: Hashable, work: Callable[[], Any], deadline: float) -> Any:
        """Work that has begun by the deadline goes on, for the next call with this key. Other work is dropped."""
        self._jobs = {known: job for known, job in self._jobs.items() if job.is_wanted}
        job = self._jobs.get(key) or self._jobs.setdefault(key, _Job(work, self._places))
        job.callers += 1
        try:
            with anyio.CancelScope(deadline=deadline):
                while not job.outcome.done():
                    await anyio.sleep(POLL_SECONDS)
        finally:
            job.callers -= 1
            if not job.callers:
                job.outcome.cancel()
        if job.outcome.done() and not job.outcome.cancelled():
            job.kept_until = 0
            return job.outcome.result()
        state = f"{'This' if job.work.begun else 'An earlier call'} is still being worked out."
        raise Unfinished(f"{state}{how_far(job.work.step)} Call again with the same arguments.")


def how_far(step: Step | None) -> str:
    """A sentence to put after another."""
    if step is None:
        return ""
    return f" {step.doing}: {step.done:,} of {step.total:,}." if step.total else f" {step.doing}."


class _Job:
    def __init__(self, work: Callable[[], Any], places: threading.Semaphore) -> None:
        self.outcome: Future[Any] = Future()
        self.work, self.callers, self.kept_until = Work(), 0, float("inf")
        # Not an executor's thread, which would keep the process alive after its client has gone.
        threading.Thread(target=self._run, args=(work, places), daemon=True).start()

    @property
    def is_wanted(self) -> bool:
        return not self.outcome.cancelled() and time.monotonic() < self.kept_until

    def _run(self, work: Callable[[], Any], places: threading.Semaphore) -> None:
        with places:
            if not self.outcome.set_running_or_notify_cancel():
                return
            try:
                result = self.work.run(work)
            except Exception as error:
                self.kept_until = time.monotonic() + _KEPT_SECONDS
                self.outcome.set_exception(error)
            else:
                self.kept_until = time.monotonic() + _KEPT_SECONDS
                self.outcome.set_result(result)
