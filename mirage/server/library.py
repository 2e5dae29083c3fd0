"""The model and the collection that are served. Both are made ready in the background, so the page opens at once."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mirage.errors import MirageError
from mirage.runtime.console import plural, say
from mirage.server.turns import Turns

if TYPE_CHECKING:
    from mirage.index.view import Index
    from mirage.model import MirageModel

_REOPEN_SECONDS = 3.0
_MOST_READ = 12  # images for one question, since the page shows no progress and others wait their turn


class NotReady(MirageError):
    pass


class _Stopped(Exception):
    pass


class Library:
    def __init__(self, source: str, load_model: Callable[[], MirageModel], *, cache: bool = True) -> None:
        self.source, self._load_model, self._cache = source, load_model, cache
        self.state: Literal["loading", "indexing", "ready", "failed"] = "loading"
        self.error: str | None = None
        self.done, self.total = 0, 0
        self._model: MirageModel | None = None
        self._index: Index | None = None
        self._growing: Path | None = None  # the automatic index, while it is being written
        self._opened_at, self._opening = 0.0, threading.Lock()
        self._turns, self._stopping = Turns(), threading.Event()
        self._fingerprint: str | None = None
        self._thread = threading.Thread(target=self._prepare, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Indexing ends after the image in hand, and keeps what it has encoded."""
        self._stopping.set()
        if self.state == "indexing":
            self._thread.join(timeout=10)

    def current(self) -> Index | None:
        """What is indexed so far."""
        with self._opening:
            if self._growing and time.monotonic() - self._opened_at > _REOPEN_SECONDS:
                from mirage.index.view import Index

                with suppress(MirageError):  # not there yet, or about to be mended
                    opened = Index.open(self._growing)
                    if opened.store.fingerprint == self._fingerprint:
                        self._index = opened
                self._opened_at = time.monotonic()
            return self._index

    def index(self) -> Index:
        if index := self.current():
            return index
        raise NotReady(self.error or "No photo is indexed yet. Try again in a few seconds.")

    def notes(self, index: Index) -> list[str]:
        """What every result must say of an index that is not whole."""
        if self.state == "ready":
            return []
        cause = "Indexing has failed" if self.state == "failed" else "Indexing is still under way"
        return [f"{cause}, so this rests on the {plural(len(index), 'photo')} indexed so far."]

    @contextmanager
    def asking(self) -> Iterator[MirageModel]:
        """Indexing gives way meanwhile. For one thread at a time."""
        if self._model is None:
            raise NotReady(self.error or "The model is still loading. Try again in a few seconds.")
        with self._turns.asking():
            yield self._model

    def _prepare(self) -> None:
        try:
            self._load()
        except _Stopped:
            pass
        except Exception as error:
            self.error, self.state = str(error), "failed"
            say(f"mirage: {error}" if isinstance(error, MirageError) else traceback.format_exc())

    def _load(self) -> None:
        from mirage.index import build  # imports torch
        from mirage.index.cache import cache_path
        from mirage.index.view import Index

        given, model = build.as_given(self.source), self._load_model()
        model.pipeline.most_read = _MOST_READ
        model.pipeline.parse("Is it warm?")  # loads the planner
        self._fingerprint, self._model = model.backbone.fingerprint, model
        if not isinstance(given, Index):
            self.state = "indexing"
            self._growing = cache_path(given.folder, model.backbone.name) if given.folder and self._cache else None
        index = build.index_to_ask(
            given, model.backbone, cache=self._cache, progress=self._advance, turn=self._turns.indexing
        )
        with self._opening:
            self._index, self._growing, self.state = index, None, "ready"

    def _advance(self, done: int, total: int | None) -> None:
        self.done, self.total = done, total or done
        if self._stopping.is_set():
            raise _Stopped
