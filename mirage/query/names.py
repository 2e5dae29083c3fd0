"""A collection's own names in a query. ``bind`` knows which there are, and comes here for what concerns words."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from mirage.media.names import folded, holds, stems
from mirage.plans import language as lang
from mirage.plans.editing import pruned, with_where
from mirage.plans.filters import Labelled, Taken
from mirage.query.function_words import AUXILIARIES, BETWEEN_THINGS, DEFINITE, EMPTY, LINKS, PICTURES
from mirage.query.query import Query

_OUTINGS = {"trip", "holiday", "holidays", "vacation", "visit", "weekend", "tour", "area"}


def plainer(name: str) -> list[str]:
    """Folded: as it stands, then without "the" or "my", and then without a word such as "trip"."""
    words = folded(name).split()
    bare = words[next((at for at, word in enumerate(words) if word not in DEFINITE | LINKS), 0) :]
    ways = (words, bare, [word for word in bare if word not in _OUTINGS and word not in ("to", "in")])
    return [one for one in dict.fromkeys(map(" ".join, ways)) if one]


def is_capitalised(name: str, query: Query) -> bool:
    """Whether the question writes these folded words as a proper name, other than by opening with them."""
    own = name.split()
    typed = [word for word in re.findall(r"[\w'\u2019.]+", query.prompt)[len(own) == 1 :] if folded(word) in own]
    return bool(typed) and all(word[0].isupper() or folded(word) in LINKS for word in typed)


def spoken_of(query: Query, names: Collection[str]) -> list[str]:
    """Those of a collection's folded names that the query holds, the longest first."""
    pieces = [*(one.words for one in query.filters if isinstance(one, Labelled)), *query.unchecked]
    said = f"{folded(query.prompt)} , {folded(' '.join([*pieces, *lang.phrases(query.plan)]))}"
    loosely = _loosely(said)
    starts = {word[:3] for word in said.split()}  # which spares most names a closer look
    found = {name for name in names if name and holds(said, name)}
    found |= {
        name for name in names if " " in name and name[:3].split()[0] in starts and holds(loosely, _loosely(name))
    }
    return sorted(found, key=lambda name: (-len(name), name))


def name_within(words: str) -> tuple[str, str] | None:
    """A name among them, and the words that it leaves unchecked: "miss Biscuit", "Ben's"."""
    if owner := re.fullmatch(r"(.+)['\u2019]s", words):  # a tag does not say what is whose
        return owner[1], words
    found = re.fullmatch(r"((?:[a-z]+ )+)([A-Z]\S*(?: [A-Z]\S*)*)", words)
    return found and (found[2], found[1].strip())


def is_definite(phrase: str, query: Query) -> bool:
    """Whether the question speaks of it as of an occasion: "the safari", "our honeymoon"."""
    return any(holds(folded(query.prompt), f"{word} {thing_in(phrase)}") for word in ("the", "our", "my"))


def with_whole_name(query: Query, label: Labelled, *, is_proper: bool) -> Query:
    """The planner may cut a name that it does not know into a name, a date and a look: "Elder" and "park".

    Unless ``is_proper``, a look is taken for a part of it only where another part was taken for a name.
    """
    name = folded(label.words)
    if query.plan is None:
        rest = [word for word in folded(query.prompt).split() if word not in {*name.split(), *EMPTY, "foto", "fotos"}]
        return query if rest else Query(query.prompt, lang.List(), (label,))

    def is_a_part(words: str) -> bool:
        return bool(own := _trimmed(folded(words).split())) and holds(_loosely(name), _loosely(" ".join(own)))

    labels = [one for one in query.filters if isinstance(one, Labelled) and one.kind in ("name", "place")]
    if any(holds(folded(whole), name) for one in labels for whole in one.names):
        return query
    cut = [one for one in labels if any(map(is_a_part, one.names))]
    # "London 2018" is better served as a place and a year.
    if not (is_proper or any(one.kind == "name" for one in cut) or any(map(is_a_part, query.unchecked))):
        return query
    spent = {word for one in cut for part in filter(is_a_part, one.names) for word in stems(part)}
    missing, negated = (
        [word for word in name.split() if not spent.issuperset(stems(word))],
        [one.negated for one in cut],
    )

    def shorter(shows: lang.Shows, is_unwanted: bool) -> lang.Condition | None:
        words = shows.phrase({}).split()
        if type(shows) is not lang.Shows or not (run := _run_of(words, missing)):
            return shows
        negated.append(is_unwanted)
        rest = _trimmed([*words[: run.start], *words[run.stop :]])
        return lang.Shows(" ".join(rest)) if rest else None

    plan = with_where(query.plan, lambda where: pruned(where, shorter)) or query.plan
    unchecked = tuple(one for one in query.unchecked if not is_a_part(one))
    if not negated and unchecked == query.unchecked:
        return query
    dates = [one for one in query.filters if isinstance(one, Taken) and cut and is_a_part(one.words)]
    others = dict.fromkeys(part for one in cut for part in one.names if not is_a_part(part))
    names, within = (*others, label.words), cut[0].within if cut else ()
    whole = replace(label, words=" or ".join(names), negated=any(negated), names=names, within=within)
    filters = (*(one for one in query.filters if one not in (*cut, *dates)), whole)
    return replace(query, plan=plan, filters=filters, unchecked=unchecked)


def _loosely(words: str) -> str:
    """A folder called "Priya & Tom wedding" is spoken of as "Priya and Tom's wedding"."""
    return " ".join(word for word in stems(words) if word != "and")


def _run_of(words: Sequence[str], name: Sequence[str]) -> range:
    """Where a phrase has the name's words, but for any such as "of" at its ends."""
    wanted = " ".join(_trimmed(name))
    runs = (range(start, stop) for start in range(len(words)) for stop in range(start + 1, len(words) + 1))
    return next((run for run in runs if wanted and folded(" ".join(words[run.start : run.stop])) == wanted), range(0))


def _trimmed(words: Sequence[str]) -> list[str]:
    kept = [at for at, word in enumerate(words) if word not in BETWEEN_THINGS | AUXILIARIES | PICTURES]
    return list(words[kept[0] : kept[-1] + 1]) if kept else []


def thing_in(phrase: str) -> str:
    """Folded, without "at the" and its like."""
    return " ".join(_trimmed(folded(phrase).split()))
