"""What the caller of ``answer`` asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mirage.errors import InputError, check_option, check_positive
from mirage.question import Kind, Question, check_text

ABOUT_IMAGES = (Kind.WHICH_IMAGES, Kind.COUNT_IMAGES)
_INSTRUCTIONS = {
    Kind.YES_NO: "Answer yes or no.",
    Kind.EXISTS: "Answer yes or no.",
    Kind.COUNT: "Answer with a number.",
}


def unparsed(text: str, find: str | None) -> Question:
    """As the paper's model takes a question: the retriever and Llama both get all of it, with nothing added."""
    text = check_text(text, "question")
    return Question(text, Kind.OPEN, text if find is None else check_text(find, "phrase to find"), True)


@dataclass(frozen=True)
class Request:
    """A question and the options of ``MirageModel.answer``, checked before any image is encoded."""

    question: Question
    k: int | None
    strategy: str
    abstain: bool
    choices: Sequence[str] | None
    max_new_tokens: int

    def __post_init__(self) -> None:
        check_option("strategy", self.strategy, ("auto", "retrieve", "all"))
        check_positive("max_new_tokens", self.max_new_tokens)
        if self.k is not None:
            check_positive("k", self.k)
        if self.choices is not None:
            if not isinstance(self.choices, list | tuple) or not self.choices:
                raise InputError(f"choices must be a list of replies, such as ['red', 'blue'], not {self.choices!r}.")
            if len({check_text(choice, "choice").casefold() for choice in self.choices}) < len(self.choices):
                raise InputError(f"choices holds the same reply twice: {self.choices!r}. Remove one.")
        if self.question.needs_every_image and not self.reads_all:
            raise InputError(
                "Retrieval finds the images that show something, so it cannot tell what every image shows or which "
                "lack it. Ask which images do show it or, for a few images, use strategy='all' (--strategy all)."
            )
        if self.kind in (Kind.EXISTS, *ABOUT_IMAGES) and re.fullmatch(r"(19|20)\d\d", self.question.subject or ""):
            raise InputError("Dates are not read from a question. Use --since and --until, or `Index.filter`.")

    @property
    def reads_all(self) -> bool:
        # Only Llama can choose among replies, and for a question about the images it must see them all.
        return self.strategy == "all" or (bool(self.choices) and self.question.kind in ABOUT_IMAGES)

    @property
    def kind(self) -> Kind:
        """With every image in view, Llama answers even what the retriever could."""
        kind = self.question.kind
        if kind in ABOUT_IMAGES and self.reads_all:
            return Kind.COUNT if kind is Kind.COUNT_IMAGES else Kind.OPEN
        if kind is Kind.EXISTS and (self.reads_all or not self._is_yes_no):
            return Kind.YES_NO
        return kind

    @property
    def prompt(self) -> str:
        hint = f"Answer with one of: {', '.join(self.choices)}." if self.choices else _INSTRUCTIONS.get(self.kind)
        return f"{self.question.text}\n{hint}" if hint else self.question.text

    def say(self, word: str) -> str:
        """Yes or No, in the caller's spelling if they gave choices."""
        return next((choice for choice in self.choices or () if choice.lower() == word.lower()), f"{word}.")

    @property
    def _is_yes_no(self) -> bool:
        return not self.choices or sorted(choice.lower() for choice in self.choices) == ["no", "yes"]
