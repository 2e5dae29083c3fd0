"""``mirage haystacks``"""

import filecmp
import json
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import haystacks
from haystacks.files import PREFIX, size_label
from mirage.cli.flags import add_command, positive, whole
from mirage.errors import InputError
from mirage.runtime.console import one_line, plural


def add_flags(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    build = add_command(actions, "build", "draw questions from photos with COCO-format labels")
    build.add_argument("--coco", required=True, metavar="DIR", help="holds SPLIT/ and annotations/instances_SPLIT.json")
    build.add_argument("--split", default="val2017", help="where the needles come from (default: %(default)s)")
    build.add_argument(
        "--part", type=part, metavar="R,R/M", help="only its photos whose id, divided by M, leaves an R: 1,2/3 or 0/3"
    )
    build.add_argument(
        "--distractors", nargs="+", default=[], metavar="SPLIT", help="whole splits to add as distractors"
    )
    build.add_argument(
        "--sizes", nargs="+", type=positive, required=True, metavar="N", help="images per haystack; a file for each"
    )
    build.add_argument("--needles", nargs="+", type=positive, default=[1], metavar="K", help="1 (the default), or 2 3")
    count = build.add_mutually_exclusive_group()
    count.add_argument("--questions", type=positive, default=1000, help="per size (default: %(default)s)")
    count.add_argument("--small", dest="questions", action="store_const", const=100, help="only the first 100")
    build.add_argument("--seed", type=whole, default=0, help="(default: %(default)s)")
    build.add_argument("--out", required=True, metavar="DIR", help="where the question files go")
    build.add_argument("--overwrite", action="store_true", help="replace files there that hold other questions")


def part(text: str) -> tuple[set[int], int]:
    listed, _, modulus = text.partition("/")
    remainders = listed.split(",")
    if not all(number.isdecimal() for number in [*remainders, modulus]) or max(map(int, remainders)) >= int(modulus):
        raise ArgumentTypeError(f"must be remainders and a larger divisor, such as 1,2/3, not {text!r}")
    return set(map(int, remainders)), int(modulus)


def run(args: Namespace) -> None:
    out = Path(args.out).expanduser()
    paths = {size: out / f"{PREFIX}{size_label(size)}.json" for size in sorted(args.sizes)}
    with explained():
        keep = (lambda number: number % args.part[1] in args.part[0]) if args.part else None
        photos = haystacks.load_coco(args.coco, args.split, keep)
        others = [haystacks.load_coco(args.coco, split) for split in args.distractors]
        options = {"needles": args.needles, "questions": args.questions, "seed": args.seed, "distractors": others}
        # The largest first, so that too few photos are found out at once.
        sets = {size: haystacks.build(photos, size, **options) for size in reversed(paths)}
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as drafts:  # all of the files are written, or none
        for size, path in paths.items():
            haystacks.write_questions(sets[size], Path(drafts, path.name))
            if path.exists() and not args.overwrite and not filecmp.cmp(path, Path(drafts, path.name), shallow=False):
                raise InputError(f"{path} holds other questions. Give --out a new folder, or pass --overwrite.")
        for path in paths.values():
            Path(drafts, path.name).replace(path)
    if args.json:
        files = {size: str(path) for size, path in paths.items()}
        print(json.dumps({"photos": len(photos.paths), "questions": args.questions, "files": files}, indent=2))
    else:
        for size, path in paths.items():
            print(f"{one_line(path)}: {plural(args.questions, 'question')} of {plural(size, 'image')}")


@contextmanager
def explained() -> Iterator[None]:
    """``haystacks`` imports nothing of ours, so its errors are not yet those that the command line prints."""
    try:
        yield
    except haystacks.HaystackError as error:
        raise InputError(str(error)) from error
