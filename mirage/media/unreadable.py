"""Why a file cannot be read, in words for its owner."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from mirage.errors import needs_extra


class UnreadableImage(Exception):
    """One file or image cannot be read. The message is the reason, without the file's name."""


def reason_for(error: Exception, kind: str = "image") -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"damaged {kind}: {getattr(error, 'strerror', None) or str(error) or type(error).__name__}"


@contextmanager
def reading(kind: str) -> Iterator[None]:
    """Codecs raise a dozen types on bad bytes, and none may end a long run."""
    try:
        yield
    except UnreadableImage:
        raise
    except Exception as error:
        raise UnreadableImage(reason_for(error, kind)) from error


def codec(module: str, feature: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise UnreadableImage(needs_extra(feature, extra)) from None


def regular_file(path: str | os.PathLike[str]) -> os.stat_result:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise UnreadableImage("a folder that cannot be listed")
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        raise UnreadableImage("not a regular file")
    return status


def check_not_empty(path: str | os.PathLike[str]) -> None:
    if regular_file(path).st_size == 0:
        raise UnreadableImage("empty file")
