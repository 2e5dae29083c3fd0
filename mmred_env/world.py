"""The house: six rooms, five people, and one move a step."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from random import Random
from typing import Any

from mmred_env.errors import MMReDError

ROOMS = ("Kitchen", "Bathroom", "Garden", "Office", "Bedroom", "Hallway")
PEOPLE = ("Sandra", "Mary", "John", "Daniel", "Michael")
NOBODY = "Nobody"

# Alphabetical, as the published test set's random stream requires.
OTHER_ROOMS = {room: tuple(sorted(set(ROOMS) - {room})) for room in ROOMS}
OTHER_PEOPLE = {person: tuple(sorted(set(PEOPLE) - {person})) for person in PEOPLE}

_PLACE = {person: place for place, person in enumerate(PEOPLE)}


class State(tuple[str, ...]):
    """Where everyone is at one step: a room for each of ``PEOPLE``, in that order."""

    __slots__ = ()

    def room_of(self, person: str) -> str:
        return self[_PLACE[person]]

    def occupants(self, room: str) -> list[str]:
        return [person for person, where in zip(PEOPLE, self, strict=True) if where == room]

    def rooms(self) -> dict[str, list[str]]:
        return {room: self.occupants(room) for room in ROOMS}

    def moved(self, person: str, room: str) -> "State":
        place = _PLACE[person]
        return _shared((*self[:place], room, *self[place + 1 :]))


States = tuple[State, ...]


@cache
def _shared(rooms: tuple[str, ...]) -> State:
    """There are only 7,776 states, so sequences share them and cost a pointer a step."""
    return State(rooms)


def walk(rng: Random, length: int, pace: Sequence[float] | None = None) -> States:
    """Start anywhere, then move one person to another room at each step. ``pace`` weights who moves."""
    choice = rng.choice
    rooms = [choice(ROOMS) for _ in PEOPLE]
    places = range(len(PEOPLE))
    states = [_shared(tuple(rooms))]
    for _ in range(length - 1):
        mover = choice(places) if pace is None else rng.choices(places, pace)[0]
        rooms[mover] = choice(OTHER_ROOMS[rooms[mover]])
        states.append(_shared(tuple(rooms)))
    return tuple(states)


def as_state(step: Any) -> State:
    """Accept a ``State``, five rooms, ``{room: [people]}``, ``{person: room}`` or the authors' ``{"rooms": ...}``."""
    if isinstance(step, Mapping):
        step = _rooms_by_person(step.get("rooms", step))
    if not isinstance(step, list | tuple) or len(step) != len(PEOPLE) or not all(room in ROOMS for room in step):
        raise MMReDError(f"A state puts each of {', '.join(PEOPLE)} in one of {', '.join(ROOMS)}; got {step!r:.200}.")
    return _shared(tuple(step))


def _rooms_by_person(step: Any) -> list[Any]:
    if isinstance(step, Mapping) and set(step) == set(PEOPLE):
        return [step[person] for person in PEOPLE]
    if not isinstance(step, Mapping) or not all(isinstance(names, list | tuple | None) for names in step.values()):
        raise MMReDError(f"A state lists the people in each room, like {{'Kitchen': ['Mary']}}; got {step!r:.200}.")
    pairs = [(str(person), room) for room, names in step.items() for person in names or ()]
    if sorted(person for person, _ in pairs) != sorted(PEOPLE):
        raise MMReDError(f"A state must show each of {', '.join(PEOPLE)} exactly once; got {step!r:.200}.")
    where = dict(pairs)
    return [where[person] for person in PEOPLE]


def as_states(steps: Iterable[Any]) -> States:
    states = []
    for number, step in enumerate(steps, 1):
        if isinstance(step, Mapping) and step.get("step_id", number) != number:
            raise MMReDError(f"Steps must be numbered 1, 2, 3... in order, but step {number} says {step['step_id']!r}.")
        states.append(as_state(step))
    if not states:
        raise MMReDError("A sequence needs at least one step.")
    return tuple(states)


def step_record(state: State, step: int) -> dict[str, Any]:
    """A step as the authors store it. Its ``str`` is the step's line of text."""
    return {"step_id": step, "rooms": state.rooms()}
