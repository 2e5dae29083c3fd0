"""Reading one typed value from one image."""

from __future__ import annotations

from mirage.answering.collection import IndexCollection, Reply
from mirage.answering.reading import Response
from mirage.media.receipts import total_of
from mirage.plans import language as lang
from mirage.readers.grounding import page_prompt, unsupported
from mirage.results.notes import Note, Noted
from mirage.results.values import Scalar, spell


def value_in(collection: IndexCollection, row: int, value: lang.Node, where: lang.Condition | None) -> Scalar | None:
    """None if it cannot be read. ``where`` names the thing that a number or a property is of."""
    things = lang.sought(where) or ["things"]
    match value:
        case lang.Date():
            return (taken := collection.days[row].item()) and taken.date()
        case lang.Amount():
            return total_of(collection.index.text(row))
        case lang.Number():
            counts = [_said(collection, row, lang.Read(f"How many {thing} are there?", "number")) for thing in things]
            return sum(map(int, filter(None, counts))) if all(type(count) is int for count in counts) else None  # type: ignore[arg-type]
        case lang.Property(name):
            said = _said(collection, row, lang.Read(f"What is the {name} of the {things[0]}?", "word"))
            return None if said is None else spell(said).rstrip(".").lower()
    return _said(collection, row, value) if isinstance(value, lang.Read) else None


def needs_a_reader(value: lang.Node | None) -> bool:
    return isinstance(value, lang.Read | lang.Number | lang.Property)


def ask(collection: IndexCollection, row: int, read: lang.Read) -> Reply | None:
    """None if the original cannot be opened."""
    return collection.reply([row], 1, collection.readers.prompt(collection.request, read), read)


def ask_of_page(collection: IndexCollection, row: int, read: lang.Read) -> tuple[Response | None, Noted | None]:
    """The reader gets the page's text too. The note says what its reply held that the text does not."""
    request, text, about = collection.request, collection.index.text(row), collection.request.query.about
    prompt = page_prompt(read.question, text, about.terms if about else (), request.choices)
    # An amount such as "6.8 million" would be spoilt by taking its first number.
    as_printed = lang.Read(read.question, "word") if read.reply == "number" else read
    if (reply := collection.reply([row], 1, prompt, as_printed, closely=True)) is None:
        return None, None
    said = reply.response.value
    missing = isinstance(said, str) and not request.choices and unsupported(said, text, read.question, read.reply)
    return reply.response, Note.UNSUPPORTED(words=missing) if missing else None


def _said(collection: IndexCollection, row: int, read: lang.Read) -> Scalar | None:
    return (reply := ask(collection, row, read)) and reply.response.value
