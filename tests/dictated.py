"""Fixtures that ask the tiny model with the retriever's logits, and if need be its readers' logits, dictated."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mirage import Reader
from mirage.answering import reranking
from mirage.config.calibration import Blend, Verdict
from mirage.readers.llama import CompressedReader
from mirage.results.notes import Note
from mirage.retrieval.scoring import Scores
from mirage.training.planner.gold import gold_query, unmarked
from mirage.training.planner.labelling import written
from tests.tiny import picture

OPEN = "What is the dog doing?"
BASE_LOGIT = -3.0
UNSURE, DIFFER = Note.UNSURE.template, Note.DIFFER.template


@pytest.fixture
def ask(model, photos, monkeypatch):
    """Takes a logit for each image: one list for every phrase, or a list by phrase."""
    configure(model, verdict=Verdict(look=Blend()))  # a random reader gets no say
    monkeypatch.setattr(model.backbone.retriever, "base_rate", lambda text: torch.full((len(text),), BASE_LOGIT))

    def ask(logits, question=OPEN, images=photos, **options):
        def shows(scores, phrases, rows=None):
            table = np.array([logits[one] if isinstance(logits, dict) else logits for one in phrases], np.float32).T
            return table[: len(scores._index)] if rows is None else table[list(rows)]

        monkeypatch.setattr(Scores, "logits", shows)
        return model.answer(images, question, **{"max_new_tokens": 4} | options)

    return ask


@pytest.fixture
def said(model, monkeypatch):
    """Dictates how a question is read, in the notation of the planner's data. Returns the question as it is typed."""
    readings, parse = {}, model.pipeline.parse

    def read(text, find=None, after=None, taught=()):
        if text not in readings:
            return parse(text, find, after, taught)
        request, members = readings[text]
        return gold_query(request, text, lambda _: members, after).finding(find)

    def said(heading, line, members=()):
        readings[unmarked(line)] = written(heading, line), members
        return unmarked(line)

    monkeypatch.setattr(model.pipeline, "parse", read)
    return said


@pytest.fixture
def reader_logits(monkeypatch):
    """Has the readers give these logits in turn. Returns a list that grows by each (reader, row, phrase) asked."""

    def reader_logits(*logits):
        asked, rerank = [], reranking.ReaderReranker.rerank

        def noting(self, rows, phrase, before):
            if self.show(rows[0]) is not None:
                asked.append(("compressed" if isinstance(self.reader, CompressedReader) else "detail", *rows, phrase))
            return rerank(self, rows, phrase, before)

        monkeypatch.setattr(reranking.ReaderReranker, "rerank", noting)
        monkeypatch.setattr(reranking, "reader_logit", lambda *_: logits[len(asked) - 1])
        return asked

    return reader_logits


@pytest.fixture
def readers(model, monkeypatch):
    """Grows by "compressed" or "detail" each time that Llama is shown images."""
    seen, real = [], model.backbone.llm.embed

    def embed(pieces):
        sizes = {len(piece) for piece in pieces if isinstance(piece, torch.Tensor)}
        seen.extend({32: "compressed", model.backbone.llm.detail.tokens_per_view: "detail"}[size] for size in sizes)
        return real(pieces)

    monkeypatch.setattr(model.backbone.llm, "embed", embed)
    return seen


def configure(model, **settings):
    model.config = replace(model.config, **settings)


def cited(answer):
    return [match.position for match in answer.evidence]


class ByImage(Reader):
    """Gives ``picture(n)`` the nth reply, or raises it. A reply may be a function of the prompt."""

    def __init__(self, *replies):
        self.replies, self.asked = replies, []
        self._numbers = {picture(number).tobytes(): number for number in range(len(replies))}

    def generate(self, images, prompt, max_new_tokens):
        (image,) = images
        reply = self.replies[number := self._numbers[image.tobytes()]]
        if isinstance(reply, BaseException):
            raise reply
        self.asked.append(number)
        return reply(prompt) if callable(reply) else reply
