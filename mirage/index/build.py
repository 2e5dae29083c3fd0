"""Choosing where an input's tokens come from: its index, the automatic cache, or fresh encoding."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mirage.backbones.backbone import Backbone
from mirage.errors import InputError, MirageError, NotFoundError, StorageError
from mirage.index.borrow import Neighbours
from mirage.index.cache import cache_path, is_orphaned, remove_index
from mirage.index.catalogue import Catalogue, explained, is_index
from mirage.index.edit import add_files, remove_files
from mirage.index.embedding import Encoding
from mirage.index.forgetting import forget_deleted
from mirage.index.memory import index_in_memory
from mirage.index.records import index_records, remove_records
from mirage.index.transcription import Ocr, Turn
from mirage.index.update import Changes, update_index
from mirage.index.view import Index, other_weights
from mirage.media.inputs import Images, Inputs, absolute, gather
from mirage.runtime import private
from mirage.runtime.console import Progress, say, switched_on, warn_once


def as_given(images: Images | Index) -> Inputs | Index:
    """Open an index, or list images. Needs no model."""
    if isinstance(images, str | os.PathLike) and is_index(absolute(images)):
        return Index.open(images)
    return images if isinstance(images, Index) else gather(images)


@dataclass(frozen=True)
class Change:
    """What ``MirageModel.index`` is to do to the index at ``folder``. Made before a model loads, to refuse early."""

    folder: Path
    given: Inputs | list[Any]
    """A list, of what is to be removed."""
    add: bool
    prune: bool
    rebuild: bool

    @classmethod
    def of(
        cls, images: Any, path: str | os.PathLike[str], *, add: bool, remove: bool, prune: bool, rebuild: bool
    ) -> Change:
        if add + remove + (prune or rebuild) > 1:
            raise InputError("add and remove change only the files given, so neither goes with another such option.")
        folder = Path(absolute(path))
        if not remove:
            return cls(folder, _inputs_to_store(images, folder, prune=prune), add, prune, rebuild)
        items = list(images) if isinstance(images, Iterable) and not isinstance(images, str | Mapping) else [images]
        if not _holds_records(folder) and not all(isinstance(item, str | os.PathLike) for item in items):
            raise InputError("Name what is to be removed by its path: a file, a folder, or a list of them.")
        return cls(folder, items, add, prune, rebuild)

    def apply(self, encoding: Callable[[], Encoding], progress: Progress | None = None) -> tuple[Index, Changes]:
        if isinstance(self.given, list):
            return (remove_records if _holds_records(self.folder) else remove_files)(self.folder, self.given)
        if self.given.are_records or (self.given.total == 0 and _holds_records(self.folder)):
            options = {"add": self.add, "prune": self.prune, "rebuild": self.rebuild}
            return index_records(self.folder, self.given, encoding(), **options, progress=progress)
        if self.add:
            return add_files(self.folder, self.given, encoding(), progress)
        own = encoding()
        borrow = Neighbours(self.folder, own) if not self.rebuild else None
        return update_index(
            self.folder, self.given, own, prune=self.prune, rebuild=self.rebuild, borrow=borrow, progress=progress
        )


def check_readable(given: Inputs) -> None:
    """A folder with nothing left to read gets no update, yet what was deleted from it must leave the cache."""
    try:
        given.check_readable()
    except InputError:
        if given.folder is not None:
            forget_deleted(given.folder)
        raise


def index_to_ask(
    given: Inputs | Index,
    backbone: Backbone,
    *,
    cache: bool,
    prune: bool = False,
    for_reading: bool = True,
    ocr: Ocr = "auto",
    progress: Progress | None = None,
    turn: Turn = nullcontext,
) -> Index:
    """``ocr`` is for images that are indexed for this one call."""
    if isinstance(given, Index):
        if given.store.fingerprint != backbone.fingerprint:
            raise other_weights(given.store.folder)
        if not len(given):
            raise InputError("This index holds no images. Index some photos, or widen the filter or subset.")
        if given.store.maybe_sideways and backbone.encoder.preprocessing.pads:
            warn_once(f"{given.store.folder} may hold rotated photos sideways. `mirage index` encodes those again.")
        return given
    if given.folder is None or not cache or switched_on("MIRAGE_NO_CACHE"):
        encoding = Encoding.by(backbone, ocr=ocr, turn=turn)
        return index_in_memory(given, encoding, for_reading=for_reading, on_progress=progress)
    check_readable(given)
    folder = cache_path(given.folder, backbone.name)
    if not is_index(folder):
        say(f"Keeping an index in {folder}, so the next question is fast. See `mirage cache`; --no-cache keeps none.")
    try:
        if is_orphaned(folder):
            remove_index(folder)
        with explained(folder):
            private.make_folder(folder.parent)
            private.restrict(folder.parent)  # and with it every index that an earlier release left there
        encoding = Encoding.by(backbone, ocr="auto", turn=turn)
        borrow, forget = Neighbours(folder, encoding), partial(forget_deleted, given.folder)
        index, _ = update_index(
            folder, given, encoding, prune=prune, automatic=True, borrow=borrow, forget=forget, progress=progress
        )
        return index
    except StorageError as error:
        raise StorageError(
            f"{error}\nThis is the automatic cache: MIRAGE_CACHE_DIR moves it, and --no-cache (cache=False) avoids it."
        ) from error


def _holds_records(folder: Path) -> bool:
    with suppress(MirageError), explained(folder), closing(Catalogue(folder)) as catalogue:  # the update says why not
        return catalogue.holds_records
    return False


def _inputs_to_store(images: Images, folder: Path, *, prune: bool) -> Inputs:
    """List what the index at ``folder`` is to hold, and refuse what can be refused without a model."""
    if isinstance(images, str | os.PathLike) and is_index(absolute(images)):
        raise InputError(f"{images} is an index. Give the folder of photos first, then where to keep its index.")
    try:
        inputs = gather(images)
    except NotFoundError as error:
        if not is_index(folder):
            raise
        with explained(folder), closing(Catalogue(folder)) as catalogue:
            root = catalogue.root()
        if not isinstance(images, str | os.PathLike) or root != absolute(images):
            raise  # a slip of the hand must never empty an index
        if not prune:
            raise NotFoundError(f"{error} The index is unchanged; --prune (prune=True) would empty it.") from None
        return Inputs([], root)
    if not is_index(folder):
        inputs.check_readable()
    return inputs
