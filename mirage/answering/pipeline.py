"""A question's way: words -> Query -> bind -> execute -> Result -> render -> Answer."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from mirage.answering.binding import Bound, bind
from mirage.answering.collection import IndexCollection
from mirage.answering.examples import Examples, marked
from mirage.answering.executor import execute
from mirage.answering.inference.beliefs import phrases_to_score
from mirage.answering.inference.result import Result
from mirage.answering.inference.scan import ChoicesError, chosen
from mirage.answering.options import apply_options, for_the_reader
from mirage.answering.reading import Originals, Readers
from mirage.answering.rendering import render
from mirage.answering.request import Request
from mirage.backbones.backbone import Backbone
from mirage.errors import InputError, check_text
from mirage.index import build
from mirage.index.transcription import Ocr
from mirage.index.view import Index
from mirage.media.inputs import Inputs
from mirage.media.sources import suffix_of, video
from mirage.plans import language as lang
from mirage.plans.filters import Media
from mirage.plans.phrases import Phrase
from mirage.query.phrases import take_apart
from mirage.query.planner import StoredPlanner
from mirage.query.query import Query, passed_on
from mirage.query.taught import read_with, taught_in
from mirage.readers.reader import Reader
from mirage.results import Answer
from mirage.results.notes import Note
from mirage.retrieval.judging import Judges
from mirage.retrieval.lessons import Marked
from mirage.retrieval.scoring import Scores

_FEW = 0.02  # of the files. If more could not be read, a No is only a guess about those


@dataclass
class Pipeline:
    backbone: Backbone
    planner: StoredPlanner | None
    """None for a retriever that matches whole questions. No scan can run on that."""
    vlm: Reader[Image.Image] | None = None

    def parse(
        self, text: str, find: str | None = None, after: Query | None = None, taught: Collection[str] = ()
    ) -> Query:
        """``taught`` are the phrases that have examples."""
        if self.planner is None:
            if taught:
                raise InputError("This model matches whole questions, so it takes no examples. Use the default model.")
            return passed_on(text, find)
        read = partial(self.planner.loaded.read, vocabulary=self.backbone.config.vocabulary, find=find, after=after)
        return read_with(check_text(text, "question"), taught, read, after, find)

    def judges(self, examples: Mapping[str, Marked] | None = None) -> Judges:
        def read(text: str) -> Phrase:
            taught, rest = taught_in(text, examples or (), self.backbone.is_a_noun)
            return replace(take_apart(text, self.backbone.config.attributes), taught=taught, rest=rest)

        return Judges(self.backbone, read, examples)

    def answer(
        self,
        given: Inputs | Index,
        questions: Sequence[str],
        asked: Sequence[Request],
        examples: Examples,
        *,
        cache: bool,
    ) -> list[Answer]:
        """The requests share the encoding, one pass over the tokens, and the originals that are opened."""
        requests, readers = [apply_options(request) for request in asked], Readers(self.backbone, self.vlm)
        for request in requests:
            self._check(request, readers, has_text=given.has_text if isinstance(given, Index) else given.has_pages)
        index = build.index_to_ask(given, self.backbone, cache=cache, ocr=_ocr_for(requests))
        whole = self.collection(index, requests[0], examples, renumbered=index is not given)
        if len(index) > 1 and not index.has_text:
            whole.scores.prefetch(self._phrases(one) for one in requests if not one.query.filters)
        answers = []
        for question, own, request in zip(questions, asked, requests, strict=True):
            collection, whole.scores.in_full = replace(whole, request=request, notes=[], unreadable={}), False
            bound = Bound(collection) if self.planner is None else bind(collection)
            result = self._run(bound)
            if not result.found and bound.otherwise and (other := self._run(bound.otherwise)).found:
                bound, result = bound.otherwise, other
            answers.append(render(question, own.query, result, bound.collection))
        return answers

    def collection(self, index: Index, request: Request, examples: Examples, *, renumbered: bool) -> IndexCollection:
        """If ``renumbered``, the caller gave files and not this index, and counts those that were skipped."""
        positions = index.store.listing.position[index.entries] if renumbered else np.arange(len(index))
        readers = Readers(self.backbone, self.vlm)
        scores = Scores(self.judges(marked(examples, index, positions, self.backbone)), index)
        return IndexCollection(index, scores, Originals(index), readers, request, positions)

    def _run(self, bound: Bound) -> Result:
        collection, request = bound.collection, bound.collection.request
        assert request.query.plan is not None, "bind gives every query one"
        try:
            result = _of_nothing(bound) if bound.nothing else execute(request.query.plan, collection)
        except ChoicesError:
            if request.strategy == "scan" or request.query.given:
                raise
            query = for_the_reader(request.query).noting(Note.NO_CHOICE(), Note.BEST_FEW())
            collection.request = request.asking(query)
            return self._run(bound)
        uncalibrated = not self.backbone.config.calibrated and self.planner is not None
        result.notes = [*bound.notes, *[Note.UNCALIBRATED()] * uncalibrated, *result.notes]
        result.notes += [
            Note.BY_LIKENESS(words=[one]) for one in request.query.taught if collection.scores.judges.is_a_name(one)
        ]
        unseen = _unseen(collection)
        if result.value is False and (share := unseen / (unseen + collection.index.files)) > _FEW:
            result.confidence = result.confidence and result.confidence - (result.confidence - 0.5) * share
            result.notes.append(Note.UNSEEN(files=unseen))
        return result

    def _check(self, request: Request, readers: Readers, *, has_text: bool) -> None:
        """Whatever can fail does so before the images are encoded, which may take hours."""
        query, plan = request.query, request.query.plan
        if self.planner is None and (query.given or request.strategy == "scan" or request.second_look):
            raise InputError("This model matches whole questions, so it can neither scan nor take a second look.")
        if request.reader == "compressed":
            readers.reads_tokens(request)
        if request.second_look:
            readers.checker.capacity("", 1)
        if plan is None or query.of_text:
            return
        if not has_text or query.given:  # a search of text takes longer phrases than the encoder does
            self.backbone.embed(phrases_to_score(plan, self.backbone.config.vocabulary))
        if isinstance(value := getattr(plan, "value", None), lang.Read):
            readers.capacity(request, value)
        elif isinstance(value, lang.Property) or (isinstance(value, lang.Number) and request.reader != "compressed"):
            readers.capacity(request, lang.Read(query.prompt))
        elif request.asks_if_seen and not readers.leaves_it_to_the_retriever(request):
            readers.capacity(request, lang.Read(query.prompt, "yes/no"))

    def _phrases(self, request: Request) -> tuple[str, ...]:
        """Those that every image is scored against."""
        plan = request.query.plan
        if isinstance(plan, lang.Kinds):
            return plan.values
        if plan is None or isinstance(plan, lang.Rank | lang.SideBySide) or request.query.counted:
            return ()
        return phrases_to_score(
            lang.List(plan.where) if isinstance(plan, lang.Best) else plan, self.backbone.config.vocabulary
        )


def _of_nothing(bound: Bound) -> Result:
    """If the filters could be checked of every file, that none passes them settles a count, or a Yes or No."""
    request = bound.collection.request
    plan, complete = request.query.plan, bound.complete and not _unseen(bound.collection)
    if bound.nothing is None or not complete or not isinstance(plan, lang.Any | lang.Count):
        return Result(found=False, failure=bound.nothing)
    value = False if isinstance(plan, lang.Any) else 0
    choice = chosen({value: 1}, request.choices)[1] if request.choices else None
    return Result(value, choice=choice, interval=None if value is False else (0, 0), notes=[bound.nothing])


def _unseen(collection: IndexCollection) -> int:
    """Files that the question is about, and that could not be read."""
    of_videos = Media("video") in collection.request.query.filters
    return sum(not of_videos or suffix_of(one.path or "") in video.SUFFIXES for one in collection.index.skipped)


def _ocr_for(requests: Sequence[Request]) -> Ocr:
    """Images that are indexed for one call are read only if it may need their text."""

    def may_need_text(request: Request) -> bool:
        reads = isinstance(request.query.plan, lang.Best | None) and not request.asks_if_seen
        is_open = (
            request.strategy in ("auto", "retrieve") and request.reader != "compressed" and not request.query.given
        )
        return request.query.of_text or (reads and is_open)

    return "auto" if any(map(may_need_text, requests)) else False
