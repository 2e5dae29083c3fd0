"""The model and the collection that are served. Both are made ready in the background, so the page opens at once."""

from __future__ import annotations

import math
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mirage.errors import InputError, MirageError, NotFoundError
from mirage.media.folders import CATALOGUE_NAME, is_inside
from mirage.runtime.console import Step, listening, say, switched_on
from mirage.server.contents import in_words
from mirage.server.turns import Turns
from mirage.server.work import droppable

if TYPE_CHECKING:
    from mirage.index.view import Index
    from mirage.model import MirageModel

_REOPEN_SECONDS = 3.0
_SWEEP_SECONDS = 300.0


class NotReady(MirageError):
    pass


class _Stopped(Exception):
    pass


class Library:
    def __init__(
        self, source: str, load_model: Callable[[], MirageModel], *, cache: bool = True, watch: bool = False
    ) -> None:
        """With ``watch``, it follows a folder's files, or the updates that are made to an index."""
        self.source, self._load_model, self._watch = source, load_model, watch
        self._cache = cache and not switched_on("MIRAGE_NO_CACHE")
        self.state: Literal["loading", "indexing", "ready", "failed"] = "loading"
        self.error: str | None = None
        self.done, self.total = 0, 0
        self.step: Step | None = None
        """Of loading the model, such as a download."""
        self._model: MirageModel | None = None
        self._index: Index | None = None
        self._growing: Path | None = None  # the automatic index, while it is being written
        self._opened_at, self._opening = 0.0, threading.Lock()
        self._turns, self._stopping = Turns(), threading.Event()
        self._fingerprint: str | None = None
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Or tries again, if the model could not be loaded."""
        if self._thread is None or (self.state == "failed" and not self.has_model):
            self.state, self.error = "loading", None
            self._thread = threading.Thread(target=self._prepare, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Indexing ends after the image in hand, and keeps what it has encoded."""
        self._stopping.set()
        if self._thread and self.has_model:
            self._thread.join(timeout=10)

    @property
    def has_model(self) -> bool:
        return self._model is not None

    @property
    def answers_early(self) -> bool:
        """An index in memory can be asked only once it is whole."""
        return self._cache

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
        return [f"{cause}, so this rests on the {in_words(index)} indexed so far."]

    @contextmanager
    def asking(self) -> Iterator[MirageModel]:
        """Indexing gives way meanwhile. For one thread at a time."""
        if self._model is None:
            raise NotReady(self.error or "The model is still loading. Try again in a few seconds.")
        import torch

        from mirage.backbones.weights import steady

        with self._turns.asking(), droppable(), torch.no_grad(), steady():
            yield self._model

    def _prepare(self) -> None:
        with suppress(_Stopped), self._reporting():
            from mirage.index.catalogue import is_index

            with listening(partial(setattr, self, "step")):
                model = self._load_model()
                model.pipeline.parse("Is it warm?")  # loads the planner
            self._fingerprint, self._model = model.backbone.fingerprint, model
            for _ in self._occasions(of_index=is_index(self.source)):
                with self._reporting():
                    self._update(model)

    def _occasions(self, *, of_index: bool) -> Iterable[None]:
        if not self._watch:
            return [None]
        from mirage.index.cache import cache_folder
        from mirage.server.watching import changes

        folder, ours = os.path.realpath(self.source), os.path.realpath(cache_folder())

        def matters(path: str) -> bool:
            if of_index:
                return os.path.basename(path) == CATALOGUE_NAME
            return f"{os.sep}." not in path.removeprefix(folder) and not is_inside(path, ours)

        # Without an index on disk, a sweep would encode every photo again.
        return changes(self.source, matters, self._stopping, _SWEEP_SECONDS if self._cache or of_index else math.inf)

    def _update(self, model: MirageModel) -> None:
        from mirage.index import build
        from mirage.index.cache import cache_path
        from mirage.index.view import Index

        self.done, self.total, growing = 0, 0, None

        def advance(done: int, total: int | None) -> None:
            if self._stopping.is_set():
                raise _Stopped
            self.done, self.total = done, total or done
            if done < self.total or self.state != "ready":  # a look that finds nothing new goes unseen
                self.state, self.error, self._growing = "indexing", None, growing

        try:
            given = build.as_given(self.source)
            if not isinstance(given, Index):
                growing = cache_path(given.folder, model.backbone.name) if given.folder and self._cache else None
                if self.state == "loading":
                    advance(0, 0)
            index = build.index_to_ask(
                given, model.backbone, cache=self._cache, progress=advance, turn=self._turns.indexing
            )
        except (NotFoundError, InputError):  # nothing is there to show. The index on disk waits for its drive
            with self._opening:
                self._index, self._growing = None, None
            raise
        with self._opening:
            self._index, self._growing, self.error, self.state = index, None, None, "ready"

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except _Stopped:
            raise
        except Exception as error:
            if str(error) != self.error:
                say(f"mirage: {error}" if isinstance(error, MirageError) else traceback.format_exc())
            self.error, self.state = str(error), "failed"
