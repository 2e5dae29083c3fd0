"""A file of other ways to ask the benchmark's questions. Each line is like ``single: {target} near the {anchor}?``."""

import re
from pathlib import Path

from haystacks.errors import HaystackError
from haystacks.files import read_text
from haystacks.question import SLOT, TEMPLATES


def read_wordings(path: Path) -> dict[str, list[str]]:
    """The wordings of each kind of question."""
    wordings: dict[str, list[str]] = {kind: [] for kind in TEMPLATES}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        kind, _, wording = (part.strip() for part in line.partition(":"))
        if kind.lower() not in wordings:
            raise HaystackError(f"{path}, line {number}: begin it with single:, all: or any:, not {kind[:30]!r}.")
        if {slot[2] for slot in SLOT.finditer(wording)} != {"anchor", "target"} or re.search(
            "[{}]", SLOT.sub("", wording)
        ):
            raise HaystackError(
                f"{path}, line {number}: it needs {{anchor}} or {{an anchor}}, {{target}} or {{a target}}, "
                "and no other braces."
            )
        if wording not in wordings[kind.lower()]:
            wordings[kind.lower()].append(wording)
    if not any(wordings.values()):
        raise HaystackError(f"{path} holds no wordings. Add a line such as `single: {{target}} near the {{anchor}}?`.")
    return wordings
