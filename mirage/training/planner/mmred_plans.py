"""The gold plan of each MMReD task. They supervise the planner; at test time it sees only the question's text."""

from __future__ import annotations

from mirage.errors import check_option
from mirage.plans import (
    At,
    Compare,
    Count,
    Distinct,
    First,
    HowMany,
    Last,
    Least,
    Most,
    Plan,
    Shows,
    Some,
    Variable,
    Which,
)
from mirage.plans.language import Condition
from mirage.plans.vocabulary import Relation, Vocabulary

PERSON = Variable("person", ("Sandra", "Mary", "John", "Daniel", "Michael"), none="Nobody")
ROOM = Variable("room", ("Kitchen", "Bathroom", "Garden", "Office", "Bedroom", "Hallway"))
IN_ROOM = Relation("person", "in the", "room", exclusive=True)
VOCABULARY = Vocabulary((PERSON, ROOM), (IN_ROOM,))


def gold_plan(
    qtype: str,
    *,
    person: str = "",
    other_person: str = "",
    room: str = "",
    other_room: str = "",
    step: int = 1,
    most: bool = True,
    crowd: int = 3,
) -> Plan:
    """``person`` and ``room`` are the first that the published wording names, and the others the second."""
    extreme = Most if most else Least
    whereabouts = Which(ROOM, _in(person, ROOM))
    occupant, head_count = Which(PERSON, _in(PERSON, room)), HowMany(PERSON, _in(PERSON, room))
    together = Some(ROOM, _in(person, ROOM) & _in(PERSON, ROOM))
    empty = ~Some(PERSON, _in(PERSON, ROOM))
    crowded = Compare(HowMany(PERSON, _in(PERSON, ROOM)), ">=", crowd)
    alone = Some(ROOM, _in(PERSON, ROOM) & Compare(HowMany(PERSON, _in(PERSON, ROOM)), "==", 1))
    plans: dict[str, Plan] = {
        "first_app": First(None, whereabouts),
        "final_app": At(-1, whereabouts),
        "char_on_char_first_app": First(_in(other_person, room), whereabouts),
        "char_on_char_final_app": Last(_in(other_person, room), whereabouts),
        "char_at_frame": At(step, whereabouts),
        "first_at_room": First(None, occupant),
        "last_at_room": Last(None, occupant),
        "room_on_char_first_app": First(_in(person, other_room), occupant),
        "room_on_char_final_app": Last(_in(person, other_room), occupant),
        "room_at_frame": At(step, occupant),
        "char_on_char_at_frame": At(step, Which(PERSON, together, but=person)),
        "n_room_on_char_first_app": First(_in(person, other_room), head_count),
        "n_room_on_char_final_app": Last(_in(person, other_room), head_count),
        "n_char_at_frame": At(step, HowMany(PERSON, together, but=person)),
        "n_empty": At(step, HowMany(ROOM, empty)),
        "room_empty": extreme(ROOM, empty),
        "where_spend": extreme(ROOM, _in(person, ROOM)),
        "crowded_room": extreme(ROOM, crowded),
        "who_spend": extreme(PERSON, _in(PERSON, room)),  # the labels ignore the first wording's "alone"
        "spend_alone": extreme(PERSON, alone),
        "spend_together": extreme(PERSON, together, but=person),
        "steps_in_room": Count(_in(person, room)),
        "rooms_visited": Distinct(ROOM, _in(person, ROOM)),
        "crowd_count": Count(Some(ROOM, crowded)),
    }
    check_option("qtype", qtype, tuple(plans))
    return plans[qtype]


def _in(person: str | Variable, room: str | Variable) -> Condition:
    return Shows(person, IN_ROOM.link, room)
