"""Phrases that the caller has given examples of. They name things to be seen, however much they look like names."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from mirage.errors import InputError
from mirage.plans import language as lang
from mirage.plans.editing import reworded
from mirage.query.function_words import ARTICLES, AUXILIARIES, BETWEEN_THINGS, DEFINITE
from mirage.query.query import Query
from mirage.query.words import split
from mirage.results.notes import Note

# Nouns that the planner knows well, whose plurals are regular.
_STAND_INS = "zebra giraffe elephant horse cow bear bird cat dog truck boat kite laptop bottle chair clock vase".split()  # noqa: SIM905


def taught_in(text: str, taught: Collection[str], is_a_noun: Callable[[str], bool]) -> tuple[tuple[str, ...], str]:
    """Those that the phrase holds, and what else it says. Within another noun, as in "hot dog", one does not count."""
    found = []
    for phrase in sorted(taught, key=len, reverse=True):
        if match := _pattern(phrase).search(text):
            before, after = split(text[: match.start()])[-1:], split(text[match.end() :])[:1]
            longer = [f"{word} {phrase}" for word in before if word not in BETWEEN_THINGS]
            longer += [f"{phrase} {word}" for word in after if word not in BETWEEN_THINGS]
            if not any(map(is_a_noun, longer)):
                found.append(phrase)
                text = _pattern(phrase).sub(" ", text)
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
        if _pattern(phrase).search(shown) and (noun := next(spare, None)):
            phrases[noun] = phrase
            shown = _pattern(phrase).sub(lambda found, noun=noun: _as_a_noun(found, noun), shown)  # type: ignore[misc]
    query = _restored(read(shown), phrases, {shown: text}) if phrases else read(text)
    sought = "; ".join(lang.phrases(query.plan))
    used = tuple(phrase for phrase in {*taught, *(after.taught if after else ())} if _pattern(phrase).search(sought))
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


def _pattern(phrase: str) -> re.Pattern[str]:
    """Whole words, outside quotation marks. The first group is a plural's ending, which a lone name does not take."""
    words = r"\s+".join(map(re.escape, phrase.split()))
    if phrase.istitle() and phrase.isalpha():
        ending = "()"
    elif re.search("[^aeiou]y$", phrase):
        words, ending = words[:-1], "(?:(ies)|y)"
    else:
        ending = "(e?s)?" if phrase.endswith(("s", "x", "h", "o")) else "(s)?"
    return re.compile(rf"(?<![\w\"\u201c]){words}{ending}(?![\w\"\u201d])", re.IGNORECASE)


def _as_a_noun(found: re.Match[str], noun: str) -> str:
    """A name takes no article, and a noun needs one."""
    before = split(found.string[: found.start()])[-1:]
    if found[1] or not found[0][0].isupper() or not before or before[0] in ARTICLES | DEFINITE:
        return noun + "s" * bool(found[1])
    return f"{'the' if before[0] in AUXILIARIES else 'a'} {noun}"
