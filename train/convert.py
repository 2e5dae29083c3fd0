"""Turn a data set into the multi-image JSON that `mirage train` reads.

    python -m train.convert retvqa   retvqa_release_v1.json  --images data/vg     --root data --out retvqa.json
    python -m train.convert slidevqa train.jsonl             --images data/slides --root data --out slidevqa.json
    python -m train.convert webqa    WebQA_train_val.json    --images data/webqa  --root data --out webqa.json
    python -m train.convert single   llava_v1_5_mix665k.json --images data                    --out llava.json

"single" reads single-image conversations and adds distractors to them.
"""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from mirage.errors import InputError, MirageError
from mirage.formats.conversations import read_examples, write_examples
from mirage.formats.datasets import read_retvqa, read_slidevqa, read_webqa
from mirage.formats.distractors import add_distractors
from mirage.formats.examples import Example
from mirage.runtime.console import plural, printable


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("format", choices=["retvqa", "slidevqa", "webqa", "single"])
    parser.add_argument("questions", type=Path)
    parser.add_argument("--images", type=Path, required=True, help="the data set's image folder")
    parser.add_argument("--root", type=Path, help="the folder that written paths start from (default: --images)")
    parser.add_argument("--out", type=Path, required=True, help="the JSON file to write")
    parser.add_argument("--split", default="train", help="for retvqa and webqa (default: train)")
    parser.add_argument("--distractors", type=int, nargs=2, default=(2, 10), metavar=("FEWEST", "MOST"))
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args(argv)


def read(args: argparse.Namespace) -> Iterable[Example]:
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


def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    try:
        if args.out.resolve() == args.questions.resolve():
            raise InputError(f"--out would overwrite {args.questions}. Choose another name.")
        count = write_examples(read(args), args.out, args.root or args.images)
    except MirageError as error:
        sys.exit(printable(error))
    print(f"Wrote {plural(count, 'example')} to {args.out}.")


if __name__ == "__main__":
    main()
