"""``mirage search``"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from mirage.cli import common
from mirage.cli.flags import add_collection, add_examples, add_model, add_optional, add_output, positive
from mirage.errors import InputError, check_text
from mirage.media.inputs import Inputs, gather
from mirage.media.skipped import say_left_out


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    add_collection(parser)
    add_optional(parser, "words", "WORDS")
    parser.add_argument("--like", metavar="IMAGE", help="search by this example instead of by words")
    parser.add_argument("-k", type=positive, default=10, help="how many matches (default: 10)")
    add_examples(parser)
    add_model(parser)


def run(args: Namespace) -> None:
    if (args.words is None) == (args.like is None):
        raise InputError("Give either words to search for or an example image with --like.")
    if args.like is not None:
        gather(args.like).check_readable()
    query = check_text(args.words, "search phrase") if args.like is None else Path(args.like)
    examples, collection = common.examples_of(args), common.open_collection(args)
    model = common.load_model(args)
    collection = common.narrowed(collection, model, args)
    matches = model.search(collection, query, args.k, examples=examples, cache=args.cache)
    if not isinstance(collection, Inputs):
        say_left_out(collection.skipped, collection.notes)
    if args.json:
        common.print_json([match.to_dict() for match in matches])
    else:
        common.print_matches(matches)
