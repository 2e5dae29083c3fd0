"""Time filters over a million made-up records, and the reading of facts against the indexing of the same photos.

python -m eval.facts_speed PHOTOS

Times are the processor's. Each filter is the first on its index.
"""

from __future__ import annotations

import json
import random
import sys
from collections.abc import Callable
from time import process_time
from typing import Any

from mirage import MirageModel
from mirage.index.facts import FactRow, FactTable
from mirage.index.listing import Entry, Listing
from mirage.index.view import Index, Store
from mirage.media.facts.sidecars import Sidecars
from mirage.media.folders import list_images
from mirage.media.places import Position, place_at

RECORDS = 1_000_000
FILTERS: list[dict[str, Any]] = [
    {"shop": "shop 7"},
    {"id": "sku-77"},
    {"price": lambda price: price < 20},
    {"place": "Italy"},
    {"place": "Paris"},
    {"keyword": "k7"},
    {"folder": "7"},
    {"place": "Italy", "keyword": "k8", "shop": "shop 3"},
]


def seconds(work: Callable[[], object]) -> float:
    start = process_time()
    work()
    return process_time() - start


def filters() -> None:
    rng, spots = random.Random(0), [Position(41.9, 12.5), Position(48.85, 2.3)]
    facts = FactTable.of(
        (
            *spots[number % 2],
            json.dumps(place_at(spots[number % 2]) | {"keyword": [f"k{number % 5000}"]}),
            json.dumps({"id": f"sku-{number}", "shop": f"shop {rng.randrange(200)}", "price": rng.random() * 1e4}),
        )
        for number in range(RECORDS)
    )
    listing = Listing.of(
        Entry(f"{number % 1000}/{number}.jpg".encode(), number, 0, number) for number in range(RECORDS)
    )
    for wanted in FILTERS:
        index = Index(Store("", listing, [], root="/photos", stored_facts=facts))
        print(f"{', '.join(wanted)}: {seconds(lambda: index.filter(**wanted)):.2f} s")  # noqa: B023


def reading(photos: str) -> None:
    model, paths, sidecars = MirageModel.from_pretrained(), list_images(photos).paths, Sidecars()
    model.index(paths[:2], ocr=False)  # loads the encoder
    place_at(Position(1, 1))  # and the gazetteer
    facts = seconds(lambda: [FactRow.read(path, sidecars.of(path)) for path in paths])
    whole = seconds(lambda: model.index(paths, ocr=False))
    print(f"Facts: {1000 * facts / len(paths):.1f} ms a file, {facts / whole:.1%} of indexing {len(paths)} files")


if __name__ == "__main__":
    reading(sys.argv[1])
    filters()
