"""Every command's arguments. Each command runs from the module of its own name."""

import argparse

from mirage import __version__


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mirage",
        description="Ask a question of thousands of images, and see the images the answer rests on.",
        epilog='example: mirage ask ~/Pictures "What is the dog in the park doing?"',
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mirage-rag {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        # No abbreviations, or adding a flag could break a script that shortened another.
        added = commands.add_parser(name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False)
        added.add_argument("--json", action="store_true", help="print the result as JSON")
        added.add_argument("-q", "--quiet", action="store_true", help="show no progress or notices")
        return added

    ask = command("ask", "answer a question about photos")
    _add_collection(ask)
    ask.add_argument("question", metavar="QUESTION")
    ask.add_argument("--html", metavar="FILE", help="also write a page with the answer and thumbnails")
    ask.add_argument("-k", "--k", type=_positive, help="most images to read (default: the retriever decides)")
    ask.add_argument("--find", metavar="WORDS", help="what to look for (default: read from the question)")
    ask.add_argument("--reader", choices=["auto", "detail", "compressed"], default="auto", help="what Llama is shown")
    ask.add_argument("--strategy", choices=["auto", "retrieve", "all"], default="auto", help="which images it is shown")
    ask.add_argument("--choices", nargs="+", metavar="REPLY", help="the allowed replies")
    ask.add_argument("--no-abstain", dest="abstain", action="store_false", help="guess even when nothing fits")
    ask.add_argument("--max-new-tokens", type=_positive, default=128, metavar="N", help="longest reply (default: 128)")
    _add_model(ask)

    search = command("search", "list the photos that best match some words or an example")
    _add_collection(search)
    search.add_argument("words", nargs="?", metavar="WORDS")
    search.add_argument("--like", metavar="IMAGE", help="search by this example instead of by words")
    search.add_argument("-k", "--k", type=_positive, default=10, help="how many matches (default: 10)")
    _add_model(search)

    index = command("index", "build an index, or bring it up to date")
    index.add_argument("photos", metavar="PHOTOS", help="a folder of images")
    index.add_argument("--out", required=True, metavar="INDEX", help="the index's folder")
    index.add_argument("--prune", action="store_true", help="remove missing files even if they are most of the index")
    index.add_argument("--rebuild", action="store_true", help="encode everything again, as other weights require")
    index.add_argument("--ray", nargs="?", const="", metavar="ADDRESS", help="encode on Ray: here, or at ADDRESS")
    index.add_argument("--workers", type=_positive, metavar="N", help="Ray workers (default: one per GPU, or by cores)")
    _add_model(index)

    cache = command("cache", "list or clear the indexes that ask and search keep")
    cache.add_argument("action", nargs="?", choices=["list", "clear"], default="list")
    cache.add_argument("photos", nargs="?", metavar="PHOTOS", help="only this folder's index (default: all)")

    _add_model(command("demo", "answer a few questions about sample photos"))

    bench = command("bench", "measure an index's speed, size and memory")
    bench.add_argument("--entries", nargs="+", type=_positive, default=[10_000, 100_000], metavar="N", help="sizes")
    bench.add_argument(
        "--dir", metavar="FOLDER", help="where to work; needs 55 kB per entry (default: a temporary one)"
    )
    _add_model(bench)
    return parser


def _add_collection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", metavar="PHOTOS_OR_INDEX", help="a folder of images, one image, or an index")
    group = parser.add_argument_group("which photos")
    group.add_argument("--folder", metavar="SUBFOLDER", help="only those under this folder")
    group.add_argument("--since", metavar="DATE", help="only those taken in or after 2024, 2024-06 or 2024-06-30")
    group.add_argument("--until", metavar="DATE", help="only those taken in or before that year, month or day")
    group.add_argument("--no-cache", dest="cache", action="store_false", help="keep no index of the folder")
    group.add_argument("--prune", action="store_true", help="drop missing files from the cache even if most are gone")


def _add_model(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model", default="mirage-small", help="a saved model's folder or Hub id (default: %(default)s)"
    )
    group.add_argument("--encoder", metavar="FOLDER", help="a local copy of the encoder, or another CLIP or SigLIP")
    group.add_argument("--llm", metavar="FOLDER", help="a local copy of the language model, or another SmolVLM")
    group.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: the best present)")
    group.add_argument("--dtype", help="float32, bfloat16 or float16 (default: by device)")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)
