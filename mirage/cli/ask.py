"""``mirage ask``"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mirage.answering.request import Request
from mirage.cli import common
from mirage.cli.flags import add_collection, add_examples, add_model, add_optional, add_output, add_reader, positive
from mirage.errors import InputError, MirageError
from mirage.media.inputs import absolute
from mirage.query.query import passed_on
from mirage.results import Answer
from mirage.results.notes import worded_for
from mirage.runtime import private
from mirage.runtime.console import say


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    add_collection(parser)
    add_optional(parser, "question", "QUESTION", help="without one, it holds a conversation")
    parser.add_argument("--html", metavar="FILE", help="also write a page with the answer and thumbnails")
    parser.add_argument("-k", type=positive, help="most images to read (default: the retriever decides)")
    parser.add_argument("--find", metavar="WORDS", help="what to look for (default: read from the question)")
    add_reader(parser)
    strategies = ["auto", "retrieve", "scan", "all"]
    parser.add_argument("--strategy", choices=strategies, default="auto", help="which images the answer draws on")
    parser.add_argument("--second-look", action="store_true", help="check doubtful images in detail, which is slower")
    parser.add_argument(
        "--prior", choices=["natural", "even"], default="natural", help="the odds of a Yes before any photo is seen"
    )
    parser.add_argument("--choices", nargs="+", metavar="REPLY", help="the allowed replies")
    parser.add_argument("--no-abstain", dest="abstain", action="store_false", help="guess even when nothing fits")
    add_examples(parser)
    parser.add_argument("--suggest", action="store_true", help="list the photos most worth marking with --yes or --no")
    add_model(parser, reads=True)


def run(args: Namespace) -> None:
    names = ("k", "strategy", "abstain", "choices", "max_new_tokens", "reader", "second_look", "prior")
    options = {name: getattr(args, name) for name in names}
    Request(
        passed_on("Why?" if args.question is None else args.question, args.find), **options
    )  # refuses bad ones before a model loads
    page, examples = None if args.html is None else _page_path(args.html), common.examples_of(args)
    collection = common.open_collection(args)
    model = common.load_model(args)
    collection = common.narrowed(collection, model, args)
    options |= {"find": args.find, "examples": examples, "cache": args.cache}
    if args.question is not None:
        return _show(model.answer(collection, args.question, **options), args, page)
    from mirage.index.build import index_to_ask

    index, last = index_to_ask(collection, model.backbone, cache=args.cache), None
    for question in _questions():
        try:
            answer = model.answer(index, question, after=last, **options)
        except MirageError as error:  # one bad question does not end the conversation
            print(f"mirage: {error}", file=sys.stderr)
        else:
            _show(answer, args, page)
            last = last if answer.query is None else answer


def _questions() -> Iterator[str]:
    if at_a_terminal := sys.stdin.isatty():
        with suppress(ImportError):  # which Windows lacks
            import readline  # noqa: F401  (it gives `input` editing and history)
        say("Ask a question, or follow one up. Ctrl-D ends.")
    with suppress(EOFError):
        while True:
            if question := input("\n> " * at_a_terminal).strip():
                yield question


def _show(answer: Answer, args: Namespace, page: Path | None) -> None:
    answer = replace(answer, notes=worded_for("command", answer.notes))
    if args.json:
        common.print_json(answer.to_dict(), one_line=args.question is None)
    else:
        common.print_answer(answer, args.k)
        if args.suggest:
            print(
                "Worth marking:"
                if answer.worth_marking
                else "Photos are suggested for a count or a list of one phrase."
            )
            common.print_matches(answer.worth_marking)
    sys.stdout.flush()
    if page:
        private.touch(page).write_text(answer.to_html(), encoding="utf-8")
        say(f"Wrote {page}")


def _page_path(name: str) -> Path:
    page = Path(absolute(name))
    if page.is_dir() or not page.parent.is_dir():
        raise InputError(f"Cannot write a page to {page}. Give --html a file name in a folder that exists.")
    if page.is_file() and page.suffix.lower() not in (".html", ".htm") and page.stat().st_size:
        raise InputError(f"{page} exists and is not a page, so it is left alone. Give --html a name ending in .html.")
    return page
