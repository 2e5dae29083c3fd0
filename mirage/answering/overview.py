"""Answers that set several things side by side: which is in more images, and which kinds of a thing there are."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.evidence import Draft, nothing_found, quoted_without
from mirage.answering.executor import counting
from mirage.answering.executor.finding import spoken_list
from mirage.answering.executor.logits import sigmoid
from mirage.answering.request import Request
from mirage.config.calibration import ScanSettings
from mirage.query.query import Kind, Query
from mirage.retrieval.scoring import ranked
from mirage.runtime.console import plural

# The members of a category resemble each other, so a tennis court also scores well for table tennis. An image counts
# only for those that are close to its best, and a member is listed only if it is the clear best of some image.
_CLOSE = 2.0
_CLEAR = 2.0


def answer(request: Request, collection: IndexCollection, settings: ScanSettings) -> Draft:
    query = request.query
    draft = _summarise(query, collection) if query.kind is Kind.SUMMARY else _compare(request, collection, settings)
    within = f' with "{query.asked}"' if query.kind is Kind.SUMMARY and query.asked else ""
    things, unwanted = _wanted(query)
    draft.read_as = f"Count the images{within}{quoted_without(unwanted)} that show each of: {', '.join(things)}."
    draft.plan = f"{draft.read_as} Covered {plural(len(collection), 'image')}."
    draft.rows, draft.scores = draft.rows[: request.k], draft.scores[: request.k]
    return draft


def _wanted(query: Query) -> tuple[list[str], list[str]]:
    """The alternatives that are not excepted, and the exceptions that are none of them, and so rule out images."""
    named = [(one, thing) for one in query.alternatives for thing in query.without if _is_named(one, thing)]
    excepted, spent = {one for one, _ in named}, {thing for _, thing in named}
    return [one for one in query.alternatives if one not in excepted], [t for t in query.without if t not in spent]


def _is_named(member: str, thing: str) -> bool:
    return thing in (member, f"{member}s", f"{member}es", f"{member[:-1]}ies") or member == f"{thing}s"


def _compare(request: Request, collection: IndexCollection, settings: ScanSettings) -> Draft:
    """Each thing is counted as "How many photos show it?" would count it."""
    kind, things = request.query.kind, request.query.alternatives
    logits, bases = collection.logits(things).T, collection.base_logits(things)
    counted = (counting.count_files(*each, settings, collection.videos()) for each in zip(logits, bases, strict=True))
    logits, counts, _ = map(np.stack, zip(*counted, strict=True))
    totals = [counting.quantile(each, 0.5) for each in counts]
    fewer = kind in (Kind.FEWER, Kind.FEWER_THAN)
    wins = counting.largest(counts[:, :: -1 if fewer else 1])
    order = sorted(range(len(things)), key=lambda n: (totals[n] if fewer else -totals[n], -wins[n]))
    best, level = order[0], totals[order[0]] == totals[order[1]]
    if kind in (Kind.MORE_THAN, Kind.FEWER_THAN):
        yes, order = best == 0 and not level, list(range(len(things)))
        reply, confidence = request.say("Yes" if yes else "No"), float(wins[0] if yes else 1 - wins[0])
    elif level and not request.choices:
        reply, confidence = "They are level.", None
    else:
        reply, confidence = f"{things[best][0].upper()}{things[best][1:]}.", float(wins[best])
    tally = spoken_list([f"{plural(totals[n], 'image')} with {things[n]}" for n in order]) + "."
    draft = _citing(
        [things[n] for n in order], [ranked(logits[n], totals[n]) if totals[n] else [] for n in order], logits[order]
    )
    draft.text, draft.confidence = f"{reply} {tally}", confidence
    if request.choices:
        draft.text, draft.notes = request.chosen(reply) or reply, [tally]
    return draft


def _summarise(query: Query, collection: IndexCollection) -> Draft:
    logits = collection.logits(query.alternatives).T  # [members, images]
    if query.asked is not None:
        logits[:, collection.logits([query.asked])[:, 0] <= 0] = -np.inf
    things, unwanted = _wanted(query)
    if unwanted:
        logits[:, (collection.logits(unwanted) > 0).any(axis=1)] = -np.inf
    best = logits.max(axis=0)  # of the excepted members too, or their images would go to the next most like them
    shown = (logits > 0) & (logits >= best - _CLOSE)
    for frames in collection.videos():
        clearest = np.where(shown[:, frames], logits[:, frames], 0).argmax(axis=1)
        shown[:, frames] &= np.arange(len(frames)) == clearest[:, None]
    listed = np.flatnonzero(((logits == best) & (logits > _CLEAR)).any(axis=1) & np.isin(query.alternatives, things))
    if not len(listed):
        return Draft(nothing_found(query.subject or "any common subject", query.without), found=False)
    order = sorted(listed, key=lambda n: -shown[n].sum())
    rows = [[row for row in ranked(logits[n]) if shown[n, row]] for n in order]
    draft = _citing([query.alternatives[n] for n in order], rows, logits[order])
    items = spoken_list([f"{query.alternatives[n]} ({shown[n].sum():,})" for n in order])
    draft.text = f"{items[0].upper()}{items[1:]}."
    draft.notes = ["In brackets is about how many images show each. Kinds that were not looked for may be there too."]
    return draft


def _citing(things: Sequence[str], rows: Sequence[Sequence[int]], logits: np.ndarray) -> Draft:
    """Each thing's best image, then each one's second, and so on. An image's reply is what it is cited for."""
    cited: dict[int, list[int]] = {}
    for turn in zip_longest(*rows):
        for number, row in enumerate(turn):
            if row is not None:
                cited.setdefault(row, []).append(number)
    scores = [float(sigmoid(logits[numbers[0], row])) for row, numbers in cited.items()]
    replies = {row: spoken_list([things[number] for number in numbers]) for row, numbers in cited.items()}
    return Draft("", list(cited), scores, replies=replies)
