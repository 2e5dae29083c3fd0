"""``mirage calibrate``"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

import haystacks
from mirage.cli import common
from mirage.cli.flags import add_model, add_output, whole
from mirage.cli.haystacks import explained, part
from mirage.errors import InputError
from mirage.formats.labels import read_labels
from mirage.media.inputs import absolute
from mirage.runtime.console import say


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--labels", metavar="CSV", help="with the columns image and label; paths start at its folder")
    source.add_argument("--coco", metavar="DIR", help="holds SPLIT/ and annotations/instances_SPLIT.json")
    parser.add_argument("--split", default="val2017", help="of --coco (default: %(default)s)")
    parser.add_argument(
        "--part", type=part, metavar="R,R/M", help="only its photos whose id, divided by M, leaves an R"
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder for the calibrated model")
    parser.add_argument("--index", metavar="DIR", help="keep the images' tokens here, for another run")
    cases = parser.add_argument_group("cases on which each reranker is weighed; 0 leaves it as it is")
    for name, count, what in (
        ("crops", 600, "zoom"),
        ("glances", 160, "compressed reader"),
        ("looks", 60, "detail reader"),
    ):
        cases.add_argument(f"--{name}", type=whole, default=count, metavar="N", help=f"the {what} (default: {count})")
    add_model(parser)


def run(args: Namespace) -> None:
    from mirage.model import save
    from mirage.training.calibration.fit import Calibration, check_labels

    out = Path(absolute(args.out))
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not empty, so it is left alone. Give --out a new folder.")
    root, photos = _labelled(args)
    check_labels(photos.holds)
    model = common.load_model(args)
    if not model.backbone.has_planner:
        raise InputError("This model matches whole questions, so labels of things cannot calibrate it.")
    files = [Path(absolute(root / path)) for path in photos.paths]
    index = model.index(files, args.index, ocr=False)
    if index.skipped:
        raise InputError(
            f"Cannot read {index.skipped[0].path}: {index.skipped[0].reason}. Mend it, or drop its labels."
        )
    calibration = Calibration(model, index.subset(files), photos.classes, photos.holds)
    steps = calibration.run(crops=args.crops, glances=args.glances, looks=args.looks)
    save(model, out, whole=False)
    if args.json:
        common.print_json([asdict(step) for step in steps])
    for step in () if args.json else steps:
        verdict = "" if step.used else ", too little to be worth its time"
        print(f"{step.name:8} {step.cases:>9,} cases: log loss from {step.before:.4f} to {step.after:.4f}{verdict}")
    say(f"Wrote {out}. Use it with --model.")


def _labelled(args: Namespace) -> tuple[Path, haystacks.Photos]:
    if args.labels:
        if args.part:
            raise InputError("--part picks photos of --coco by their ids. Leave it out with --labels.")
        return Path(absolute(args.labels)).parent, read_labels(Path(absolute(args.labels)))
    remainders, modulus = args.part or ({0}, 1)
    with explained():
        return Path(absolute(args.coco)), haystacks.load_coco(
            args.coco, args.split, lambda n: n % modulus in remainders
        )
