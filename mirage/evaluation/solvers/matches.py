"""MIRAGE's retriever in front of another reader, to tell what finding the images is worth without the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from mirage.errors import InputError
from mirage.evaluation.solver import Query, Solver
from mirage.evaluation.solvers.mirage_model import MirageSolver
from mirage.evaluation.solvers.pipeline import Pipeline
from mirage.model import MirageModel
from mirage.plans.language import phrases

_DEFAULT_K = 2


class BestMatches(Pipeline):
    """Each subject that the planner finds has its best match shown, before any has a second."""

    def __init__(self, reader: Solver, model: MirageModel, index_folder: Path, *, k: int | None = None) -> None:
        super().__init__(reader)
        self._model, self._indexed, self._k = model, MirageSolver(model, index_folder, {}), k or _DEFAULT_K

    def prepare(self, files: Sequence[str]) -> None:
        self._indexed.prepare(files)
        self.reader.prepare(files)

    def rewrite(self, query: Query) -> tuple[Query, list[int]]:
        if not query.images:
            raise InputError("This question has no images to retrieve from. Leave out --baseline matches.")
        text, haystack = query.question or query.prompt, self._indexed.haystack(query)
        subjects = dict.fromkeys(phrases(self._model.pipeline.parse(text).plan) or [text])
        rankings = [self._model.search(haystack, subject, self._k) for subject in subjects]
        best = list(dict.fromkeys(match.position for match in chain(*zip_longest(*rankings)) if match))[: self._k]
        return replace(query, images=[query.images[position] for position in sorted(best)]), best
