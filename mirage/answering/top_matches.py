"""Answering from the best few images: whether the subject is there, which images to keep, and what they say."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from itertools import islice
from operator import and_

import numpy as np

from mirage.answering.collection import IndexCollection, Reply
from mirage.answering.evidence import CANNOT_OPEN, Draft, nothing_found, quoted_without
from mirage.answering.executor.beliefs import Shortlist
from mirage.answering.executor.execute import covering, whether_visible
from mirage.answering.executor.finding import UNSURE_BELOW
from mirage.answering.executor.logic import holds
from mirage.answering.executor.logits import logit, sigmoid
from mirage.answering.hedges import DIFFER, UNSURE, agreeing
from mirage.answering.request import Request
from mirage.config import MirageConfig
from mirage.plans.language import Any, Condition, Shows, clause, phrases
from mirage.query.query import Kind
from mirage.readers.llama import SEEN_PROMPT
from mirage.retrieval.scoring import probabilities, ranked

_SHORTLIST = 16  # candidates for "the photo with the truck"
_FOR_THE_SUBJECT = 0.5  # of the crops, which leaves some for the thing that is asked about
_SPARE_MATCHES = 10  # read in place of better ones whose originals cannot be opened
_DOUBTFUL = 0.1  # below this probability, a match is not worth mentioning
_FROM_TOKENS = "--reader compressed (reader='compressed') answers from the index alone, and is right less often."


class TopMatches:
    def __init__(self, request: Request, collection: IndexCollection, config: MirageConfig) -> None:
        self._request, self._collection, self._config = request, collection, config
        self._subject, self._limit = request.query.subject, request.k or config.max_kept
        self._logits = collection.logits([self._subject])[:, 0] if self._subject else np.zeros(len(collection))
        self._compressed = collection.readers.reads_tokens(request)
        self._visible = partial(whether_visible, settings=config.scan, vocabulary=config.vocabulary)
        self._even = request.prior == "even"

    def by_presence(self) -> Draft:
        """Read the best matches, if the executor finds the subject in the collection at all."""
        request, subject = self._request, self._subject
        if subject is None and len(self._collection) == 1 and (dated := self._when([0], 1.0, or_read=True)):
            return dated
        if subject is None or request.strategy == "all":
            return self._read_together(ranked(self._logits, request.k), presence=1.0)
        if request.asks_if_seen and len(self._collection) == 1:
            presence, kept = 1.0, [0]
        else:
            presence, kept = self._locate(subject)
        present, granted = presence > 0.5, request.query.takes_for_granted
        if request.kind is Kind.EXISTS:
            confidence = max(presence, 1 - presence)
            cited = kept[: self._limit if present else int(confidence < UNSURE_BELOW)]
            return self._draft(request.say("Yes" if present else "No"), cited, confidence=confidence)
        if granted and request.abstain and presence <= 1 - UNSURE_BELOW:
            if self._logits.max() > 0 and presence > _DOUBTFUL:
                self._collection.notes.append(
                    "There is a doubtful match. --no-abstain (abstain=False) answers from it."
                )
            return self._draft(nothing_found(subject, request.query.without), [], found=False)
        if not present and not granted and request.kind is Kind.COUNT and not request.choices:
            draft = self._draft("0", kept[: int(presence > 1 - UNSURE_BELOW)])
            if draft.rows:
                draft.hedge(UNSURE, in_text=False)
            return draft
        draft = self._about(subject, kept, presence)
        if granted and request.abstain and presence < UNSURE_BELOW:
            draft.hedge(UNSURE, in_text=not present and not request.choices)
        return draft

    def by_threshold(self) -> Draft:
        """The paper's rule. If any image scores a half, the best ``k`` are read. If none does, the best one."""
        request = self._request
        if request.strategy == "all":
            return self._read_together(ranked(self._logits, request.k), presence=1.0)
        likely = int((self._logits >= 0).sum())
        if not likely and request.abstain:
            note = "--no-abstain (abstain=False) answers from the best match, as the paper's model does."
            self._collection.notes.append(note)
            return self._draft("Nothing was found that fits the question.", [], found=False)
        rows = ranked(self._logits, (request.k or min(likely, self._limit)) if likely else 1)
        return self._read_together(rows, presence=1.0 if likely else probabilities(self._logits, rows)[0])

    def _locate(self, subject: str) -> tuple[float, list[int]]:
        """The probability that some image shows the subject; and the best match, with likely ones close behind it."""
        request, collection = self._request, self._collection
        exists, granted = request.kind is Kind.EXISTS, request.query.takes_for_granted
        rerankings = collection.by_zoom(_FOR_THE_SUBJECT if request.asks_if_seen else 1)
        if not self._compressed or (exists and request.second_look):
            # The retriever scores any dog well for "dog in a hat", so a plain Yes is always checked.
            rerankings += collection.by_pixels(self._config.max_kept, confirm=exists)
        if self._compressed and exists:
            rerankings += collection.by_tokens(1)
        where: Condition = reduce(and_, [~Shows(thing) for thing in request.query.without], Shows(subject))
        visible = self._visible(Any(where), collection, rerankings=rerankings, even=self._even or not exists)
        presence = visible.probability
        if granted:
            presence = float(sigmoid(logit(presence) + logit(self._config.scan.granted)))
        revised = self._logits = self._fit(where, visible.reranked)
        index, wanted = collection.index, self._limit + _SPARE_MATCHES
        best, *rest = index.distinct(ranked(revised, wanted + index.repeats))[:wanted]
        floor = max(0.0, revised[best] - self._config.keep_margin)
        return presence, [best, *(row for row in rest if revised[row] >= floor)]

    def _fit(self, where: Condition, reranked: Mapping[tuple[int, str], float]) -> np.ndarray:
        """[images]: the logit that each is the one that is meant."""
        names = sorted(set(phrases(where)))  # as the executor has just scored them, so that there is no second pass
        logits = dict(zip(names, self._collection.logits(names).T, strict=True))
        for (row, name), value in reranked.items():
            logits[name][row] = value
        if isinstance(where, Shows):
            return logits[names[0]]
        return logit(holds(where, {name: sigmoid(each) for name, each in logits.items()}, {}))

    def _about(self, subject: str, kept: list[int], presence: float) -> Draft:
        request = self._request
        if dated := self._when(kept, presence):
            return dated
        if request.asks_if_seen and (self._compressed or request.wants_scan):
            return self._seen_in(presence)
        limit, presence = self._limit, presence if request.query.takes_for_granted else 1.0
        if request.kind is Kind.COUNT and len(kept) > 1:  # several photos may show the same things, so no total
            self._collection.notes.append("Other images match too. This count is for the best match alone.")
            limit = 1
        # The compressed reader is taught with several images at once, as in the paper.
        return (
            self._read_together(kept[:limit], presence) if self._compressed else self._read_each(kept, limit, presence)
        )

    def _seen_in(self, presence: float) -> Draft:
        """The best match is often not the image that is meant, so each candidate counts by its probability of that."""
        request, collection, config = self._request, self._collection, self._config
        plan = request.sighting
        rerankings = collection.by_zoom()
        rerankings += collection.by_pixels(config.scan.looks) if request.second_look else []
        rerankings += collection.by_tokens(request.k or 1)
        shortlist = Shortlist(ranked(self._logits, request.k or _SHORTLIST), config.verdict)
        visible = self._visible(plan, collection, shortlist=shortlist, rerankings=rerankings, even=self._even)
        yes = visible.probability
        confidence = presence * max(yes, 1 - yes) + (1 - presence) / 2  # about the wrong image, it is a guess
        text, rows = request.say("Yes" if yes > 0.5 else "No"), collection.index.distinct(visible.rows)[: self._limit]
        draft = self._draft(text, rows, found=presence > 0.5, confidence=confidence)
        draft.plan = f"{covering(plan, len(collection))}." if request.wants_scan else None
        return draft

    def _when(self, kept: list[int], presence: float, *, or_read: bool = False) -> Draft | None:
        """A question of when is for the file to answer. Of a lone image with no date, a reader may still guess."""
        if not self._request.query.asks_when or self._request.choices:
            return None
        rows = kept[: self._limit]
        whens = {row: self._collection.when(row) for row in rows}
        if whens[rows[0]] is None and or_read:
            self._collection.notes.append("The image has no date, so this is the reader's impression.")
            return None
        draft = self._draft(whens[rows[0]] or "The best match has no date in its file.", rows, found=presence > 0.5)
        draft.replies = {row: when or "No date" for row, when in whens.items()}
        draft.read_as = f"{self._find()}, and give its date." if self._subject else "Give the image's date."
        if len(set(whens.values()) - {None}) > 1:
            draft.hedge(DIFFER, in_text=False)
        return draft

    def _read_together(self, rows: list[int], presence: float) -> Draft:
        request = self._request
        prompt = self._collection.readers.prompt(request)
        one_thing = request.asks_if_seen and isinstance(request.sighting.condition, Shows)
        if self._compressed and one_thing and len(self._collection) == 1:  # nothing is left to pick out
            prompt = SEEN_PROMPT.format(request.query.asked)
        reply = self._collection.reply(rows, len(rows), prompt, request.kind)
        return self._from_replies([reply] if reply else [], rows, presence)

    def _read_each(self, rows: list[int], limit: int, presence: float) -> Draft:
        """Shown several at once, a small reader blends them into a reply that fits none."""
        prompt, kind = self._collection.readers.prompt(self._request), self._request.kind
        replies = (self._collection.reply([row], 1, prompt, kind) for row in rows)
        return self._from_replies(list(islice(filter(None, replies), limit)), rows[:limit], presence)

    def _from_replies(self, replies: list[Reply], wanted: list[int], presence: float) -> Draft:
        request, found = self._request, presence > 0.5
        if not replies:
            if self._collection.readers.backbone.llama_reads_tokens:
                self._collection.notes.append(_FROM_TOKENS)
            return self._draft(CANNOT_OPEN, wanted, found=found)
        best, share = replies[0], agreeing([reply.text for reply in replies], request.query.text) / len(replies)
        guess, trust = 1 / len(request.replies or ("yes", "no")), presence * share
        confidence = None if best.probability is None else trust * best.probability + (1 - trust) * guess
        rows = [row for reply in replies for row in reply.rows]
        draft = self._draft(best.text, rows, found=found, confidence=confidence)
        draft.replies = {reply.rows[0]: reply.text for reply in replies if len(reply.rows) == 1}
        if share < 1:
            draft.hedge(DIFFER, in_text=not request.choices)
        return draft

    def _draft(self, text: str, rows: Sequence[int], *, found: bool = True, confidence: float | None = None) -> Draft:
        return Draft(text, rows, probabilities(self._logits, rows), found, confidence, read_as=self._read_as())

    def _read_as(self) -> str:
        request, subject = self._request, self._subject
        if subject is None:
            return (
                f"Put the question to the reader, with {'the image' if len(self._collection) == 1 else 'the images'}."
            )
        if request.kind is Kind.EXISTS:
            return f'Check whether "{subject}" is seen in any image.'
        if request.asks_if_seen:
            where, asked = request.sighting.where, request.sighting.condition
            assert where is not None
            return f"In the image where {clause(where)}, check whether {clause(asked)}."
        among = f", to choose among: {', '.join(request.replies)}" if request.replies else ""
        return f"{self._find()}, and put the question to the reader{among}."

    def _find(self) -> str:
        return f'Find "{self._subject}"{quoted_without(self._request.query.without)}'
