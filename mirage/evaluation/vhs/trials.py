"""Visual Haystacks' questions as samples, for each of its experiments."""

from __future__ import annotations

import os
import random
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from haystacks import Question, text_needle
from haystacks.question import INSTRUCTION, TEMPLATES, Meaning
from mirage.errors import InputError, NotFoundError
from mirage.evaluation.runner import Sample
from mirage.evaluation.sampling import stratified
from mirage.evaluation.solver import Query
from mirage.readers.chat import open_picture
from mirage.runtime import private

_SWEEP_STEPS = 10


@dataclass(frozen=True)
class Trial:
    """A question as it is put to a solver: its wording, and the order of its images."""

    id: str
    label: str
    """Its file's name for N, such as ``oracle`` or ``100``."""
    number: int
    """Its place in that file."""
    question: Question
    meaning: Meaning | None
    prompt: str
    positions: list[int]
    """Of the needles."""
    shuffle_seed: int | None
    """For the distractors, which without one stay in the file's order."""
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def needle_set(self) -> str:
        return needle_set(self.question)

    def shown(self) -> list[str]:
        paths = list(self.question.distractors)
        if self.shuffle_seed is not None:
            paths = [paths[row] for row in np.random.RandomState(self.shuffle_seed).permutation(len(paths)).tolist()]
        for position, needle in sorted(zip(self.positions, self.question.needles, strict=True)):
            paths.insert(position, needle)
        return paths


def needle_set(question: Question) -> str:
    return "single" if len(question.needles) == 1 else "multi"


def shuffled(sets: Sequence[tuple[str, list[Question]]], seed: int, limit: int | None = None) -> Iterator[Trial]:
    """The benchmark itself. ``sets`` holds each file's label and questions.

    Answers and numbers of needles take turns, so that ``limit`` of a file, or a stopped run, is like the whole.
    """
    for label, questions in sets:
        in_turn = stratified(list(enumerate(questions)), lambda pair: (pair[1].answer, len(pair[1].needles)))
        for number, question in in_turn[:limit]:
            name = f"{needle_set(question)}/{label}/{number:04}"
            draw = random.Random(f"{seed}/{name}")
            positions = draw.sample(range(question.size), len(question.needles))
            yield Trial(
                name, label, number, question, question.meaning, question.prompt, positions, draw.getrandbits(32)
            )


def needles_only(trials: Sequence[Trial]) -> Iterator[Trial]:
    """Files of different sizes ask the same questions, so only the first of each needle set is used."""
    labels: dict[str, str] = {}
    for trial in trials:
        if labels.setdefault(trial.needle_set, trial.label) == trial.label:
            ranks = [sorted(trial.positions).index(position) for position in trial.positions]
            yield replace(trial, label="oracle", question=replace(trial.question, distractors=[]), positions=ranks)


def swept(trials: Sequence[Trial]) -> Iterator[Trial]:
    for trial in _single_needle(trials, "--sweep"):
        size = trial.question.size
        for position in range(0, size, max(1, size // _SWEEP_STEPS)):
            yield replace(trial, id=f"{trial.id}/{position:05}", positions=[position], shuffle_seed=None)


def reworded(trials: Sequence[Trial], wordings: Mapping[str, list[str]]) -> Iterator[Trial]:
    """Each question in the benchmark's prompt, for comparison, and then in every wording of its kind, as it stands."""
    for trial in trials:
        if trial.meaning is None:
            raise InputError(f"{trial.question.text!r} follows no template of the benchmark, so it cannot be reworded.")
        kind = trial.meaning.kind
        for place, wording in enumerate([INSTRUCTION + TEMPLATES[kind], *wordings[kind]] if wordings[kind] else []):
            text = trial.meaning.worded(wording)
            question = replace(trial.question, text=text.removeprefix(INSTRUCTION))
            facts = {"wording": wording if place else None, "original": trial.id}
            yield replace(trial, id=f"{trial.id}/{place:03}", question=question, prompt=text, facts=facts)


def with_text_needle(trials: Sequence[Trial], root: Path, folder: Path, seed: int) -> Iterator[Trial]:
    """The needle's place is taken by a copy with a word on it, kept in ``folder`` so that it is encoded only once."""
    trials = _single_needle(trials, "--text-needle")
    private.make_folder(folder)
    for trial in trials:
        word = random.Random(f"{seed}/{trial.number}").choice(text_needle.WORDS)
        original = str(root / trial.question.needles[0])
        copy = folder / f"{zlib.crc32(f'{original}/{word}'.encode()):08x}.jpg"  # a name that does not tell the word
        if not copy.exists():
            draft = copy.with_suffix(f".{os.getpid()}")
            text_needle.written_on(open_picture(original), word).save(draft, "JPEG", quality=95)
            draft.replace(copy)
        question = replace(trial.question, text=text_needle.QUESTION, answer=word, needles=[str(copy)])
        yield replace(trial, question=question, meaning=None, prompt=question.text)


def check_images(trials: Sequence[Trial], root: Path) -> None:
    paths = sorted(named_paths([trial.question for trial in trials]))
    # Or a question file from elsewhere could have any picture on this machine sent to an endpoint.
    if outside := [path for path in paths if os.path.isabs(path) or ".." in path.replace("\\", "/").split("/")]:
        raise InputError(f"A question names {outside[0]}. Its paths must be relative to --coco, and stay inside it.")
    if missing := [path for path in paths if not os.path.isfile(os.path.join(root, path))]:
        raise NotFoundError(
            f"{len(missing):,} of the questions' {len(paths):,} images are not in {root}, such as {missing[0]}. "
            "Give --coco the folder that those paths start from."
        )


def named_paths(questions: Sequence[Question]) -> set[str]:
    return set().union(*(paths for question in questions for paths in (question.needles, question.distractors)))


def as_sample(trial: Trial, experiment: str, files: Mapping[str, str], max_new_tokens: int) -> Sample:
    """``files`` maps the questions' paths to absolute ones."""
    question, meaning = trial.question, trial.meaning._asdict() if trial.meaning else {}

    def query() -> Query:
        images = [files[path] for path in trial.shown()]
        return Query(trial.prompt, images, question.text, max_new_tokens=max_new_tokens, hints=meaning)

    facts = {
        "needle_set": trial.needle_set,
        "question": question.text,
        "needles": question.needles,
        "positions": trial.positions,
        "distractors_crc": zlib.crc32("\n".join(question.distractors).encode()),  # so that no other set resumes this
        **meaning,
        **trial.facts,
    }
    return Sample(id=f"{experiment}/{trial.id}", size=question.size, truth=question.answer, query=query, facts=facts)


def _single_needle(trials: Sequence[Trial], flag: str) -> Sequence[Trial]:
    if any(trial.needle_set != "single" for trial in trials):
        raise InputError(f"{flag} is for questions with one needle. Give only single-needle files.")
    return trials
