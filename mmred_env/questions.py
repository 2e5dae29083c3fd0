"""From a question's words to its task, its parameters and its exact answer."""

import re
from collections.abc import Iterable
from functools import cache
from string import Formatter
from typing import Any

from mmred_env.errors import InvalidQuestionError, MMReDError
from mmred_env.tasks import TASKS, Answer, Task
from mmred_env.world import PEOPLE, ROOMS, as_states

_VALUES = {
    **dict.fromkeys(("person", "other_person"), "|".join(PEOPLE)),
    **dict.fromkeys(("room", "other_room"), "|".join(ROOMS)),
    "step": "[0-9]{1,9}",
}
_WINDOW = "(?: between steps (?P<start>[0-9]{1,9}) and (?P<end>[0-9]{1,9}))?"


@cache
def _pattern(template: str, dense: bool) -> re.Pattern[str]:
    parts = []
    for literal, name, words, _ in Formatter().parse(template.removesuffix("?")):
        parts.append(re.escape(literal))
        if name:
            parts.append(f"(?P<{name}>{words or _VALUES[name]})")
    return re.compile("".join(parts) + (_WINDOW if dense else "") + r"\??")


def _value(name: str, text: str) -> Any:
    if name == "most":
        return text in ("most", "more")
    return int(text) if text.isdecimal() else text


def parse_question(question: str) -> tuple[Task, dict[str, Any]]:
    """The task and its parameters. A dense question with "between steps A and B" also has ``start`` and ``end``."""
    text = " ".join(str(question).split())
    for task in TASKS.values():
        for template in task.templates:
            if found := _pattern(template, task.dense).fullmatch(text):
                return task, {name: _value(name, value) for name, value in found.groupdict().items() if value}
    raise InvalidQuestionError(f"{text[:200]!r} is none of MMReD's questions; mmred_env.TASKS holds their wording.")


def solve(states: Iterable[Any], question: str) -> Answer:
    """The exact answer: a room, a person, ``"Nobody"`` or an int. Raises ``InvalidQuestionError`` if there is none."""
    task, params = parse_question(question)
    steps = as_states(states)
    start, end = params.pop("start", 1), params.pop("end", len(steps))
    if not 1 <= start <= end <= len(steps):
        raise InvalidQuestionError(f"Steps {start} to {end} are not a range within 1 to {len(steps)}.")
    return task.rule(steps[start - 1 : end], **params)


def select_tasks(names: Iterable[str] | None) -> list[Task]:
    """Tasks by qtype, the paper's id, or group (FA, FI, FX, DC, NIAH), in the paper's order. ``None`` is all."""
    if names is None:
        return list(TASKS.values())
    wanted = set()
    for name in [names] if isinstance(names, str) else names:
        found = {t.qtype for t in TASKS.values() if name in (t.qtype, t.id, t.group, "DC" if t.dense else "NIAH")}
        if not found:
            raise MMReDError(f"No task is called {name!r}. Use NIAH, FA, FI, FX, DC or one of {', '.join(TASKS)}.")
        wanted |= found
    if not wanted:
        raise MMReDError("Name at least one task.")
    return [task for task in TASKS.values() if task.qtype in wanted]
