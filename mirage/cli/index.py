"""``mirage index``"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from mirage.cli import common
from mirage.cli.flags import add_model, add_output, positive
from mirage.errors import InputError, MissingExtraError, needs_extra
from mirage.media.inputs import absolute
from mirage.media.skipped import left_out_lines
from mirage.runtime.console import one_line, plural


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument("photos", metavar="PHOTOS", help="a folder of images")
    parser.add_argument("--out", required=True, metavar="INDEX", help="the index's folder")
    parser.add_argument("--prune", action="store_true", help="remove missing files even if they are most of the index")
    parser.add_argument("--rebuild", action="store_true", help="encode everything again, as other weights require")
    parser.add_argument("--ray", nargs="?", const="", metavar="ADDRESS", help="encode on Ray: here, or at ADDRESS")
    parser.add_argument("--workers", type=positive, metavar="N", help="Ray workers (default: one per GPU, or by cores)")
    add_model(parser)


def run(args: Namespace) -> None:
    from mirage.index import build  # these import torch, which --help must not wait for
    from mirage.index.embedding import Embed, Embedder
    from mirage.index.update import update_index

    if args.ray is None and args.workers:
        raise InputError("--workers counts Ray workers. Add --ray, or leave it out.")
    if args.ray is not None and not (find_spec("ray") and find_spec("pyarrow")):
        raise MissingExtraError(needs_extra("--ray", "ray"))
    folder = Path(absolute(args.out))
    inputs = build.inputs_to_store(args.photos, folder, prune=args.prune)
    # With Ray the workers need the GPUs; this process only hashes and commits.
    backbone = common.load_model(args if args.ray is None else Namespace(**vars(args) | {"device": "cpu"})).backbone
    embed: Embed = Embedder(backbone)
    if args.ray is not None:
        from mirage.index.distributed import RayEmbedder

        embed = RayEmbedder(backbone, args.ray or None, workers=args.workers, device=args.device, dtype=args.dtype)
    index, changes = update_index(folder, inputs, embed, backbone.fingerprint, prune=args.prune, rebuild=args.rebuild)
    if args.json:
        skipped = [file.to_dict() for file in index.skipped]
        common.print_json({**asdict(changes), "skipped": skipped, "total": len(index), "notes": index.notes})
        return
    counts = ", ".join(f"{count:,} {name}" for name, count in asdict(changes).items())
    print(f"{plural(len(index), 'image')} in {one_line(folder)}: {counts}.")
    for line in left_out_lines(index.skipped, index.notes):
        print(line)
