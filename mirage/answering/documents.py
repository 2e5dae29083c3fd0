"""Questions about written text: telling them from others, finding the page, and reading it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.evidence import NOTHING_FOUND, Draft
from mirage.answering.grounding import page_prompt, unsupported
from mirage.answering.receipts import ASKS_FOR_TOTAL, total_of
from mirage.backbones.backbone import searchable
from mirage.errors import needs_extra
from mirage.media import ocr
from mirage.query.function_words import AUXILIARIES, WH_WORDS
from mirage.query.query import Kind
from mirage.retrieval.scoring import probabilities
from mirage.retrieval.text_ranking import TextRanking, documents_of, rank
from mirage.retrieval.writing import KINDS, Writing
from mirage.runtime.console import plural

UNREAD = "The answer could not be read from the page."
_CITED = 5
_CLOSE = 2.0  # logits, within which a text is listed beside the best
_ENOUGH, _AMONG_PHOTOS = 0.2, 0.5  # shares of a question's words
_OF_ITS_KIND = -3.0  # the logit from which a picture may be a receipt
_OF_PICTURES = rf"(?:{KINDS}|photo|picture|image|file)"


@dataclass(frozen=True)
class Documents:
    collection: IndexCollection
    writing: Writing
    ranking: TextRanking

    @classmethod
    def asked_of(cls, collection: IndexCollection) -> Documents | None:
        """None if the question is for the retriever alone."""
        request, index = collection.request, collection.index
        query, documents = request.query, documents_of(index)
        writing = Writing.of(query.whole, query.text, query.find)
        if request.plan is not None or request.strategy in ("all", "scan") or request.reader == "compressed":
            return None
        aim = _aim(query.text, query.kind)
        if not writing.name and (not documents.any() or aim in ("whether", "count") or query.kind is Kind.SUMMARY):
            return None
        if len(index) == 1 and aim == "read":
            return cls(collection, writing, TextRanking(np.zeros(1, int), np.zeros(1), 1.0)) if documents[0] else None
        visual = collection.logits([searchable(query.whole)])[:, 0] if documents.any() else None
        ranking = rank(index, writing, visual)
        if writing.name:
            ranking = _of_its_kind(ranking, writing, collection)
            # "A letter from Santa" may be a photo of one, but only its text can say whose a receipt is.
            settled = len(ranking.rows) or (request.abstain and (writing.is_issued or documents.mean() >= 0.5))
            return cls(collection, writing, ranking) if settled else None
        if ranking.coverage < (_ENOUGH if writing.of_text or documents.mean() >= 0.5 else _AMONG_PHOTOS):
            return cls(collection, writing, ranking) if writing.page and len(ranking.rows) else None
        if query.subject and not documents.all():  # a photo of the thing goes before a page that speaks of it
            best_photo = collection.logits([query.subject])[~documents, 0].max()
            if best_photo > (2 * ranking.coverage if writing.of_text or len(writing.terms) > 2 else -1):
                return None
        return cls(collection, writing, ranking)

    def answer(self) -> Draft:
        request, name, rows = self.collection.request, self.writing.name, self.ranking.rows.tolist()
        aim, distinct = _aim(request.query.text, request.query.kind), self.collection.index.distinct
        if not rows:
            return self._nothing(aim)
        likely = distinct(rows if name else rows[: int((self.ranking.logits > self.ranking.logits[0] - _CLOSE).sum())])
        if aim == "read":
            return self._read(likely if name else distinct(rows), alike=len(likely) if name else 1)
        found = f"Found {plural(len(likely), 'image')}."
        count = len(likely) if self.writing.kind in ("page", "slide") else self.collection.index.rows(likely).files
        return self._draft(
            {"whether": request.say("Yes"), "count": str(count), "find": found}[aim], likely[: request.k]
        )

    def _read(self, rows: list[int], alike: int) -> Draft:
        collection, request = self.collection, self.collection.request
        kind = (
            request.kind if request.kind is Kind.YES_NO and _opens_with(request.query.text, AUXILIARIES) else Kind.OPEN
        )
        cited = rows[: request.k or _CITED]
        for row in cited:
            text = collection.index.text(row)
            if total := self._total(row):
                return self._drafted(total, row, cited, alike, "take the total from the best match's text")
            prompt = page_prompt(request.query.whole, text, self.writing.terms, request.choices)
            if (reply := collection.reply([row], 1, prompt, kind, closely=True)) is not None:
                break
        else:
            return self._draft("The matching originals cannot be opened, so there is no answer.", cited)
        missing = None if request.choices else unsupported(reply.text, text, request.query.whole)
        draft = self._drafted(
            UNREAD if missing and request.abstain else reply.text, row, cited, alike, "read the best match"
        )
        if missing:
            draft.notes.append(f'The reader\'s reply held "{missing}", which is not in the text of that page.')
        return draft

    def _total(self, row: int) -> str | None:
        request, collection = self.collection.request, self.collection
        if request.reader != "auto" or request.choices or not ASKS_FOR_TOTAL.search(request.query.text):
            return None
        is_receipt = self.writing.is_issued or collection.logits(["receipt"], [row])[0, 0] > 0
        return total_of(collection.index.text(row)) if is_receipt else None

    def _drafted(self, reply: str, row: int, cited: list[int], alike: int, how: str) -> Draft:
        draft = self._draft(reply, [row, *(other for other in cited if other != row)], how)
        draft.replies = {row: reply}
        if alike > 1:
            draft.notes.append(f'{alike} images have "{self.writing.name}". The reply is for the first alone.')
        return draft

    def _nothing(self, aim: str) -> Draft:
        index, request = self.collection.index, self.collection.request
        if not (read := int((index.text_sizes > 0).sum())):
            fix = "Index them with --ocr (ocr=True)." if ocr.installed() else needs_extra("Reading it", "ocr")
            draft = self._draft(f'No text has been read in these images, so "{self.writing.name}" cannot be found.', [])
            draft.found, draft.notes = False, [fix]
            return draft
        replies = {"whether": request.say("No"), "count": "0"}
        draft = self._draft(replies.get(aim, NOTHING_FOUND.format(self.writing.name)), [])
        draft.found, draft.notes = aim in replies, [f"The text of {plural(read, 'image')} was searched."]
        return draft

    def _draft(self, text: str, rows: Sequence[int], then: str | None = None) -> Draft:
        places = {row: place for place, row in enumerate(self.ranking.rows.tolist())}
        scores = probabilities(self.ranking.logits, [places[row] for row in rows])
        sought = f'Search the text for "{self.writing.name or " ".join(self.writing.terms)}"'
        return Draft(text, rows, scores, read_as=f"{sought}, and {then}." if then else f"{sought}.")


def _aim(question: str, kind: Kind) -> str:
    """The planner learnt from questions about photos, and a name in capitals or with stops in it can throw it."""
    lower = question.lower()
    if re.match(rf"how many ((?!(in|on|are|is|were|does|do|did) )\S+ ){{0,6}}{_OF_PICTURES}s\b", lower):
        return "count"
    if kind is Kind.EXISTS or re.match(r"(do|did|have) (i|we) (have|got|get|keep|kept|save)|(is|are) there", lower):
        return "whether"
    if re.match(rf"(which|what) {_OF_PICTURES}s?\b|where('s| is| are) (my|our) |(can|could) you (find|show)", lower):
        return "find"
    asks = "?" in lower or _opens_with(
        lower, WH_WORDS | AUXILIARIES | {"tell", "read", "describe", "summarise", "summarize"}
    )
    return "read" if (asks and kind is not Kind.WHICH_IMAGES) or _opens_with(lower, WH_WORDS) else "find"


def _opens_with(question: str, words: frozenset[str]) -> bool:
    return re.split(r"\W", question.lower(), maxsplit=1)[0] in words


def _of_its_kind(ranking: TextRanking, writing: Writing, collection: IndexCollection) -> TextRanking:
    """A report that mentions a shop is no receipt from it."""
    if not writing.is_issued or not len(ranking.rows):
        return ranking
    rows = ranking.rows.tolist()
    looks = collection.logits([writing.kind or ""], rows)[:, 0] > _OF_ITS_KIND
    says = [bool(re.search("receipt|invoice", collection.index.text(row)[:500], re.IGNORECASE)) for row in rows]
    return TextRanking(ranking.rows[looks | says], ranking.logits[looks | says], ranking.coverage)
