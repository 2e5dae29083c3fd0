"""MIRAGE as a solver, through the interface that any user has."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

from mirage.errors import InputError
from mirage.evaluation.solver import Query, Reply, Solver
from mirage.index.catalogue import is_index
from mirage.index.view import Index
from mirage.model import MirageModel
from mirage.results import Answer
from mirage.results.values import spell

_GIVEN_BY_THE_QUERY = {"images", "q", "choices"}


def reply_of(answer: Answer) -> str:
    """The reply alone, as a benchmark compares it."""
    return answer.text if answer.value is None else spell(answer.value)


class MirageSolver(Solver):
    def __init__(self, model: MirageModel, index_folder: Path, options: Mapping[str, Any]) -> None:
        known = set(inspect.signature(model.answer).parameters) - _GIVEN_BY_THE_QUERY
        if unknown := sorted(set(options) - known):
            raise InputError(f"`answer` has no option {unknown[0]!r}. It has: {', '.join(sorted(known))}.")
        self._model, self._folder, self._options = model, index_folder, options
        self._index: Index | None = None
        self._positions: dict[str, int] = {}

    def prepare(self, files: Sequence[str]) -> None:
        """Add the files that the index lacks. Other runs' photos stay in it."""
        if not files:
            return
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{self._folder}.lock"):  # one shard encodes, and the others then find it done
            index = Index.open(self._folder) if is_index(str(self._folder)) else None
            held = [] if index is None else [str(path) for path in index.paths]
            if index is None or not set(files) <= set(held):
                index = self._model.index(list(dict.fromkeys([*held, *files])), self._folder, ocr=False)
        needed = set(files)
        if unreadable := [file for file in index.skipped if str(file.path) in needed]:
            raise InputError(f"Cannot read {unreadable[0].path}: {unreadable[0].reason}. Copy it again.")
        self._index = index
        self._positions = {str(path): position for position, path in enumerate(index.paths)}

    def solve(self, query: Query) -> Reply:
        if not query.images:
            raise InputError("MIRAGE answers about images, and this question has none. Use --solver transformers.")
        choices = {str(choice): choice for choice in query.choices or ()}
        # The benchmarks' questions are drawn so that Yes and No are about equally common.
        options = {"abstain": False, "prior": "even", "max_new_tokens": query.max_new_tokens, **self._options}
        answer = self._model.answer(self.haystack(query), query.prompt, choices=list(choices) or None, **options)
        if answer.skipped:
            raise InputError(f"Cannot read {answer.skipped[0].path}: {answer.skipped[0].reason}.")
        details = {
            "scores": [round(match.score, 4) for match in answer.evidence],
            "found": answer.found,
            "plan": answer.plan,
            "notes": answer.notes,
        }
        text = query.spell(choices[answer.text]) if answer.text in choices else reply_of(answer)
        return Reply(text, answer.confidence, [match.position for match in answer.evidence], details)

    def haystack(self, query: Query) -> Any:
        """A view of the index or, for pictures that are not in it, the pictures themselves."""
        images = list(query.images)
        if self._index is None or not all(isinstance(image, str) and image in self._positions for image in images):
            return images
        return self._index.subset([self._positions[str(image)] for image in images])
