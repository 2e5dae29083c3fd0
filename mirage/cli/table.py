"""``mirage table``"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mirage.cli import common
from mirage.cli.flags import add_collection, add_examples, add_model, add_reader
from mirage.errors import InputError
from mirage.formats.tables import check_table_path
from mirage.media.inputs import absolute
from mirage.runtime.console import plural, say


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress or notices")
    add_collection(parser)
    parser.add_argument("columns", nargs="+", metavar="COLUMN", help="a phrase to look for, or a question")
    parser.add_argument("--names", nargs="+", metavar="NAME", help="one for each column (default: its words)")
    parser.add_argument("--where", metavar="WORDS", help="only the images that fit these words")
    parser.add_argument("--out", metavar="FILE", help="a .csv or .parquet file (default: CSV on standard output)")
    add_examples(parser)
    add_reader(parser)
    add_model(parser, reads=True)


def run(args: Namespace) -> None:
    check_table_path(out := None if args.out is None else Path(absolute(args.out)))
    names = args.names or args.columns
    if len(set(names)) != len(names) or len(names) != len(args.columns):
        raise InputError(f"Each of the {plural(len(args.columns), 'column')} needs one name of its own. Check --names.")
    examples, collection = common.examples_of(args), common.open_collection(args)
    model = common.load_model(args)
    from mirage.model import write_table

    options = {name: getattr(args, name) for name in ("where", "reader", "max_new_tokens", "cache")}
    columns = dict(zip(names, args.columns, strict=True))
    rows = write_table(model, common.narrowed(collection, model, args), columns, out, examples=examples, **options)
    if out is not None:
        say(f"Wrote {plural(rows, 'row')} to {out}")
