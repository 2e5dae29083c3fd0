"""One question from start to finish: check it, index the images, then scan them or retrieve from them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from mirage import citing, reading
from mirage.answering import Answering
from mirage.citing import Draft
from mirage.errors import InputError
from mirage.images.inputs import Inputs
from mirage.index.view import Index
from mirage.judging import IndexJudge
from mirage.ranking import Ranking
from mirage.request import NO_DATES, Request
from mirage.results import Answer
from mirage.scan import language
from mirage.scan.executor import ChoicesError, execute

if TYPE_CHECKING:
    from mirage.model import MirageModel

_BEST_FEW = "The reply rests on the best matches alone, which may not settle a question about every image."


def ask(model: MirageModel, given: Inputs | Index, request: Request, *, cache: bool) -> Answer:
    _refuse_early(model, request)
    index = model._index_to_ask(given, cache=cache)
    by_input_position = index is not given
    judge, notes = IndexJudge(model, index, request, by_input_position), list(request.question.notes)
    if not model.config.calibrated and not model.config.is_paper:
        notes.append("This model's scores are not calibrated: trust their order more than their size.")
    if request.names_a_year and request.plan is None:
        notes.append(NO_DATES)
    draft = None
    if request.scan_plan is not None:
        try:
            draft = _scan(model, judge, request)
        except ChoicesError:
            if request.strategy == "scan" or request.plan is not None:
                raise
            notes.append(f"A scan could give none of the choices. {_BEST_FEW}")
    elif request.wants_scan:
        notes.append(f"No valid plan for a scan came out of the question. {_BEST_FEW}")
    elif request.question.needs_every_image and request.strategy == "retrieve":
        notes.append(_BEST_FEW)
    draft = draft or _retrieve(model, judge, request)
    draft.notes[:0] = notes
    return citing.finish(draft, request.question.text, index, judge.unreadable, by_input_position=by_input_position)


def _refuse_early(model: MirageModel, request: Request) -> None:
    """Whatever can fail does so before the images are encoded, which may take hours."""
    if model.config.is_paper and (request.wants_scan or request.second_look):
        raise InputError("The paper's model can neither scan nor take a second look. Use mirage-small for that.")
    question, plan = request.question, request.scan_plan
    if request.reader == "compressed":
        model._reads_compressed(request)
    scored = [question.subject, question.asked if request.asks_if_seen else None]
    if phrases := sorted(set(filter(None, scored if plan is None else language.phrases(plan)))):
        model._queries(phrases)
    if request.second_look:
        model._detail_tower()
    if plan is None:
        _room(model, request)
    elif isinstance(value := getattr(plan, "value", None), language.Read):
        _room(model, request, value.question)


def _room(model: MirageModel, request: Request, prompt: str | None = None) -> int:
    compressed = model._reads_compressed(request)
    image_tokens = model._tokens_per_image if compressed else model._detail_tower().tokens_per_view
    prompt = prompt or request.prompt(compressed=compressed)
    return reading.room_for_images(model._load_reader(), prompt, request.max_new_tokens, image_tokens)


def _scan(model: MirageModel, judge: IndexJudge, request: Request) -> Draft:
    assert request.scan_plan is not None
    outcome = execute(
        request.scan_plan,
        judge,
        settings=model.config.scan,
        vocabulary=model.config.vocabulary,
        choices=request.choices,
        abstain=request.abstain,
    )
    rows, scores = outcome.rows[: request.k], outcome.scores[: request.k]
    notes = [*outcome.notes, *judge.notes]
    return Draft(outcome.text, rows, scores, outcome.found, outcome.confidence, outcome.plan, notes)


def _retrieve(model: MirageModel, judge: IndexJudge, request: Request) -> Draft:
    subject, compressed = request.question.subject, model._reads_compressed(request)
    logits = torch.zeros(len(judge)) if subject is None else torch.from_numpy(judge.shows([subject])[:, 0])
    reader = model._load_reader()
    with reader.reading(compressed=compressed):
        return Answering(request, Ranking(logits), judge, reader, model.config, compressed, _room(model, request)).run()
