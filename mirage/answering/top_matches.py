"""Answering from the best few images: whether the subject is there, which images to keep, and what they say."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.evidence import Draft
from mirage.answering.executor.beliefs import Shortlist
from mirage.answering.executor.execute import covering, whether_visible
from mirage.answering.executor.logits import logit, sigmoid
from mirage.answering.request import Request
from mirage.config import MirageConfig
from mirage.plans.language import Any, Shows
from mirage.query.query import Kind
from mirage.readers.llama import SEEN_PROMPT
from mirage.retrieval.scoring import probabilities, ranked
from mirage.runtime.console import plural

_SHORTLIST = 16  # candidates for "the photo with the truck"
_SPARE_MATCHES = 10  # read in place of better ones whose originals cannot be opened
_DOUBTFUL = 0.1  # below this probability, a match is not worth mentioning


class TopMatches:
    def __init__(self, request: Request, collection: IndexCollection, config: MirageConfig) -> None:
        self._request, self._collection, self._config = request, collection, config
        self._subject, self._limit = request.query.subject, request.k or config.max_kept
        self._logits = collection.logits([self._subject])[:, 0] if self._subject else np.zeros(len(collection))
        self._compressed = collection.readers.reads_tokens(request)
        self._visible = partial(whether_visible, settings=config.scan, vocabulary=config.vocabulary)

    def by_presence(self) -> Draft:
        """Read the best matches, if the executor finds the subject in the collection at all."""
        request, subject = self._request, self._subject
        if subject is None or request.strategy == "all":
            return self._without_retrieval()
        (presence, kept), granted = self._locate(subject), request.query.takes_for_granted
        if granted:
            presence = float(sigmoid(logit(presence) + logit(self._config.scan.granted)))
        present = presence > 0.5
        if request.kind is Kind.EXISTS:
            text = request.say("Yes" if present else "No")
            return self._draft(text, kept[: self._limit * present], confidence=max(presence, 1 - presence))
        if not present and granted and request.abstain:
            if self._logits.max() > 0 and presence > _DOUBTFUL:
                self._collection.notes.append(
                    "There is a doubtful match. --no-abstain (abstain=False) answers from it."
                )
            return self._draft(f'Nothing was found that matches "{subject}".', [], found=False)
        if not present and not granted and request.kind is Kind.COUNT and not request.choices:
            return self._draft("0", [])
        if request.asks_if_seen and (self._compressed or request.wants_scan):
            return self._seen_in(subject, presence)
        limit = self._limit
        if request.kind is Kind.COUNT and len(kept) > 1:  # several photos may show the same things, so no total
            self._collection.notes.append("Other images match too. This count is for the best match alone.")
            limit = 1
        return self._read(kept, limit, presence if granted else 1.0)

    def by_threshold(self) -> Draft:
        """The paper's rule. If any image scores a half, the best ``k`` are read. If none does, the best one."""
        request = self._request
        if request.strategy == "all":
            return self._without_retrieval()
        likely = int((self._logits >= 0).sum())
        if not likely and request.abstain:
            note = "--no-abstain (abstain=False) answers from the best match, as the paper's model does."
            self._collection.notes.append(note)
            return self._draft("Nothing was found that fits the question.", [], found=False)
        rows = ranked(self._logits, (request.k or min(likely, self._limit)) if likely else 1)
        return self._read(rows, len(rows), presence=1.0 if likely else probabilities(self._logits, rows)[0])

    def _locate(self, subject: str) -> tuple[float, list[int]]:
        """The probability that some image shows the subject; and the best match, with likely ones close behind it."""
        collection, exists, rerankings = self._collection, self._request.kind is Kind.EXISTS, []
        if not self._compressed or (exists and self._request.second_look):
            # The retriever scores any dog well for "dog in a hat", so a plain Yes is always checked.
            rerankings += collection.by_pixels(self._config.max_kept, confirm=exists)
        if self._compressed and exists:
            rerankings += collection.by_tokens(1)
        visible = self._visible(Any(Shows(subject)), collection, rerankings=rerankings)
        revised = self._logits.copy()
        for (row, _), value in visible.reranked.items():
            revised[row] = value
        best, *rest = ranked(revised, self._limit + _SPARE_MATCHES)
        floor = max(0.0, revised[best] - self._config.keep_margin)
        return visible.probability, [best, *(row for row in rest if revised[row] >= floor)]

    def _seen_in(self, subject: str, presence: float) -> Draft:
        """The best match is often not the image that is meant, so each candidate counts by its probability of that."""
        request, collection, config = self._request, self._collection, self._config
        plan = Any(Shows(request.query.asked or ""), where=Shows(subject))
        rerankings = collection.by_pixels(config.scan.looks) if request.second_look else []
        rerankings += collection.by_tokens(request.k or 1)
        shortlist = Shortlist(ranked(self._logits, request.k or _SHORTLIST), config.verdict)
        visible = self._visible(plan, collection, shortlist=shortlist, rerankings=rerankings)
        yes = visible.probability
        confidence = presence * max(yes, 1 - yes) + (1 - presence) / 2  # about the wrong image, it is a guess
        text, rows = request.say("Yes" if yes > 0.5 else "No"), visible.rows[: self._limit]
        draft = self._draft(text, rows, found=presence > 0.5, confidence=confidence)
        draft.plan = f"{covering(plan, len(collection))}." if request.wants_scan else None
        return draft

    def _without_retrieval(self) -> Draft:
        rows = ranked(self._logits, self._request.k if self._request.strategy == "all" else self._limit)
        if len(rows) < len(self._collection) and self._subject is None:
            self._collection.notes.append(
                f"The question names nothing to look for, so only the first {plural(len(rows), 'image')} went to the "
                "reader. Name what they should show, or give it as `find` (--find)."
            )
        return self._read(rows, len(rows), presence=1.0)

    def _read(self, rows: list[int], limit: int, presence: float) -> Draft:
        request, found = self._request, presence > 0.5
        prompt = request.prompt(compressed=self._compressed)
        if self._compressed and request.asks_if_seen and len(self._collection) == 1:  # nothing is left to pick out
            prompt = SEEN_PROMPT.format(request.query.asked)
        reply = self._collection.reply(rows, limit, prompt, request.kind)
        if reply is None:
            text = "The matching originals cannot be opened, so there is no answer."
            return self._draft(text, rows[:limit], found=found)
        guess = 1 / len(request.choices or ("yes", "no"))
        confidence = None if reply.probability is None else presence * reply.probability + (1 - presence) * guess
        return self._draft(reply.text, reply.rows, found=found, confidence=confidence)

    def _draft(self, text: str, rows: Sequence[int], *, found: bool = True, confidence: float | None = None) -> Draft:
        return Draft(text, rows, probabilities(self._logits, rows), found, confidence)
