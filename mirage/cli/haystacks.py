"""``mirage haystacks``"""

import filecmp
import json
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import haystacks
from haystacks.draws import DRAWS
from haystacks.files import PREFIX, size_label
from mirage.cli.flags import add_command, positive, whole
from mirage.errors import InputError
from mirage.runtime.console import one_line, plural, say


def add_flags(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    build = add_command(actions, "build", "draw questions from photos with COCO-format labels")
    _add_haystacks(build)
    build.add_argument("--needles", nargs="+", type=positive, default=[1], metavar="K", help="1 (the default), or 2 3")
    count = build.add_mutually_exclusive_group()
    count.add_argument("--questions", type=positive, default=1000, help="per size (default: %(default)s)")
    count.add_argument("--small", dest="questions", action="store_const", const=100, help="only the first 100")
    build.add_argument(
        "--draw",
        choices=list(DRAWS),
        default="official",
        help="as in the official files (the default), or each wording once true and once false",
    )
    stage = add_command(actions, "stage", "ask the official questions, or any others, of your own labelled photos")
    stage.add_argument("file", metavar="QUESTIONS", help=f"a {PREFIX}*.json file of any size; needs none of its photos")
    _add_haystacks(stage)


def _add_haystacks(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--coco", required=True, metavar="DIR", help="holds SPLIT/ and annotations/instances_SPLIT.json")
    add("--split", default="val2017", help="where the needles come from (default: %(default)s)")
    add("--part", type=part, metavar="R,R/M", help="only its photos whose id, divided by M, leaves an R: 1,2/3 or 0/3")
    add("--distractors", nargs="+", default=[], metavar="SPLIT", help="whole splits to add as distractors")
    add("--sizes", nargs="+", type=positive, required=True, metavar="N", help="images per haystack; a file for each")
    add("--seed", type=whole, default=0, help="(default: %(default)s)")
    add("--out", required=True, metavar="DIR", help="where the question files go")
    add("--overwrite", action="store_true", help="replace files there that hold other questions")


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
        if args.action == "stage":
            given = haystacks.read_questions(Path(args.file).expanduser())
            asked, make = len(given), partial(haystacks.stage, given)
        else:
            asked = args.questions
            make = partial(haystacks.build, needles=args.needles, questions=asked, draw=args.draw)
        # The largest first, so that too few photos are found out at once.
        sets = {size: make(photos, size, seed=args.seed, distractors=others) for size in reversed(paths)}
    count = len(sets[args.sizes[0]])
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as drafts:  # all of the files are written, or none
        for size, path in paths.items():
            haystacks.write_questions(sets[size], Path(drafts, path.name))
            if path.exists() and not args.overwrite and not filecmp.cmp(path, Path(drafts, path.name), shallow=False):
                raise InputError(f"{path} holds other questions. Give --out a new folder, or pass --overwrite.")
        for path in paths.values():
            Path(drafts, path.name).replace(path)
    if count < asked:
        say(
            f"Left out {asked - count:,} of the {asked:,} questions: these photos cannot give them both answers, or "
            "their anchor is a person."
        )
    if args.json:
        files = {size: str(path) for size, path in paths.items()}
        print(json.dumps({"photos": len(photos.paths), "questions": count, "files": files}, indent=2))
    else:
        for size, path in paths.items():
            print(f"{one_line(path)}: {plural(count, 'question')} of {plural(size, 'image')}")


@contextmanager
def explained() -> Iterator[None]:
    """``haystacks`` imports nothing of ours, so its errors are not yet those that the command line prints."""
    try:
        yield
    except haystacks.HaystackError as error:
        raise InputError(str(error)) from error
