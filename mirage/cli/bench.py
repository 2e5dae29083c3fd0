"""``mirage bench``"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

import torch

from mirage.bench import paper, speed
from mirage.bench.index import measure_index
from mirage.bench.random_model import PUBLISHED, random_model
from mirage.bench.scale import measure_scale
from mirage.cli import common
from mirage.cli.flags import add_model, add_output, positive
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
        choices=["speed", "index", "scale", "paper"],
        default="speed",
        help="speed (the default): indexing, searching and answering, each beside a peer. index: building large "
        "indexes. scale: asking a million images. paper: the 8B model with random weights, measured on a GPU or "
        "else traced",
    )
    parser.add_argument(
        "--entries",
        nargs="+",
        type=positive,
        metavar="N",
        help="numbers of images, for index (default: 10000 100000), scale (1000000) and paper (100 1000 10000)",
    )
    parser.add_argument(
        "--runs", type=positive, default=3, help="timings per median, for speed and scale (default: %(default)s)"
    )
    parser.add_argument(
        "--memory-cap", type=positive, default=40, metavar="GB", help="of the GPU, for paper (default: %(default)s)"
    )
    parser.add_argument(
        "--dir", metavar="FOLDER", help="where to work; needs up to 200 kB per image (default: a temporary one)"
    )
    parser.add_argument("--photos", metavar="PHOTOS_OR_INDEX", help="to mix, for scale (default: ten samples)")
    add_model(parser)


def run(args: Namespace) -> None:
    {"speed": _speed, "index": _index, "scale": _scale, "paper": _paper}[args.suite](args)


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
    for row in speed.measure_speed(model, args.runs, args.dir, flags):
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
        return _trace(args, counts)
    dtype = choose_dtype(args.dtype, device)
    setting = {
        "device": torch.cuda.get_device_name(device),
        "dtype": str(dtype).removeprefix("torch."),
        "quantize": args.quantize,
        "memory_cap_gb": args.memory_cap,
    }
    results = []
    with paper.memory_cap(device, args.memory_cap):
        model = random_model(PUBLISHED, device, dtype, args.quantize)
        setting["attention"] = model.backbone.load_llm().attention
        _report(args, "Random weights; " + ", ".join(f"{name} {value}" for name, value in setting.items() if value))
        _report(args, f"{'images':>8}{'images/s':>10}{'s/question':>12}{'peak GB':>9}{'reserved GB':>13}")
        for one in paper.measure_paper(model, counts, args.dir):
            results.append(asdict(one))
            times = f"{one.images:8,}{one.images_per_second:10,.0f}{one.seconds_per_question:12.2f}"
            _report(args, f"{times}{one.peak_gb:9.1f}{one.reserved_gb:13.1f}")
    if args.json:
        common.print_json({"measured": results, "random_weights": True, **setting})


def _trace(args: Namespace, counts: list[int]) -> None:
    from mirage.bench.trace import trace_paper

    _report(args, "No CUDA device, so memory is traced with fake tensors and nothing is timed.")
    _report(args, f"{'images':>8}{'bfloat16 peak GB':>18}{'4-bit estimate GB':>19}")
    results = []
    for one in trace_paper(PUBLISHED, counts):
        results.append(asdict(one))
        _report(args, f"{one.images:8,}{one.peak_gb:18.1f}{one.estimated_4bit_gb:19.1f}")
    if args.json:
        common.print_json({"traced": results})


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
