import filecmp
import json
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import haystacks
from haystacks.files import PREFIX, size_label
from mirage.console import one_line, plural
from mirage.errors import InputError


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
