"""What a model is shown, what it gives back, and the interface between the two."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mirage.readers.chat import spell

if TYPE_CHECKING:
    from PIL import Image


@dataclass(frozen=True)
class Query:
    """All that a solver sees of one question."""

    prompt: str
    """The user's turn, which follows the images."""
    images: Sequence[str | Image.Image] = ()
    """Absolute paths, or pictures made for this question."""
    question: str | None = None
    """The question without the instructions that ``prompt`` wraps it in, where the two differ."""
    system: str | None = None
    choices: Sequence[str | int] | None = None
    """The allowed answers, for solvers that can be held to them."""
    json_key: str | None = None
    """With ``choices``: the reply is a JSON object that holds the answer under this key."""
    max_new_tokens: int = 128
    temperature: float = 0.0
    seed: int = 0
    """For sampling. The runner derives it from the question's id."""
    hints: Mapping[str, Any] = field(default_factory=dict)
    """What no fair model may know. Empty unless the solver is an oracle."""

    def spell(self, choice: str | int) -> str:
        """The reply that gives one of ``choices``."""
        return spell(choice, self.json_key)


@dataclass(frozen=True)
class Reply:
    text: str
    confidence: float | None = None
    retrieved: Sequence[int] | None = None
    """For solvers that pick images: the positions in ``Query.images`` that the reply rests on, best first."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Any other JSON values to log. Ours set ``truncated`` when a reply was cut short."""


class Solver:
    """A model under test. Only ``solve`` must be written."""

    oracle = False
    """Whether it is given ``Query.hints``. Reports mark such a solver."""
    batch_size = 1
    """How many queries ``solve_batch`` is given at most."""

    def prepare(self, files: Sequence[str]) -> None:
        """Called first, with every image file of the run, so that work on each is done once."""

    def solve(self, query: Query) -> Reply | str:
        raise NotImplementedError(f"{type(self).__name__} must define solve(self, query).")

    def solve_batch(self, queries: Sequence[Query]) -> Sequence[Reply | str | Exception]:
        """One result per query. If this raises, each query is tried again alone."""
        return [attempt(self, query) for query in queries]


def attempt(solver: Solver, query: Query) -> Reply | str | Exception:
    try:
        return solver.solve(query)
    except Exception as error:
        return error.with_traceback(None)  # whose frames would keep the failed question's tensors alive
