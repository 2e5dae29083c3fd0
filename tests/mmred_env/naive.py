"""A second solver, written from the paper's definitions on plain tables. It shares no code with mmred_env."""

ROOMS = ["Kitchen", "Bathroom", "Garden", "Office", "Bedroom", "Hallway"]
PEOPLE = ["Sandra", "Mary", "John", "Daniel", "Michael"]


def only(names):
    return {0: "Nobody", 1: "".join(names)}.get(len(names))


def solve(sequence, qtype, person=None, other_person=None, room=None, other_room=None, step=None, most=True):
    """``sequence`` is a list of {room: [people]}. Returns None where there is no single answer."""

    def where(who, frame):
        return next(name for name in ROOMS if who in frame[name])

    def winner(candidates, holds):
        ranked = sorted(((len([f for f in sequence if holds(c, f)]), c) for c in candidates), reverse=most)
        return ranked[0][1] if ranked[0][0] != ranked[1][0] else None

    end = -1 if "final" in qtype or "last" in qtype else 0
    if "on_char_f" in qtype:
        who, place = (other_person, room) if qtype.startswith("char") else (person, other_room)
        frames = [frame for frame in sequence if who in frame[place]]
        if not frames:
            return None
        frame = frames[end]
    else:
        frame = sequence[step - 1 if step else end]
    match qtype:
        case "first_app" | "final_app" | "char_at_frame" | "char_on_char_first_app" | "char_on_char_final_app":
            return where(person, frame)
        case "first_at_room" | "last_at_room":
            return only(([f[room] for f in sequence if f[room]] or [[]])[end])
        case "room_on_char_first_app" | "room_on_char_final_app" | "room_at_frame":
            return only(frame[room])
        case "char_on_char_at_frame":
            return only([name for name in frame[where(person, frame)] if name != person])
        case "n_room_on_char_first_app" | "n_room_on_char_final_app":
            return len(frame[room])
        case "n_char_at_frame":
            return len(frame[where(person, frame)]) - 1
        case "n_empty":
            return list(frame.values()).count([])
        case "room_empty":
            return winner(ROOMS, lambda r, f: f[r] == [])
        case "where_spend":
            return winner(ROOMS, lambda r, f: person in f[r])
        case "crowded_room":
            return winner(ROOMS, lambda r, f: len(f[r]) > 2)
        case "who_spend":
            return winner(PEOPLE, lambda p, f: p in f[room])
        case "spend_alone":
            return winner(PEOPLE, lambda p, f: [p] in f.values())
        case "spend_together":
            return winner(set(PEOPLE) - {person}, lambda p, f: p in f[where(person, f)])
        case "steps_in_room":
            return len([f for f in sequence if person in f[room]])
        case "rooms_visited":
            return len([r for r in ROOMS if any(person in f[r] for f in sequence)])
        case "crowd_count":
            return len([f for f in sequence if any(len(names) > 2 for names in f.values())])
    raise KeyError(qtype)
