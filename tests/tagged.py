"""Photos with a position and tags, written as the standards describe them."""

from xml.sax.saxutils import escape

from PIL import Image

from tests.tiny import picture

# Well-known spots, from an atlas.
BELEM, SINTRA, PORTO = (38.6916, -9.2160), (38.7876, -9.3906), (41.1407, -8.6131)
COLOSSEUM, UFFIZI, EIFFEL = (41.8902, 12.4922), (43.7678, 11.2553), (48.8584, 2.2945)
PARIS_TEXAS, COLUMBUS, OPERA_HOUSE = (33.6609, -95.5555), (39.9612, -82.9988), (-33.8568, 151.2153)

_SCHEMAS = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}


def xmp(keywords=(), people=(), title=None, caption=None, **attributes):
    """An attribute is named as ``xmp_Rating``."""

    def listed(name, kind, values):
        items = "".join(f"<rdf:li>{escape(one)}</rdf:li>" for one in values if one)
        return f"<{name}><rdf:{kind}>{items}</rdf:{kind}></{name}>" * bool(items)

    own = {f"xmlns:{name}": uri for name, uri in _SCHEMAS.items()}
    own |= {name.replace("_", ":"): value for name, value in attributes.items()}
    body = listed("dc:subject", "Bag", keywords) + listed("Iptc4xmpExt:PersonInImage", "Bag", people)
    body += listed("dc:title", "Alt", [title]) + listed("dc:description", "Alt", [caption])
    head = " ".join(f'{name}="{value}"' for name, value in own.items())
    return f"<rdf:Description {head}>{body}</rdf:Description>".encode()


def photo(path, seed=0, *, at=None, taken=None, camera=None, packet=None, **tags):
    exif = Image.Exif()
    if at:
        north, east = ((abs(one), 0, 0) for one in at)
        exif.get_ifd(0x8825).update({1: "NS"[at[0] < 0], 2: north, 3: "EW"[at[1] < 0], 4: east})
    if taken:
        exif.get_ifd(0x8769)[36867] = taken
    if camera:
        exif[271], exif[272] = camera
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(seed).save(path, exif=exif, xmp=packet or (xmp(**tags) if tags else b""))
    return path
