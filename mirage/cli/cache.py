"""``mirage cache``"""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from mirage.cli import common
from mirage.cli.flags import add_optional, add_output
from mirage.index.cache import cache_folder, cached_indexes, remove_index
from mirage.media.inputs import absolute
from mirage.runtime.console import format_size, one_line, plural


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    add_optional(parser, "action", "list|clear", choices=["list", "clear"], default="list")
    add_optional(parser, "photos", "PHOTOS", help="only this folder and those in it (default: all)")


def run(args: Namespace) -> None:
    dropped = 0
    if args.action == "clear" and args.photos is not None:
        from mirage.index.forgetting import forget_folder  # imports torch

        indexes, dropped = forget_folder(absolute(args.photos))
    elif args.action == "clear":
        indexes = cached_indexes()
        for index in indexes:
            remove_index(index.path)
    elif args.photos is not None:
        top = os.path.realpath(absolute(args.photos))
        indexes = [one for one in cached_indexes() if one.photos and Path(one.photos).resolve().is_relative_to(top)]
    else:
        indexes = cached_indexes()
    if args.json:
        common.print_json([asdict(index) | {"path": str(index.path)} for index in indexes])
        return
    for index in indexes:
        photos = one_line(index.photos or "(cannot be read)")
        print(f"{index.path.name}  {plural(index.images, 'image'):>15}  {format_size(index.size):>9}  {photos}")
    total = f"{len(indexes)} {'index' if len(indexes) == 1 else 'indexes'}, {format_size(sum(i.size for i in indexes))}"
    others = f", and {plural(dropped, 'file')} from other indexes" if dropped else ""
    print(f"Removed {total}{others}." if args.action == "clear" else f"{total}, in {one_line(cache_folder())}")
