"""``mirage eval documents``"""

from argparse import ArgumentParser, Namespace
from itertools import chain
from pathlib import Path

from mirage.cli import common
from mirage.cli.flags import add_model, add_output, whole
from mirage.evaluation.statistics import bootstrap
from mirage.media.inputs import absolute
from mirage.media.skipped import say_left_out


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument("folder", metavar="FOLDER", help="holds any of receipts.jsonl, charts.jsonl and pdf.jsonl")
    parser.add_argument("--work", metavar="FOLDER", help="keep the indexes here, for the next run")
    parser.add_argument("--limit", type=whole, metavar="N", help="read the totals of only a sample of N receipts")
    add_model(parser, reads=True)


def run(args: Namespace) -> None:
    from mirage.evaluation import documents  # imports torch, which --help must not wait for

    sets, model, results = documents.read_sets(Path(absolute(args.folder))), common.load_model(args), {}
    for one in sets:
        index = model.index(one.files, args.work and Path(args.work, one.name))
        say_left_out(index.skipped, index.notes)
        read = documents.reading(model, index, one.cases, args.limit) if one.name == "receipts" else ()
        for name, marks in chain(documents.finding(model, index, one), read):
            results[name] = {"yes": sum(marks), "of": len(marks)}
            if marks and not args.json:
                print(f"{name}: {sum(marks)} of {len(marks)}, {bootstrap(marks)}%", flush=True)
    if args.json:
        common.print_json(results)
