"""Phrases that the caller has given examples of. They name things to be seen, however much they look like names."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from mirage.errors import InputError
from mirage.plans import language as lang
from mirage.plans.editing import reworded
from mirage.query import dates
from mirage.query.function_words import ARTICLES, AUXILIARIES, BETWEEN_THINGS, DEFINITE
from mirage.query.query import Query
from mirage.query.words import split
from mirage.results.notes import Note

# Nouns that the planner knows well, whose plurals are regular.
_STAND_INS = "zebra giraffe elephant horse cow bear bird cat dog truck boat kite laptop bottle chair clock vase".split()  # noqa: SIM905
# Scripts in which no space sets a name off: Thai and Lao, Burmese, Khmer, kana, Chinese, and Korean with its particles.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
_QUOTED = re.compile('"[^"]*"|\u201c[^\u201d]*\u201d|\u300c[^\u300d]*\u300d')
_AFTER_A_VERB = frozenset(("i", "we", "you", "there"))  # as in "May I" and "Can you"


def taught_in(text: str, taught: Collection[str], is_a_noun: Callable[[str], bool]) -> tuple[tuple[str, ...], str]:
    """Those that the phrase holds, and what else it says. Within another noun, as in "hot dog", one does not count."""
    found = []
    for phrase in sorted(taught, key=len, reverse=True):
        if mentions := _mentions(phrase, text):
            before, after = split(text[: mentions[0].start()])[-1:], split(text[mentions[0].end() :])[:1]
            longer = [f"{word} {phrase}" for word in before if word not in BETWEEN_THINGS]
            longer += [f"{phrase} {word}" for word in after if word not in BETWEEN_THINGS]
            if not any(map(is_a_noun, longer)):
                found.append(phrase)
                text = _replaced(text, mentions, lambda _: " ")
    rest = [word for word in split(text) if word[0].isalnum() and word != "s"]
    while rest and rest[0] in BETWEEN_THINGS:
        del rest[0]
    while rest and rest[-1] in BETWEEN_THINGS:
        del rest[-1]
    return tuple(found), " ".join(rest) if found else ""


def read_with(
    text: str, taught: Collection[str], read: Callable[[str], Query], after: Query | None, find: str | None
) -> Query:
    """The planner is shown a plain noun in the place of each: one that nothing else in the request holds."""
    taken, shown, phrases = f"{text} {find} {after}".lower(), text, {}
    spare = (noun for noun in _STAND_INS if noun not in taken)
    for phrase in sorted(taught, key=len, reverse=True):
        if (mentions := _mentions(phrase, shown)) and (noun := next(spare, None)):
            phrases[noun] = phrase
            shown = _replaced(shown, mentions, partial(_as_a_noun, noun=noun))
    query = _restored(read(shown), phrases, {shown: text}) if phrases else read(text)
    # With no plan, the images that are closest to the words are cited.
    sought = "; ".join(lang.phrases(query.plan)) if query.plan else query.guess or query.prompt
    used = tuple(phrase for phrase in {*taught, *(after.taught if after else ())} if _mentions(phrase, sought))
    if lost := [one for one in used if one.casefold() not in map(str.casefold, taught)]:
        raise InputError(f"This follows a question that had examples of {lost[0]!r}. Pass `examples` again.")
    query = replace(query, taught=tuple(sorted(used)))
    return query.noting(Note.EXAMPLES_UNUSED(words=list(taught))) if taught and not used else query


def _restored(query: Query, phrases: dict[str, str], typed: dict[str, str]) -> Query:
    def restored(words: str) -> str:
        return re.sub(rf"(?i)\b(?:a |the )?({'|'.join(phrases)})s?\b", lambda found: phrases[found[1].lower()], words)

    plan = query.plan and reworded(query.plan, restored)
    if isinstance(plan, lang.Kinds) and isinstance(query.plan, lang.Kinds):  # its zebra is one of the animals
        plan = replace(plan, values=query.plan.values)
    return replace(
        query,
        prompt=typed.get(query.prompt) or restored(query.prompt),
        plan=plan,
        unchecked=tuple(map(restored, query.unchecked)),
        guess=query.guess and restored(query.guess),
        about=None,  # it is a look, and no topic of the text
    )


def _mentions(phrase: str, text: str) -> list[re.Match[str]]:
    """Where the text means it: not within a quotation or a date, as in "since May", nor as a verb, as in "May I"."""
    others = [*dates.find(text), *(quoted.span() for quoted in _QUOTED.finditer(text))]

    def is_meant(found: re.Match[str]) -> bool:
        if found[0].lower() in AUXILIARIES and not _AFTER_A_VERB.isdisjoint(split(text[found.end() :])[:1]):
            return found[0].istitle() and bool(split(text[: found.start()]))  # "Is May there?"
        return not any(start <= found.start() and found.end() <= end for start, end in {*others} - {found.span()})

    return list(filter(is_meant, _pattern(phrase).finditer(text)))


def _replaced(text: str, mentions: Sequence[re.Match[str]], by: Callable[[re.Match[str]], str]) -> str:
    """What is put in is a word of its own, in any script."""
    for found in reversed(mentions):
        before, after = text[: found.start()], text[found.end() :]
        text = before + " " * before[-1:].isalnum() + by(found) + " " * after[:1].isalnum() + after
    return text


def _pattern(phrase: str) -> re.Pattern[str]:
    """Whole words. The first group is a plural's ending, which a lone name does not take."""
    words = r"\s+".join(map(re.escape, phrase.split()))
    if phrase.istitle() and phrase.isalpha():
        ending = "()"
    elif re.search("[^aeiou]y$", phrase):
        words, ending = words[:-1], "(?:(ies)|y)"
    else:
        ending = "(e?s)?" if phrase.endswith(("s", "x", "h", "o")) else "(s)?"
    unspaced = f"(?<={_UNSPACED})|(?={_UNSPACED})"
    return re.compile(rf"(?:(?<!\w)|{unspaced}){words}{ending}(?:(?!\w)|{unspaced})", re.IGNORECASE)


def _as_a_noun(found: re.Match[str], noun: str) -> str:
    """A name takes no article, and a noun needs one."""
    before = split(found.string[: found.start()])[-1:]
    if found[1] or not found[0][0].isupper() or not before or before[0] in ARTICLES | DEFINITE:
        return noun + "s" * bool(found[1])
    return f"{'the' if before[0] in AUXILIARIES else 'a'} {noun}"
