"""What each top rule of the wordings means: its kind, and its plan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mirage.plans import All, Any, At, Best, Count, Date, Distinct, First, HowMany, Last, List, Plan, Read, Shows, Which
from mirage.plans.language import Condition
from mirage.query.config import Kind
from mirage.query.grammar import Token
from mirage.training.planner import composed
from mirage.training.planner.composed import Flags, K, P, Q, R, S, X, Y, inside
from mirage.training.planner.mmred_plans import PERSON, gold_plan

ROLES: dict[object, str] = {P: "P", Q: "Q", R: "R", S: "S", X: "X", Y: "Y", K: "K"} | {role: role for role in "FGNABC"}
_THERE, _INSIDE = inside(P, R), inside(PERSON, R)


@dataclass(frozen=True)
class Form:
    weight: float
    kind: Kind
    plan: Callable[[Flags], Plan | None] | None = None
    """None where the best matches settle the question. It returns None where nothing does."""
    granted: bool = True
    in_house: bool = False


def _where(flags: Flags) -> Condition | None:
    first, second = Shows("F"), Shows("G")
    ways = {"everywhere": None, "and": first & second, "or": first | second, "but": first & ~Shows("N"), "not": ~first}
    ways |= {"nor": ~(first | second)}
    return next((condition for flag, condition in ways.items() if flag in flags), first)


def _wanted(flags: Flags) -> Condition:
    where = _where(flags)
    assert where is not None
    return where


def _target(flags: Flags) -> Condition:
    first, second, third = Shows("A"), Shows("B"), Shows("C")
    ways = {
        "both": first & second,
        "either": first | second,
        "only": first & ~second,
        "absent": ~first,
        "neither": ~(first | second),
        "all_three": first & (second & third),
        "one_of_three": first | (second | third),
        "only_of_three": first & ~(second | third),
    }
    return next((condition for flag, condition in ways.items() if flag in flags), first)


def _end(flags: Flags) -> type[First | Last]:
    return First if "first" in flags else Last


def _task(qtype: str, flags: Flags) -> Plan:
    # In the wordings, the clause that gives the time is always about Q and S.
    person = Q if "room_on_char" in qtype else P
    room = S if qtype.startswith("char_on_char_f") else R
    most = "least" not in flags
    return gold_plan(qtype, person=person, other_person=Q, room=room, other_room=S, step=X, most=most, crowd=K)


def adjusted(token: Token, flags: Flags) -> Token:
    """A crowd of "more than 2" differs from one of "2 or more" in a single token."""
    return Token(">") if token.kind == ">=" and "over" in flags else token


_NAMING_TASKS = """first_app final_app char_on_char_first_app char_on_char_final_app char_at_frame first_at_room
    last_at_room room_on_char_first_app room_on_char_final_app room_at_frame char_on_char_at_frame room_empty
    where_spend crowded_room who_spend spend_alone spend_together"""
_COUNTING_TASKS = """n_room_on_char_first_app n_room_on_char_final_app n_char_at_frame n_empty steps_in_room
    rooms_visited crowd_count"""
_house = partial(Form, in_house=True)

FORMS = {
    "presence": Form(16, Kind.YES_NO),
    "sighting": Form(6, Kind.YES_NO, lambda flags: Best(_where(flags), _target(flags))),
    "yes_no": Form(4, Kind.YES_NO),
    "open": Form(7, Kind.OPEN),
    "open_without": Form(1, Kind.OPEN),
    "count": Form(1.5, Kind.COUNT, granted=False),
    "count_in_scene": Form(2.5, Kind.COUNT),
    "exists": Form(9, Kind.EXISTS, granted=False),
    "count_images": Form(3, Kind.COUNT_IMAGES, lambda flags: Count(_where(flags)), granted=False),
    "which_images": Form(2, Kind.WHICH_IMAGES, lambda flags: List(_where(flags))),
    "all_of": Form(5, Kind.YES_NO, lambda flags: All(_target(flags), _where(flags))),
    "any_of": Form(5, Kind.YES_NO, lambda flags: Any(_target(flags), _where(flags))),
    "none_of": Form(0.7, Kind.YES_NO, lambda flags: All(~Shows("A"), _where(flags))),
    "one_lacks": Form(0.7, Kind.YES_NO, lambda flags: Any(~Shows("A"), _where(flags))),
    "everywhere": Form(1.5, Kind.EXISTS, lambda flags: All(_wanted(flags)), granted=False),
    "nowhere": Form(2, Kind.EXISTS, lambda flags: All(_wanted(flags)), granted=False),
    "together": Form(2, Kind.EXISTS, lambda flags: Any(_wanted(flags)), granted=False),
    "dated": Form(1.5, Kind.OPEN, lambda flags: _end(flags)(_where(flags), Date())),
    "which_end": Form(0.8, Kind.OPEN, lambda flags: _end(flags)(_where(flags))),
    "read_at_end": Form(1, Kind.OPEN, lambda flags: _end(flags)(_where(flags), Read("?"))),
    "shown_at_end": Form(0.5, Kind.YES_NO, lambda flags: _end(flags)(_where(flags), Shows("A"))),
    "read_at": Form(0.5, Kind.OPEN, lambda flags: At(X, Read("?"))),
    "shown_at": Form(0.3, Kind.YES_NO, lambda flags: At(X, Shows("F"))),
    "not_english": Form(0.3, Kind.FOREIGN),
    "unplanned": Form(0.8, Kind.OPEN, lambda flags: None),
    **{qtype: _house(1, Kind.OPEN, partial(_task, qtype)) for qtype in _NAMING_TASKS.split()},
    **{qtype: _house(1, Kind.COUNT, partial(_task, qtype)) for qtype in _COUNTING_TASKS.split()},
    "ever_in": _house(0.2, Kind.YES_NO, lambda flags: Any(_THERE)),
    "always_in": _house(0.2, Kind.YES_NO, lambda flags: All(_THERE)),
    "in_at_step": _house(0.2, Kind.YES_NO, lambda flags: At(X, _THERE)),
    "count_at_step": _house(0.3, Kind.COUNT, lambda flags: At(X, HowMany(PERSON, _INSIDE))),
    "occupant_at_end": _house(0.2, Kind.OPEN, lambda flags: At(-1, Which(PERSON, _INSIDE))),
    "step_of_visit": _house(0.2, Kind.OPEN, lambda flags: _end(flags)(_THERE)),
    "visitors": _house(0.2, Kind.COUNT, lambda flags: Distinct(PERSON, _INSIDE)),
    "timeless": _house(0.6, Kind.OPEN),
    "inexpressible": _house(1.5, Kind.OPEN, lambda flags: None),
    "composed_count": _house(12, Kind.COUNT, composed.count),
    "composed_whether": _house(7, Kind.YES_NO, composed.whether),
    "composed_moment": _house(14, Kind.OPEN, composed.moment),
    "composed_extreme": _house(6, Kind.OPEN, composed.ranging),
    "composed_range": _house(7, Kind.OPEN, composed.ranging),
}
