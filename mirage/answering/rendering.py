"""From a typed result to an ``Answer``. English begins here."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

from mirage.answering.boxes import boxes_of
from mirage.answering.breakdown import breakdown_of
from mirage.answering.collection import IndexCollection
from mirage.answering.examples import worth_marking
from mirage.answering.executor.listing import logits_of
from mirage.answering.inference.finding import UNSURE_BELOW
from mirage.answering.inference.result import Result
from mirage.index.originals import lost_originals
from mirage.index.view import MAX_COPIES
from mirage.plans import aggregates
from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate
from mirage.plans.editing import absent
from mirage.plans.filters import Media
from mirage.query.query import Query
from mirage.results import Answer, Match
from mirage.results.answer import name_of
from mirage.results.notes import Advised, Note, Noted, spoken_list
from mirage.results.page import MAX_THUMBNAILS, thumbnail
from mirage.results.values import Value, spell
from mirage.retrieval.scoring import probabilities
from mirage.runtime.console import plural

_MOST_LINES = 100


def render(question: str, asked: Query, result: Result, collection: IndexCollection) -> Answer:
    """``asked`` is the query as it was read. The collection carries it as it was bound and run."""
    request, index, query = collection.request, collection.index, collection.request.query
    rows, evidence = _evidence(result, collection, asked)
    text, notes = _sentence(query, result, evidence), [*query.notes, *result.notes, *collection.notes]
    if result.failure is None and result.choice is None:
        text = _with_left_out(text, notes)
    if result.choice is not None and result.tally:
        notes.append(Note.TALLY(tally=_counts(result)))
    if result.value is False and result.choice is None:  # a No is not about those
        text = " ".join([text, *(one.statement() for one in query.notes if one.note is Note.LACKING)])
        notes = [one for one in notes if one.note is not Note.LACKING]
    hedge = _hedge(result)
    fails_to_check = bool(query.unchecked) and query.problem is None
    if fails_to_check and request.abstain:
        text = _with_unchecked(query, result, text)
    elif fails_to_check:
        notes.append(Note.COULD_NOT_CHECK(words=query.unchecked))
    if hedge is not None and _goes_in_the_text(hedge, query, result):
        text = f"{_closed(text)} {hedge().statement()}"
    elif hedge is not None:
        notes.append(hedge())
    if any(len(match.copies) == MAX_COPIES for match in evidence):
        notes.append(Note.MANY_COPIES(limit=MAX_COPIES))
    advice = [Advised.of(result.failure, stated=False)] if result.failure and result.failure.note.advice else []
    settled, read_as = not (query.unchecked and request.abstain), reading(query)
    return Answer(
        question=question,
        text=text,
        value=_plain(result.value, query) if settled else None,
        interval=result.interval if settled else None,
        unchecked=list(query.unchecked),
        found=result.found,
        evidence=evidence,
        worth_marking=_worth_marking(result, collection),
        confidence=result.confidence if settled else None,
        considered=len(index),
        skipped=index.skipped,
        plan=_covered(read_as, result, collection),
        read_as=read_as,
        notes=[
            *index.notes,
            *dict.fromkeys(map(Advised.of, notes)),
            *advice,
            *lost_originals(index, rows, collection.unreadable),
        ],
        query=asked.to_dict() if collection.readers.backbone.has_planner else None,
        breakdown=breakdown_of(query.plan, result, dict(zip(rows, evidence, strict=True))),
        _thumbnails={
            match.position: thumbnail(index.original(row)) or b""
            for row, match in zip(rows[:MAX_THUMBNAILS], evidence, strict=False)
            if match.path is None
        },
    )


def reading(query: Query) -> str:
    """The whole question, as it was understood."""
    if query.problem is not None:
        return f"Not understood. {query.plan}"
    only = f" Only: {'; '.join(map(str, query.filters))}." * bool(query.filters)
    only += "".join(f' "{one.words}" means the images {one}.' for one in query.sides)
    only += "".join(
        f' {"Only the" if one.is_all else "The"} images {one} count as showing "{one.words}".' for one in query.tagged
    )
    return f"{query.plan}{only}" + (f" Not checked: {_quoted(query.unchecked, 'and')}." if query.unchecked else "")


def _evidence(result: Result, collection: IndexCollection, asked: Query) -> tuple[list[int], list[Match]]:
    rows, scores = list(result.rows), list(result.scores)
    if collection.scored is not None and len(rows) > 1:
        kept = collection.scored[rows]
        rows, scores = list(compress(rows, kept)), list(compress(scores, kept))
    if not isinstance(
        collection.request.query.plan, lang.Best | lang.SideBySide | Aggregate
    ):  # k limited their reading
        rows, scores = rows[: collection.request.k], scores[: collection.request.k]
    plan = collection.request.query.plan
    # A lone image goes straight to the reader, with a plan that no longer says what is sought.
    sought = asked.plan if len(collection) == 1 and collection.relevance is None else plan
    sought = lang.List(plan.where) if isinstance(plan, lang.Rank) and collection.request.query.sides else sought
    matches = collection.matches(
        rows, scores, boxes_of(sought, rows, collection, crops=True) if _shows_it(result) else None
    )
    return rows, [
        match if (own := result.replies.get(row)) is None else replace(match, reply=_spelt(own, plan))
        for row, match in zip(rows, matches, strict=True)
    ]


def _shows_it(result: Result) -> bool:
    """Whether the cited images are cited for showing what was sought."""
    return result.found and result.failure is None and result.value is not False


def _worth_marking(result: Result, collection: IndexCollection) -> list[Match]:
    plan = collection.request.query.plan
    if (
        not isinstance(plan, lang.Count | lang.List)
        or plan.where is None
        or not _is_plain(plan.where)
        or not result.coverage
    ):
        return []
    logits = logits_of(plan.where, collection)
    rows = collection.index.distinct(worth_marking(logits))
    rows = rows if collection.scored is None else list(compress(rows, collection.scored[rows]))
    return collection.matches(rows, probabilities(logits, rows))


def _is_plain(where: lang.Condition) -> bool:
    """Whether it is a phrase, or reads as one, as "river or lake" does."""
    return all(type(node) in (lang.Shows, lang.And, lang.Or) for node in where.walk())


def _sentence(query: Query, result: Result, evidence: list[Match]) -> str:
    plan, value = query.plan, result.value
    if result.failure is not None:
        closest = ["The closest images are cited."] * isinstance(plan, lang.Closest)
        return " ".join([result.failure.statement(), *closest, *_sides(result)])
    if result.choice is not None:
        return result.choice
    match plan:
        case lang.List() if isinstance(value, int):
            return f"Found {plural(value, _noun(query))}."
        case lang.Rank() | lang.SideBySide() if result.sides:
            return " ".join([*_verdict(plan, value), *_sides(result)])
        case lang.Rank():
            return f"{'They are level.' if value is None else _sentence_of(spell(value))} {_counts(result)}"
        case lang.Kinds() | aggregates.Tally() if result.tally:
            counts = [f"{spell(one).rstrip('.')} ({count:,})" for one, count in result.tally[:_MOST_LINES]]
            counts += [plural(len(result.tally) - _MOST_LINES, "other")] * (len(result.tally) > _MOST_LINES)
            listed = spoken_list(counts) + ", in a sample" * result.sampled
            return _sentence_of(f"{value}: {listed}" if getattr(plan, "gives", None) == "number" else listed)
        case aggregates.Each() if isinstance(value, list):
            lines = [f"{name_of(match)}: {match.reply}" for match in evidence[:_MOST_LINES]]
            lines += [f"And {len(evidence) - _MOST_LINES:,} more, which are cited."] * (len(evidence) > _MOST_LINES)
            return "\n".join(lines + ["These are a sample."] * result.sampled)
        case Aggregate() if isinstance(value, list) and result.tally:  # one for each currency
            link = "of" if plan.picks_one else "on"
            return "; ".join(f"{one}, {link} {plural(count, _noun(query))}" for one, count in result.tally) + "."
        case Aggregate() if result.sampled and result.interval:
            low, high = result.interval
            first = f"{value}, in {name_of(evidence[0])}" if plan.picks_one else f"About {value}"
            return f"{first}, going by a sample. The likely range is {low} to {high}."
        case Aggregate() if plan.picks_one and not isinstance(plan.value, lang.Amount | lang.Date) and evidence:
            return f"{value}, in {name_of(evidence[0])}."
        case aggregates.Sum() | aggregates.Mean() if len(result.rows) > 1:
            return f"{value}, {'on' if plan.value == lang.Amount() else 'in'} {plural(len(result.rows), _noun(query))}."
    if getattr(plan, "value", None) == lang.Date() and evidence and (frame := evidence[0]).time is not None:
        filmed = f", filmed on {frame.taken.date()}" if frame.taken else ""
        return name_of(frame) + filmed
    return _spelt(value, plan)


def _sides(result: Result) -> list[str]:
    return [_sentence_of(f"{side.name}: {spell(side.value)}") for side in result.sides]


def _with_left_out(text: str, notes: list[Noted]) -> str:
    """A sum that lacks some receipts never passes for the whole. The note names them."""
    unread = sum(dict(one.facts)["receipts"] for one in notes if one.note is Note.UNREAD_TOTALS)
    left_out = f"That leaves out {plural(unread, 'receipt')} whose total could not be read."
    return text if not unread else f"{text}\n{left_out}" if "\n" in text else f"{_closed(text)} {left_out}"


def _verdict(plan: lang.Plan, value: Value) -> list[str]:
    match plan:
        case lang.SideBySide(_, _, "both"):
            return []
        case lang.SideBySide(_, lang.Date(by), "difference") if isinstance(value, int):
            return [f"{plural(value, by)} apart."]
        case lang.SideBySide(_, _, "difference"):
            return [f"They differ by {value}."]
    return ["They are level." if value is None else _sentence_of(spell(value))]


def _with_unchecked(query: Query, result: Result, text: str) -> str:
    could_not = f"could not check {_quoted(query.unchecked, 'or')}"
    if isinstance(query.plan, lang.Closest):
        return f"I {could_not}. The images that look most like those words are cited."
    if not isinstance(query.plan, lang.List) and text:
        return f"I {could_not}. Leaving that aside: {text}"
    where, noun = getattr(query.plan, "where", None), _noun(query)
    if where is None and not query.filters:
        return f"I {could_not}, and the question names nothing else to look for."
    with_numbers = {one.thing: phrase for phrase, one in query.counted.items()}
    sought = [with_numbers.get(thing, thing) for thing in lang.sought(where)]
    things = f" of {_quoted(sought, 'or' if isinstance(where, lang.Or) else 'and')}" if sought else ""
    things += f" without {_quoted(unwanted, 'or')}" if (unwanted := list(absent(where))) else ""
    if isinstance(result.value, int) and result.value:
        return f"I found {plural(result.value, noun)}{things}, but {could_not}."
    return f"I found no {'sure ' * bool(result.rows)}{noun}{things}, and {could_not}."


def _hedge(result: Result) -> Note | None:
    if result.failure is not None:
        return None
    if result.differ:
        return Note.DIFFER
    doubtful = result.confidence is not None and result.confidence < UNSURE_BELOW
    return Note.UNSURE if result.unsure or doubtful else None


def _goes_in_the_text(hedge: Note, query: Query, result: Result) -> bool:
    """A number, a date, a name or a choice is the whole of its text, which programs compare."""
    if result.choice is not None:
        return False
    if hedge is Note.DIFFER:
        return isinstance(result.value, str | bool)
    return isinstance(result.value, bool) or isinstance(query.plan, lang.Rank | lang.SideBySide) or not result.found


def _covered(read_as: str, result: Result, collection: IndexCollection) -> str | None:
    if (coverage := result.coverage) is None:
        return None
    order = {None: "", True: ", in order of date", False: ", in the order given"}[coverage.by_date]
    looks = f", with {plural(coverage.looks, 'look')} in detail" * bool(coverage.looks)
    words = f"{read_as} Covered {plural(coverage.images, 'image')}{order}{looks}."
    if result.interval is None or (result.counts is None and len(set(result.interval)) == 1):
        return words
    low, high = result.interval
    return f"{words} Likely range: {low:,} to {high:,} ({collection.readers.backbone.config.scan.coverage:.0%})."


def _plain(value: Value, query: Query) -> Value:
    """A word that a reader gave, without the full stop that it ends everything with."""
    if isinstance(value, tuple):  # an image's several keywords
        return list(value)
    is_a_word = getattr(getattr(query.plan, "value", None), "reply", None) in ("word", "name")
    return value.removesuffix(".") if is_a_word and isinstance(value, str) else value


def _spelt(value: Value, plan: lang.Plan | None) -> str:
    is_an_alternative = value in getattr(getattr(plan, "value", None), "choices", ())
    return "" if value is None else _sentence_of(spell(value)) if is_an_alternative else spell(value)


def _counts(result: Result) -> str:
    return spoken_list([f"{plural(count, 'image')} with {thing}" for thing, count in result.tally]) + "."


def _noun(query: Query) -> str:
    kinds = (one.kind for one in query.filters if isinstance(one, Media) and not one.negated)
    return next((kind for kind in kinds if kind in ("video", "receipt", "page")), "image")


def _quoted(phrases: list[str] | tuple[str, ...], link: str) -> str:
    return spoken_list([f'"{words}"' for words in phrases], link)


def _sentence_of(words: str) -> str:
    return _closed(words[:1].upper() + words[1:])


def _closed(words: str) -> str:
    return words if words.endswith((".", "!", "?")) else f"{words}."
