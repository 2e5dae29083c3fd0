"""Progress and notices, on stderr. ``MIRAGE_QUIET=1`` silences them."""

import logging
import os
import re
import sys
from collections.abc import Callable
from functools import cache

from tqdm import tqdm

Progress = Callable[[int, int | None], object]
"""Is told how many images are done, and of how many, if that is known."""

# Control codes and direction overrides can rewrite a terminal line; surrogates cannot be encoded at all.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def switched_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no")


def printable(text: object) -> str:
    """Spell out the characters that a terminal would obey or an encoder refuse. Line breaks stay."""
    return _UNPRINTABLE.sub(lambda found: _spell(found[0]), str(text))


def _spell(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # a byte of a file name that is not UTF-8
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    size, unit = (3600, "hour") if seconds >= 5400 else (60, "minute") if seconds >= 90 else (1, "second")
    return f"about {plural(max(1, round(seconds / size)), unit)}"


def format_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def one_line(text: object) -> str:
    return printable(text).replace("\n", "\\n")


def say(message: str) -> None:
    if not switched_on("MIRAGE_QUIET"):
        tqdm.write(printable(message), file=sys.stderr)


@cache
def warn_once(message: str) -> None:
    """For a result that is not quite what was asked for. It is shown even where notices are off."""
    logging.getLogger("mirage").warning(printable(message))


def progress(label: str, total: int | None, unit: str = "image") -> tqdm:
    """A bar with a rate and the time left. Work that ends within a second shows none."""
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        delay=1,
        miniters=1,
        smoothing=0.02,  # images finish a batch at a time, so average over many
        mininterval=0.2 if sys.stderr.isatty() else 10,
        dynamic_ncols=True,
        disable=switched_on("MIRAGE_QUIET"),
    )
