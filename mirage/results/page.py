"""An answer as HTML, for a file or a notebook."""

import base64
import io
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import jinja2
from PIL import Image

from mirage.media.decode import ImageInput, read_image
from mirage.media.part import Part
from mirage.media.unreadable import UnreadableImage
from mirage.runtime.console import plural, printable

THUMBNAIL_SIDE = 480
MAX_THUMBNAILS = 48  # keeps a page near 2 MB; further matches are listed by name


def thumbnail(source: ImageInput, side: int = THUMBNAIL_SIDE) -> bytes | None:
    """A small JPEG, without the original's metadata. None if the original cannot be read."""
    try:
        image = read_image(source, min_side=side)
    except UnreadableImage:
        return None
    image.thumbnail((side, side))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=82)
    return buffer.getvalue()


def render(answer: Any, in_memory: Mapping[int, bytes], place_of: Callable[[Any], str], *, whole_page: bool) -> str:
    """``in_memory`` holds, by position, the thumbnails of cited images that are not files."""
    cards = []
    for match in answer.evidence[:MAX_THUMBNAILS]:
        part = match.path and Part(str(match.path), match.page, match.time)
        jpeg = thumbnail(part) if part else in_memory.get(match.position)
        cards.append(
            (match, base64.b64encode(jpeg).decode(), Image.open(io.BytesIO(jpeg)).size) if jpeg else (match, None, None)
        )
    rest = answer.evidence[MAX_THUMBNAILS:]
    helpers = {"plural": plural, "place_of": place_of}
    return _template().render(answer=answer, cards=cards, rest=rest, whole_page=whole_page, **helpers)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mirage.results", "."),
        autoescape=True,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")
