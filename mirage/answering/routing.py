"""Whether a question is for the text of the images, and what it wants of that text."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.receipts import superlative
from mirage.backbones.backbone import searchable
from mirage.query.function_words import AUXILIARIES, WH_WORDS
from mirage.query.query import Kind, Query
from mirage.retrieval.text_ranking import TextRanking, documents_of, rank
from mirage.retrieval.writing import KINDS, Writing

Aim = Literal["find", "whether", "count", "read"]
_ENOUGH, _AMONG_PHOTOS = 0.2, 0.5  # shares of a question's words
_SURE_PHOTO, _LIKELY_PHOTO = 2.0, -1.0  # logits
_RECEIPT = 2.0  # the logit from which a picture is one. Any page of figures comes near
_HEADING = 500  # characters
_PICTURES = rf"(?:{KINDS}|photo|picture|image|file)"
_ORDERS = frozenset({"tell", "read", "describe", "summarise", "summarize"})


@dataclass(frozen=True)
class TextQuestion:
    aim: Aim
    writing: Writing
    ranking: TextRanking


def text_question(collection: IndexCollection) -> TextQuestion | None:
    """None if the question is for the retriever alone."""
    request, index = collection.request, collection.index
    if not request.may_use_text:
        return None
    query, documents = request.query, documents_of(index)
    aim, writing = _aim(query), Writing.of(query.whole, query.text, query.find)
    if len(index) == 1 and aim == "read":
        return TextQuestion(aim, writing, _unranked(np.zeros(1, int))) if documents[0] else None
    if writing.name:
        ranking = rank(index, writing)
        if writing.is_issued:  # a report that mentions a shop is no receipt from it
            kept = are_receipts(collection, ranking.rows)
            ranking = replace(ranking, rows=ranking.rows[kept], logits=ranking.logits[kept])
        # "A letter from Santa" may be a photo of one, but only its text can say whose a receipt is.
        settled = len(ranking.rows) or (request.abstain and (writing.is_issued or documents.mean() >= 0.5))
        return TextQuestion(aim, writing, ranking) if settled else None
    if not documents.any() or query.kind is Kind.SUMMARY:
        return None
    if writing.is_issued and (not writing.terms or superlative(query.text)):
        rows = np.flatnonzero(documents)
        rows = rows[are_receipts(collection, rows)]
        return TextQuestion(aim, writing, _unranked(rows)) if len(rows) else None
    if aim in ("whether", "count"):
        return None
    ranking = rank(index, writing, collection.logits([searchable(query.whole)])[:, 0])
    enough = _ENOUGH if writing.of_text or documents.mean() >= 0.5 else _AMONG_PHOTOS
    if not len(ranking.rows) or (ranking.coverage < enough and not writing.page):
        return None
    if writing.page or documents.all() or not _is_for_photos(collection, documents, writing, ranking):
        return TextQuestion(aim, writing, ranking)
    return None


def _is_for_photos(collection: IndexCollection, documents: np.ndarray, writing: Writing, ranking: TextRanking) -> bool:
    """A photo of the thing goes before a page that speaks of it. Any long text has a few everyday words, scattered."""
    telling = writing.of_text or ranking.paired
    if (subject := collection.request.query.subject) is None:
        return not (telling or documents.mean() >= 0.5 or len(writing.terms) > 2)
    return bool(collection.logits([subject])[~documents, 0].max() > (_SURE_PHOTO if telling else _LIKELY_PHOTO))


def are_receipts(collection: IndexCollection, rows: np.ndarray) -> np.ndarray:
    """[rows]: whether each looks like a receipt, or calls itself one or an invoice."""
    if not len(rows):
        return np.zeros(0, bool)
    says = [bool(re.search(r"\b(receipt|invoice)\b", collection.index.text(row)[:_HEADING], re.I)) for row in rows]
    return (collection.logits(["receipt"], rows.tolist())[:, 0] > _RECEIPT) | says


def opens_with(question: str, words: frozenset[str]) -> bool:
    return re.split(r"\W", question.lower(), maxsplit=1)[0] in words


def _aim(query: Query) -> Aim:
    """The planner learnt from questions about photos, and a name in capitals or with stops in it can throw it."""
    lower = query.text.lower()
    if re.match(rf"how many ((?!(in|on|are|is|were|does|do|did) )\S+ ){{0,6}}{_PICTURES}s\b", lower):
        return "count"
    if query.kind is Kind.EXISTS or re.match(
        r"(do|did|have) (i|we) (have|got|get|keep|kept|save)|(is|are) there", lower
    ):
        return "whether"
    if re.match(rf"(which|what) {_PICTURES}s?\b|where('s| is| are) (my|our) |(can|could) you (find|show)", lower):
        return "find"
    asks = "?" in lower or opens_with(lower, AUXILIARIES | _ORDERS)
    return "read" if opens_with(lower, WH_WORDS) or (asks and query.kind is not Kind.WHICH_IMAGES) else "find"


def _unranked(rows: np.ndarray) -> TextRanking:
    return TextRanking(rows, np.full(len(rows), _RECEIPT), 1.0)
