"""Answering from written text: listing the pages that have some words, or reading the best one."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.evidence import CANNOT_OPEN, Draft, nothing_found
from mirage.answering.grounding import page_prompt, unsupported
from mirage.answering.receipts import ASKS_FOR_TOTAL, SPENT, superlative, total_of
from mirage.answering.routing import TextQuestion, are_receipts, opens_with
from mirage.errors import needs_extra
from mirage.media import ocr
from mirage.query.function_words import AUXILIARIES
from mirage.query.query import Kind
from mirage.retrieval.scoring import probabilities
from mirage.runtime.console import plural

UNREAD = "The answer could not be read from the page."
_CITED = 5
_CLOSE = 2.0  # logits, within which a text is listed beside the best


class Documents:
    def __init__(self, asked: TextQuestion, collection: IndexCollection) -> None:
        self._aim, self._writing, self._ranking = asked.aim, asked.writing, asked.ranking
        self._collection, self._index, self._request = collection, collection.index, collection.request

    def answer(self) -> Draft:
        request, logits = self._request, self._ranking.logits
        if not (rows := self._index.distinct(self._ranking.rows.tolist())):
            return self._nothing()
        close = self._ranking.rows[logits > logits[0] - _CLOSE]
        likely = rows if self._writing.name else self._index.distinct(close.tolist())
        if totals := self._totals(likely):
            return totals
        if self._aim == "read":
            return self._read(rows)
        count = len(likely) if self._writing.kind in ("page", "slide") else self._index.rows(likely).files
        texts = {"whether": request.say("Yes"), "count": str(count), "find": f"Found {plural(len(likely), 'image')}."}
        return self._draft(texts[self._aim], likely[: request.k])

    def _read(self, rows: list[int]) -> Draft:
        request, cited = self._request, rows[: self._request.k or _CITED]
        is_yes_no = request.kind is Kind.YES_NO and opens_with(request.query.text, AUXILIARIES)
        for row in cited:
            prompt = page_prompt(request.query.whole, self._index.text(row), self._writing.terms, request.choices)
            if reply := self._collection.reply([row], 1, prompt, Kind.YES_NO if is_yes_no else Kind.OPEN, closely=True):
                break
        else:
            return self._draft(CANNOT_OPEN, cited)
        missing = None if request.choices else unsupported(reply.text, self._index.text(row), request.query.whole)
        text = UNREAD if missing and request.abstain else reply.text
        draft = self._draft(text, list(dict.fromkeys([row, *cited])), "read the best match")
        draft.replies, draft.notes = {row: text}, self._others(rows)
        if missing:
            draft.notes.append(f'The reader\'s reply held "{missing}", which is not in the text of that page.')
        return draft

    def _totals(self, rows: list[int]) -> Draft | None:
        """One receipt's total, the sum of a shop's, or the largest or smallest."""
        request, question = self._request, self._request.query.text
        sign, adds = superlative(question), bool(self._writing.name and SPENT.search(question))
        if request.reader != "auto" or request.choices or not (sign or ASKS_FOR_TOTAL.search(question)):
            return None
        receipts = np.array(rows)[are_receipts(self._collection, np.array(rows))].tolist()
        totals = {row: total for row in receipts if (total := total_of(self._index.text(row)))}
        if not totals or not (sign or adds or rows[0] in totals):
            return None
        cited = sorted(totals, key=lambda row: -sign * Decimal(totals[row]))
        text, how = totals[cited[0]], "take each receipt's total from its text"
        if adds and not sign and len(cited) > 1:
            text = f"{sum(map(Decimal, totals.values()))}, on {len(cited):,} receipts."
        draft = self._draft(text, cited[: request.k or (None if adds else _CITED)], how)
        draft.replies, draft.notes = totals, [] if sign or adds else self._others(rows)
        if (sign or adds) and (unread := len(receipts) - len(totals)):
            draft.notes.append(f"No total could be read on {plural(unread, 'other receipt')}.")
        return draft

    def _others(self, rows: list[int]) -> list[str]:
        alike = len(rows) > 1 and (self._writing.name or self._writing.is_issued)
        return [f"{len(rows):,} images match. The reply is for the first alone."] if alike else []

    def _nothing(self) -> Draft:
        name = self._writing.name
        if not (read := int((self._index.text_sizes > 0).sum())):
            draft = self._draft(f'No text has been read in these images, so "{name}" cannot be found.', [])
            fix = "Index them with --ocr (ocr=True)." if ocr.installed() else needs_extra("Reading it", "ocr")
            draft.found, draft.notes = False, [fix]
            return draft
        replies = {"whether": self._request.say("No"), "count": "0"}
        draft = self._draft(replies.get(self._aim, nothing_found(str(name))), [])
        draft.found, draft.notes = self._aim in replies, [f"The text of {plural(read, 'image')} was searched."]
        return draft

    def _draft(self, text: str, rows: Sequence[int], then: str | None = None) -> Draft:
        places = {row: place for place, row in enumerate(self._ranking.rows.tolist())}
        scores = probabilities(self._ranking.logits, [places[row] for row in rows])
        sought = self._writing.name or " ".join(self._writing.terms)
        first = f'Search the text for "{sought}"' if sought else f"Find the {self._writing.kind or 'page'}s"
        return Draft(text, rows, scores, read_as=f"{first}, and {then}." if then else f"{first}.")
