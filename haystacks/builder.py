"""Drawing questions and their haystacks from labelled photos, or new haystacks for questions that exist."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haystacks.coco import Photos
from haystacks.draws import DRAWS, Official
from haystacks.errors import HaystackError
from haystacks.pool import Pool
from haystacks.question import TEMPLATES, Meaning, Question

MAX_IMAGES = 50_000_000  # in one set, questions times size: about 1.5 GB of JSON


def build(
    photos: Photos,
    size: int,
    *,
    needles: Sequence[int] = (1,),
    questions: int = 1000,
    seed: int = 0,
    distractors: Sequence[Photos] = (),
    draw: str = "official",
) -> list[Question]:
    """Questions over ``size`` images each, half of them true.

    Under one seed, fewer questions are the start of more, and a larger size only adds distractors to a smaller.

    Args:
        needles: how many a question has: ``[1]``, or counts to draw from, such as ``[2, 3]``.
        distractors: further photos, which are never needles.
        draw: ``"official"`` follows the official files. ``"paired"`` asks each wording once true and once false.
    """
    needles = sorted(set(needles))
    if not needles or (needles != [1] and needles[0] < 2):
        raise HaystackError(f"A set has one needle, or several such as 2 and 3, not {needles}. Build each apart.")
    if questions < 2 or questions % 2:
        raise HaystackError(f"Half of the answers are yes, so the number of questions must be even, not {questions}.")
    if draw not in DRAWS:
        raise HaystackError(f"draw must be {' or '.join(map(repr, DRAWS))}, not {draw!r}.")
    _check(size, needles[-1], questions, seed)
    pool, rule = Pool.of(photos, distractors), DRAWS[draw]
    kinds = ["single"] if needles == [1] else ["all", "any"]
    pairs = {(kind, count): np.argwhere(rule.pairs(pool, kind, count)) for kind in kinds for count in needles}
    if lacking := [count for (_, count), found in pairs.items() if not len(found)]:
        raise HaystackError(
            f"No two classes in these {len(photos.paths):,} photos appear both together and apart often enough for "
            f"questions with {lacking[0]} needle{'s' * (lacking[0] > 1)}. Use more photos."
        )
    pool.check_room(size, ((anchor, count) for (_, count), found in pairs.items() for anchor in found[:, 0]))
    built: list[Question] = []
    for couple in range(questions // 2):
        random = np.random.RandomState([seed, couple])  # numpy keeps this generator's stream the same for ever
        kind, count = kinds[couple % len(kinds)], needles[random.randint(len(needles))]
        first = pairs[kind, count][random.randint(len(pairs[kind, count]))]
        second = first if rule.twins else pairs[kind, count][random.randint(len(pairs[kind, count]))]
        asked = list(zip((first, second), random.permutation(["yes", "no"]).tolist(), strict=True))
        # Both questions' needles come first, so that further distractors leave them as they were.
        drawn = [
            pool.needles(random, anchor, target, count, rule.with_target(random, kind, count, answer))
            for (anchor, target), answer in asked
        ]
        for ((anchor, target), answer), chosen in zip(asked, drawn, strict=True):
            meaning = Meaning(kind, photos.classes[anchor], photos.classes[target])
            others = pool.paths[rule.distractors(random, pool, anchor, target)[: size - count]]
            extra = {"id": len(built), "needle": meaning.anchor, "target": meaning.target}
            built.append(Question(meaning.worded(), answer, chosen, others.tolist(), extra))
    return built


def stage(
    questions: Sequence[Question], photos: Photos, size: int, *, seed: int = 0, distractors: Sequence[Photos] = ()
) -> list[Question]:
    """The same questions and answers over ``size`` of these photos each, drawn as the official ones are.

    A question is left out unless the photos could give it either answer. Otherwise rare pairs would stay only when
    false, and the words would give the answer away. Which stay, and their needles, depend on neither ``size`` nor
    ``distractors``.
    """
    pool, rule = Pool.of(photos, distractors), Official()
    columns = {name.lower(): column for column, name in enumerate(photos.classes)}
    allowed = {count: rule.allows(pool, count) for count in {len(question.needles) for question in questions}}
    kept = []
    for number, question in enumerate(questions):
        meaning, count = question.meaning, len(question.needles)
        if meaning is None or (meaning.kind == "single" and count > 1):
            raise HaystackError(
                f"Question {number + 1}, {question.text!r}, follows no template of the benchmark for its needles, so "
                f"it cannot be staged. Word it like {TEMPLATES['single' if count == 1 else 'all']!r}."
            )
        anchor, target = columns.get(meaning.anchor.lower()), columns.get(meaning.target.lower())
        if anchor is not None and target is not None and allowed[count][anchor, target]:
            kept.append((number, meaning.kind, anchor, target, count))
    if not kept:
        raise HaystackError(
            f"None of the {len(questions):,} questions can be staged on these {len(photos.paths):,} photos, which must "
            "show its anchor both with its target and without. Use more photos, labelled with the questions' classes."
        )
    _check(size, max(count for *_, count in kept), len(kept), seed)
    pool.check_room(size, ((anchor, count) for _, _, anchor, _, count in kept))
    staged = []
    for number, kind, anchor, target, count in kept:
        random, question = np.random.RandomState([seed, number]), questions[number]
        chosen = pool.needles(random, anchor, target, count, rule.with_target(random, kind, count, question.answer))
        others = pool.paths[rule.distractors(random, pool, anchor, target)[: size - count]]
        staged.append(replace(question, needles=chosen, distractors=others.tolist()))
    return staged


def _check(size: int, needles: int, questions: int, seed: int) -> None:
    if size < needles:
        raise HaystackError(f"N = {size} has no room for {needles} needles. Ask for N = {needles} or more.")
    if size * questions > MAX_IMAGES:
        raise HaystackError(
            f"A set holds at most {MAX_IMAGES:,} images in all. Ask for fewer questions at N = {size:,}."
        )
    if not 0 <= seed < 2**32:
        raise HaystackError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
