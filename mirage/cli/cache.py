"""``mirage cache``"""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from mirage.cli import common
from mirage.cli.flags import add_optional, add_output
from mirage.index.cache import cache_folder, cached_indexes, remove_index
from mirage.media.inputs import absolute
from mirage.runtime.console import format_size, one_line, plural


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    add_optional(parser, "action", "list|clear", choices=["list", "clear"], default="list")
    add_optional(parser, "photos", "PHOTOS", help="only this folder's index (default: all)")


def run(args: Namespace) -> None:
    indexes = cached_indexes()
    if args.photos is not None:
        wanted = os.path.realpath(absolute(args.photos))
        indexes = [index for index in indexes if index.photos and os.path.realpath(index.photos) == wanted]
    if args.action == "clear":
        for index in indexes:
            remove_index(index.path)
    if args.json:
        common.print_json([asdict(index) | {"path": str(index.path)} for index in indexes])
        return
    for index in indexes:
        photos = one_line(index.photos or "(cannot be read)")
        print(f"{index.path.name}  {plural(index.images, 'image'):>15}  {format_size(index.size):>9}  {photos}")
    total = f"{len(indexes)} {'index' if len(indexes) == 1 else 'indexes'}, {format_size(sum(i.size for i in indexes))}"
    print(f"Removed {total}." if args.action == "clear" else f"{total}, in {one_line(cache_folder())}")
