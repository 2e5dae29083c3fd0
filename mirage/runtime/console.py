"""Progress and notices, on stderr. ``MIRAGE_QUIET=1`` silences them."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

from tqdm import tqdm

Progress = Callable[[int, int | None], object]
"""Is told how many images are done, and of how many, if that is known."""

# Control codes and direction overrides can rewrite a terminal line; surrogates cannot be encoded at all.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Step(NamedTuple):
    """What is under way, and how far it has come. ``total`` is None where that is not known."""

    doing: str
    done: int = 0
    total: int | None = None


Listener = Callable[[Step | None], object]
_listener: ContextVar[Listener] = ContextVar("listener", default=lambda _: None)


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


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """For a user who cannot see the console: ``listener`` is told of this thread's steps, and None as each ends."""
    before = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(before)


@contextmanager
def doing(words: str) -> Iterator[None]:
    """A step that has no bar of ours."""
    _listener.get()(Step(words))
    try:
        yield
    finally:
        _listener.get()(None)


class _Bar(tqdm):
    """It counts for itself, since a silenced tqdm does not."""

    def __init__(self, label: str, total: int | None, **options: Any) -> None:
        super().__init__(desc=label, total=total, **options)
        self._step, self._tell = Step(label, 0, total), _listener.get()
        self._tell(self._step)

    def update(self, n: int = 1) -> bool | None:
        self._step = self._step._replace(done=self._step.done + n)
        self._tell(self._step)
        return super().update(n)

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        self._tell(None)


def progress(label: str, total: int | None, unit: str = "image") -> tqdm:
    """A bar with a rate and the time left. Work that ends within a second shows none."""
    return _Bar(
        label,
        total,
        unit=unit,
        delay=1,
        miniters=1,
        smoothing=0.02,  # images finish a batch at a time, so average over many
        mininterval=0.2 if sys.stderr.isatty() else 10,
        dynamic_ncols=True,
        disable=switched_on("MIRAGE_QUIET"),
    )
