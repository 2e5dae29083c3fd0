"""MMReD's samples as the runner's questions."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import mmred_env
from mirage.errors import InputError
from mirage.evaluation.runner import Sample
from mirage.evaluation.sampling import stratified
from mirage.evaluation.solver import Query
from mirage.evaluation.statistics import grouped
from mmred_env.tasks import NAMES

_FITTED_ON = 20  # questions


@dataclass(frozen=True, kw_only=True)
class Asking:
    """How questions are put. A run resumes only under the same."""

    pictures: bool
    bare: bool
    """The question without instructions, as MIRAGE takes it."""
    reasoning: bool
    constrained: bool
    shots: int
    noise: float
    max_new_tokens: int
    temperature: float

    def __post_init__(self) -> None:
        if not 0 <= self.noise <= 1:
            raise InputError(f"--noise is a probability, such as 0.05 for 5%, not {self.noise}.")
        if not 0 <= self.temperature <= 2:
            raise InputError(f"--temperature must be from 0 to 2, not {self.temperature}.")


def questions(
    samples: Sequence[mmred_env.Sample], asking: Asking, per_task: int | None, *, in_random_order: bool = True
) -> list[Sample]:
    """The published and generated sets are ``in_random_order``. A user's file may have been sorted."""
    chosen = []
    for cell in grouped(samples, lambda sample: (sample.seq_len, sample.qtype)).values():
        constants = _constant_guesses(cell)
        numbered = list(enumerate(cell))
        if not in_random_order:
            numbered = stratified(numbered, lambda pair: pair[1].answer, seed=cell[0].qid)
        for number, sample in numbered[:per_task]:
            facts = {
                "qtype": sample.qtype,
                "question": sample.question,
                "step": sample.params.get("step"),
                "constant": constants[number % 2],
                "sequence": hashlib.sha256(str(sample.states).encode()).hexdigest()[:12],
            }
            query = partial(_query, sample, asking)
            chosen.append(Sample(id=sample.qid, size=sample.seq_len, truth=sample.answer, query=query, facts=facts))
    # Tasks are mixed, so that a run cut short is still a fair sample and shards take equally long.
    return sorted(chosen, key=lambda sample: (sample.size, sample.facts["sequence"]))


def _constant_guesses(cell: Sequence[mmred_env.Sample]) -> list[str | int]:
    """For the even questions of one task and length, and for the odd: the commonest answer among other questions."""
    others = [cell[1::2], cell[::2]]
    if len(cell) < _FITTED_ON:
        others = [mmred_env.generate([cell[0].seq_len], _FITTED_ON, tasks=[cell[0].qtype], split="train")] * 2
    return [Counter(sample.answer for sample in some).most_common(1)[0][0] for some in others]


def _query(sample: mmred_env.Sample, asking: Asking) -> Query:
    shown = mmred_env.add_noise(sample, asking.noise) if asking.noise else sample
    system, user = mmred_env.prompt(shown, reasoning=asking.reasoning, pictures=asking.pictures, shots=asking.shots)
    choices: Sequence[str | int] | None = NAMES.get(sample.atype) if asking.constrained else None
    if asking.constrained and not choices and not asking.bare:  # MIRAGE would spell out every number in its prompt
        choices = range(max(sample.seq_len, len(mmred_env.ROOMS)) + 1)  # the same for every task
    return Query(
        prompt=sample.question if asking.bare else user,
        images=shown.frames() if asking.pictures else (),
        question=sample.question,
        system=None if asking.bare else system or None,
        choices=choices,
        json_key="answer" if choices else None,
        max_new_tokens=asking.max_new_tokens,
        temperature=asking.temperature,
    )
