"""Questions such as "In the photo with the truck, is there a dog?", answered from the 32 tokens."""

from __future__ import annotations

import numpy as np

from mirage.config import MirageConfig
from mirage.judging import IndexJudge
from mirage.ranking import Ranking
from mirage.request import Request
from mirage.verdict import outcomes

_CANDIDATES = 16
_WORTH_CITING = 0.1  # of the weight


def whether_seen(
    request: Request, ranking: Ranking, judge: IndexJudge, config: MirageConfig
) -> tuple[float, list[int]]:
    """The chance of Yes, and the rows that the likelier answer mostly rests on.

    The best match is often not the image that is meant, so each candidate counts by its chance of being that one.
    Llama reads the likeliest, or up to ``k`` that carry weight; for the others the retriever's scores stand alone.
    """
    verdict, subject, asked = config.verdict, request.question.subject or "", request.question.asked or ""
    rows = ranking.best(request.k or _CANDIDATES)
    fits = ranking.logits.numpy()[rows].astype(np.float64)
    base_rate = float(judge.base_logits([asked])[0])
    seen = verdict.at_even_odds(judge.shows([asked], rows)[:, 0].astype(np.float64), base_rate)

    def contenders() -> list[int]:
        return _weighty(outcomes(fits, seen, base_rate).sum(axis=0))

    if request.second_look:
        for place in contenders()[: config.max_kept]:
            if len(contenders()) > 1 and (revised := judge.look(rows[place], subject)) is not None:
                fits[place] = revised
        likeliest = contenders()[0]
        if (revised := judge.look(rows[likeliest], asked)) is not None:
            seen[likeliest] = verdict.at_even_odds(np.asarray(revised), base_rate)
    for place in contenders()[: request.k or 1]:
        seen[place] = verdict.glance(seen[place], judge.opinion(rows[place], asked, compressed=True) or 0.0)
    no, yes = outcomes(fits, seen, base_rate)
    cited = _weighty(yes if yes.sum() > 0.5 else no)[: request.k or config.max_kept]
    return float(yes.sum()), [rows[place] for place in cited]


def _weighty(weights: np.ndarray) -> list[int]:
    """The places of the largest, and of any others that matter, largest first."""
    count = max(1, int((weights >= _WORTH_CITING * weights.sum()).sum()))
    return np.argsort(-weights, kind="stable")[:count].tolist()
