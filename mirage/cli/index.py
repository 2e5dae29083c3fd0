from argparse import Namespace
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from mirage.cli import common
from mirage.console import left_out_lines, one_line, plural
from mirage.embedding import Embed
from mirage.errors import InputError, MissingExtraError, needs_extra
from mirage.images.inputs import absolute
from mirage.index import build
from mirage.index.update import update_index


def run(args: Namespace) -> None:
    if args.ray is None and args.workers:
        raise InputError("--workers counts Ray workers. Add --ray, or leave it out.")
    if args.ray is not None and not (find_spec("ray") and find_spec("pyarrow")):
        raise MissingExtraError(needs_extra("--ray", "ray"))
    folder = Path(absolute(args.out))
    inputs = build.inputs_to_store(args.photos, folder, prune=args.prune)
    # With Ray the workers need the GPUs; this process only hashes and commits.
    model = common.load_model(args if args.ray is None else Namespace(**vars(args) | {"device": "cpu"}))
    embedder = model._embedder()
    embed: Embed = embedder
    if args.ray is not None:
        from mirage.index.distributed import RayEmbedder

        embed = RayEmbedder(model, args.ray or None, workers=args.workers, device=args.device, dtype=args.dtype)
    index, changes = update_index(folder, inputs, embed, embedder.fingerprint, prune=args.prune, rebuild=args.rebuild)
    if args.json:
        skipped = [file.to_dict() for file in index.skipped]
        common.print_json({**asdict(changes), "skipped": skipped, "total": len(index), "notes": index._notes})
        return
    counts = ", ".join(f"{count:,} {name}" for name, count in asdict(changes).items())
    print(f"{plural(len(index), 'image')} in {one_line(folder)}: {counts}.")
    for line in left_out_lines(index.skipped, index._notes):
        print(line)
