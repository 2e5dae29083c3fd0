"""A state as a 512x512 picture. The house and each person are drawn once, so a frame is a copy and six pastes."""

from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, overload

from PIL import Image, ImageDraw, ImageFont

from mmred_env.errors import check_count
from mmred_env.world import PEOPLE, ROOMS, States, as_state

SIZE = 512
_COLUMNS = ((18, 167), (182, 330), (345, 494))
_ROWS = ((18, 235), (250, 467))
_BOXES = dict(zip(ROOMS, [(x0, y0, x1, y1) for y0, y1 in _ROWS for x0, x1 in _COLUMNS], strict=True))
_COLOURS = dict(zip(PEOPLE, [(0, 0, 255), (255, 0, 0), (0, 255, 0), (255, 255, 0), (128, 0, 128)], strict=True))
# Each person's place in any room, as fractions from its left and top, so that nobody hides another.
_SLOTS = dict(zip(PEOPLE, [(0.25, 0.2), (0.75, 0.2), (0.25, 0.75), (0.75, 0.75), (0.5, 0.5)], strict=True))
_DISC = 23
_FIGURE = (96, 48)  # a name above a disc
_FIGURE_CENTRE = (48, 34)  # of the disc
_CAPTION_TOP = 472


@cache
def _font(points: int) -> ImageFont.FreeTypeFont:
    """The DejaVu Sans Bold that matplotlib ships, found without the second it takes to import matplotlib."""
    spec = find_spec("matplotlib")
    if spec is None or spec.origin is None:
        raise ImportError("MMReD's pictures use matplotlib's font: pip install matplotlib")
    path = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans-Bold.ttf"
    # The basic layout engine, because whether Raqm is present differs between machines.
    return ImageFont.truetype(
        path if path.exists() else path.name, points * 100 / 72, layout_engine=ImageFont.Layout.BASIC
    )


@cache
def _house() -> Image.Image:
    image = Image.new("RGB", (SIZE, SIZE), "white")
    draw = ImageDraw.Draw(image)
    for room, (left, top, right, bottom) in _BOXES.items():
        draw.rectangle((left - 1, top - 1, right + 1, bottom + 1), outline="black", width=3)
        draw.text((left + 3, bottom - 7), room, fill="black", font=_font(14), anchor="ls")
    return image


@cache
def _figure(person: str) -> Image.Image:
    x, y = _FIGURE_CENTRE
    large = Image.new("L", (_DISC * 8, _DISC * 8))
    ImageDraw.Draw(large).ellipse((0, 0, large.width - 1, large.height - 1), fill=255)
    disc = Image.new("RGBA", (_DISC, _DISC), _COLOURS[person])
    disc.putalpha(large.reduce(8))  # a smooth edge
    image = Image.new("RGBA", _FIGURE)
    image.paste(disc, (x - _DISC // 2, y - _DISC // 2))
    ImageDraw.Draw(image).text((x, y - 15), person, fill="black", font=_font(12), anchor="ms")
    return image


@lru_cache(maxsize=1024)
def _caption(step: int) -> Image.Image:
    image = Image.new("L", (SIZE, 30), "white")
    ImageDraw.Draw(image).text((SIZE // 2, 22), f"Step {step}", fill="black", font=_font(14), anchor="ms")
    return image


def render(state: Any, step: int) -> Image.Image:
    """Draw one state, captioned with its step (from 1)."""
    check_count("step", step)
    image = _house().copy()
    for person, room in zip(PEOPLE, as_state(state), strict=True):
        left, top, right, bottom = _BOXES[room]
        across, down = _SLOTS[person]
        x, y = round(left + across * (right - left)), round(top + down * (bottom - top))
        figure = _figure(person)
        image.paste(figure, (x - _FIGURE_CENTRE[0], y - _FIGURE_CENTRE[1]), figure)
    image.paste(_caption(step), (0, _CAPTION_TOP))
    return image


class Frames(Sequence[Image.Image]):
    """A sequence's pictures, each drawn when it is asked for."""

    def __init__(self, states: States) -> None:
        self._states = states

    def __len__(self) -> int:
        return len(self._states)

    @overload
    def __getitem__(self, position: int) -> Image.Image: ...
    @overload
    def __getitem__(self, position: slice) -> list[Image.Image]: ...
    def __getitem__(self, position: int | slice) -> Image.Image | list[Image.Image]:
        chosen = range(len(self))[position]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return render(self._states[chosen], chosen + 1)
