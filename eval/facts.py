"""Measure requests about places, folders and tags, on real files that are sorted into folders and given sidecars.

    python -m eval.facts --data DATA --work DIR [--part dev]

Each line of facts_dev.jsonl and facts_test.jsonl has "ask" or "search", perhaps "after", and what makes it served:
files      exactly these are cited, each named by the start of its name; those in "maybe" may be too
first      this one is cited first
value      the answer's value
says       each of these is in the answer's text; and none in "never"
unchecked  true if the answer must say that it could not check something. Otherwise it must not
"""

from __future__ import annotations

import json
import shutil
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

from eval.coco import share
from mirage import Index, MirageModel

FOLDERS = {
    "Trips/2008 Autumn walk": "DSCN",
    "Trips/Safari": "Kodak_CX",
    "Trips/Mongolia": "mongolels",
    "Trips/Honeymoon": "7FD37 IMG_1760",
    "Family/Mum's 70th": "Tulips 52083 fujifilm",
    "Family/Priya & Tom wedding": "canon-ixus 6FD38",
    "Family/Pets": "kodak-dc240 empty_gps",
    "Scans": "portrait",
}
"""By the starts of the files' names. The rest are in "Camera Roll"."""
TAKEOUT: dict[str, dict[str, Any]] = {
    "sony-cybershot.jpg": {"people": ["Anna Lindqvist"], "at": (22.4446, 114.1696), "favorited": True},
    "canon-ixus.jpg": {"people": ["Priya Nair", "Tom Becker"], "at": (53.9590, -1.0815)},
    "IMG_1760.jpg": {"people": ["Anna Lindqvist", "Tom Becker"]},
    "DSCN0025.jpg": {"people": ["Anna Lindqvist"], "description": "Looking for the gelato shop"},
    "fujifilm-dx10.jpg": {"people": ["Mum"], "at": (34.6687, 135.5013), "favorited": True},
}
XMP = {"kodak-dc240.jpg": (5, "Biscuit"), "empty_gps.jpg": (4, "Mochi"), "DSCN0027.jpg": (5, "to print")}
"""A rating and a keyword."""
_XMP = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/"
xmlns:xmp="http://ns.adobe.com/xap/1.0/"><rdf:Description xmp:Rating="{}">
<dc:subject><rdf:Bag><rdf:li>{}</rdf:li></rdf:Bag></dc:subject></rdf:Description></rdf:RDF>"""


def arrange(media: Path, library: Path) -> None:
    for file in [*(media / "tagged").iterdir(), *(media / "exif").iterdir()]:
        own = (name for name, starts in FOLDERS.items() if file.name.startswith(tuple(starts.split())))
        (folder := library / next(own, "Camera Roll")).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / file.name)
        if said := TAKEOUT.get(file.name):
            north, east = said.get("at", (0, 0))
            more = {
                "people": [{"name": one} for one in said["people"]],
                "geoData": {"latitude": north, "longitude": east},
            }
            (folder / f"{file.name}.supplemental-metadata.json").write_text(json.dumps(said | more))
        if file.name in XMP:
            (folder / f"{file.name}.xmp").write_text(_XMP.format(*XMP[file.name]))


def served(model: MirageModel, index: Index, request: dict[str, Any]) -> tuple[bool, str]:
    """And what came back."""
    wanted = [path.name for path in index.paths if path and path.name.startswith(tuple(request.get("files", ())))]
    if "search" in request:
        matches, text, checks = model.search(index, request["search"], len(wanted) or 1), "", []
    else:
        after = model.answer(index, request["after"]) if "after" in request else None
        answer = model.answer(index, request["ask"], after=after, max_new_tokens=24)
        matches, text = answer.evidence, f"{answer.text} [{answer.read_as}]"
        checks = [bool(answer.unchecked) == request.get("unchecked", False)]
        checks += [one.casefold() in answer.text.casefold() for one in request.get("says", ())]
        checks += [one.casefold() not in answer.text.casefold() for one in request.get("never", ())]
        if "value" in request:
            checks.append(repr(answer.to_dict()["value"]) == repr(request["value"]))
    cited = [path.name for match in matches for path in (match.path, *match.copies) if path]
    if "files" in request:
        extra = [name for name in cited if name not in wanted and not name.startswith(tuple(request.get("maybe", ())))]
        checks.append(set(wanted) <= set(cited) and not extra)
    if "first" in request:
        checks.append(bool(cited) and cited[0].startswith(request["first"]))
    return all(checks), f"{text} {[name[:12] for name in cited[:8]]}"


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds media/tagged and media/exif")
    parser.add_argument("--work", type=Path, required=True, help="where the folders and their index are kept")
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--planner")
    args = parser.parse_args()
    arrange(args.data / "media", args.work / "Pictures")
    model = MirageModel.from_pretrained(planner=args.planner)
    index, right = model.index(args.work / "Pictures", args.work / "facts.index", ocr=False), []
    for request in map(json.loads, Path(__file__).with_name(f"facts_{args.part}.jsonl").read_text().splitlines()):
        is_served, came = served(model, index, request)
        right.append(is_served)
        if not is_served:
            print(f"{json.dumps(request, ensure_ascii=False)}\n    {came}", flush=True)
    print("Served:", share(right))


if __name__ == "__main__":
    main()
