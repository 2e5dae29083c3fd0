"""The few notions from which every answer is built. Each raises where a question would have no single answer."""

from collections.abc import Iterable, Mapping

from mmred_env.errors import InvalidQuestionError
from mmred_env.world import NOBODY, State, States

CROWD = 3


def at(states: States, step: int) -> State:
    if not 1 <= step <= len(states):
        raise InvalidQuestionError(f"There is no step {step}: the steps are 1 to {len(states)}.")
    return states[step - 1]


def first_seen(states: Iterable[State], person: str, room: str) -> State:
    """Presence counts, not arrival, so step 1 can be a first appearance."""
    for state in states:
        if state.room_of(person) == room:
            return state
    raise InvalidQuestionError(f"{person} is never in the {room}.")


def last_seen(states: States, person: str, room: str) -> State:
    return first_seen(reversed(states), person, room)


def occupant(state: State, room: str, besides: str | None = None) -> str:
    people = [person for person in state.occupants(room) if person != besides]
    if len(people) > 1:
        raise InvalidQuestionError(f"The answer is not one person: {' and '.join(people)} are in the {room} together.")
    return people[0] if people else NOBODY


def first_occupant(states: Iterable[State], room: str) -> str:
    return next((occupant(state, room) for state in states if room in state), NOBODY)


def extreme(steps: Mapping[str, int], most: bool) -> str:
    """The one name with the most or fewest steps. Counts of zero compete."""
    best = max(steps.values()) if most else min(steps.values())
    winners = [name for name, count in steps.items() if count == best]
    if len(winners) > 1:
        raise InvalidQuestionError(f"The answer is a tie between {' and '.join(winners)}, with {best} steps each.")
    return winners[0]
