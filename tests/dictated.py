"""Fixtures that ask the tiny model with the retriever's logits, and if need be its readers' opinions, dictated."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mirage.judging import IndexJudge
from mirage.presence import Presence

OPEN = "What is the dog doing?"
BASE_LOGIT = -3.0


@pytest.fixture
def ask(model, photos, monkeypatch):
    """Takes a logit for each image: one list for every phrase, or a list by phrase."""
    model.config = replace(model.config, presence=Presence())
    monkeypatch.setattr(model.retriever, "base_rate", lambda text: torch.full((len(text),), BASE_LOGIT))

    def ask(logits, question=OPEN, images=photos, **options):
        def shows(_, phrases, rows=None):
            table = np.array([logits[one] if isinstance(logits, dict) else logits for one in phrases], np.float32).T
            return table if rows is None else table[list(rows)]

        monkeypatch.setattr(IndexJudge, "shows", shows)
        return model.answer(images, question, **{"max_new_tokens": 4} | options)

    return ask


@pytest.fixture
def opinions(monkeypatch):
    """Has the readers give these logits in turn. Returns a list that grows by each (reader, row, phrase) asked."""

    def opinions(*logits):
        asked = []

        def opinion(_, row, phrase, *, compressed):
            asked.append(("compressed" if compressed else "detail", row, phrase))
            return logits[len(asked) - 1]

        monkeypatch.setattr(IndexJudge, "opinion", opinion)
        return asked

    return opinions


@pytest.fixture
def readers(model, monkeypatch):
    """Grows by "compressed" or "detail" each time that Llama is shown images."""
    seen, real = [], model.reader.embed

    def embed(pieces):
        sizes = {len(piece) for piece in pieces if isinstance(piece, torch.Tensor)}
        seen.extend({32: "compressed", model.reader.detail.tokens_per_view: "detail"}[size] for size in sizes)
        return real(pieces)

    monkeypatch.setattr(model.reader, "embed", embed)
    return seen


def configure(model, **settings):
    model.config = replace(model.config, **settings)


def cited(answer):
    return [match.position for match in answer.evidence]
