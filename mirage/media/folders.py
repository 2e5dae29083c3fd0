"""Listing the images under a folder."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import deque
from dataclasses import dataclass, field

from mirage.media.decode import check_header
from mirage.media.live_photos import motion_clips
from mirage.media.sources import raw, source_of, suffix_of
from mirage.media.unreadable import UnreadableImage

# A folder that holds this file is an index, and is never scanned for photos.
CATALOGUE_NAME = "mirage-index.sqlite"


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


_IMAGES = _suffixes("jpg jpeg jpe jfif jif mpo png apng webp avif bmp dib tif tiff gif heic heif hif jp2 ppm pgm pbm")
_SIDECARS = _suffixes("xmp aae thm pp3 dop json mp")  # Google Takeout's: a photo's facts, and its motion
# What systems and file servers keep among the photos: thumbnails, bins and snapshots.
_CLUTTER = re.compile(
    r"""\..* | (eh)?thumbs\.db | desktop\.ini | __macosx | .*\.lrdata
    | [#@$~](recycle(\.bin)? | (recently-)?snapshots?) | ~snapsht | @gmt-\d{4}\..*
    | @(eadir | tmp | sharebin | sharesnap | transcode | __thumb | thumbnails?)
    | (?-i:RECYCLE[RD]) | trashbox | network\ (trash\ folder | recycle\ bin(\ \d+)?) | temporary\ items
    | system\ volume\ information | lost\+found""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


@dataclass
class Listing:
    paths: list[str] = field(default_factory=list)
    """Candidate images in natural order. Dangling links and closed folders are here too, to be reported."""
    unsupported: int = 0
    """How many other files there are."""


def list_images(folder: str) -> Listing:
    """Walk ``folder``. Links are followed, but nothing is listed twice, and a real path wins over a link."""
    listing = Listing()
    visited: set[str] = set()  # real paths of the folders walked, and then of the files reached by a link
    top = os.path.realpath(folder)
    folders = deque([folder])  # real folders go to the front, links to the back
    file_links = []
    while folders:
        for entry in _enter(folders.popleft(), visited, listing):
            if not entry.is_symlink():
                if entry.is_dir():
                    folders.appendleft(entry.path)
                else:
                    _add_file(entry, listing)
            elif not os.path.isdir(entry):
                file_links.append(entry)
            elif not is_inside(top, os.path.realpath(entry)):  # a link up to a parent would take in our neighbours
                folders.append(entry.path)
    for link in file_links:
        target = os.path.realpath(link)
        if not os.path.exists(target):  # whatever its name: it may stand for a folder on an unplugged drive
            listing.paths.append(link.path)
        elif target not in visited and os.path.dirname(target) not in visited:
            visited.add(target)
            _add_file(link, listing)
    paths = _without_raw_twins(listing.paths)
    clips = motion_clips(paths, (path for path in paths if has_image_suffix(path) or suffix_of(path) in raw.SUFFIXES))
    listing.paths = sorted((path for path in paths if path not in clips), key=natural_key)
    return listing


def _without_raw_twins(paths: list[str]) -> list[str]:
    """A camera may save each photo twice, under one name."""
    if not any(suffix_of(path) in raw.SUFFIXES for path in paths):
        return paths
    developed = {os.path.splitext(path)[0] for path in paths if has_image_suffix(path)}
    return [path for path in paths if suffix_of(path) not in raw.SUFFIXES or os.path.splitext(path)[0] not in developed]


def has_image_suffix(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in _IMAGES


def is_inside(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def natural_key(path: str) -> tuple[str, str]:
    """Order by folder, with numbers by value, whatever the system's locale, separator or Unicode form."""
    folded = unicodedata.normalize("NFC", path).casefold().replace(os.sep, "\0")
    return re.sub(r"[0-9]+", lambda digits: _sortable(digits[0].lstrip("0")), folded), path


def _sortable(digits: str) -> str:
    return f"{len(digits):03}{digits}"


def _enter(folder: str, visited: set[str], listing: Listing) -> list[os.DirEntry[str]]:
    real = os.path.realpath(folder)
    if real in visited:
        return []
    visited.add(real)
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError:
        listing.paths.append(folder)
        return []
    if any(entry.name == CATALOGUE_NAME for entry in entries):
        return []
    return [entry for entry in entries if not _CLUTTER.fullmatch(entry.name)]


def _add_file(entry: os.DirEntry[str], listing: Listing) -> None:
    suffix = os.path.splitext(entry.name)[1].lower()
    if suffix in _IMAGES or source_of(entry.name) or (not suffix and _looks_like_image(entry.path)):
        listing.paths.append(entry.path)
    elif suffix not in _SIDECARS:
        listing.unsupported += 1


def _looks_like_image(path: str) -> bool:
    try:
        check_header(path)
    except UnreadableImage:
        return False
    return True
