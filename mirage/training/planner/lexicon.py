"""The words that fill the wordings: those of WordNet (Princeton University)."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from mirage.errors import NotFoundError
from mirage.query.spelling import Spelling, slips
from mirage.query.words import split

# WordNet's lexicographer files of things that can be seen, and how much of the wordings each gets.
_VISIBLE = {"05": 3, "06": 12, "13": 4, "20": 1, "18": 1, "17": 1, "08": 0.3, "15": 0.3, "27": 0.3, "10": 0.3}
_BODILY_VERBS = {"29", "34", "35", "36", "38"}
# Alone, these would name the picture rather than a thing in it. "Picture frame" and "shot glass" stay.
_PICTURES = "photo photograph picture image pic shot snap snapshot frame scene file one step room album collection set"
_SMALL = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty"""
_PLACES = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""


class Lexicon:
    def __init__(self, wordnet: Path, grammar_words: set[str]) -> None:
        """``grammar_words`` are those of the wordings themselves. Nouns that hold one are drawn more often."""
        if not (wordnet / "data.noun").is_file():
            raise NotFoundError(
                f"{wordnet} holds no data.noun. Install WordNet 3 (Debian's wordnet-base) and give its folder."
            )
        uses = Counter[str]()
        for line in (wordnet / "cntlist.rev").read_text().splitlines():
            key, _, count = line.split()
            lemma, sense = key.split("%")
            uses[f"{sense.split(':')[1]} {lemma.replace('_', ' ')}"] += int(count)
        synsets = {part: list(_synsets(wordnet / f"data.{part}")) for part in ("noun", "verb", "adj")}
        other_parts = {word for part in ("verb", "adj") for _, words, _ in synsets[part] for word in words}
        self._plurals = dict(line.split()[1::-1] for line in (wordnet / "noun.exc").read_text().splitlines())
        self._pools: list[list[str]] = []
        self._weights: list[float] = []
        for file, weight in _VISIBLE.items():
            nouns = {word for source, words, _ in synsets["noun"] if source == file for word in words}
            nouns -= set(_PICTURES.split())
            compounds = {noun for noun in nouns if " " in noun}
            for pool, share in (
                (nouns, 3),
                ({noun for noun in nouns if uses[f"{file} {noun}"]}, 4),
                (nouns & other_parts, 1.5),  # orange, remote, tie
                ({noun for noun in compounds if grammar_words.issuperset(noun.split())}, 0.4),
                ({noun for noun in compounds if not grammar_words.isdisjoint(noun.split())}, 1),
            ):
                if pool:
                    self._pools.append(sorted(pool))
                    self._weights.append(weight * share)
        self._wordnet, self._uses = wordnet, uses
        self._adjectives = _used(synsets["adj"], uses, grammar_words)
        self._verbs = _used([synset for synset in synsets["verb"] if synset[0] in _BODILY_VERBS], uses, grammar_words)
        examples = (text for part in synsets.values() for *_, gloss in part for text in re.findall('"(.+?)"', gloss))
        self._sentences = [" ".join(split(text)) for text in examples if 4 <= text.count(" ") < 12 and "?" not in text]

    def sources(self) -> dict[str, Callable[[Random], str]]:
        return {
            "noun": self._noun,
            "nouns": lambda random: self._plural(self._noun(random)),
            "adjective": lambda random: random.choice(self._adjectives),
            "verbing": lambda random: re.sub("(?<=[^e])e$", "", random.choice(self._verbs)) + "ing",
            "sentence": lambda random: random.choice(self._sentences),
            "gibberish": _gibberish,
            "number": _number,
            "nth": _nth,
            "year": lambda random: str(random.randint(1990, 2030)),
        }

    def spelling(self, also_right: set[str], foreign: set[str]) -> Spelling:
        """Slips are mended to nouns that can be seen, the most used first. No other word of WordNet's is a slip."""
        uses = Counter[str]()
        for key, count in self._uses.items():
            uses[key.split(" ", 1)[1]] += count * (key[:2] in _VISIBLE)
        visible = {noun for pool in self._pools for noun in pool if noun.isalpha()}
        singular = sorted(visible, key=lambda noun: (-uses[noun], noun not in also_right, noun))
        nouns = dict.fromkeys(form for noun in singular for form in (noun, self._plural(noun)))
        right = also_right | foreign
        for file in (*self._wordnet.glob("index.*"), *self._wordnet.glob("*.exc")):
            lemmas = {word for line in file.read_text().splitlines() for word in re.split("[_-]", line.split()[0])}
            right |= lemmas | {form for word in lemmas for form in (self._plural(word), word + "s")}
            if file.name == "index.verb":
                stems = {stem for word in lemmas for stem in (word, word.removesuffix("e"))}
                right |= {stem + ending for stem in stems for ending in ("ing", "ed")}
        at_risk = right.intersection(slip for noun in nouns for slip in slips(noun))
        heading = re.findall(r"(?m)^  \d+ (.*)", (self._wordnet / "data.adj").read_text())
        return Spelling(nouns, at_risk - nouns.keys(), notice=" ".join(" ".join(heading).split()))

    def _noun(self, random: Random) -> str:
        return random.choice(random.choices(self._pools, self._weights)[0])

    def _plural(self, noun: str) -> str:
        if irregular := self._plurals.get(noun):
            return irregular
        return noun + "es" if re.search("(s|x|z|ch|sh)$", noun) else re.sub("(?<=[^aeiou])y$", "ie", noun) + "s"


def _synsets(file: Path) -> Iterator[tuple[str, list[str], str]]:
    """(lexicographer file, words other than names, gloss)"""
    for line in file.read_text().splitlines():
        if not line.startswith(" "):
            entry, _, gloss = line.partition("|")
            fields = entry.split()
            words = (word.replace("_", " ") for word in fields[4 : 4 + 2 * int(fields[3], 16) : 2])
            yield fields[1], [word for word in words if re.fullmatch("[a-z]{2,}([ -][a-z]+){0,2}", word)], gloss


def _used(synsets: list[tuple[str, list[str], str]], uses: Counter[str], taken: set[str]) -> list[str]:
    """Single words that WordNet's corpus attests, but not those that already mean something in a wording."""
    return sorted(
        {word for file, words, _ in synsets for word in words if uses[f"{file} {word}"] and " " not in word} - taken
    )


def _gibberish(random: Random) -> str:
    syllables = (random.choice("bcdfghjklmnprstvz") + random.choice("aeiou") for _ in range(random.randint(1, 4)))
    return "".join(syllables) + random.choice(["", "", "n", "s", "r", "ch"])


def _number(random: Random) -> str:
    if random.random() < 0.25:
        return random.choice(["", "", "", "twenty ", "forty-"]) + random.choice(_SMALL.split()[:9])
    return str(random.randint(1, random.choice([4, 9, 16, 130, 600])))


def _nth(random: Random) -> str:
    if random.random() < 0.5:
        return random.choice(_PLACES.split()[1:])  # "the first photo" is a plan of its own
    number = random.randint(2, 130)
    return f"{number}{'th' if number // 10 % 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
