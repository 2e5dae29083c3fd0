"""Telling whether a file has changed: cheaply by its stamp, and surely by its hash."""

from __future__ import annotations

import ctypes
import hashlib
import sys
from functools import cache, lru_cache
from typing import Any, NamedTuple

from mirage.media.decode import opened
from mirage.media.unreadable import UnreadableImage, reason_for, regular_file

_LARGE = 2**24
_READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _FILE_BASIC_INFO = 0x80, 7, 3, 0  # Windows' constants


class Stamp(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int
    """The inode's own time, which tools that preserve the modification time cannot set."""


class FileRecord(NamedTuple):
    """A row of the catalogue's ``files`` table."""

    path: bytes
    position: int
    sha256: bytes
    size: int
    modified_ns: int
    changed_ns: int

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.size, self.modified_ns, self.changed_ns)


def stamp_of(path: str) -> Stamp | None:
    """None unless ``path`` leads to a regular file."""
    try:
        return _stamp(path)
    except (OSError, UnreadableImage):
        return None


def identify(path: Any) -> tuple[bytes, Stamp]:
    """A file's hash, and its stamp from just before; or those of an image in memory. Raises ``UnreadableImage``."""
    if not isinstance(path, str):
        content = path if isinstance(path, bytes) else _spelt_out(path)
        return hashlib.sha256(content).digest(), Stamp(len(content), 0, 0)
    try:
        stamp = _stamp(path)
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest(), stamp
    except OSError as error:
        raise UnreadableImage(reason_for(error)) from error


def _spelt_out(image: Any) -> bytes:
    """All that bears on how a picture or an array looks."""
    with opened(image) as picture:
        picture.load()
        looks = (
            picture.getexif().tobytes(),
            picture.getpalette(),
            *map(picture.info.get, ("icc_profile", "transparency")),
        )
        return ascii((picture.mode, picture.size, looks)).encode() + picture.tobytes()


def content_hash(path: str) -> bytes:
    """A large file's is remembered while its stamp stands, since each page or frame that is shown asks for it."""
    stamp = stamp_of(path)
    return _remembered_hash(path, stamp) if stamp and stamp.size > _LARGE else identify(path)[0]


@lru_cache(maxsize=256)
def _remembered_hash(path: str, stamp: Stamp) -> bytes:
    return identify(path)[0]


def _stamp(path: str) -> Stamp:
    status = regular_file(path)
    changed = _changed_on_windows(path) if sys.platform == "win32" else status.st_ctime_ns
    # A broken clock can give times past SQLite's 64 bits.
    return Stamp(status.st_size, status.st_mtime_ns % 2**63, changed % 2**63)


def _changed_on_windows(path: str) -> int:
    """There ``st_ctime`` is when the file was made. 0 if its file system does not say when it changed."""
    kernel = _kernel32()
    info = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO: made, read, written and changed, in 100 ns; and attributes
    handle = ctypes.c_void_p(kernel.CreateFileW(path, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, 0, None))
    kernel.GetFileInformationByHandleEx(handle, _FILE_BASIC_INFO, info, ctypes.sizeof(info))
    kernel.CloseHandle(handle)
    return info[3] * 100


@cache
def _kernel32() -> Any:
    kernel = vars(ctypes)["WinDLL"]("kernel32")
    kernel.CreateFileW.restype = ctypes.c_void_p
    return kernel
