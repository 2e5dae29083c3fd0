from argparse import Namespace
from pathlib import Path

from mirage.cli import common
from mirage.console import say
from mirage.errors import InputError
from mirage.images.inputs import absolute
from mirage.request import Request, unparsed


def run(args: Namespace) -> None:
    names = ("k", "strategy", "abstain", "choices", "max_new_tokens", "reader", "second_look")
    options = {name: getattr(args, name) for name in names}
    Request(unparsed(args.question, args.find), **options)  # refuses bad ones before a model loads
    page = None if args.html is None else _page_path(args.html)
    collection = common.open_collection(args)
    model = common.load_model(args)
    collection = common.narrowed(collection, model, args)
    answer = model.answer(collection, args.question, find=args.find, cache=args.cache, **options)
    if args.json:
        common.print_json(answer.to_dict())
    else:
        common.print_answer(answer, args.k)
    if page:
        page.write_text(answer.to_html(), encoding="utf-8")
        say(f"Wrote {page}")


def _page_path(name: str) -> Path:
    page = Path(absolute(name))
    if page.is_dir() or not page.parent.is_dir():
        raise InputError(f"Cannot write a page to {page}. Give --html a file name in a folder that exists.")
    if page.is_file() and page.suffix.lower() not in (".html", ".htm") and page.stat().st_size:
        raise InputError(f"{page} exists and is not a page, so it is left alone. Give --html a name ending in .html.")
    return page
