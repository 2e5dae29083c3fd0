"""The paper's test set, regenerated from its seed. The order of the random draws is the authors', quirks included."""

from collections.abc import Iterable
from functools import cache
from random import Random
from typing import Any

from mmred_env.errors import InvalidQuestionError, MMReDError
from mmred_env.questions import select_tasks
from mmred_env.sample import Sample
from mmred_env.tasks import TASKS, Answer, Task
from mmred_env.world import OTHER_PEOPLE, OTHER_ROOMS, PEOPLE, ROOMS, States, walk

LENGTHS = (1, 2, 4, 8, 16, 32, 64, 128)
PER_TASK = 50
_SEED = 0xBADFACE
_ONLY_MOST_UP_TO = {"where_spend": 4, "spend_alone": 2}  # at these lengths, "least" is nearly always a tie


def published_test_set(lengths: Iterable[int] = LENGTHS, tasks: Iterable[str] | None = None) -> list[Sample]:
    """The paper's 9,600 questions, or those of some lengths and tasks."""
    lengths, qtypes = sorted(set(lengths)), {task.qtype for task in select_tasks(tasks)}
    if unknown := [length for length in lengths if length not in LENGTHS]:
        raise MMReDError(f"The published set has the lengths {LENGTHS}, not {unknown[0]}. Generate a set for others.")
    return [sample for length in lengths for sample in _of_length(length)[0] if sample.qtype in qtypes]


@cache
def _of_length(length: int) -> tuple[list[Sample], tuple[Any, ...]]:
    """The samples of one length, and the state of the random stream, which runs on into the next length."""
    rng, place = Random(_SEED), LENGTHS.index(length)
    if place:
        rng.setstate(_of_length(LENGTHS[place - 1])[1])
    samples: dict[States, Sample] = {}
    for number, task in enumerate(TASKS.values(), 1):
        while len(samples) < number * PER_TASK:
            states, params, answer = _draw(rng, task, length)
            if states not in samples:
                qid = f"{place * len(TASKS) * PER_TASK + len(samples):07}"
                samples[states] = Sample(qid, task.qtype, task.word(params, 1), answer, states, wording=1)
    return list(samples.values()), rng.getstate()


def draw_params(rng: Random, task: Task, length: int) -> dict[str, Any]:
    drawn: dict[str, Any] = {}
    if set(task.parameters) - {"most"}:
        drawn["person"] = rng.choice(PEOPLE)
        drawn["other_person"] = rng.choice(OTHER_PEOPLE[drawn["person"]])
        drawn["room"] = rng.choice(ROOMS)
        drawn["other_room"] = rng.choice(OTHER_ROOMS[drawn["room"]])
        drawn["step"] = rng.randrange(length) + 1
    if task.dense:
        drawn["most"] = length <= _ONLY_MOST_UP_TO.get(task.qtype, 0) or rng.random() >= 0.5
        rng.randint(0, 0)  # the authors draw a window's start here, which uses up random bits
    return {name: drawn[name] for name in task.parameters}


def _draw(rng: Random, task: Task, length: int) -> tuple[States, dict[str, Any], Answer]:
    states = walk(rng, length)
    params = draw_params(rng, task, length)
    while True:
        try:
            if not _dropped_by_accident(task, states, params):
                return states, params, task.rule(states, **params)
        except InvalidQuestionError:
            pass
        states = walk(rng, length)


def _dropped_by_accident(task: Task, states: States, params: dict[str, Any]) -> bool:
    """The authors' generator rejects these valid cases, which at length 1 leaves only "Nobody"."""
    edge = {"first_at_room": 0, "last_at_room": -1}.get(task.qtype)
    if edge is None:
        return False
    return params["room"] in states[edge] and all(state.count(params["room"]) < 2 for state in states)
