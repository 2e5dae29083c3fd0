"""The steps that give images: those that fit, and those that come closest."""

from __future__ import annotations

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.executor.dispatch import execute
from mirage.answering.executor.scanning import everything, scanned, thinned
from mirage.answering.inference.logic import holds
from mirage.answering.inference.logits import logit, sigmoid
from mirage.answering.inference.result import Result
from mirage.answering.inference.scan import chosen
from mirage.plans import language as lang
from mirage.retrieval.scoring import probabilities, ranked

_CLOSEST = 5


def logits_of(where: lang.Condition, collection: IndexCollection) -> np.ndarray:
    """[images]: that each fits, by its own scores alone."""
    names = sorted(set(lang.phrases(where)))  # as a scan scores them, so that there is no second pass
    logits = collection.logits(names).T
    if isinstance(where, lang.Shows):
        return logits[0]
    return logit(holds(where, dict(zip(names, sigmoid(logits.astype(float)), strict=True)), {}))


@execute.register
def _list(plan: lang.List, collection: IndexCollection) -> Result:
    if choices := collection.request.choices:
        chosen({}, choices)  # a list is none of them
    query = collection.request.query
    if plan.where is None and query.unchecked and not query.filters and collection.request.abstain:
        return Result(found=False)  # every image would be cited, for no reason
    result = everything(collection) if plan.where is None else scanned(plan, collection)
    if plan.where is None:
        result.value = len(result.rows)
    return thinned(result, collection)


@execute.register
def _closest(plan: lang.Closest, collection: IndexCollection) -> Result:
    logits, index, most = logits_of(plan.where, collection), collection.index, collection.request.k or _CLOSEST
    rows = index.distinct(ranked(logits, most + index.repeats))[:most]
    return Result(None, rows, probabilities(logits, rows), found=False, failure=collection.request.query.problem)
