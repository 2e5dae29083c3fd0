"""A question once it has been read: a plan and its filters. After this, only a reader gets its words."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from mirage.errors import InputError, check_text
from mirage.index.words import words
from mirage.plans import language as lang
from mirage.plans.checking import check
from mirage.plans.editing import picked, swapped, with_where
from mirage.plans.filters import About, Asked, Filter, Says, Selected
from mirage.plans.storing import from_dict, to_dict
from mirage.query.function_words import EMPTY
from mirage.results.notes import Note, Noted


@dataclass(frozen=True)
class Query:
    prompt: str
    """The question as a reader is to get it. For a follow-up, the whole question that it stands for."""
    plan: lang.Plan | None
    """None if it was not understood."""
    filters: tuple[Filter, ...] = ()
    unchecked: tuple[str, ...] = ()
    """The words that bear on the answer, and are in neither."""
    about: About | None = None
    """What to search written text for, if the collection turns out to be the place for that."""
    of_text: bool = False
    """Whether it says itself that it is about something written."""
    problem: Noted | None = None
    """Why there is no plan."""
    guess: str | None = None
    """With no plan, what seemed to be its subject."""
    notes: tuple[Noted, ...] = ()
    given: bool = False
    """Whether the caller wrote the plan."""
    asks_for: str | None = None
    """The property that it names, such as "colour"."""
    taught: tuple[str, ...] = ()
    """Those of its phrases that the caller gave examples of."""
    follows: bool = field(default=False, compare=False)
    """Whether it builds on the question before."""
    instead_of: lang.Plan | None = None
    """The scan that it asked for, if the caller wants the best matches read in its place."""
    tagged: tuple[Selected, ...] = ()
    """Once it is bound: for some of its phrases, the files whose tags say that they show it."""
    sides: tuple[Selected, ...] = ()
    """Once it is bound: those of a ranking's values that are places or names, and no looks."""

    @property
    def subject(self) -> str | None:
        """What its images must show, as one phrase."""
        if self.plan is None:
            return self.guess
        where = picked(self.plan) if (own := getattr(self.plan, "where", None)) is None else own
        return (" or " if isinstance(where, lang.Or) else " and ").join(lang.sought(where)) or None

    @cached_property
    def counted(self) -> dict[str, lang.Counted]:
        """The plan's conditions on a number, by their phrases."""
        return {one.phrase({}): one for one in (self.plan.walk() if self.plan else ()) if isinstance(one, lang.Counted)}

    def noting(self, *notes: Noted) -> Query:
        return replace(self, notes=(*self.notes, *notes))

    def finding(self, find: str | None) -> Query:
        """With the caller's words for what to find: the subject more exactly, or else the image to look in."""
        if find is None:
            return self
        shows, plan, subject = lang.Shows(check_text(find, "phrase to find")), self.plan, self.subject
        same = bool(subject) and set((subject or "").lower().split()) <= set(find.lower().split())
        about = self.about and replace(self.about, terms=(*self.about.terms, *find.lower().split()))
        query = replace(self, about=about, problem=None)
        match plan:
            case None:  # the reader may make more of it than the planner did
                return replace(query, plan=lang.Best(shows, lang.Read(self.prompt)), unchecked=())
            case lang.Any(lang.Condition() as seen, None) if not same:
                return replace(query, plan=lang.Best(shows, seen)).noting(Note.LOOKED_IN(find=find))
            case lang.All(condition, None):
                return replace(query, plan=lang.All(swapped(condition, shows)))
            case lang.Best():
                return replace(query, plan=lang.Best(swapped(plan.where, shows), plan.value, plan.granted or not same))
        found = with_where(plan, lambda where: swapped(where, shows))
        return (
            query.noting(Note.FIND_UNUSED())
            if found is None or isinstance(plan, lang.Rank)
            else replace(query, plan=found)
        )

    def to_dict(self) -> dict[str, Any] | None:
        """What a follow-up needs of it, as JSON values."""
        try:
            plan = to_dict(self.plan)  # type: ignore[arg-type]
        except InputError:  # there is none, or a topic is longer than a plan's phrase may be
            return None
        asked = tuple(one for one in self.filters if not isinstance(one, Selected))
        stored = _Stored(1, self.prompt, plan, asked, self.unchecked, self.about, self.of_text, self.taught)
        return dict(_adapter().dump_python(stored, mode="json"))

    @classmethod
    def from_dict(cls, values: object) -> Query:
        try:
            stored = _adapter().validate_python(values)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, ("query", *problem["loc"])))
            raise InputError(f"`after` must be an earlier answer, unchanged. {place}: {problem['msg']}.") from None
        prompt = check_text(stored.prompt, "earlier question")
        query = cls(prompt, from_dict(stored.plan), stored.filters, stored.unchecked, stored.about, stored.of_text)
        return replace(query, taught=stored.taught)


def passed_on(text: str, find: str | None = None) -> Query:
    """For a retriever that matches whole questions, as the paper's does."""
    text = check_text(text, "question")
    where = lang.Shows(text if find is None else check_text(find, "phrase to find"))
    return Query(text, lang.Best(where, lang.Read(text)), about=About(tuple(search_terms(text))))


def quotation(text: str) -> Query | None:
    """A request that is nothing but a quotation is for the images in which it is written."""
    text, marks = text.strip(), '"\u201c\u201d'
    if text[0] not in marks or text[-1] not in marks or set(marks) & set(inner := text[1:-1]) or not words(inner):
        return None
    return Query(text, lang.List(), (Says((inner,)),), of_text=True)


def search_terms(text: str) -> list[str]:
    """Those of its words that are worth searching written text for."""
    return [term for term in dict.fromkeys(words(text)) if term not in EMPTY]


def with_plan(text: str, plan: lang.Plan) -> Query:
    """The question is then only a label."""
    return Query(check_text(text, "question"), check(plan), given=True)


@dataclass(frozen=True)
class _Stored:
    format_version: Literal[1]
    prompt: str
    plan: dict[str, Any]
    filters: Annotated[tuple[Asked, ...], Field(max_length=200)]
    unchecked: tuple[str, ...]
    about: About | None
    of_text: bool
    taught: tuple[str, ...] = ()


@cache
def _adapter() -> TypeAdapter[_Stored]:
    return TypeAdapter(_Stored)
