"""What the caller of ``answer`` asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mirage.errors import InputError, check_option, check_positive, check_text
from mirage.plans import language as lang
from mirage.query.query import Query


@dataclass(frozen=True)
class Request:
    """A query and the options of ``MirageModel.answer``, checked before any image is encoded."""

    query: Query
    k: int | None = None
    strategy: str = "auto"
    abstain: bool = True
    choices: Sequence[str] | None = None
    max_new_tokens: int = 128
    reader: str = "auto"
    second_look: bool = False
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
        if self.query.given and self.strategy not in ("auto", "scan"):
            raise InputError(f"A plan is run by a scan, not by strategy={self.strategy!r}. Leave one of them out.")

    def asking(self, query: Query) -> "Request":
        return replace(self, query=query)

    @property
    def allows_yes_no(self) -> bool:
        return not self.choices or sorted(choice.lower() for choice in self.choices) == ["no", "yes"]

    @property
    def asks_if_seen(self) -> bool:
        """Whether it asks only if a thing is there, or is in the best match. The default's 32 tokens hold that well."""
        match self.query.plan:
            case lang.Any(lang.Shows(), None) | lang.Best(_, lang.Condition()):
                return self.allows_yes_no and not self.query.given
        return False

    @property
    def wants_llama(self) -> bool:
        """Whether Llama is to reply, as in the paper, even where the retriever's own scores are right more often."""
        return self.strategy == "all" or (self.strategy, self.reader) == ("retrieve", "compressed")

    @property
    def scans(self) -> bool:
        """Whether the reply is about every image, rather than about the best few."""
        if self.asks_if_seen:
            return self.strategy == "scan"
        return not isinstance(self.query.plan, lang.Best | lang.SideBySide | lang.Closest)
