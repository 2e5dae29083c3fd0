"""``mirage eval``"""

from argparse import ArgumentParser, Namespace

from mirage.cli.eval import documents, mmred, vhs, vqa
from mirage.cli.flags import add_parser

_BENCHMARKS = {
    "documents": (documents, "find and read receipts, charts and PDF pages"),
    "mmred": (mmred, "questions about a sequence of frames, as text or as pictures"),
    "vhs": (vhs, "run a model on Visual Haystacks"),
    "vqa": (vqa, "run RetVQA or a single-image benchmark, and score it or write its answers"),
}


def add_flags(parser: ArgumentParser) -> None:
    benchmarks = parser.add_subparsers(dest="benchmark", required=True, metavar="BENCHMARK")
    for name, (module, summary) in _BENCHMARKS.items():
        module.add_flags(add_parser(benchmarks, name, summary))


def run(args: Namespace) -> None:
    _BENCHMARKS[args.benchmark][0].run(args)
