"""How an answer's evidence is best shown."""

import re
from collections import defaultdict
from typing import Any

from mirage.plans import aggregates
from mirage.plans import language as lang
from mirage.server.schemas import Group, Photo


def of(plan: lang.Plan | None, evidence: list[Photo]) -> dict[str, Any]:
    """An answer's ``layout`` and ``groups``."""
    if not any(photo.reply for photo in evidence):
        return {}
    match plan:
        case lang.SideBySide():
            return {"layout": "sides"}
        case aggregates.Sum() | aggregates.Mean():
            return {"layout": "lines"}
        case lang.Rank() | lang.Kinds() | aggregates.Tally() if groups := _groups(plan, evidence):
            return {"layout": "tally", "groups": groups}
    return {}


def _groups(plan: lang.Plan, evidence: list[Photo]) -> list[Group]:
    photos = defaultdict(list)
    for photo in evidence:
        for value in _cited_for(plan, photo.reply) if photo.reply else ():
            photos[value].append(photo.id)
    return [Group(value=value, photos=own) for value, own in sorted(photos.items(), key=lambda pair: -len(pair[1]))]


def _cited_for(plan: lang.Plan, reply: str) -> list[str]:
    """A photo may count for several of the things that are compared, and its reply then lists them."""
    if not isinstance(plan, lang.Rank | lang.Kinds):
        return [reply.rstrip(".")]
    values = "|".join(map(re.escape, sorted(plan.values, key=len, reverse=True)))
    return re.findall(rf"(?:^|, | and )({values})(?=$|, | and )", reply)
