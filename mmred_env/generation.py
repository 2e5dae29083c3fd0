"""New sets, without the published one's faults: answers are balanced, no sequence repeats, and splits never meet."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from mmred_env.errors import InvalidQuestionError, MMReDError, check_count
from mmred_env.published import LENGTHS, PER_TASK, draw_params, published_test_set
from mmred_env.questions import select_tasks
from mmred_env.sample import Sample
from mmred_env.tasks import WORDINGS, Answer, Task
from mmred_env.world import PEOPLE, States, walk

SPLITS = ("train", "test")
MAX_STEPS = 100_000_000  # in one set; about 1 GB of memory
# Draws in a row that may bring nothing before a task counts as exhausted. The rarest answers worth having, such as
# five people in one room, come once in 1,296 draws, and half of those belong to the other split.
_PATIENCE = 8_000


class _Draw(NamedTuple):
    states: States
    params: dict[str, Any]


def generate(
    lengths: Iterable[int] = LENGTHS,
    per_task: int = PER_TASK,
    *,
    tasks: Iterable[str] | None = None,
    split: str = "test",
    seed: int = 0,
    wording: int = WORDINGS[-1],
) -> list[Sample]:
    """``per_task`` questions for each task and length. The same arguments give the same set in any process.

    Whatever the seeds, a "train" set shares no sequence with a "test" set, nor with the published test set.
    """
    lengths, chosen = sorted(set(lengths)), select_tasks(tasks)
    _check(lengths, per_task, len(chosen), split, wording)
    samples: list[Sample] = []
    for length in lengths:
        used: set[States] = set()
        drawn = {}
        for task in sorted(chosen, key=lambda task: not task.dense):  # the choosiest first, as short sequences run out
            rng = Random(f"{seed} {split} {length} {task.qtype}")
            drawn[task] = _balanced(rng, task, length, per_task, split, used)
        for task in chosen:
            for answer, (states, params) in drawn[task]:
                question = task.word(params, wording)
                samples.append(Sample(f"{split}-{len(samples):07}", task.qtype, question, answer, states, wording))
    return samples


def check_split(split: str) -> None:
    if split not in SPLITS:
        raise MMReDError(f"split must be 'train' or 'test', not {split!r}.")


def _check(lengths: list[int], per_task: int, tasks: int, split: str, wording: int) -> None:
    for length in lengths:
        check_count("A length", length)
    check_count("per_task", per_task)
    check_split(split)
    if wording not in WORDINGS:
        raise MMReDError(f"wording must be one of {WORDINGS}, not {wording!r}.")
    if (steps := sum(lengths) * per_task * tasks) > MAX_STEPS:
        raise MMReDError(f"That is {steps:,} steps, and a set holds at most {MAX_STEPS:,}. Make several smaller ones.")


def _balanced(
    rng: Random, task: Task, length: int, count: int, split: str, used: set[States]
) -> list[tuple[Answer, _Draw]]:
    """Fill the quota, then keep trading a question with the commonest answer for one with a rarer answer."""
    kept: dict[Answer, list[_Draw]] = {answer: [] for answer in task.answers(length)}
    commonest: list[_Draw] = []
    total = fruitless = 0
    for draw in _draws(rng, task, length):
        if (fruitless := fruitless + 1) > _PATIENCE:
            break
        try:
            same = kept[task.rule(draw.states, **draw.params)]
        except InvalidQuestionError:
            continue
        if total == count and len(same) + 1 >= len(commonest):
            continue
        if draw.states in used or split_of(draw.states) != split:
            continue
        if total == count:
            used.remove(commonest.pop().states)
        same.append(draw)
        used.add(draw.states)
        total, fruitless = min(total + 1, count), 0
        commonest = max(rng.sample(list(kept.values()), len(kept)), key=len)  # ties at random
        if total == count and len(commonest) - min(map(len, kept.values())) <= 1:
            break
    if total < count:
        raise MMReDError(
            f"Sequences of length {length} ran out: the {split} split gave {task.qtype} {total} unused ones, "
            f"not {count}. Ask for fewer questions per task, fewer tasks, or longer sequences."
        )
    pairs = [(answer, draw) for answer, draws in kept.items() for draw in draws]
    rng.shuffle(pairs)
    return pairs


def _draws(rng: Random, task: Task, length: int) -> Iterator[_Draw]:
    # A long walk costs far more than a needle question about it, so several are tried on each.
    tries = 1 if task.dense else min(length, 32)
    while True:
        # At an even pace everyone soon visits every room, so this task's people differ in how often they move.
        pace = [(length * len(PEOPLE)) ** -rng.random() for _ in PEOPLE] if task.qtype == "rooms_visited" else None
        states = walk(rng, length, pace)
        for _ in range(tries):
            yield _Draw(states, draw_params(rng, task, length))


def split_of(states: States) -> str:
    """Every possible sequence belongs to one split, for good."""
    # Past 8 steps there are over 10**15 sequences, and meeting a published one is no practical risk.
    if len(states) in LENGTHS[:4] and states in _published(len(states)):
        return "test"
    digest = hashlib.sha256("".join(map("".join, states)).encode()).digest()
    # The paper's training set needs 4,800 of the 7,776 single states.
    return "test" if digest[0] < (32 if len(states) == 1 else 128) else "train"


@cache
def _published(length: int) -> frozenset[States]:
    return frozenset(sample.states for sample in published_test_set([length]))


def constant_guess(samples: Iterable[Sample]) -> dict[int, float]:
    """By length, the mean accuracy over tasks of always giving the task's commonest answer at that length."""
    answers: dict[int, dict[str, Counter[Answer]]] = defaultdict(lambda: defaultdict(Counter))
    for sample in samples:
        answers[sample.seq_len][sample.qtype][sample.answer] += 1
    return {
        length: fmean(max(counts.values()) / counts.total() for counts in tasks.values())
        for length, tasks in sorted(answers.items())
    }
