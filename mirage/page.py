"""An answer as HTML, for a file or a notebook."""

import base64
import io
from functools import cache

import jinja2

from mirage.console import plural, printable
from mirage.images.decode import ImageInput, UnreadableImage, read_image
from mirage.results import Answer, Match

THUMBNAIL_SIDE = 480
MAX_THUMBNAILS = 48  # keeps a page near 2 MB; further matches are listed by name


def thumbnail(source: ImageInput) -> bytes | None:
    """A small JPEG, without the original's metadata. None if the original cannot be read."""
    try:
        image = read_image(source, min_side=THUMBNAIL_SIDE).pixels
    except UnreadableImage:
        return None
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=82)
    return buffer.getvalue()


def render(answer: Answer, *, whole_page: bool) -> str:
    cards = [(match, _picture(answer, match)) for match in answer.evidence[:MAX_THUMBNAILS]]
    rest = answer.evidence[MAX_THUMBNAILS:]
    return _template().render(answer=answer, cards=cards, rest=rest, whole_page=whole_page, plural=plural)


def _picture(answer: Answer, match: Match) -> str | None:
    jpeg = answer._thumbnails.get(match.position) if match.path is None else thumbnail(match.path)
    return base64.b64encode(jpeg).decode() if jpeg else None


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mirage", "."),
        autoescape=True,
        finalize=printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")
