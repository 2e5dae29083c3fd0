"""Choosing where an input's tokens come from: its index, the automatic cache, or fresh encoding."""

from __future__ import annotations

import os
from contextlib import closing
from pathlib import Path

from mirage.backbones.backbone import Backbone
from mirage.errors import InputError, NotFoundError, StorageError
from mirage.index.borrow import Neighbours
from mirage.index.cache import cache_path, is_orphaned, remove_index
from mirage.index.catalogue import Catalogue, UnusableCatalogue, explained, is_index
from mirage.index.embedding import Embedder
from mirage.index.memory import index_in_memory
from mirage.index.update import update_index
from mirage.index.view import Index, other_weights
from mirage.media.inputs import Images, Inputs, absolute, gather
from mirage.runtime.console import say, switched_on


def as_given(images: Images | Index) -> Inputs | Index:
    """Open an index, or list images. Needs no model."""
    if isinstance(images, str | os.PathLike) and is_index(absolute(images)):
        return Index.open(images)
    return images if isinstance(images, Index) else gather(images)


def index_images(
    images: Images, path: str | os.PathLike[str] | None, backbone: Backbone, *, prune: bool, rebuild: bool
) -> Index:
    embedder, fingerprint = Embedder(backbone), backbone.fingerprint
    if path is None:
        return index_in_memory(gather(images), embedder, fingerprint)
    folder = Path(absolute(path))
    inputs = inputs_to_store(images, folder, prune=prune)
    return update_index(folder, inputs, embedder, fingerprint, prune=prune, rebuild=rebuild)[0]


def index_to_ask(
    given: Inputs | Index,
    backbone: Backbone,
    *,
    cache: bool,
    prune: bool = False,
    for_reading: bool = True,
) -> Index:
    if isinstance(given, Index):
        if given.store.fingerprint != backbone.fingerprint:
            raise other_weights(given.store.folder)
        if not len(given):
            raise InputError("This index holds no images. Index some photos, or widen the filter or subset.")
        return given
    if given.folder is None or not cache or switched_on("MIRAGE_NO_CACHE"):
        return index_in_memory(given, Embedder(backbone), backbone.fingerprint, for_reading=for_reading)
    given.check_readable()
    folder = cache_path(given.folder, backbone.name)
    if not is_index(folder):
        say(f"Keeping an index in {folder}, so the next question is fast. See `mirage cache`; --no-cache keeps none.")
    try:
        return _update_cache(folder, given, backbone, prune)
    except StorageError as error:
        raise StorageError(
            f"{error}\nThis is the automatic cache: MIRAGE_CACHE_DIR moves it, and --no-cache (cache=False) avoids it."
        ) from error


def _update_cache(folder: Path, inputs: Inputs, backbone: Backbone, prune: bool) -> Index:
    def update() -> Index:
        embedder, fingerprint = Embedder(backbone), backbone.fingerprint
        borrow = Neighbours(folder, fingerprint)
        return update_index(folder, inputs, embedder, fingerprint, prune=prune, automatic=True, borrow=borrow)[0]

    if is_orphaned(folder):
        remove_index(folder)
    try:
        return update()
    except UnusableCatalogue:
        say("The cached index cannot be read, so it is built again.")
        remove_index(folder)
        return update()


def inputs_to_store(images: Images, folder: Path, *, prune: bool) -> Inputs:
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
