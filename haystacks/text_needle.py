"""The paper's easy control, in which the needle is a word written onto one image."""

import re

from PIL import Image, ImageDraw, ImageFont

QUESTION = "For the image with a secret word written on it, what is the secret word?"
# None is a COCO class, so the photos themselves give nothing away.
WORDS = (
    *("amber", "anvil", "comet", "dragon", "glacier", "harp", "jungle", "lantern"),
    *("magnet", "marble", "pepper", "pirate", "puzzle", "saturn", "velvet", "walnut"),
)


def written_on(picture: Image.Image, word: str) -> Image.Image:
    """A copy with the word in black on a white band across the middle."""
    picture = picture.convert("RGB")
    width, height = picture.size
    size = max(1, min(width // 10, height // 4))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, height / 2 - 1.4 * size, width, height / 2 + 1.4 * size), fill="white")
    text, font = f"The secret word is\n{word.upper()}", ImageFont.load_default(size)
    draw.text((width / 2, height / 2), text, fill="black", font=font, anchor="mm", align="center")
    return picture


def read_word(reply: str) -> str | None:
    """The secret word that the reply gives, if it gives just one."""
    words = set(WORDS).intersection(re.findall("[a-z]+", reply.lower()))
    return words.pop() if len(words) == 1 else None
