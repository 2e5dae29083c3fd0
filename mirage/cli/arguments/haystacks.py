import argparse

from mirage.cli.arguments.common import Commands, add_command, add_group, positive
from mirage.cli.arguments.eval.common import whole


def add(commands: Commands) -> None:
    group = add_group(commands, "haystacks", "make question sets for Visual Haystacks")
    actions = group.add_subparsers(dest="action", required=True, metavar="ACTION")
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
        raise argparse.ArgumentTypeError(f"must be remainders and a larger divisor, such as 1,2/3, not {text!r}")
    return set(map(int, remainders)), int(modulus)
