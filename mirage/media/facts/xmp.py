"""An XMP packet, from within a file or beside it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from mirage.media.facts.dates import as_date
from mirage.media.facts.found import Found, camera, rating
from mirage.media.places import Position

MAX_BYTES = 2**22
_SCHEMAS = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "core": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "ext": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "regions": "http://www.metadataworkinggroup.com/schemas/regions/",
    "microsoft": "http://ns.microsoft.com/photo/1.2/t/Region#",
}
_WORDS = {
    "keyword": "dc:subject",
    "person": "ext:PersonInImage regions:Name microsoft:PersonDisplayName",
    "title": "dc:title photoshop:Headline",
    "caption": "dc:description",
    "lens": "aux:Lens",
    "location": "core:Location ext:Sublocation",
    "town": "photoshop:City ext:City",
    "region": "photoshop:State ext:ProvinceState",
    "country": "photoshop:Country ext:CountryName",
}
_DATES = {
    "taken": "exif:DateTimeOriginal photoshop:DateCreated",
    "digitised": "xmp:CreateDate",
    "recorded": "exif:GPSTimeStamp",
}
_TREES = {"lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}  # with what stands between their levels
_PEOPLE = {"people", "persons", "person", "personen", "personnes", "personas", "persone", "pessoas"}


def read(packet: bytes | str) -> Found:
    """Raises on broken XML, and on any entity, since a few lines of those can expand to gigabytes."""
    if not 0 < len(packet) <= MAX_BYTES:
        return
    root = ElementTree.fromstring(packet)
    held: dict[str, list[str]] = {}
    for name, value in _properties(root):
        held.setdefault(name, []).append(value)

    def values(names: str) -> list[str]:
        return [one for name in names.split() for one in held.get(_qualified(name), ())]

    for name, properties in _WORDS.items():
        yield from ((name, one) for one in values(properties))
    for name, properties in _DATES.items():
        yield from ((name, as_date(one)) for one in values(properties))
    for tree, between in _TREES.items():
        for top, *below in (one.split(between) for one in values(tree)):
            yield from (("keyword", one) for one in below or [top])
            yield from (("person", one) for one in below[-1:] if top.casefold() in _PEOPLE)
    yield from (("rating", rating(one)) for one in values("xmp:Rating"))
    yield from (("camera", camera(" ".join(values("tiff:Make")), one)) for one in values("tiff:Model"))
    for north, east in zip(values("exif:GPSLatitude"), values("exif:GPSLongitude"), strict=False):
        yield "position", Position.of(_degrees(north), _degrees(east))


def _qualified(name: str) -> str:
    schema, local = name.split(":")
    return f"{{{_SCHEMAS[schema]}}}{local}"


def _properties(root: Element) -> Iterator[tuple[str, str]]:
    """RDF writes a value as an attribute, as an element's text, or as the items of its list."""
    items = f"./*/{_qualified('rdf:li')}"
    for element in root.iter():
        yield from element.attrib.items()
        yield from ((element.tag, one.text) for one in (element, *element.iterfind(items)) if one.text and not len(one))


def _degrees(written: str) -> float:
    """From "51,30.2143N", "51,30,13N" or a plain number."""
    parts = re.findall(r"[0-9.]+", written)
    sign = -1 if re.search("[-SW]", written) else 1
    return sign * sum(float(part) / 60**at for at, part in enumerate(parts))
