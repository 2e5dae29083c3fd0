"""What an answer can say beside its value. Steps pick a ``Note`` and give its facts, and it is worded last."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from string import Formatter
from typing import Any, Literal, NamedTuple

from mirage.runtime.console import duration, plural

Audience = Literal["python", "command", "page"]


class Advice(NamedTuple):
    """What to do about it. ``{option}`` is the keyword or the flag. The page has neither, and has words of its own."""

    words: str
    python: str
    command: str
    page: str = ""


_FIND = Advice(
    "{option} says exactly what to look for.", "`find`", "--find", "Press a part of the reading to change it."
)
_GUESS = Advice("{option} gives a guess.", "`abstain=False`", "--no-abstain")
_READ_ALL = Advice("{option} reads them all.", "`k={images}`", "-k {images}", "A table reads each of them.")


class Note(enum.Enum):
    """In a template, ``{n:file}`` counts files, and ``{words:or}`` quotes words with "or" between them."""

    # Why there is no value.
    FOREIGN = "The question does not seem to be in English.", _GUESS._replace(page="Ask it in English.")
    OFF_TOPIC = "This does not seem to be about what the images show. Ask to find, count or compare things."
    UNPLANNED = "The question was not understood. Ask it in simpler parts.", _GUESS
    NO_CATEGORY = 'There is no list of the kinds of "{category}" to look for. Name some: "More roses or tulips?".'
    NO_ALTERNATIVES = 'It is unclear what to compare. Name the things: "More cats or dogs?".'
    NOT_FOUND = "Nothing was found that matches {things:and}{without:without}."
    NO_IMAGE_WHERE = "No image was found where {clause}."
    NOTHING_FITS = "Nothing was found that fits the question.", _GUESS
    NO_SUCH_POSITION = "There is no such image among {size:,}."
    NO_SURE_MATCH = "No sure match; the closest is cited."
    NONE_OF_KIND = "No {kind} is indexed."
    NO_COPIES = "No two files have the same bytes."
    NONE_LEFT = "No image is left once {words:or} is left out."
    NOTHING_DATED = "Nothing is dated {period}."
    BEST_LACKS = "The best match has no {fact} in its file."
    NONE_FOUND_HAS = "None of the images that were found has a {fact}."
    NO_VALUES = "Nothing could be read from the {images:image} found."
    NO_NUMBERS = "The replies are not numbers, so they cannot be worked with."
    NO_TALLY = "The replies are sentences, which cannot be tallied. Ask for something that each image shows."
    NO_VALUE_OF = "Nothing could be read for {things:and}."
    NOT_IN_FILE = "The file that shows {things:and} has no {fact}."
    NOT_TOGETHER = "The reader cannot take these images together, which this comparison needs."
    CANNOT_OPEN = "The matching originals cannot be opened, so there is no answer."
    UNREAD = "The answer could not be read from the page."
    NO_TOTAL = "It cannot be told which amount is the total.", _GUESS
    NO_TOTALS = "No total could be read on the {receipts:receipt} found."
    SEVERAL_CURRENCIES = "The amounts are not in one currency, so they cannot be compared."

    # How it was read.
    EXCERPT = 'The question is long, so what to look for was read from "{part}".'
    MENDED = '"{typed}" was read as "{mended}".', _FIND
    NOTHING_BEFORE = "There is no earlier question for this one to follow."
    FIND_UNUSED = "This question makes no use of the words that were given to find."
    EXAMPLES_UNUSED = "The examples of {words:and} were not used, since the question does not look for that."
    BY_LIKENESS = "{words:and} was taken for a name, and found by likeness to its examples."
    LOOKED_IN = '"{find}" was taken as the image to look in.'
    SEARCHED_WHOLE = "The question names nothing to look for, so its own words were searched for.", _FIND
    SEARCHED_START = 'Only as much was searched for as the encoder takes: "{words}".'
    BEST_FEW = "The reply rests on the best matches alone, which may not settle a question about every image."
    NO_CHOICE = "A scan could give none of the choices."
    NO_SCAN = "No valid plan for a scan came out of the question, so the reply rests on the best matches alone."
    COULD_NOT_CHECK = "Could not check {words:or}."
    NOT_TAGGED = "No tag, caption, folder, file name or known place has {words:or}. Faces are not recognised."
    NO_SUCH_FACT = "None of these files has a {fact}."
    ONLY_A_VILLAGE = "No file is from {place}, and no larger place of that name is known."
    NONE_PASSES = "No image is all of these: {filters}."
    NONE_SELECTED = "Nothing was found {how}."
    LACKING = "This says nothing of {files:file} with no {fact}."
    FACTS_UNREAD = (
        "The places and tags of {files:file} have not been read yet.",
        Advice("{option} on the same photos adds them, and encodes nothing.", "`model.index`", "`mirage index`"),
    )
    NONE_DATED = "None of these files has a date."
    NO_TEXT = "No text has been read in these images.", Advice("Index them with {option}.", "`ocr=True`", "--ocr")
    NEEDS_OCR = "No text has been read in these images. {install}"
    PAGES_UNREAD = "OCR has not read {pages:page} with little or no text of their own, so words may be missed there."
    UNREAD_SCRIPT = "OCR cannot read {scripts:list}, so such words are found only in a PDF's own text."
    LITTLE_TEXT = (
        "Most of these images have no text that was read.",
        Advice("{option} reads all.", "`ocr=True`", "--ocr"),
    )

    # What it covers.
    DATED = "Only what is dated {period} was searched."
    UNDATED = "Left out {files:file} with no date."
    NONE_DATED_FITS = "No image with a date fits, so the others are taken in the order given."
    BY_DATE = "Images are in order of date."
    UNSEEN = "This says nothing of the {files:file} that could not be read."
    TEXT_SEARCHED = "The text of {images:image} was searched."
    NOT_WRITTEN = "Nothing was found for {words:or}."
    SKETCHED = (
        "Of {size:,} images, the likeliest and a sample were scored in full, and only those are cited. "
        "The rest were estimated from their sketches."
    )
    SAMPLED = (
        "This rests on a sample: {read:,} of the {images:image} that match. The rest would take {seconds:time}.",
        _READ_ALL,
    )
    COUNTER_ALONE = (
        "{rest:,} of the {images:image} were counted from the index alone. Reading them would take {seconds:time}.",
        _READ_ALL,
    )
    UNCOUNTED = (
        "{rest:,} of {images:image} were not counted, and are left out. That would take {seconds:time}.",
        _READ_ALL,
    )
    MANY_COPIES = "Of a match's copies, only the first {limit} are listed."

    # Money.
    UNREAD_TOTALS = "No total could be read on {receipts:receipt}: {names:list}."
    NOT_RECEIPTS = "Left out {documents:document} with that name, but no sign of being a receipt: {names:list}."
    REFUNDS = "Took {refunds:refund} as negative."
    IN_CURRENCY = "The currency is {currency}."
    CURRENCY_ASSUMED = "Took {currency} for the currency of {receipts:receipt} on which it is not clear."
    CURRENCIES_APART = "Each currency is kept apart, and none is converted."
    NO_CURRENCY = "No currency is named on {receipts:receipt}."

    # How far to trust it.
    UNSURE = "This is unsure: check the cited image."
    DIFFER = "That is for the best match, and the cited images differ."
    UNCALIBRATED = "This model's scores are not calibrated: trust their order more than their size."
    APPROXIMATE = (
        "The plan's tests depend on one another in too many ways to try, so its probabilities are approximate."
    )
    DOUBTFUL = "There is a doubtful match.", _GUESS
    BEST_COUNTED = "Other images match too. This count is for the best match alone."
    FIRST_ONLY = "{images:image} match. The reply is for the first alone."
    NAMED_INSTEAD = "The image has no date, so it is named instead."
    IMPRESSION = "The file does not say, so this is the reader's impression."
    LIKELY_SEEN = "Likely seen: {values:list}."
    TALLY = "{tally}"
    LEVEL = "{values:list} are level."
    BRACKETS = "In brackets is about how many images show each. Kinds that were not looked for may be there too."
    ROUGH_COUNTS = "Each image's count may be out by one, and a crowd's by more. A thing in two photos counts twice."
    UNREAD_VALUES = "Nothing could be read from {images:other image}: {names:list}."
    LIKELY_IN_ALL = 'Of all the images, {low:,} to {high:,} would likely give "{value}".'
    AS_MANY = "It is level with {images:other image}."
    APART = "They were taken {kilometres:,.1f} km apart. Within {near:g} km is the same place."
    WEAK_ON_SEVERAL = (
        "The images are cited, but this reader cannot compare them in that way.",
        Advice("{option} names a stronger one.", "`vlm`", "--vlm"),
    )
    UNSUPPORTED = 'The reader\'s reply held "{words}", which is not in the text of that page.'
    CONTEXT_FULL = "Only {read:,} of {kept:kept image} fit in the reader's context. The best matches were read."
    CUT = (
        "The reply was cut at {tokens} tokens.",
        Advice("{option} sets that.", "`max_new_tokens`", "--max-new-tokens", "Ask for one detail at a time."),
    )
    GUESSED_COUNT = "The reader gave no number. This is its likeliest from 0 to {most}."
    FROM_TOKENS = (
        "The index itself is intact.",
        Advice(
            "{option} answers from it alone, and is right less often.", "`reader='compressed'`", "--reader compressed"
        ),
    )

    def __init__(self, template: str, advice: Advice | None = None) -> None:
        self.template, self.advice = template, advice

    def __call__(self, **facts: Any) -> Noted:
        return Noted(self, tuple(facts.items()))


class Noted(NamedTuple):
    note: Note
    facts: tuple[tuple[str, Any], ...]

    def statement(self) -> str:
        return _Wording().format(self.note.template, **dict(self.facts))

    def advice(self, audience: Audience) -> str:
        if self.note.advice is None:
            return ""
        if audience == "page":
            return self.note.advice.page
        return self.note.advice.words.format(option=getattr(self.note.advice, audience).format(**dict(self.facts)))


class Advised(str):
    """A note in Python's words, which can be worded again for the command line or the page."""

    statement: str
    noted: Noted

    @classmethod
    def of(cls, noted: Noted, *, stated: bool = True) -> Advised:
        """Unless ``stated``, it is the advice alone, since the answer's text has said the rest."""
        statement = noted.statement() if stated else ""
        advised = cls(f"{statement} {noted.advice('python')}".strip())
        advised.statement, advised.noted = statement, noted
        return advised


def worded_for(audience: Audience, notes: Iterable[str]) -> list[str]:
    lines = (f"{one.statement} {one.noted.advice(audience)}" if isinstance(one, Advised) else one for one in notes)
    return [line.strip() for line in lines if line.strip()]


def spoken_list(words: Sequence[str], link: str = "and") -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {link} {words[-1]}"


class _Wording(Formatter):
    def format_field(self, value: Any, spec: str) -> str:
        if isinstance(value, int) and spec[:1].isalpha():
            return plural(value, spec)
        if spec == "time":
            return duration(value)
        if spec == "without":
            return f" without {self.format_field(value, 'or')}" if value else ""
        if spec in ("and", "or"):
            return spoken_list([f'"{words}"' for words in value], spec)
        return spoken_list(value) if spec == "list" else str(super().format_field(value, spec))
