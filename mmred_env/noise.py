"""Perception noise: what a reader that sometimes misplaces a person would see."""

from dataclasses import replace
from random import Random

from mmred_env.errors import MMReDError
from mmred_env.sample import Sample
from mmred_env.world import OTHER_ROOMS, PEOPLE


def add_noise(sample: Sample, rate: float = 0.05, seed: int = 0) -> Sample:
    """Show one person in a wrong room in each step with probability ``rate``. The answer stays the clean one."""
    if not 0 <= rate <= 1:
        raise MMReDError(f"The noise rate is a probability, such as 0.05 for 5%, not {rate!r}.")
    rng = Random(f"{seed} {sample.qid} {sample.seq_len} {sample.question}")
    states = []
    for state in sample.states:
        # Drawn whether used or not, so that a higher rate keeps the errors of a lower one.
        person = rng.choice(PEOPLE)
        room = rng.choice(OTHER_ROOMS[state.room_of(person)])
        states.append(state.moved(person, room) if rng.random() < rate else state)
    return replace(sample, states=tuple(states))
