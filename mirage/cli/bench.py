"""``mirage bench``"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from mirage.backbones.llm.kernels import check_quantize
from mirage.bench import gpu, speed
from mirage.bench.index import measure_index
from mirage.bench.photos import write_jpegs
from mirage.bench.random_model import (
    PUBLISHED,
    SHIPPED,
    SMALL_TOY,
    TOY,
    random_model,
    random_small_model,
    write_small_parts,
)
from mirage.bench.scale import measure_scale
from mirage.cli import common
from mirage.cli.flags import add_model, add_output, positive
from mirage.errors import InputError, MirageError
from mirage.index.build import as_given, index_to_ask
from mirage.media.samples import sample_photos
from mirage.runtime.console import say
from mirage.runtime.devices import choose_device, choose_dtype

_ROWS = {
    "entries": ("entries", "{:,}"),
    "bytes_per_image": ("bytes on disk per image", "{:,.0f}"),
    "build_seconds": ("build, without the encoder (s)", "{:.1f}"),
    "build_peak_mb": ("its peak memory (MB)", "{:,.0f}"),
    "open_seconds": ("open (s)", "{:.2f}"),
    "unchanged_seconds": ("update with nothing changed (s)", "{:.2f}"),
    "first_search_seconds": ("first search, with checksums (s)", "{:.2f}"),
    "search_seconds": ("later searches (s)", "{:.2f}"),
}


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument(
        "suite",
        nargs="?",
        choices=["speed", "index", "scale", "paper", "gpu"],
        default="speed",
        help="speed (the default): indexing, searching and answering, each beside a peer. index: building large "
        "indexes. scale: asking a million images. paper: the 8B model with random weights, on a GPU. "
        "gpu: the CUDA tests, and both architectures in three precisions",
    )
    parser.add_argument(
        "--entries",
        nargs="+",
        type=positive,
        metavar="N",
        help="numbers of images, for index (default: 10000 100000), scale (1000000), paper (100 1000 10000) "
        "and gpu (10000)",
    )
    parser.add_argument(
        "--runs", type=positive, default=3, help="timings per median, for speed and scale (default: %(default)s)"
    )
    parser.add_argument(
        "--memory-cap", type=positive, default=40, metavar="GB", help="for paper and gpu (default: %(default)s)"
    )
    parser.add_argument(
        "--dir", metavar="FOLDER", help="where to work; needs up to 200 kB per image (default: a temporary one)"
    )
    parser.add_argument(
        "--photos",
        metavar="PHOTOS_OR_INDEX",
        help="to mix into the searched indexes, for speed and scale (default: ten samples)",
    )
    add_model(parser)


def run(args: Namespace) -> None:
    {"speed": _speed, "index": _index, "scale": _scale, "paper": _paper, "gpu": _gpu}[args.suite](args)


def _report(args: Namespace, line: str) -> None:
    """As soon as it is known. Under --json it is only progress."""
    if args.json:
        say(line)
    else:
        print(line, flush=True)


def _speed(args: Namespace) -> None:
    model = common.load_model(args)
    _report(args, f"{'':44}{'ours (s)':>9}{'peer (s)':>10}{'speed':>8}{'target':>8}  peer")
    rows, flags = (
        [],
        [f"--{name}={value}" for name in ("model", *common.MODEL_OPTIONS) if (value := vars(args).get(name))],
    )
    real = index_to_ask(as_given(args.photos), model.backbone, cache=False) if args.photos else None
    for row in speed.measure_speed(model, args.runs, args.dir, flags, real):
        rows.append(row)
        times = f"{row.work:44}{row.seconds:9.3f}{row.peer_seconds:10.3f}"
        _report(args, f"{times}{row.speed:7.2f}x{row.target:7.2f}x  {row.peer}")
    use = asdict(speed.processor_use(model, rows[0].seconds))
    _report(args, f"Indexing does {use['indexing_gflops']:,.0f} GFLOP/s, on {torch.get_num_threads()} threads.")
    for kind, peak in use["peak_gflops"].items():
        _report(args, f"That is {use['indexing_gflops'] / peak:.0%} of the {kind} matrix-multiply peak, {peak:,.0f}.")
    if args.json:
        common.print_json({"speed": [asdict(row) | {"speed": row.speed} for row in rows], **use})


def _paper(args: Namespace) -> None:
    device, counts = choose_device(args.device), args.entries or [100, 1000, 10_000]
    if device.type != "cuda":
        raise InputError("The 8B model is measured on a CUDA device. Without one, `mirage bench gpu` runs at toy size.")
    dtype = choose_dtype(args.dtype, device)
    with TemporaryDirectory(prefix="mirage-bench-", dir=args.dir) as scratch:
        build = partial(random_model, PUBLISHED, device, dtype)
        results = _measure(args, device, [build], [args.quantize], counts, Path(scratch))
    if args.json:
        setting = {"dtype": str(dtype).removeprefix("torch."), "quantize": args.quantize}
        common.print_json(results | setting | {"attention": results["measured"][0]["attention"]})


def _gpu(args: Namespace) -> None:
    """All that needs a real card."""
    device = choose_device(args.device)
    on_cuda, quantizations = device.type == "cuda", [None, "8bit", "4bit"]
    if args.quantize:
        raise InputError("`bench gpu` measures every precision of Llama. Leave out --quantize.")
    check_quantize("4bit")
    dtype = choose_dtype(args.dtype or (None if on_cuda else "bfloat16"), device)
    tests = gpu.run_cuda_tests()
    if not on_cuda:
        _report(args, "No CUDA device, so this runs at toy size. Its figures say nothing of a GPU.")
    with TemporaryDirectory(prefix="mirage-bench-", dir=args.dir) as scratch:
        small = write_small_parts(SHIPPED if on_cuda else SMALL_TOY, Path(scratch), device)
        builds = [
            partial(random_model, PUBLISHED if on_cuda else TOY, device, dtype),
            partial(random_small_model, small, device, dtype),
        ]
        counts = args.entries or [10_000 if on_cuda else 20]
        results = _measure(args, device, builds, quantizations, counts, Path(scratch))
    _report(args, f"CUDA tests: {tests}.")
    if args.json:
        common.print_json(results | {"toy_size": not on_cuda, "cuda_tests": tests})
    if tests == "failed":
        raise MirageError("Some CUDA tests failed. Their output is above.")


def _measure(
    args: Namespace,
    device: torch.device,
    builds: Sequence[gpu.Build],
    quantizations: Sequence[str | None],
    counts: Sequence[int],
    scratch: Path,
) -> dict[str, Any]:
    on_cuda, files, rows = device.type == "cuda", write_jpegs(scratch / "photos", max(counts)), []
    name, cap = (torch.cuda.get_device_name(device), args.memory_cap) if on_cuda else (device.type, None)
    _report(args, f"{name}{f', held to {cap} GB' if cap else ''}; torch {torch.__version__}; random weights\n")
    _report(args, gpu.HEADING)
    with gpu.memory_cap(device, cap) if cap else nullcontext():
        for number, build in enumerate(builds):
            for row in gpu.measure(build, quantizations, files, counts, scratch / str(number)):
                rows.append(asdict(row))
                _report(args, str(row))
    return {"measured": rows, "random_weights": True, "device": name, "memory_cap_gb": cap}


def _index(args: Namespace) -> None:
    model = common.load_model(args)
    results = [asdict(measure_index(model, entries, args.dir)) for entries in args.entries or [10_000, 100_000]]
    if args.json:
        common.print_json({"index": results, "tokens_repeated": True})
        return
    for name, (label, form) in _ROWS.items():
        cells = ("n/a" if result[name] is None else form.format(result[name]) for result in results)
        print(f"{label:34}" + "".join(f"{cell:>12}" for cell in cells))
    print("Every file is distinct, but the tokens of ten real photos are repeated in place of encoding.")


@torch.no_grad()
def _scale(args: Namespace) -> None:
    given, model, results = as_given(args.photos or sample_photos()), common.load_model(args), []
    real = index_to_ask(given, model.backbone, cache=False)
    for size in args.entries or [1_000_000]:
        _report(args, f"{size:,} images, each of which mixes the tokens of two among {len(real):,} real photos")
        for figure in measure_scale(model, real, size, args.runs, args.dir):
            results.append({"entries": size, **figure._asdict()})
            _report(
                args, f"{figure.name:50}{'n/a' if figure.value is None else f'{figure.value:9,.2f}'}  {figure.beside}"
            )
    if args.json:
        common.print_json({"scale": results, "real_photos": len(real)})
