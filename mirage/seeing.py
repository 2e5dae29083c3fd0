"""Questions such as "In the photo with the truck, is there a dog?", answered from the 32 tokens."""

from __future__ import annotations

import numpy as np

from mirage.config import MirageConfig
from mirage.judging import IndexJudge
from mirage.ranking import Ranking
from mirage.request import Request
from mirage.verdict import chance

_CANDIDATES = 16
_WORTH_CITING = 0.1  # of the weight


def whether_seen(
    request: Request, ranking: Ranking, judge: IndexJudge, config: MirageConfig
) -> tuple[float, list[int]]:
    """The chance of Yes, and the rows that it mostly rests on.

    The best match is often not the image that is meant, so each candidate counts by its chance of being that one.
    Llama reads the best, or up to ``k`` that carry weight; for the others the retriever's scores stand alone.
    """
    verdict, subject, asked = config.verdict, request.question.subject or "", request.question.asked or ""
    rows = np.array(ranking.best(request.k or _CANDIDATES))
    logits = ranking.logits.numpy()[rows].astype(np.float64)
    if request.second_look:
        for place in np.flatnonzero(verdict.meant(logits) >= _WORTH_CITING)[: config.max_kept]:
            if (
                verdict.meant(logits)[place] < 1 - _WORTH_CITING
                and (revised := judge.look(rows[place], subject)) is not None
            ):
                logits[place] = revised
        order = np.argsort(-logits, kind="stable")
        rows, logits = rows[order], logits[order]
    scores = judge.shows([asked], rows.tolist())[:, 0].astype(np.float64)
    if request.second_look and (revised := judge.look(rows[0], asked)) is not None:
        scores[0] = revised
    seen = verdict.at_even_odds(scores, judge.base_logits([asked]))
    weights = verdict.meant(logits)
    weighty = rows[: max(1, int((weights >= _WORTH_CITING).sum()))].tolist()
    for place, row in enumerate(weighty[: request.k or 1]):
        seen[place] = verdict.glance(seen[place], judge.opinion(row, asked, compressed=True) or 0.0)
    return float(weights @ chance(seen)), weighty[: request.k or config.max_kept]
