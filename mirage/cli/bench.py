from argparse import Namespace
from dataclasses import asdict

from mirage.bench import measure_index
from mirage.cli import common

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


def run(args: Namespace) -> None:
    model = common.load_model(args)
    results = [asdict(measure_index(model, entries, args.dir)) for entries in args.entries]
    if args.json:
        common.print_json({"index": results, "tokens_repeated": True})
        return
    for name, (label, form) in _ROWS.items():
        cells = ("n/a" if result[name] is None else form.format(result[name]) for result in results)
        print(f"{label:34}" + "".join(f"{cell:>12}" for cell in cells))
    print("Every file is distinct, but the tokens of ten real photos are repeated in place of encoding.")
