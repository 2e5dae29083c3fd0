"""Questions that suit a picture and that its labels cannot answer, for a teacher to."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Collection, Sequence

from mirage.training.data.names import plural
from mirage.training.data.questions import hinted, mentioned
from mirage.training.data.views import Photo, Turn, View

# Each with an answer of the right kind, which chooses its hint.
_TEMPLATES = (
    *[("What color is the {thing}?", "")] * 3,
    ("What colour is the {thing}?", ""),
    *[("How many {things} are there?", "1"), ("How many {things} are in the picture?", "1")],
    *[("Is the {thing} {colour}?", "Yes"), ("Is there more than one {thing}?", "Yes")],
    *[("What is the {thing} doing?", ""), ("Where is the {thing}?", ""), ("What is on the {thing}?", "")],
    *[("What is the {thing} made of?", ""), ("What kind of {thing} is this?", "")],
    ("What is next to the {thing}?", ""),
)
_COLOURS = ("red", "orange", "yellow", "green", "blue", "brown", "black", "white", "gray")
_TEMPLATE_SHARE = 0.3
_CANDIDATES = 6  # photos, of which the most alike lends a question


class Unanswered:
    """Most are people's, borrowed from photos of the same things, so that their words alone do not give the answer."""

    def __init__(self, photos: Sequence[Photo], count: int, nouns: Collection[str] = ()) -> None:
        self._count, self._nouns = count, nouns
        self._lenders: dict[str, list[tuple[set[str], tuple[Turn, ...]]]] = defaultdict(list)
        for photo in photos:
            classes = {name for name, _ in photo.boxes} if photo.asked else set()
            for name in classes:
                self._lenders[name].append((classes, photo.asked))

    def about(self, view: View, draw: random.Random) -> tuple[str, ...]:
        if not self._count:
            return ()
        shown = sorted(view.shown)
        things = shown + [word for word in mentioned(view.photo, self._nouns) if " " not in word]
        lent = [name for name in shown if name in self._lenders]
        turns = []
        for _ in range(self._count if things else 0):
            if lent and draw.random() > _TEMPLATE_SHARE:
                turns.append(self._borrowed(lent, view.shown, draw))
            else:
                (template, answer), thing = draw.choice(_TEMPLATES), draw.choice(things)
                turns.append((template.format(thing=thing, things=plural(thing), colour=draw.choice(_COLOURS)), answer))
        return tuple(hinted(question, answer, draw)[0] for question, answer in dict(turns).items())

    def _borrowed(self, lent: list[str], shown: set[str], draw: random.Random) -> Turn:
        [name] = draw.choices(lent, [len(self._lenders[name]) ** -0.5 for name in lent])  # rare classes tell more
        candidates = draw.choices(self._lenders[name], k=_CANDIDATES)
        _, asked = max(candidates, key=lambda one: len(one[0] & shown) / len(one[0] | shown))
        return draw.choice(asked)
