"""``mirage convert``"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from mirage.errors import InputError
from mirage.formats.conversations import read_examples, write_examples
from mirage.formats.datasets import read_retvqa, read_slidevqa, read_webqa, readable
from mirage.formats.distractors import add_distractors
from mirage.formats.examples import Example
from mirage.runtime.console import plural


def add_flags(parser: ArgumentParser) -> None:
    formats = ["retvqa", "slidevqa", "webqa", "single"]
    parser.add_argument("format", choices=formats, help="single adds distractors to single-image conversations")
    parser.add_argument("questions", type=Path)
    parser.add_argument("--images", type=Path, required=True, help="the data set's image folder")
    parser.add_argument("--root", type=Path, help="the folder that written paths start from (default: --images)")
    parser.add_argument("--out", type=Path, required=True, help="the JSON file to write")
    parser.add_argument("--split", default="train", help="for retvqa and webqa (default: train)")
    parser.add_argument("--distractors", type=int, nargs=2, default=(2, 10), metavar=("FEWEST", "MOST"))
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(quiet=False)


def run(args: Namespace) -> None:
    if args.out.resolve() == args.questions.resolve():
        raise InputError(f"--out would overwrite {args.questions}. Choose another name.")
    lost: list[bool] = []
    examples = _read(args) if args.format == "single" else readable(_read(args), lost)
    print(f"Wrote {plural(write_examples(examples, args.out, args.root or args.images), 'example')} to {args.out}.")
    if lost:
        print(f"Left out {plural(len(lost), 'missing or damaged image')}, and {plural(sum(lost), 'question')} on them.")


def _read(args: Namespace) -> Iterable[Example]:
    if args.format == "slidevqa":
        return read_slidevqa(args.questions, args.images)
    if args.format != "single":
        reader = read_retvqa if args.format == "retvqa" else read_webqa
        return reader(args.questions, args.images, args.split, args.seed)
    before = read_examples(args.questions, args.images)
    after = add_distractors(before, args.seed, *args.distractors)
    changed = sum(old != new for old, new in zip(before, after, strict=True))
    print(f"Added distractors to {changed:,} of {plural(len(after), 'example')}.")
    return after
