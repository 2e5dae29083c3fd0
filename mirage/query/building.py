"""From a question's kind, its tagged words and what the decoder wrote, to one plan."""

from __future__ import annotations

from dataclasses import replace

from mirage.plans import language as lang
from mirage.plans.aggregates import Aggregate, Sum
from mirage.plans.editing import with_where
from mirage.plans.language import Condition, Plan, Shows
from mirage.query import across
from mirage.query.config import Kind, Tag
from mirage.query.function_words import ASKS_FOR_A_NAME, EMPTY, LINKS, PICTURES, PREPOSITIONS
from mirage.query.tagged import Tagged

_COUNTING = frozenset({"count", "number", "visible", "shown", "seen", "pictured"})
_OF_ALL = frozenset({"all", "photos", "pictures", "pics", "images", "shots", "collection"})
_APPEARING = frozenset({"appear", "appears", "seen", "shown", "visible"})
_WITHIN = frozenset({"in", "across", "among", "over", "throughout"})


def read_value(kind: Kind, tagged: Tagged, question: str) -> lang.Read:
    """What a reader is to be asked, and the type of its reply."""
    alternatives = tagged.phrases(Tag.OTHER)
    if kind is Kind.CHOICE and len(alternatives) > 1:
        return lang.Read(question, "word", alternatives)
    if kind in (Kind.YES_NO, Kind.EXISTS, Kind.COUNT, Kind.COUNT_IMAGES):
        return lang.Read(question, "yes/no" if kind in (Kind.YES_NO, Kind.EXISTS) else "number")
    if not ASKS_FOR_A_NAME.isdisjoint(word.text for word in tagged.words):
        return lang.Read(question, "name")
    return lang.Read(question, "word" if Tag.VALUE in tagged.tags else "text")


def of_best_match(kind: Kind, granted: bool, tagged: Tagged, question: str) -> Plan:
    """For the questions to which the decoder has nothing to add."""
    subject, asked = tagged.joined(Tag.FIND), tagged.joined(Tag.ASKED)
    subject, asked = (subject, asked) if subject else (asked, None)
    where = _shows(subject) if kind is Kind.CHOICE else _without(_shows(subject), tagged.phrases(Tag.OTHER))
    if kind is Kind.EXISTS and not subject:  # with nothing to be absent from, the others are alternatives
        return lang.Any(lang.either(*map(Shows, tagged.phrases(Tag.OTHER))))
    if kind is Kind.EXISTS:
        return lang.Any(lang.both(where, _shows(asked)))
    if kind is Kind.YES_NO and asked:
        return lang.Best(where, Shows(asked))
    if subject and _asks_when_seen(tagged):
        return lang.First(where, lang.Date())
    if kind in (Kind.COUNT, Kind.OPEN) and subject and not asked and (rest := _only_counts(tagged)):
        if rest & _OF_ALL:
            return Sum(where, lang.Number())
        return lang.Best(where, lang.Number(subject), granted and kind is Kind.COUNT)
    return lang.Best(where, read_value(kind, tagged, question), granted)


def _asks_when_seen(tagged: Tagged) -> bool:
    """As "When does the cyclist appear?" does. Only the file can say, and a reader would make something up."""
    plain = {word.text for word, tag in zip(tagged.words, tagged.tags, strict=True) if tag is Tag.NONE}
    return (
        "when" in plain and not _APPEARING.isdisjoint(plain) and set(filter(str.isalnum, plain)) <= EMPTY | _APPEARING
    )


def _only_counts(tagged: Tagged) -> set[str]:
    """Its other words, if it asks only for the number of one thing: "How many dogs can you see?"."""
    texts, (thing, *others) = [word.text for word in tagged.words], tagged.runs(Tag.FIND)
    rest = {text for at, text in enumerate(texts) if at not in thing and text.isalnum()}
    counts = texts[0] == "count" or texts[max(thing.start - 2, 0) : thing.start] in (["how", "many"], ["number", "of"])
    return rest if counts and not others and len(thing) <= 2 and rest <= EMPTY | _OF_ALL | _COUNTING else set()


def subject_without(tagged: Tagged) -> Condition | None:
    return _without(_shows(tagged.joined(Tag.FIND)), tagged.phrases(Tag.OTHER))


def of_things(tagged: Tagged, before: str | None, *, keep_setting: bool) -> Condition | None:
    """What a follow-up's phrases say by their tags alone. They may lean on the subject ``before`` them."""
    things = []
    for run in tagged.runs(Tag.FIND, Tag.ASKED):
        is_a_modifier = any(word.text in ("one", "ones") for word in tagged.words[run.stop : run.stop + 1])
        if new := tagged.phrase(run):
            things.append(Shows(_leaning(new, before, is_a_modifier, keep_setting) if before else new))
    is_either = any(word.text == "or" for word in tagged.words)
    return _without(lang.either(*things) if is_either else lang.both(*things), tagged.phrases(Tag.OTHER))


