from argparse import Namespace
from pathlib import Path

from mirage.cli import common
from mirage.console import say_left_out
from mirage.errors import InputError
from mirage.images.inputs import Inputs, gather
from mirage.question import check_text


def run(args: Namespace) -> None:
    if (args.words is None) == (args.like is None):
        raise InputError("Give either words to search for or an example image with --like.")
    if args.like is not None:
        gather(args.like).check_readable()
    query = check_text(args.words, "search phrase") if args.like is None else Path(args.like)
    collection = common.open_collection(args)
    model = common.load_model(args)
    collection = common.narrowed(collection, model, args)
    matches = model.search(collection, query, args.k, cache=args.cache)
    if not isinstance(collection, Inputs):
        say_left_out(collection.skipped, collection._notes)
    if args.json:
        common.print_json([match.to_dict() for match in matches])
    else:
        common.print_matches(matches)
