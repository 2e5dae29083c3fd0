"""The 24 tasks, in the paper's order: each one's id, wording and answer.

Wording 1 is the published set's. Wording 2 is the authors' later correction of three tasks whose words contradicted
their labels. Wording 3 is ours, and mends four more that a careful reader could take another way.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import Formatter
from typing import Any, TypeVar

from mmred_env.rules import CROWD, at, extreme, first_occupant, first_seen, last_seen, occupant
from mmred_env.world import NOBODY, OTHER_PEOPLE, PEOPLE, ROOMS, States

Answer = str | int
WORDINGS = (1, 2, 3)
NAMES = {"room": ROOMS, "person": (*PEOPLE, NOBODY)}  # by the type of answer; the third type is "number"
_Rule = TypeVar("_Rule", bound=Callable[..., Answer])


@dataclass(frozen=True)
class Task:
    id: str  # the paper's, such as FX-CF-R: group, name, type of answer
    qtype: str  # the name in the data
    templates: tuple[str, ...]  # one for each of WORDINGS
    rule: Callable[..., Answer]  # (states, **params) -> answer
    numbers: range | None  # the possible counts, where they do not grow with the length

    @property
    def group(self) -> str:
        """FA (first appearance), FI (final), FX (a given step) or DC (dense context)."""
        return self.id[:2]

    @property
    def dense(self) -> bool:
        return self.group == "DC"

    @property
    def atype(self) -> str:
        return {"R": "room", "C": "person", "I": "number"}[self.id[-1]]

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(name for _, name, _, _ in Formatter().parse(self.templates[0]) if name)

    def answers(self, length: int) -> Sequence[Answer]:
        """Every answer that the task can have, though not all can occur at every length."""
        if self.atype == "number":
            return self.numbers or range(length + 1)
        return PEOPLE if self.dense and self.atype == "person" else NAMES[self.atype]

    def word(self, params: dict[str, Any], wording: int) -> str:
        fields = {name: _Direction(value) if name == "most" else value for name, value in params.items()}
        return self.templates[wording - 1].format(**fields)


class _Direction(int):
    """Fills ``{most:more|fewer}`` with the first word if true, else the second."""

    def __format__(self, words: str) -> str:
        return words.split("|")[not self]


TASKS: dict[str, Task] = {}


def _task(id: str, v1: str, *, v2: str = "", v3: str = "", numbers: range | None = None) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        TASKS[rule.__name__] = Task(id, rule.__name__, (v1, v2 or v1, v3 or v2 or v1), rule, numbers)
        return rule

    return register


@_task("FA-FA-R", "In which room did {person} first appear?")
def first_app(states: States, person: str) -> str:
    return states[0].room_of(person)


@_task("FI-FA-R", "In which room was {person} at the final step?")
def final_app(states: States, person: str) -> str:
    return states[-1].room_of(person)


@_task("FA-CCFA-R", "In which room was {person} when {other_person} first appeared in the {room}?")
def char_on_char_first_app(states: States, person: str, other_person: str, room: str) -> str:
    return first_seen(states, other_person, room).room_of(person)


@_task(
    "FI-CCFA-R",
    "In which room was {person} when {other_person} made their final appearance in the {room}?",
    v3="In which room was {person} at the last step when {other_person} was in the {room}?",
)
def char_on_char_final_app(states: States, person: str, other_person: str, room: str) -> str:
    return last_seen(states, other_person, room).room_of(person)


@_task("FX-CF-R", "In which room was {person} at step {step}?")
def char_at_frame(states: States, person: str, step: int) -> str:
    return at(states, step).room_of(person)


@_task("FA-FR-C", "Who was the first to appear in the {room}?")
def first_at_room(states: States, room: str) -> str:
    return first_occupant(states, room)


@_task("FI-LR-C", "Who was the last to appear in the {room}?", v2="Who was the last person seen in the {room}?")
def last_at_room(states: States, room: str) -> str:
    return first_occupant(reversed(states), room)


@_task("FA-RCFA-C", "Who was in the {room} when {person} first appeared in the {other_room}?")
def room_on_char_first_app(states: States, room: str, person: str, other_room: str) -> str:
    return occupant(first_seen(states, person, other_room), room)


@_task(
    "FI-RCFA-C",
    "Who was in the {room} when {person} made their final appearance in the {other_room}?",
    v3="Who was in the {room} at the last step when {person} was in the {other_room}?",
)
def room_on_char_final_app(states: States, room: str, person: str, other_room: str) -> str:
    return occupant(last_seen(states, person, other_room), room)


@_task("FX-RF-C", "Who was in the {room} at step {step}?")
def room_at_frame(states: States, room: str, step: int) -> str:
    return occupant(at(states, step), room)


@_task("FX-CCF-C", "Who was in the same room as {person} at step {step}?")
def char_on_char_at_frame(states: States, person: str, step: int) -> str:
    state = at(states, step)
    return occupant(state, state.room_of(person), besides=person)


@_task(
    "FA-NRFA-I",
    "How many characters were in the {room} when {person} first appeared in the {other_room}?",
    numbers=range(5),
)
def n_room_on_char_first_app(states: States, room: str, person: str, other_room: str) -> int:
    return first_seen(states, person, other_room).count(room)


@_task(
    "FI-NRFA-I",
    "How many characters were in the {room} when {person} made their final appearance in the {other_room}?",
    v3="How many characters were in the {room} at the last step when {person} was in the {other_room}?",
    numbers=range(5),
)
def n_room_on_char_final_app(states: States, room: str, person: str, other_room: str) -> int:
    return last_seen(states, person, other_room).count(room)


@_task("FX-NCF-I", "How many other characters were in the same room as {person} at step {step}?", numbers=range(5))
def n_char_at_frame(states: States, person: str, step: int) -> int:
    state = at(states, step)
    return state.count(state.room_of(person)) - 1


@_task("FX-NE-I", "How many rooms were empty at step {step}?", numbers=range(1, 6))
def n_empty(states: States, step: int) -> int:
    return len(ROOMS) - len(set(at(states, step)))


@_task("DC-RE-R", "Which room was empty for {most:more|fewer} steps than the other rooms?")
def room_empty(states: States, most: bool) -> str:
    return extreme({room: sum(room not in state for state in states) for room in ROOMS}, most)


@_task(
    "DC-WS-R",
    "In which room did {person} spend the {most:most|least amount of} time?",
    v3="In which room, visited or not, did {person} spend the {most:most|least amount of} time?",
)
def where_spend(states: States, person: str, most: bool) -> str:
    return extreme({room: steps_in_room(states, person, room) for room in ROOMS}, most)


@_task("DC-CR-R", "Which room was crowded (3 or more people in one room) for the most steps?")
def crowded_room(states: States) -> str:
    return extreme({room: sum(state.count(room) >= CROWD for state in states) for room in ROOMS}, most=True)


@_task(
    "DC-WHS-C",
    "Who spent the {most:most|least amount of} time alone in the {room}?",  # the label ignores "alone"
    v2="Who spent the {most:most|least amount of} time in the {room}?",
)
def who_spend(states: States, most: bool, room: str) -> str:
    return extreme({person: steps_in_room(states, person, room) for person in PEOPLE}, most)


@_task("DC-SA-C", "Who spent the {most:most|least amount of} time alone in the rooms?")
def spend_alone(states: States, most: bool) -> str:
    return extreme({person: sum(s.count(s.room_of(person)) == 1 for s in states) for person in PEOPLE}, most)


@_task("DC-ST-C", "With whom did {person} spend the {most:most|least amount of} time together in the same room?")
def spend_together(states: States, person: str, most: bool) -> str:
    shared = {other: sum(s.room_of(other) == s.room_of(person) for s in states) for other in OTHER_PEOPLE[person]}
    return extreme(shared, most)


@_task("DC-SR-I", "How many steps did {person} spend in the {room}?")
def steps_in_room(states: States, person: str, room: str) -> int:
    return sum(state.room_of(person) == room for state in states)


@_task("DC-RV-I", "How many different rooms did {person} visit?", numbers=range(1, 7))
def rooms_visited(states: States, person: str) -> int:
    return len({state.room_of(person) for state in states})


@_task(
    "DC-CC-I",
    "How many times did a crowd (3 or more people in one room) appear?",  # the label counts steps
    v2="For how many steps was there a crowd (3 or more people in one room)?",
)
def crowd_count(states: States) -> int:
    return sum(max(map(state.count, state)) >= CROWD for state in states)