def _leaning(new: str, before: str, is_a_modifier: bool, keep_setting: bool) -> str:
    """After "black dog on a beach": "white ones", "in the snow", or "cats", which are on a beach too."""
    (head, setting), (own_head, own_setting) = _head_and_setting(before), _head_and_setting(new)
    if is_a_modifier and head:
        return " ".join([new, *head[-1:], *setting] if keep_setting else [new, *head[-1:]])
    return " ".join([*(own_head or head), *(own_setting or setting)]) if keep_setting else new


def _head_and_setting(phrase: str) -> tuple[list[str], list[str]]:
    words = phrase.split()
    opens = (
        at
        for at, word in enumerate(words)
        if word in PREPOSITIONS or (0 < at < len(words) - 1 and word.endswith("ing"))
    )
    start = next(opens, len(words))
    return words[:start], words[start:]


def ranking(kind: Kind, tagged: Tagged) -> Plan | None:
    subject, alternatives = tagged.joined(Tag.FIND), tagged.phrases(Tag.OTHER)
    fewest, whether = kind in (Kind.FEWER, Kind.FEWER_THAN), kind in (Kind.MORE_THAN, Kind.FEWER_THAN)
    labels = tuple(dict.fromkeys(map(tagged.typed, tagged.runs(Tag.PLACE, Tag.NAME))))
    if len(labels) > 1 and len(tagged.phrases(Tag.FIND, Tag.ASKED, Tag.OTHER)) < 2:  # "in Spain or in Italy"
        return lang.Rank(labels, fewest, whether, _shows(subject or next(iter(alternatives), None)))
    if len(alternatives) < 2:  # one of them was taken for the subject
        subject, alternatives = None, tagged.phrases(Tag.FIND, Tag.ASKED, Tag.OTHER)
    if len(alternatives) < 2:
        return None
    if subject:  # "red or blue cars", but "dogs, indoors or outdoors"
        order = "{0} {1}" if tagged.tags.index(Tag.FIND) < tagged.tags.index(Tag.OTHER) else "{1} {0}"
        alternatives = tuple(order.format(subject, each) for each in alternatives)
    return lang.Rank(alternatives, fewest, whether, of_images=not _counts_things(tagged))


def _counts_things(tagged: Tagged) -> bool:
    """As "more cats than dogs in my photos" does, and "more photos of cats" and "more cat photos" do not."""
    texts = [word.text for word in tagged.words]
    return all(not _WITHIN.isdisjoint(texts[max(at - 3, 0) : at]) for at, text in enumerate(texts) if text in PICTURES)


def summary(tagged: Tagged, members: tuple[str, ...]) -> Plan:
    """An exception that is one of the members is left off the list. Any other rules out the images that show it."""
    named = [(member, thing) for member in members for thing in tagged.phrases(Tag.OTHER) if _names(thing, member)]
    unwanted = [thing for thing in tagged.phrases(Tag.OTHER) if thing not in (spent for _, spent in named)]
    where = _without(_shows(tagged.joined(Tag.ASKED)), unwanted)
    return lang.Kinds(members, where, tuple(member for member, _ in named))


def completed(plan: Plan, kind: Kind, tagged: Tagged, question: str) -> Plan:
    """The decoder's plan, with what only the tags know."""
    if isinstance(plan, Aggregate | lang.SideBySide):
        plan = across.completed(plan, tagged)
    elif isinstance(getattr(plan, "value", None), lang.Read):
        plan = replace(plan, value=read_value(kind, tagged, question))  # type: ignore[call-arg]
    subject, parts = tagged.joined(Tag.FIND), tagged.phrases(Tag.FIND)
    if subject and len(parts) > 1 and sum(one in parts for one in lang.phrases(plan)) == 1:
        # A phrase that other words interrupt is still one phrase.
        plan = with_where(plan, lambda where: Shows(subject) if isinstance(where, Shows) else where) or plan
    return plan


def left_out(plan: Plan, tagged: Tagged) -> list[str]:
    """Each tagged phrase that the plan omits."""
    value = getattr(plan, "value", None)
    if isinstance(value, lang.Read):  # the reader gets every word
        return []
    used = set(" ".join(lang.phrases(plan)).lower().split())
    runs = tagged.runs(Tag.FIND, Tag.ASKED, Tag.OTHER)
    return [
        tagged.typed(run)
        for run in runs
        if (own := set((tagged.phrase(run) or "").lower().split()) - LINKS) and used.isdisjoint(own)
    ]


def _shows(words: str | None) -> Condition | None:
    return Shows(words) if words else None


def _without(where: Condition | None, things: tuple[str, ...] | list[str]) -> Condition | None:
    return lang.both(where, *(~Shows(thing) for thing in things))


def _names(thing: str, member: str) -> bool:
    return thing in (member, f"{member}s", f"{member}es", f"{member[:-1]}ies") or member == f"{thing}s"
