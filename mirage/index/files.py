"""Telling whether a file has changed: cheaply by its stamp, and surely by its hash."""

from __future__ import annotations

import hashlib
import os
from typing import NamedTuple

from mirage.images.decode import UnreadableImage, check_header, reason_for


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
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    # A broken clock can give times past SQLite's 64 bits.
    return Stamp(status.st_size, status.st_mtime_ns % 2**63, status.st_ctime_ns % 2**63)


def identify(path: str) -> tuple[bytes, Stamp]:
    """An image's hash, and its stamp from just before. Raises ``UnreadableImage``."""
    stamp = stamp_of(path)
    check_header(path)  # so that a file which can never be read is not hashed on every run
    if stamp is None:
        raise UnreadableImage("changed while it was being read")
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest(), stamp
    except OSError as error:
        raise UnreadableImage(reason_for(error)) from error
