"""One indexed photo, page or frame: what is known of it, and its content."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mirage.errors import InputError, NotFoundError
from mirage.media.part import Part
from mirage.media.places import LEVELS, Position
from mirage.media.sources import suffix_of, video
from mirage.media.unreadable import UnreadableImage
from mirage.results import Match
from mirage.results.answer import place_of
from mirage.results.page import thumbnail
from mirage.server import schemas
from mirage.server.ids import ids_of, row_of
from mirage.server.library import Library

if TYPE_CHECKING:
    from mirage.index.view import Index
    from mirage.media.inputs import Input

# Browsers go by a video's content, but may not try a type that they do not know, such as QuickTime's.
_VIDEO_TYPES = {"mkv": "video/webm", "webm": "video/webm"}


def described(view: Index, matches: Sequence[Match], *, scored: bool = True) -> list[schemas.Photo]:
    ids = ids_of(view.rows([match.position for match in matches]))
    return [
        schemas.Photo(
            id=photo,
            name=str(match.id) if match.id is not None else match.path.name if match.path else "",
            place=place_of(match),
            path=str(match.path or ""),
            facts=_facts(match),
            taken=match.taken,
            copies=list(map(str, match.copies)),
            score=match.score if scored else None,
            reply=match.reply,
            page=match.page,
            time=match.time,
            box=match.box,
            boxed=match.boxed,
        )
        for photo, match in zip(ids, matches, strict=True)
    ]


def listed(view: Index, rows: Sequence[int]) -> list[schemas.Photo]:
    return described(view, view.matches(rows, [0.0] * len(rows)), scored=False)


def describe(library: Library, photo: str) -> schemas.Photo:
    index = library.index()
    return listed(index, [row_of(index, photo)])[0]


def around(library: Library, photo: str) -> schemas.Around:
    index = library.index()
    rows = index.rows_of_file(row := row_of(index, photo))
    at = rows.index(row)
    before, after, last = (listed(index, some) for some in (rows[:at][-1:], rows[at + 1 :][:1], rows[-1:]))
    return schemas.Around(previous=next(iter(before), None), next=next(iter(after), None), last_page=last[0].page)


def picture(library: Library, photo: str, side: int) -> bytes:
    """A JPEG, which any browser shows, and which holds none of the original's metadata."""
    if (content := thumbnail(original(library.index(), photo), side)) is None:
        raise NotFoundError("This photo can no longer be read. Index the folder again.")
    return content


def video_of(library: Library, photo: str) -> tuple[str, str]:
    """The file that a frame is from, and its media type."""
    frame = original(library.index(), photo)
    if not isinstance(frame, Part) or frame.time is None:
        raise InputError("This is not a frame of a video. Ask for its image instead.")
    try:  # an index in memory has no hash to tell that the file is still a video, and its bytes go out unread
        video.length(frame.path)
    except UnreadableImage as error:
        raise NotFoundError(f"This video cannot be opened: {error}.") from error
    return frame.path, _VIDEO_TYPES.get(suffix_of(frame.path), "video/mp4")


def original(index: Index, photo: str) -> Input:
    """Only a file whose bytes are still those that were indexed."""
    try:
        return index.original(row_of(index, photo))
    except UnreadableImage as error:
        raise NotFoundError(f"Its file cannot be opened: {error}.") from error


def _facts(match: Match) -> dict[str, str]:
    facts = {name: value for name, value in match.metadata.items() if value not in (None, [])}
    if match.id is None:
        facts = {name: value for name, value in facts.items() if name not in LEVELS}
        facts |= {"position": Position(*facts["position"])} if "position" in facts else {}
    return {name: ", ".join(map(str, one)) if isinstance(one, list) else str(one) for name, one in facts.items()}
