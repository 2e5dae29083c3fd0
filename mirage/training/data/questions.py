"""Questions about a labelled photo, in many wordings, whose answers cannot be guessed from the words."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from mirage.readers.llama import SEEN_PROMPT
from mirage.training.data.names import Names, plural, with_article
from mirage.training.data.views import Photo, View

Turn = tuple[str, str]

_SEEN = (
    *("is there {a}", "do you see {a}", "can you see any {bare}", "does it show {a}", "is {a} visible", "any {bare}"),
    *("does the photo contain {a}", "is there {a} in it", "can you spot {a}", "has it got {a}"),
)
_SCENES = (
    *(
        "In the photo with {a}, {question}",
        "For the picture that shows {a}, {question}",
        "Where there is {a}, {question}",
    ),
    *(
        "Look at the one with {a}: {question}",
        "In the image of the {bare}, {question}",
        "Find the {bare}. Then, {question}",
    ),
)
_DESCRIBE = ("Describe this image briefly.", "What is in this photo?", "What is this?", "What does it show?")
_NOT_A_QUALITY = re.compile(
    r"an?|the|of|in|on|at|to|and|or|with|is|are|its|his|her|their|some|for|by|this|that|\w+ing|\w+s"
)
_CAPTION_SHARE, _OPEN_SHARE = 0.5, 0.06
_MAX_DISTRACTORS = 2
_TRIES = 20


class Questions:
    """A question answered No is one that a similar photo answers Yes, so each thing is asked about both ways."""

    def __init__(
        self, photos: Sequence[Photo], names: Names, count: int, nouns: Collection[str] = (), scenes: float = 0.0
    ) -> None:
        self._photos, self._names, self._count, self._nouns = photos, names, count, nouns
        self._scenes = scenes
        self._classes = [sorted({name for name, _ in photo.boxes} & names.members.keys()) for photo in photos]
        self._holding = defaultdict(list)
        for number, classes in enumerate(self._classes):
            for name in classes:
                self._holding[name].append(number)

    def about(self, view: View, draw: random.Random, batch_seed: int) -> tuple[tuple[Turn, ...], list[int]]:
        """The turns, and the numbers of photos that may be shown beside this one without changing an answer."""
        if not self._count:
            return (), []
        shown = sorted(view.shown & self._names.members.keys())
        # These are three times as long as the others, so they come by the batch, which then needs little padding.
        if shown and random.Random(batch_seed).random() < self._scenes:
            anchor = self._pick(shown, draw)
            others = draw.choices(range(len(self._photos)), k=draw.randint(1, _MAX_DISTRACTORS))
            turns = [self._seen(view, shown, draw, anchor) for _ in range(self._count)]
            return tuple(turns), [number for number in dict.fromkeys(others) if anchor not in self._classes[number]]
        makers = (self._open if draw.random() < _OPEN_SHARE else self._seen for _ in range(self._count))
        return tuple(make(view, shown, draw) for make in makers), []

    def _seen(self, view: View, shown: list[str], draw: random.Random, anchor: str | None = None) -> Turn:
        word, there = self._thing(view, shown, draw, anchor)
        question = SEEN_PROMPT.format(word)
        if anchor is not None or draw.random() < 0.2:
            question = _fill(draw.choice(_SEEN), word)
            if anchor is not None:
                question = _fill(draw.choice(_SCENES), self._names.word(anchor, draw), question)
            question = f"{question[0].upper()}{question[1:]}?\nAnswer yes or no."
        return question, "Yes." if there else "No."

    def _open(self, view: View, shown: list[str], draw: random.Random) -> Turn:
        if view.is_whole and view.photo.captions and draw.random() < 0.7:
            return draw.choice(_DESCRIBE), draw.choice(view.photo.captions)
        name = self._pick(shown or sorted(self._holding), draw)
        return f"How many {plural(name)} are there?\nAnswer with a number.", str(view.counts[name])

    def _thing(self, view: View, shown: list[str], draw: random.Random, anchor: str | None) -> tuple[str, bool]:
        """Something to ask about, and whether it is there."""
        own = self._mentioned(view.photo) if view.is_whole and draw.random() < _CAPTION_SHARE else []
        targets = [name for name in shown if name != anchor]
        if draw.random() < 0.5 and (own or targets):
            return draw.choice(own) if own else self._names.word(self._pick(targets, draw), draw), True
        for _ in range(_TRIES):
            likes = self._holding[anchor or self._pick(shown, draw)] if shown else range(len(self._photos))
            other = draw.choice(likes)
            if own:
                said = " ".join([*view.photo.captions, *shown]).lower()
                if words := [word for word in self._mentioned(self._photos[other]) if word.split()[-1] not in said]:
                    return draw.choice(words), False
            elif absent := [name for name in self._classes[other] if name not in view.shown | view.doubtful]:
                return self._names.word(self._pick(absent, draw), draw), False
        name = draw.choice(sorted(self._holding))
        return name, name in view.shown | view.doubtful

    def _pick(self, classes: Sequence[str], draw: random.Random) -> str:
        """Rare classes more often, or half of all questions would be about people."""
        return draw.choices(classes, [len(self._holding[name]) ** -0.5 for name in classes])[0]

    def _mentioned(self, photo: Photo) -> list[str]:
        """The nouns of its captions, alone and with the word before: "bus", "red bus"."""
        things = []
        for caption in photo.captions:
            words = re.findall(r"[a-z]+", caption.lower())
            for before, word in zip(["the", *words], words, strict=False):
                if word in self._nouns or word.removesuffix("s") in self._nouns:
                    things += [word] if _NOT_A_QUALITY.fullmatch(before) else [word, f"{before} {word}"]
        return things


def _fill(template: str, word: str, question: str = "") -> str:
    return template.format(a=with_article(word), bare=word, question=question)
