"""The plans of the questions in ``wordings/composed.txt``, put together from the flags of a wording's parts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar
from zlib import crc32

from mirage.plans import language as lang
from mirage.plans.language import Condition, Plan, Position, Previous, Some, Variable
from mirage.training.planner.mmred_plans import IN_ROOM, PERSON, ROOM

# Plans are built from stand-ins, one for each role in a wording. The words in that role fill the slot.
P, Q = PERSON.values[:2]
R, S = ROOM.values[:2]
X, Y, K = 7, 9, 3
Flags = set[str]
_Part = TypeVar("_Part")
_Who = str | Variable
_HELD_OUT = 8  # one combination in so many


def inside(person: _Who, room: _Who) -> Condition:
    return lang.Shows(person, IN_ROOM.link, room)


def _heads(room: _Who, sign: str, number: int) -> Condition:
    return lang.Compare(lang.HowMany(PERSON, inside(PERSON, room)), sign, number)


def _alone(person: _Who) -> Condition:
    return Some(ROOM, inside(person, ROOM) & _heads(ROOM, "==", 1))


def _together(one: _Who, other: _Who) -> Condition:
    return Some(ROOM, inside(one, ROOM) & inside(other, ROOM))


def _occupied(room: _Who) -> Condition:
    return Some(PERSON, inside(PERSON, room))


def _enters(person: _Who, room: _Who) -> Condition:
    return inside(person, room) & Previous(~inside(person, room))


def _leaves(person: _Who, room: _Who) -> Condition:
    return ~inside(person, room) & Previous(inside(person, room))


def _moves(person: _Who) -> Condition:
    return Some(ROOM, _enters(person, ROOM))


_WINDOWS = {
    **dict.fromkeys(("head", "until"), Position("<=", X)),
    "tail": Position(">=", -X),
    "between": Position(">=", X) & Position("<=", Y),
    "later": Position(">", X),
    "earlier": Position("<", X),
    "onward": Position(">=", X),
}
_STATES = {
    "in": inside(P, R),
    "out": ~inside(P, R),
    "alone": _alone(P),
    "accompanied": ~_alone(P),
    "alone_in": inside(P, R) & _heads(R, "==", 1),
    "with": _together(P, Q),
    "apart": ~_together(P, Q),
    "either_room": inside(P, R) | inside(P, S),
    "empty": ~_occupied(R),
    "occupied": _occupied(R),
    "while": inside(P, R) & inside(Q, S),
    "both": inside(P, R) & inside(Q, R),
    "crowd": _heads(R, ">=", K),
    "exactly": _heads(R, "==", K),
    "moves": _moves(P),
    "stays": Some(ROOM, inside(P, ROOM) & Previous(inside(P, ROOM))),
    "enters": _enters(P, R),
    "leaves": _leaves(P, R),
    "goes": inside(P, S) & Previous(inside(P, R)),
    "visits": inside(P, R) & ~Previous(inside(P, R)),
}
_TIMES = {
    "q_in": inside(Q, S),
    "q_enters": _enters(Q, S),
    "q_alone": _alone(Q),
    "q_empty": ~_occupied(S),
    "q_moves": _moves(Q),
    "q_leaves": _leaves(Q, S),
}
_VALUES: dict[str, lang.Value] = {
    "whereabouts": lang.Which(ROOM, inside(P, ROOM)),
    "occupant": lang.Which(PERSON, inside(PERSON, R)),
    "companion": lang.Which(PERSON, _together(P, PERSON), but=P),
    "loner": lang.Which(PERSON, _alone(PERSON)),
    "mover": lang.Which(PERSON, _moves(PERSON)),
    "which_empty": lang.Which(ROOM, ~_occupied(ROOM)),
    "head_count": lang.HowMany(PERSON, inside(PERSON, R)),
    "company": lang.HowMany(PERSON, _together(P, PERSON), but=P),
    "strangers": lang.HowMany(PERSON, ~_together(P, PERSON), but=P),
    "outsiders": lang.HowMany(PERSON, ~inside(PERSON, R)),
    "loners": lang.HowMany(PERSON, _alone(PERSON)),
    "empty_rooms": lang.HowMany(ROOM, ~_occupied(ROOM)),
    "used_rooms": lang.HowMany(ROOM, _occupied(ROOM)),
    "crowded_rooms": lang.HowMany(ROOM, _heads(ROOM, ">=", K)),
}
_RANGES = {
    "v_in": (PERSON, inside(PERSON, R), None),
    "v_out": (PERSON, ~inside(PERSON, R), None),
    "v_alone": (PERSON, _alone(PERSON), None),
    "v_accompanied": (PERSON, ~_alone(PERSON), None),
    "v_with": (PERSON, _together(P, PERSON), P),
    "v_moves": (PERSON, _moves(PERSON), None),
    "r_in": (ROOM, inside(P, ROOM), None),
    "r_empty": (ROOM, ~_occupied(ROOM), None),
    "r_occupied": (ROOM, _occupied(ROOM), None),
    "r_enters": (ROOM, _enters(P, ROOM), None),
}
_STEPS: dict[str, Any] = {"most": lang.Most, "least": lang.Least, "distinct": lang.Distinct}
_STEPS |= {"which_never": lang.Never, "count_never": lang.CountNever}


def count(flags: Flags) -> Plan:
    return lang.Count(_within(flags, _chosen(_STATES, flags)))


def whether(flags: Flags) -> Plan:
    state, window = _chosen(_STATES, flags), next((_WINDOWS[flag] for flag in flags & _WINDOWS.keys()), None)
    return lang.Any(state, window) if "ever" in flags else lang.All(state if "always" in flags else ~state, window)


def moment(flags: Flags) -> Plan:
    value, beside = _chosen(_VALUES, flags), lang.Next if "before" in flags else Previous if "after" in flags else None
    if flags & {"at", "start", "finish"}:
        if beside is None:
            return lang.At(X if "at" in flags else 1 if "start" in flags else -1, value)
        return lang.First(beside(Position("==", X) if "at" in flags else Position(">=", -1)), value)
    when = _chosen(_TIMES, flags)
    return (lang.First if "first" in flags else lang.Last)(beside(when) if beside else when, value)


def ranging(flags: Flags) -> Plan:
    over, condition, but = _chosen(_RANGES, flags)
    return _chosen(_STEPS, flags)(over, _within(flags, condition), but)


def is_held_out(name: str, flags: Flags) -> bool:
    """Whole combinations of a frame, a state and a time are kept out of training, to measure how well it composes."""
    timed = flags & {*_WINDOWS, *_TIMES, "before", "after"}
    return bool(timed) and crc32(" ".join([name, *sorted(flags - {"over", "most", "least"})]).encode()) % _HELD_OUT == 0


def _within(flags: Flags, condition: Condition) -> Condition:
    return _chosen(_WINDOWS, flags) & condition if flags & _WINDOWS.keys() else condition


def _chosen(parts: Mapping[str, _Part], flags: Flags) -> _Part:
    (flag,) = flags & parts.keys()
    return parts[flag]
