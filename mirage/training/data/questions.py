"""Questions about labelled photos: people's own, and others whose answers cannot be guessed from their words."""

from __future__ import annotations

import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from mirage.readers.llama import NUMBER_HINT, SEEN_PROMPT, YES_NO_HINT
from mirage.training.data.names import Names, plural, with_article
from mirage.training.data.views import Photo, Turn, View

_SEEN = (
    *("is there {a}", "do you see {a}", "can you see any {bare}", "does it show {a}", "is {a} visible", "any {bare}"),
    *("does the photo contain {a}", "is there {a} in it", "can you spot {a}", "has it got {a}"),
)
_SCENES = (
    *("In the photo with {a}, {question}", "For the picture that shows {a}, {question}"),
    *("Where there is {a}, {question}", "Look at the one with {a}: {question}"),
    *("In the image of the {bare}, {question}", "Find the {bare}. Then, {question}"),
)
_SEVERAL = (
    "Among the images that have {anchor}, do {how} of them show {target}?",
    "Do {how} of the photos with {anchor} contain {target}?",
    "Look at all the pictures with {anchor}. Is there {target} in {how} of them?",
)
_OPENINGS = (  # people and programs put words before a question, which must not throw Llama
    *("", "", "", "Here are some photos. ", "Look at these pictures, and reply with Yes or No: "),
    *("I have a question about the images above. ", "You will be asked about several images. Say yes or no. "),
)
_DESCRIBE = ("Describe this image briefly.", "What is in this photo?", "What is this?", "What does it show?")
_NOT_A_QUALITY = re.compile(
    r"an?|the|of|in|on|at|to|and|or|with|is|are|its|his|her|their|some|for|by|this|that|\w+ing|\w+s"
)
_CAPTION_SHARE, _OPEN_SHARE, _HINT_SHARE = 0.5, 0.25, 0.5
_PLAIN_SHARE = 0.6  # of questions on what is seen, which get the commonest wording
_DECOY_SHARE = 0.8  # of the things that a scene's photo lacks, which another of its photos shows
_OFF_CENTRE, _SMALL, _LARGE = 0.15, 0.03, 0.25  # shares of the width, and of the area
_MAX_DISTRACTORS, _ANCHOR_PAIRS, _SHARED_ANCHORS = 4, 3, 2
_SCENE_QUESTIONS = 2  # times as many as of one photo, since the reading of its photos costs more
_CROWD = 10  # from about here, COCO stops drawing a box for each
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
        """The turns, and the numbers of any other photos that are to be shown beside this one."""
        if not self._count:
            return (), []
        shown, batch = sorted(view.shown & self._names.members.keys()), random.Random(batch_seed)
        if shown and batch.random() < self._scenes:  # by the batch, which then needs little padding
            # Of two, the one with more to ask about.
            pairs = ((self._similar(shown, draw), self._similar(shown, draw)) for _ in range(_MAX_DISTRACTORS))
            others = [max(pair, key=lambda other: len(self._classes[other])) for pair in pairs]
            others = others[: batch.randint(1, _MAX_DISTRACTORS)]
            scene = [shown, *(self._classes[other] for other in others)]
            if turns := self._scene(scene, view.doubtful, draw) + self._several(scene, view.doubtful, draw):
                return turns, others
        turns = self._told(view, draw)
        while len(turns) < self._count:
            turns += ((self._open if shown and draw.random() < _OPEN_SHARE else self._seen)(view, shown, draw),)
        return turns, []

    def _told(self, view: View, draw: random.Random) -> tuple[Turn, ...]:
        """What people wrote. Their left and right would be wrong in a mirror."""
        photo = view.photo
        asked = draw.sample(photo.asked, min(len(photo.asked), self._count)) if view.is_original else []
        described = [(draw.choice(_DESCRIBE), draw.choice(photo.captions))] if view.is_whole and photo.captions else []
        return (*(hinted(question, answer, draw) for question, answer in asked), *described)[: self._count]

    def _scene(self, photos: list[list[str]], doubtful: set[str], draw: random.Random) -> tuple[Turn, ...]:
        """Questions that name their photo by a thing that only it shows. ``photos`` are the classes of each."""
        times = Counter(name for classes in (*photos, doubtful) for name in classes)
        anchors = [(classes, name) for classes in photos for name in classes if times[name] == 1]
        scene, seen = draw.choice(_SCENES), _SEEN[0] if draw.random() < _PLAIN_SHARE else draw.choice(_SEEN)
        scene = draw.choice(_OPENINGS) + scene
        turns: list[Turn] = []
        for classes, anchor in draw.sample(anchors, len(anchors)):
            word, there = self._names.word(anchor, draw), [name for name in classes if name != anchor]
            # A Yes and a No come together, or the anchor alone would tell which is likelier.
            for name in draw.sample(there, min(len(there), _ANCHOR_PAIRS)):
                pool = times if draw.random() < _DECOY_SHARE else self._classes[self._similar([anchor], draw)]
                if lacking := [other for other in pool if other not in classes and other not in doubtful]:
                    for target, answer in ((name, "Yes"), (draw.choice(lacking), "No")):
                        question = _fill(scene, word, _fill(seen, self._names.word(target, draw)))
                        turns.append(hinted(f"{question}?", answer, draw))
        return tuple(turns[: self._count * _SCENE_QUESTIONS])

    def _several(self, photos: list[list[str]], doubtful: set[str], draw: random.Random) -> tuple[Turn, ...]:
        """Whether all, or any, of the photos that share one thing show another. Again a Yes comes with a No."""
        times = Counter(name for classes in photos for name in classes if name not in doubtful)
        shared = [name for name in times if times[name] > 1]
        template, turns = draw.choice(_OPENINGS) + draw.choice(_SEVERAL), []
        for anchor in draw.sample(shared, min(len(shared), _SHARED_ANCHORS)):
            pool = sorted({*times, *self._classes[self._similar([anchor], draw)]} - doubtful - {anchor})
            holders = [classes for classes in photos if anchor in classes]
            for how, quantifier in (("all", all), ("any", any)):
                true = [name for name in pool if quantifier(name in classes for classes in holders)]
                false = [name for name in pool if name not in true]
                if not (true and false):
                    continue
                for names, answer in ((true, "Yes"), (false, "No")):
                    one, other = (with_article(self._names.word(name, draw)) for name in (anchor, draw.choice(names)))
                    turns.append(hinted(template.format(anchor=one, target=other, how=how), answer, draw))
        return tuple(turns)

    def _seen(self, view: View, shown: list[str], draw: random.Random) -> Turn:
        word, there = self._thing(view, shown, draw)
        if draw.random() < _PLAIN_SHARE:
            return SEEN_PROMPT.format(word), "Yes" if there else "No"
        return hinted(f"{_fill(draw.choice(_SEEN), word).capitalize()}?", "Yes" if there else "No", draw)

    def _open(self, view: View, shown: list[str], draw: random.Random) -> Turn:
        """How many, which side or what size."""
        # Most things come alone, but people ask how many when they see several. Drawn evenly, all replies become 1.
        several = [name for name in shown if 1 < view.counts[name] < _CROWD]
        name = self._pick(several or shown, draw)
        count = view.counts[name]
        if view.is_original and count == 1 and draw.random() < 0.6:
            left, top, right, bottom = next(area for other, area in view.photo.boxes if other == name)
            centre, size = (left + right) / 2, (right - left) * (bottom - top)
            if abs(centre - 0.5) > _OFF_CENTRE:
                return f"Is the {name} on the left or the right?", "Left" if centre < 0.5 else "Right"
            if not _SMALL < size < _LARGE:
                return f"Does the {name} look large or small?", "Large" if size > _SMALL else "Small"
        if count >= _CROWD:
            return self._seen(view, shown, draw)
        return hinted(f"How many {plural(name)} are there?", str(count), draw)

    def _thing(self, view: View, shown: list[str], draw: random.Random) -> tuple[str, bool]:
        """Something to ask about, and whether it is there."""
        own = mentioned(view.photo, self._nouns) if view.is_whole and draw.random() < _CAPTION_SHARE else []
        if draw.random() < 0.5 and (own or shown):
            return draw.choice(own) if own else self._names.word(self._pick(shown, draw), draw), True
        for _ in range(_TRIES):
            other = self._similar(shown, draw)
            if own:
                said = " ".join([*view.photo.captions, *shown]).lower()
                theirs = mentioned(self._photos[other], self._nouns)
                if words := [word for word in theirs if word.split()[-1] not in said]:
                    return draw.choice(words), False
            elif absent := [name for name in self._classes[other] if name not in view.shown | view.doubtful]:
                return self._names.word(self._pick(absent, draw), draw), False
        name = draw.choice(sorted(self._holding.keys() - view.shown - view.doubtful or self._holding))
        return name, name in view.shown | view.doubtful

    def _similar(self, classes: Sequence[str], draw: random.Random) -> int:
        """A photo that shows one of the classes."""
        return draw.choice(self._holding[self._pick(classes, draw)] if classes else range(len(self._photos)))

    def _pick(self, classes: Sequence[str], draw: random.Random) -> str:
        """Rare classes more often, or half of all questions would be about people."""
        return draw.choices(classes, [len(self._holding[name]) ** -0.5 for name in classes])[0]


def mentioned(photo: Photo, nouns: Collection[str]) -> list[str]:
    """The nouns of its captions, alone and with the word before: "bus", "red bus"."""
    things = []
    for caption in photo.captions:
        words = re.findall(r"[a-z]+", caption.lower())
        for before, word in zip(["the", *words], words, strict=False):
            if word in nouns or word.removesuffix("s") in nouns:
                things += [word] if _NOT_A_QUALITY.fullmatch(before) else [word, f"{before} {word}"]
    return things


def _fill(template: str, word: str, question: str = "") -> str:
    return template.format(a=with_article(word), bare=word, question=question)


def hinted(question: str, answer: str, draw: random.Random) -> Turn:
    """``answer`` adds the hint where it knows the kind of reply, which is not always."""
    hint = YES_NO_HINT if answer in ("Yes", "No") else NUMBER_HINT if answer.isdigit() else None
    return f"{question}\n{hint}" if hint and draw.random() < _HINT_SHARE else question, answer
