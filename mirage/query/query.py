"""A parsed question: what kind of reply it wants, what to find, and how a scan would answer it.

The retriever is far better at "dog in the park" than at "What is the dog in the park doing?". The planner reads
questions, and callers override it with ``find``.
"""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass, replace

from mirage.backbones.backbone import searchable
from mirage.errors import check_text
from mirage.plans.language import All, And, Any, Condition, Count, First, Last, List, Not, Plan, Shows
from mirage.query.dates import Period

_WHEN = re.compile(
    r"\W*(when (was|were|did|does|do)\b|((in|on|at) )?(what|which) (year|month|date|day|time)\b.*\b(taken?|shot)\b)",
    re.I,
)


class Kind(enum.Enum):
    OPEN = "What is the dog doing?"
    YES_NO = "Is the dog asleep?"
    COUNT = "How many dogs are on the sofa?"
    EXISTS = "Is there a dog?"
    WHICH_IMAGES = "Which photos show a dog?"
    COUNT_IMAGES = "How many photos show a dog?"
    CHOICE = "Is the dog black or white?"
    MORE = "More cats or dogs?"
    FEWER = "Fewer cats or dogs?"
    MORE_THAN = "Are there more cats than dogs?"
    FEWER_THAN = "Are there fewer cats than dogs?"
    SUMMARY = "What animals are in here?"
    FOREIGN = "Wie viele Fotos zeigen einen Hund?"
    OFF_TOPIC = "Delete the duplicates."


COMPARING = (Kind.MORE, Kind.FEWER, Kind.MORE_THAN, Kind.FEWER_THAN)


@dataclass(frozen=True)
class Query:
    text: str
    kind: Kind
    subject: str | None
    """What to find. None when the question names nothing, as in "What is this?"."""
    takes_for_granted: bool
    """Whether the question has no answer if the subject is absent, rather than the answer No or 0."""
    needs_every_image: bool = False
    """Whether the best matches cannot settle it, as with all, how many photos, first or most. It calls for a scan."""
    asked: str | None = None
    """What a yes/no question wants seen in the subject's image: "dog" in "In the truck photo, is there a dog?".
    For a summary, what its images must show."""
    plan: Plan | None = None
    """How a scan would answer. None when the question is not of that kind, or no valid plan came out."""
    notes: tuple[str, ...] = ()
    """What the user should know about how it was read."""
    alternatives: tuple[str, ...] = ()
    """What is to be chosen among, compared or summarised."""
    without: tuple[str, ...] = ()
    """What the subject's image must not show. For a summary, also the kinds that are not to be listed."""
    find: str | None = None
    """The caller's own words for what to look for."""
    period: Period | None = None
    """The days that the question is about. ``text`` is then without them."""
    dated: str | None = None
    """The question as it was asked, where that is not ``text``."""

    @property
    def whole(self) -> str:
        return self.dated or self.text

    @property
    def asks_when(self) -> bool:
        return bool(_WHEN.match(self.text))

    def finding(self, find: str | None) -> Query:
        """With the caller's words for what to find: the subject more exactly, or else the image to look in."""
        if find is None:
            return self
        find = check_text(find, "phrase to find")
        if self.kind in (Kind.FOREIGN, Kind.OFF_TOPIC):  # the reader may make more of it than the planner did
            return replace(self, kind=Kind.OPEN, subject=find)
        if self.kind is Kind.SUMMARY:
            return replace(self, asked=find)
        if self.kind in COMPARING:
            return self.noting("A comparison makes no use of `find` (--find).")
        same = bool(self.subject) and set((self.subject or "").lower().split()) <= set(find.lower().split())
        if self.kind is Kind.EXISTS and not same:
            plan = replace(self.plan, where=Shows(find)) if isinstance(self.plan, All | Any) else self.plan
            inside = replace(self, kind=Kind.YES_NO, subject=find, takes_for_granted=True, asked=self.subject)
            return replace(inside, plan=plan).noting(f'"{find}" was taken as the image to look in.')
        granted = self.takes_for_granted or (self.kind is Kind.COUNT and not same)
        found = replace(self, subject=find, takes_for_granted=granted, plan=self._plan_finding(find))
        if self.plan is not None and found.plan is self.plan:
            return found.noting("A scan for this question makes no use of `find` (--find).")
        return found

    def searching_whole(self) -> Query:
        """For a question from which nothing to look for was taken."""
        subject = searchable(self.text)
        note = (
            "The question names nothing to look for, so all of it was searched for. `find` (--find) can name a thing."
        )
        return replace(self, subject=subject).noting(note)

    def noting(self, note: str) -> Query:
        return replace(self, notes=(*self.notes, note))

    def _plan_finding(self, find: str) -> Plan | None:
        plan = self.plan
        if isinstance(plan, All | Any) and plan.where is None:
            return replace(plan, condition=_swapped(plan.condition, self.subject, find))
        if isinstance(plan, All | Any | Count | List | First | Last):
            return replace(plan, where=_swapped(plan.where, self.subject, find))
        return plan


def unparsed(text: str, find: str | None) -> Query:
    """The whole question as its own subject: for a model with no planner, or a question that comes with a plan."""
    text = check_text(text, "question")
    return Query(text, Kind.OPEN, text if find is None else check_text(find, "phrase to find"), True)


def _swapped(condition: Condition | None, subject: str | None, find: str) -> Condition:
    """``find`` in the subject's place. What the condition says must be absent stays so."""
    match condition:
        case Not(absent):
            return Not(Shows(find)) if absent == Shows(subject or "") else Shows(find) & condition
        case And(_, Not() as absent):
            return Shows(find) & absent
    return Shows(find)
