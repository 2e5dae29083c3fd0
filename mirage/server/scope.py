"""The images that one request is about."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from mirage.errors import InputError
from mirage.server import contents, schemas
from mirage.server.library import Library

if TYPE_CHECKING:
    from mirage.index.view import Index


class NoMatch(InputError):
    """No photo passes the filters."""


class Scope(NamedTuple):
    """It stays the same for a whole request, however the index grows."""

    library: Library
    whole: Index
    view: Index
    """Those that pass the filters."""
    notes: list[str]
    """What every result must say of an index that is not finished."""

    @classmethod
    def of(cls, library: Library, filters: schemas.Filters) -> Scope:
        whole, chosen = library.index(), filters.keywords()
        if not len(view := whole.filter(**chosen) if chosen else whole):
            held = contents.in_words(whole)
            cause = f"Nothing among the {held} passes the filters. Widen them, or clear them."
            if library.state == "indexing":
                cause = f"Indexing is still under way, and nothing among the {held} so far passes the filters."
            raise NoMatch(" ".join([cause, *view.notes]))
        return cls(library, whole, view, library.notes(whole))
