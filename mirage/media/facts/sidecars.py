"""Files that describe the one beside them: XMP, and Google Takeout's JSON."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from mirage.media.facts import xmp
from mirage.media.facts.dates import as_date
from mirage.media.facts.found import Found
from mirage.media.places import Position
from mirage.media.unreadable import regular_file

_SUPPLEMENT = ".supplemental-metadata"
_TAKEOUT_CUT = 46  # characters of a name that Takeout keeps before ".json"
_COPY = re.compile(r"\(\d+\)$")
_EDITED = re.compile(r"-(edited|bearbeitet|modifié|editado|ha editado|modificato|bewerkt|edytowane|編集済み)$")


class Sidecars:
    """Finds them with one listing of each folder."""

    def __init__(self) -> None:
        self._in_folder = lru_cache(maxsize=64)(_listed)

    def of(self, path: str) -> list[str]:
        """At most one of each kind, the XMP first."""
        folder, name = os.path.split(path)
        if not (listed := self._in_folder(folder)):
            return []
        stem, suffix = os.path.splitext(name := _plain(name))
        # Takeout's second "a.jpg" is "a(1).jpg", with "a.jpg(1).json". An edited photo shares the original's.
        copy = found[0] if (found := _COPY.search(stem)) else ""
        first = _EDITED.sub("", stem.removesuffix(copy))
        takeout = [(name, ""), (first + suffix, copy), (stem, ""), (first, copy)]
        kinds = [f"{name}.xmp", f"{stem}.xmp"], [f"{base[:_TAKEOUT_CUT]}{number}.json" for base, number in takeout]
        each = (next((listed[key] for key in keys if key in listed), None) for keys in kinds)
        return [os.path.join(folder, one) for one in each if one]


def read(path: str) -> Found:
    if regular_file(path).st_size <= xmp.MAX_BYTES:
        with open(path, "rb") as file:
            content = file.read()
        yield from xmp.read(content) if path.lower().endswith(".xmp") else _takeout(json.loads(content))


def _listed(folder: str) -> dict[str, str]:
    """By their names without the part that Takeout adds, which it cuts short at any letter."""
    listed: dict[str, str] = {}
    with suppress(OSError):
        for name in sorted(one for one in os.listdir(folder) if one[-5:].lower().endswith((".xmp", ".json"))):
            stem, suffix = os.path.splitext(_plain(name))
            copy = found[0] if suffix == ".json" and (found := _COPY.search(stem)) else ""
            base, added = os.path.splitext(stem := stem.removesuffix(copy))
            listed[(base if _SUPPLEMENT.startswith(added) else stem) + copy + suffix] = name
    return listed


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _takeout(said: dict[str, Any]) -> Found:
    if said.keys().isdisjoint({"photoTakenTime", "geoData"}):  # some other program's
        return
    taken, uploaded = (_moment(said.get(key)) for key in ("photoTakenTime", "creationTime"))
    yield "uploaded" if taken == uploaded else "chosen", taken  # with no better date, Google gives the upload's
    for key in ("geoData", "geoDataExif"):
        with suppress(KeyError, TypeError, ValueError):
            yield "position", Position.of(float(said[key]["latitude"]), float(said[key]["longitude"]))
    yield "favourite", said.get("favorited") is True or None
    words = [("caption", said.get("description")), *(("person", one.get("name")) for one in said.get("people") or ())]
    yield from ((name, value) for name, value in words if isinstance(value, str))


def _moment(said: Any) -> datetime | None:
    with suppress(KeyError, OSError, OverflowError, TypeError, ValueError):
        return as_date(datetime.fromtimestamp(int(said["timestamp"]), UTC))
    return None
