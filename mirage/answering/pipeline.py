"""Questions from start to finish: parse, check, index, then scan every image or retrieve the best few."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from mirage.answering import evidence, overview
from mirage.answering.collection import IndexCollection
from mirage.answering.documents import Documents
from mirage.answering.evidence import Draft
from mirage.answering.executor.beliefs import phrases_to_score
from mirage.answering.executor.execute import ChoicesError, execute
from mirage.answering.executor.finding import NO, UNSURE_BELOW, YES
from mirage.answering.hedges import DIFFER, UNSURE
from mirage.answering.reading import Originals, Readers
from mirage.answering.request import Request
from mirage.answering.routing import text_question
from mirage.answering.scope import Scope, nothing_within, of_everything
from mirage.answering.top_matches import TopMatches
from mirage.backbones.backbone import Backbone
from mirage.errors import InputError, check_text
from mirage.index import build
from mirage.index.transcription import Ocr
from mirage.index.view import Index
from mirage.media.inputs import Inputs
from mirage.plans import language
from mirage.query.dates import split_period
from mirage.query.planner import StoredPlanner
from mirage.query.query import Kind, Query, unparsed
from mirage.readers.reader import Reader
from mirage.results import Answer
from mirage.retrieval.scoring import Scores
from mirage.retrieval.writing import Writing
from mirage.runtime.console import plural

_FEW = 0.02  # of the files. If more could not be read, a No is only a guess about those
_BEST_FEW = "The reply rests on the best matches alone, which may not settle a question about every image."


@dataclass
class Pipeline:
    backbone: Backbone
    planner: StoredPlanner | None
    """None for a retriever that matches whole questions. No plan can run on that."""
    vlm: Reader[Image.Image] | None = None

    def parse(self, text: str, find: str | None = None) -> Query:
        if self.planner is None:
            return unparsed(text, find)
        text = check_text(text, "question")
        rest, period = split_period(text)
        query = self.planner.loaded.read(
            rest if rest.strip("?.!") else "photos", self.backbone.config.vocabulary, find=find
        )
        return replace(query, find=find, period=period, dated=text if period else None)

    def answer(self, given: Inputs | Index, requests: Sequence[Request], *, cache: bool) -> list[Answer]:
        """The requests share the encoding, one pass over the tokens, and the originals that are opened."""
        readers = Readers(self.backbone, self.vlm)
        answers = {n: _refused(one) for n, one in enumerate(requests) if one.refusal and _is_final(one, given)}
        if asked := {n: request for n, request in enumerate(requests) if n not in answers}:
            by_sight = [request for request in asked.values() if not Writing.of(request.query.whole).name]
            for request in by_sight:
                self._check(request, readers)
            index = build.index_to_ask(given, self.backbone, cache=cache, ocr=self._ocr_for(requests))
            scores, originals = Scores(self.backbone, index), Originals(index)
            if len(index) > 1:
                scores.prefetch(self._phrases(one) for one in by_sight if one.query.period is None)
            positions = index.store.listing.position[index.entries] if index is not given else np.arange(len(index))
            for n, request in asked.items():
                answers[n] = self._answer(IndexCollection(index, scores, originals, readers, request, positions))
        return [answers[n] for n in range(len(requests))]

    def _answer(self, whole: IndexCollection) -> Answer:
        query = whole.request.query
        if self.planner is None:
            return evidence.finish(self._draft(whole), query.whole, whole)
        if query.period is not None and _dates_are_words(whole):
            whole.request = replace(whole.request, query=replace(query, text=query.whole, period=None))
        scope = Scope.of(whole.request, whole.index)
        collection = whole if scope.rows is None else whole.narrowed(scope.rows)
        if scope.empty:
            draft = nothing_within(scope, whole.request)
        elif everything := of_everything(whole.request, collection.index):
            draft = everything
        elif asked := text_question(collection):
            draft = Documents(asked, collection).answer()
            draft.notes += collection.notes
        elif whole.request.refusal and len(whole) > 1:
            return _refused(whole.request)
        else:
            collection.request = self._suited(whole.request, collection, lone=len(whole) == 1)
            draft = self._draft(collection)
        draft.notes = [*scope.notes, *draft.notes]
        if scope.unseen and draft.text.startswith(NO) and (unseen := scope.share_unseen(collection.index)) > _FEW:
            draft.confidence = draft.confidence and draft.confidence - (draft.confidence - 0.5) * unseen
            draft.notes.append(f"This says nothing of the {plural(scope.unseen, 'file')} that could not be read.")
        return evidence.finish(draft, query.whole, collection)

    def _ocr_for(self, requests: Sequence[Request]) -> Ocr:
        """Images that are indexed for one call are read only if it may need their text."""
        open_to_text = [one for one in requests if one.may_use_text]
        by_sight = all(one.is_about_things or one.scan_plan is not None for one in open_to_text)
        return "auto" if not by_sight or any(Writing.of(one.query.whole).of_text for one in open_to_text) else False

    def _check(self, request: Request, readers: Readers) -> None:
        """Whatever can fail does so before the images are encoded, which may take hours."""
        if self.planner is None and (request.wants_scan or request.second_look):
            raise InputError("This model matches whole questions, so it can neither scan nor take a second look.")
        if request.reader == "compressed":
            readers.reads_tokens(request)
        further = language.phrases(request.sighting) if request.asks_if_seen else request.query.without
        self.backbone.embed([*self._phrases(request), *further])
        if request.second_look:
            readers.checker.capacity("", 1)
        if request.scan_plan is None and not request.is_overview:
            if not readers.leaves_it_to_the_retriever(request):
                readers.capacity(request)
        elif isinstance(value := getattr(request.scan_plan, "value", None), language.Read):
            readers.capacity(request, value.question)

    def _phrases(self, request: Request) -> tuple[str, ...]:
        """Those that every image is scored against."""
        if request.scan_plan is not None:
            return phrases_to_score(request.scan_plan, self.backbone.config.vocabulary)
        if request.is_overview:
            return request.query.alternatives
        return () if request.query.subject is None else (request.query.subject,)

    def _suited(self, request: Request, collection: IndexCollection, *, lone: bool) -> Request:
        """With one image there is nothing to retrieve. Among many, something must be looked for."""
        query = request.query
        if request.scan_plan is not None or request.asks_if_seen:
            return request
        if lone:
            # The retriever, which needs no original, is the next best judge of whether a thing is there.
            if request.kind is Kind.EXISTS and (request.reader == "compressed" or not collection.can_open(0)):
                return request
            alternatives = query.alternatives if query.kind is Kind.CHOICE else ()
            kind = Kind.YES_NO if request.kind is Kind.EXISTS else query.kind
            return replace(request, query=Query(query.text, kind, None, True, alternatives=alternatives))
        many = len(collection) > (request.k or self.backbone.config.max_kept) and request.strategy != "all"
        if query.subject is None and many and not request.is_overview:
            return replace(request, query=query.searching_whole(), abstain=False)
        return request

    def _draft(self, collection: IndexCollection) -> Draft:
        request, config, draft = collection.request, self.backbone.config, None
        notes = list(request.query.notes)
        if not config.calibrated and self.planner is not None:
            notes.append("This model's scores are not calibrated: trust their order more than their size.")
        if request.is_overview:
            draft = overview.answer(request, collection, config.scan)
        elif request.scan_plan is not None:
            try:
                draft = self._scan(request.scan_plan, request, collection)
            except ChoicesError:
                if request.strategy == "scan" or request.plan is not None:
                    raise
                notes.append(f"A scan could give none of the choices. {_BEST_FEW}")
        elif request.wants_scan and not request.asks_if_seen:
            notes.append(f"No valid plan for a scan came out of the question. {_BEST_FEW}")
        elif request.query.needs_every_image and request.strategy == "retrieve":
            notes.append(_BEST_FEW)
        if draft is None:
            matches = TopMatches(request, collection, config)
            draft = matches.by_threshold() if self.planner is None else matches.by_presence()
        draft.notes = [*notes, *draft.notes, *collection.notes]
        if draft.confidence is not None and draft.confidence < UNSURE_BELOW and not draft.text.endswith(DIFFER):
            # A name, a date or a choice is the whole of its text, which programs compare.
            draft.hedge(UNSURE, in_text=not request.choices and (request.is_overview or draft.text in (YES, NO)))
        return draft

    def _scan(self, plan: language.Plan, request: Request, collection: IndexCollection) -> Draft:
        config = self.backbone.config
        outcome = execute(
            plan,
            collection,
            settings=config.scan,
            vocabulary=config.vocabulary,
            rerankings=[
                *collection.by_zoom(),
                *(collection.by_pixels(config.scan.looks) if request.second_look else ()),
            ],
            choices=request.choices,
            abstain=request.abstain,
            even=request.prior == "even",
        )
        scored = dict(zip(outcome.rows, outcome.scores, strict=True))
        thinned = isinstance(plan, language.List) or collection.videos()
        rows = (collection.index.distinct(scored) if thinned else outcome.rows)[: request.k]
        scores = [scored[row] for row in rows]
        fields = outcome.found, outcome.confidence, outcome.plan, outcome.notes
        return Draft(outcome.text, rows, scores, *fields, read_as=str(plan))


def _is_final(request: Request, given: Inputs | Index) -> bool:
    """Whether a refusal can be given at once. One image is simply read, and text is searched whatever the wording."""
    if request.query.period is not None:
        return False
    if isinstance(given, Index):
        return len(given) > 1 and not given.has_text and not Writing.of(request.query.whole).name
    return given.total != 1 and not given.has_pages and not Writing.of(request.query.whole).of_text


def _dates_are_words(collection: IndexCollection) -> bool:
    """As in "Is this car from 1950?" of one photo, or "What was the revenue in 2015?" of a report."""
    request = collection.request
    if len(collection) == 1:
        return request.scan_plan is None and request.kind is not Kind.EXISTS
    undated = Writing.of(request.query.text)
    printed = re.search(r"\d{4}", request.query.whole) and undated.terms and undated.kind != "screenshot"
    return bool(printed and text_question(collection))


def _refused(request: Request) -> Answer:
    notes = [*request.query.notes, "--no-abstain (abstain=False) gives a guess from the best matches."]
    text, read_as = str(request.refusal), "Not understood."
    return Answer(question=request.query.whole, text=text, found=False, read_as=read_as, notes=notes)
