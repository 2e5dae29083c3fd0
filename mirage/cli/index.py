"""``mirage index``"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mirage.cli import common
from mirage.cli.flags import add_model, add_output, positive
from mirage.errors import InputError, MissingExtraError, needs_extra
from mirage.media.skipped import left_out_lines
from mirage.runtime.console import one_line, plural

if TYPE_CHECKING:
    from mirage.index.embedding import Encoding


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument("photos", nargs="+", metavar="PHOTOS", help="folders of images, or single files")
    parser.add_argument("--out", required=True, metavar="INDEX", help="the index's folder")
    parser.add_argument("--add", action="store_true", help="take these in, and leave the rest as they are")
    parser.add_argument("--remove", action="store_true", help="take these out, and leave the rest as they are")
    parser.add_argument("--prune", action="store_true", help="remove missing files even if they are most of the index")
    parser.add_argument("--rebuild", action="store_true", help="encode everything again, as other weights require")
    parser.add_argument(
        "--ocr",
        action=BooleanOptionalAction,
        default="auto",
        help="read the text in every picture, or in none (by default, in those that look as if they hold some)",
    )
    parser.add_argument("--ray", nargs="?", const="", metavar="ADDRESS", help="encode on Ray: here, or at ADDRESS")
    parser.add_argument("--workers", type=positive, metavar="N", help="Ray workers (default: one per GPU, or by cores)")
    add_model(parser)


def run(args: Namespace) -> None:
    from mirage.index.build import Change  # imports torch, which --help must not wait for
    from mirage.index.transcription import check_ocr

    check_ocr(args.ocr)
    if args.ray is None and args.workers:
        raise InputError("--workers counts Ray workers. Add --ray, or leave it out.")
    if args.ray is not None and not (find_spec("ray") and find_spec("pyarrow")):
        raise MissingExtraError(needs_extra("--ray", "ray"))
    options = {name: getattr(args, name) for name in ("add", "remove", "prune", "rebuild")}
    change = Change.of(args.photos[0] if len(args.photos) == 1 else args.photos, args.out, **options)
    index, changes = change.apply(lambda: _encoding(args))
    if args.json:
        skipped = [file.to_dict() for file in index.skipped]
        common.print_json({**asdict(changes), "skipped": skipped, "total": len(index), "notes": index.notes})
        return
    counts = ", ".join(f"{count:,} {name}" for name, count in asdict(changes).items())
    files = "" if index.files == len(index) else f" of {plural(index.files, 'file')}"
    print(f"{plural(len(index), 'image')}{files} in {one_line(change.folder)}: {counts}.")
    for line in left_out_lines(index.skipped, index.notes):
        print(line)


def _encoding(args: Namespace) -> "Encoding":
    from mirage.index.embedding import Encoding

    if args.ray is None:
        return Encoding.by(common.load_model(args).backbone, ocr=args.ocr)
    from mirage.index.distributed import RayEmbedder

    # The workers need the GPUs; this process only hashes and commits.
    backbone = common.load_model(Namespace(**vars(args) | {"device": "cpu"})).backbone
    embed = RayEmbedder(backbone, args.ray or None, workers=args.workers, device=args.device, dtype=args.dtype)
    return Encoding.by(backbone, embed, ocr=args.ocr)
