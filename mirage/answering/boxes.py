"""Where in each cited image the thing lies."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from mirage.answering.collection import IndexCollection
from mirage.plans import language as lang
from mirage.plans.editing import picked, subjects
from mirage.results.answer import Box

MOST_BOXED = 1000
_MOST_CROPPED = 3  # each takes as long as indexing a photo
_SMALL = 0.05  # of the image. The tokens place a larger thing well enough


def boxes_of(
    plan: lang.Plan | None, rows: Sequence[int], collection: IndexCollection, *, crops: bool
) -> dict[int, tuple[Box, str]]:
    """Around the first thing that is sought, or the likeliest of alternatives; and which that is."""
    judges, rows = collection.scores.judges, list(rows[:MOST_BOXED])
    backbone = judges.backbone
    if not rows or plan is None or isinstance(plan, lang.Closest) or not backbone.has_planner:
        return {}
    if not (things := list(dict.fromkeys(plan.values if isinstance(plan, lang.Kinds) else subjects(picked(plan))))):
        return {}
    likeliest = collection.logits(things, rows).argmax(axis=1) if len(things) > 1 else np.zeros(len(rows), int)
    people = {one.words for one in collection.request.query.tagged if one.is_all}  # a tag does not say where
    boxes: dict[int, torch.Tensor] = {}
    for place, thing in enumerate(things):
        own, subject = np.array(rows)[likeliest == place].tolist(), judges.subject(thing)
        if not own or thing in people or subject is None or not backbone.has_a_place(subject.embedded):
            continue
        located = collection.index.rows(own).map(partial(backbone.locate, subject=subject), backbone.device)
        boxes |= zip(own, located, strict=True)
        for row in set(own).intersection(rows[: _MOST_CROPPED * crops]):
            if (boxes[row][2:] - boxes[row][:2]).prod() < _SMALL and (crop := collection.crop(row, thing)):
                boxes[row] = crop.box(subject)
    return {
        row: (tuple(round(edge, 3) for edge in boxes[row].tolist()), things[place])
        for row, place in zip(rows, likeliest, strict=True)
        if row in boxes
    }
