"""What the caller of ``answer`` asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mirage.errors import InputError, check_option, check_positive, check_text
from mirage.plans.checking import check
from mirage.plans.language import Any, Plan
from mirage.query.query import COMPARING, Kind, Query
from mirage.readers.llama import BRIEF_HINT, NUMBER_HINT, YES_NO_HINT

_ASKS_FOR_A_FACT = re.compile(r"\b(what|which|who|whose|where|when|how)\b[^.\n]*\?\s*$", re.IGNORECASE)
_ABOUT_IMAGES = {Kind.WHICH_IMAGES: Kind.OPEN, Kind.COUNT_IMAGES: Kind.COUNT}  # and what a reader makes of them
_AS_READ = _ABOUT_IMAGES | dict.fromkeys((Kind.MORE_THAN, Kind.FEWER_THAN), Kind.YES_NO)
_REFUSALS = {
    Kind.FOREIGN: "The question does not seem to be in English. Ask in English, or name what to look for in `find` "
    "(--find). A search takes any language.",
    Kind.OFF_TOPIC: "This does not seem to be about what the images show. Ask to find, count or compare things.",
    Kind.SUMMARY: 'There is no list of the kinds of "{}" to look for. Name some, as in "More roses or tulips?".',
    **dict.fromkeys(COMPARING, 'It is unclear what to compare. Name the things, as in "More cats or dogs?".'),
}
_UNPLANNED = (
    "The question seems to be about every image, and no plan for it came out. Ask it in simpler parts, or write a plan."
)
_HINTS = {Kind.YES_NO: YES_NO_HINT, Kind.EXISTS: YES_NO_HINT, Kind.COUNT: NUMBER_HINT}


@dataclass(frozen=True)
class Request:
    """A question and the options of ``MirageModel.answer``, checked before any image is encoded."""

    query: Query
    k: int | None = None
    strategy: str = "auto"
    abstain: bool = True
    choices: Sequence[str] | None = None
    max_new_tokens: int = 128
    reader: str = "auto"
    second_look: bool = False
    plan: Plan | None = None
    prior: str = "natural"

    def __post_init__(self) -> None:
        check_option("strategy", self.strategy, ("auto", "retrieve", "all", "scan"))
        check_option("reader", self.reader, ("auto", "detail", "compressed"))
        check_option("prior", self.prior, ("natural", "even"))
        check_positive("max_new_tokens", self.max_new_tokens)
        if self.k is not None:
            check_positive("k", self.k)
        if self.choices is not None:
            if not isinstance(self.choices, list | tuple) or not self.choices:
                raise InputError(f"choices must be a list of replies, such as ['red', 'blue'], not {self.choices!r}.")
            if len({check_text(choice, "choice").casefold() for choice in self.choices}) < len(self.choices):
                raise InputError(f"choices holds the same reply twice: {self.choices!r}. Remove one.")
        if self.plan is not None:
            check(self.plan)
            if self.strategy not in ("auto", "scan"):
                raise InputError(f"A plan is run by a scan, not by strategy={self.strategy!r}. Leave one of them out.")

    @property
    def may_use_text(self) -> bool:
        """Unless the caller has said how the images are to be looked at."""
        return self.plan is None and self.strategy in ("auto", "retrieve") and self.reader != "compressed"

    @property
    def wants_scan(self) -> bool:
        automatic = self.strategy == "auto" and self.query.needs_every_image
        return automatic or self.strategy == "scan" or self.plan is not None

    @property
    def is_overview(self) -> bool:
        """Whether it compares or summarises, by counting each of the query's alternatives."""
        kind = self.query.kind
        spelt = not self.choices or (kind in COMPARING and all(map(self.chosen, self._winners)))
        return self.wants_scan and bool(self.query.alternatives) and kind is not Kind.CHOICE and spelt

    @property
    def refusal(self) -> str | None:
        """Why the question was not understood, unless the caller wants a guess or has said how to answer."""
        query = self.query
        if not self.abstain or self.strategy != "auto" or self.scan_plan is not None or query.alternatives:
            return None
        if query.kind in _REFUSALS:
            return _REFUSALS[query.kind].format(query.subject)
        return _UNPLANNED if query.needs_every_image else None

    @property
    def replies(self) -> Sequence[str] | None:
        """The only ones that a reader may give: the caller's choices, or those of "A or B?"."""
        return self.choices or (self.query.alternatives if self.query.kind is Kind.CHOICE else None)

    @property
    def scan_plan(self) -> Plan | None:
        """A question about "the" photo with something is answered from the best matches, even under a scan."""
        return self.plan or (self.query.plan if self.wants_scan and not self.asks_if_seen else None)

    @property
    def kind(self) -> Kind:
        """Of the reply that retrieval and Llama are to give."""
        kind = self.query.kind
        if kind is Kind.EXISTS and (self.strategy == "all" or self.query.needs_every_image or not self._is_yes_no):
            return Kind.YES_NO
        return _AS_READ.get(kind, kind)

    @property
    def asks_if_seen(self) -> bool:
        """Whether it only asks what is visible in the subject's image."""
        query = self.query
        return query.kind is Kind.YES_NO and bool(query.asked) and not query.needs_every_image and self._is_yes_no

    @property
    def sighting(self) -> Any:
        """What a request that ``asks_if_seen`` wants checked, and where."""
        assert isinstance(self.query.plan, Any)
        return self.query.plan

    @property
    def is_about_things(self) -> bool:
        """Whether it asks what is there and no more, which is what the default's 32 tokens hold well."""
        return self._is_yes_no and self.query.kind in (
            (Kind.EXISTS, Kind.YES_NO) if self.query.asked else (Kind.EXISTS,)
        )

    def prompt(self, *, compressed: bool, brief: bool = False) -> str:
        hint = _HINTS.get(self.kind)
        if brief and (hint == YES_NO_HINT or (hint is None and _ASKS_FOR_A_FACT.search(self.query.text))):
            hint = BRIEF_HINT
        if self.choices and not self._is_yes_no:  # the compressed reader was not trained on lists of choices
            hint = None if compressed else f"Answer with one of: {', '.join(self.choices)}."
        return f"{self.query.text}\n{hint}" if hint else self.query.text

    def say(self, word: str) -> str:
        """Yes or No, in the caller's spelling if they gave choices."""
        return self.chosen(word) or f"{word}."

    def chosen(self, reply: str) -> str | None:
        """The caller's choice that says the same."""
        return next((one for one in self.choices or () if one.casefold() == reply.rstrip(".").casefold()), None)

    @property
    def _winners(self) -> Sequence[str]:
        return ("yes", "no") if self.kind is Kind.YES_NO else self.query.alternatives

    @property
    def _is_yes_no(self) -> bool:
        return not self.choices or sorted(choice.lower() for choice in self.choices) == ["no", "yes"]
