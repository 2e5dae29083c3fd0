"""Pages of photos: in order, by words, or by an example."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mirage.errors import InputError
from mirage.media.decode import read_image
from mirage.media.unreadable import UnreadableImage
from mirage.server import photos, schemas
from mirage.server.scope import Scope

if TYPE_CHECKING:
    from mirage.media.inputs import Images

_EXAMPLE_SIDE = 512


def search(scope: Scope, asked: schemas.Search) -> schemas.Photos:
    if asked.like is None:
        return _in_order(scope, asked) if asked.q is None else _best(scope, asked, asked.q)
    if asked.q is not None:
        raise InputError("Give either words or an example as `like`.")
    example = photos.original(scope.whole, asked.like)  # which need not pass the filters
    return _best(scope, asked, Path(example) if isinstance(example, str) else example)  # a string would be words


def by_image(scope: Scope, page: schemas.Page, content: bytes) -> schemas.Photos:
    try:
        example = read_image(content, min_side=_EXAMPLE_SIDE)
    except UnreadableImage as error:
        raise InputError(f"That file cannot be read: {error}. Send a JPEG, PNG or WebP image.") from error
    return _best(scope, page, example)


def _in_order(scope: Scope, page: schemas.Page) -> schemas.Photos:
    total = len(scope.view)
    return _paged(scope, page, photos.listed(scope.view, range(total)[page.rows]), total, [])


def _best(scope: Scope, page: schemas.Page, sought: Images) -> schemas.Photos:
    view, most = scope.view, min(len(scope.view), schemas.MAX_RESULTS)
    wanted = min(most, page.rows.stop + 1)  # one more, to tell whether there are
    with scope.library.asking() as model:
        matches = model.search(view, sought, wanted)
    notes = list(getattr(matches, "notes", ()))
    if len(view) > most <= page.rows.stop:
        notes.append(f"The list ends at the best {most:,} of {len(view):,}. Filters narrow it.")
    total = most if len(matches) == wanted else len(matches)
    return _paged(scope, page, photos.described(view, matches[page.rows]), total, notes)


def _paged(scope: Scope, page: schemas.Page, own: list[schemas.Photo], total: int, notes: list[str]) -> schemas.Photos:
    notes = [*scope.notes, *notes, *scope.view.notes]
    return schemas.Photos(photos=own, more=total > page.rows.stop, total=total, notes=notes)
