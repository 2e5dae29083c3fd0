"""The part of ``bind`` that settles names, places and fields by what the files say. The rest of them are unchecked."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.labels import Labels, Ways, selected
from mirage.answering.options import for_the_reader
from mirage.media.names import folded, holds, stems
from mirage.media.places import Area, areas_named
from mirage.plans import language as lang
from mirage.plans.aggregates import Tally
from mirage.plans.editing import picked
from mirage.plans.filters import Field, Filter, Labelled, Says, Selected
from mirage.query.names import is_capitalised, is_definite, name_within, plainer, spoken_of, thing_in, with_whole_name
from mirage.query.query import Query
from mirage.results.notes import Note, Noted

WHERE_TAKEN = "where it was taken"
# Where no camera has one of these names, none was used. Other words, such as "flash", may be a fact that is not read.
_MAKERS = """apple canon dji fuji fujifilm gopro hasselblad huawei ipad iphone kodak leica motorola nikon nokia olympus
    oneplus panasonic pentax pixel ricoh samsung sony xiaomi""".split()  # noqa: SIM905
_FEW_DAYS, _FEW_WORDS = 14, 3
_WELL_KNOWN = 25_000  # inhabitants


def whole_names(query: Query, collection: IndexCollection) -> Query:
    """Where the question has a name that the files know, it is that name, however the planner cut it."""
    labels, is_a_noun = Labels(collection.index), collection.readers.backbone.is_a_noun
    known = labels.proper_names()
    known |= _places_and_ids(query, labels)
    for name in spoken_of(query, known.keys() - {thing_in(one) for one in query.taught}):
        kind, typed = known[name]
        is_named, is_common = is_capitalised(name, query), is_a_noun(name)
        is_proper = (is_named or not is_common) if kind in ("person", "place", "id") else is_named and not is_common
        label = Labelled("place" if kind == "place" else "name", typed, names=(typed,))
        query = with_whole_name(query, label, is_proper=is_proper)
    return query


def _places_and_ids(query: Query, labels: Labels) -> dict[str, tuple[str, str]]:
    """Those that the planner took for a look, or could make nothing of. "US" is a place, and "us" is not."""
    lookup, found = labels.index.store.lookup, {}
    looks = [*map(thing_in, lang.phrases(query.plan) if query.plan else query.prompt.split()[:_FEW_WORDS])]
    for name in (*looks, *map(thing_in, query.unchecked)):
        may_be = is_capitalised(name, query) or (name in looks and len(name) > 3)
        if may_be and labels.has("place") and lookup.in_place(name):
            found[name] = "place", name
        elif any(map(str.isdigit, name)) and name in lookup.names("id"):
            found[name] = "id", name
    return found


def said_in_tags(query: Query, collection: IndexCollection) -> Query:
    """In a collection with no text, what mentions a word is a caption or a tag."""
    if collection.index.has_text:
        return query
    labels, filters = Labels(collection.index), list(query.filters)
    for at, one in enumerate(filters):
        if isinstance(one, Says):
            label = Labelled("name", " or ".join(one.alternatives), one.negated, one.alternatives)
            filters[at] = label if fits_any(label, labels) else one
    changed = filters != list(query.filters)
    return replace(query, filters=(*filters,), of_text=False, about=None) if changed else query


def fits_any(one: Labelled, labels: Labels) -> bool:
    return any(labels.named(one, name)[0] for name in one.names)


def labelled(query: Query, collection: IndexCollection) -> Query:
    """Each filter on a fact becomes the files that pass it."""
    settling, filters, sides = _Settling(Labels(collection.index), query.plan), list[Filter](), list[Selected]()
    compared = query.plan.values if isinstance(query.plan, lang.Rank) else ()
    for one in query.filters:
        if isinstance(one, Labelled) and set(one.names) & set(compared):
            sides += filter(None, (settling.label(replace(one, words=name, names=(name,))) for name in one.names))
        elif isinstance(one, Labelled | Field):
            filters += filter(None, [settling.label(one) if isinstance(one, Labelled) else settling.field(one)])
        else:
            filters.append(one)
    if isinstance(query.plan, lang.Rank) and set(settling.unchecked) & set(compared):
        query = replace(query, plan=lang.List(query.plan.where))
    notes = (filters != list(query.filters) and _unread(collection)) or settling.notes
    unchecked = (*query.unchecked, *settling.unchecked)
    return replace(query, filters=(*filters,), sides=(*sides,), unchecked=unchecked).noting(*notes)


class _Settling:
    """Gives None for a filter that cannot be checked at all, and gathers the words that cannot."""

    def __init__(self, labels: Labels, plan: lang.Plan | None) -> None:
        self._labels, self._plan, self._nowhere = labels, plan, np.zeros(len(labels.index.store.listing), bool)
        self.unchecked, self.notes = list[str](), list[Noted]()

    def field(self, one: Field) -> Selected | None:
        if (found := self._labels.field(one)) is None:
            self.unchecked.append("not " * (one.negated and one.least is not None) + one.words)
            self.notes.append(Note.NO_SUCH_FACT(fact=one.name))
        return found

    def label(self, one: Labelled) -> Selected | None:
        each = {name: self._ways(one, name) for name in one.names}
        ways = {how: mask for own, _ in each.values() for how, mask in own.items()}
        if not ways:
            self.unchecked.append(str(one))
            return None
        self.unchecked += ["not " * one.negated + name for name, (own, _) in each.items() if not own]
        if one.each and isinstance(self._plan, lang.Any):
            empty = {how: mask for how, mask in ways.items() if mask is self._nowhere}
            self.unchecked += [f"each of {one.words}"] * (not empty and picked(self._plan) is not None)
            ways = empty or ways
        found = selected(one.words, ways, negated=one.negated)
        for fact in dict.fromkeys(fact for _, fact in each.values() if fact):
            doubtful = ~self._labels.with_any(fact) & ~found.entries
            self.notes += _about(Note.LACKING, doubtful, self._labels, fact="position" if fact == "place" else fact)
            found = replace(found, entries=found.entries | doubtful) if one.negated else found  # those may fit it too
        return found

    def _ways(self, one: Labelled, name: str) -> tuple[Ways, str | None]:
        """And the fact that it goes by, if the files without that are in doubt."""
        labels = self._labels
        own, is_a_place = labels.named(one, name)
        if own:
            return own, "place" if is_a_place else None
        if is_a_place:
            return self._of_no_file(name), "place" if labels.has("place") else None
        if one.kind == "field":
            maker = name.split()[0]  # if there is one of its cameras, the other words may not be a model's name
            is_known = maker in _MAKERS and labels.has("camera") and not labels.named(one, maker)[0]
            return ({f'taken with "{name}"': self._nowhere}, "camera") if is_known else ({}, None)
        if (inner := name_within(name)) and (own := labels.named(one, inner[0])[0]):
            self.unchecked.append(inner[1])
            return own, None
        if one.within and labels.has(one.within[0]):
            return {f'with the {one.within[0]} "{name}"': self._nowhere}, None
        self.notes.append(Note.NOT_TAGGED(words=[name]))
        return {}, None

    def _of_no_file(self, place: str) -> Ways:
        """If only a village has that name, it may well mean something else, as "Middle East" does."""
        if not self._labels.has("place"):
            self.notes.append(Note.NO_SUCH_FACT(fact="position"))
            return {}
        areas = (area for way in (place, *plainer(place)) for area in areas_named(way))
        greatest = max(areas, key=_renown, default=None)
        if greatest is not None and _renown(greatest) < _WELL_KNOWN:
            self.notes.append(Note.ONLY_A_VILLAGE(place=str(greatest)))
            return {}
        return {f"in {greatest or place}": self._nowhere}


def _renown(area: Area) -> float:
    """A county is taken to be as well known as a town that is just large enough."""
    return _WELL_KNOWN if area.level == "county" else area.population


def _about(note: Note, entries: np.ndarray, labels: Labels, **facts: str) -> list[Noted]:
    files = labels.index.rows(np.flatnonzero(entries[labels.index.entries])).files
    return [note(files=files, **facts)] * bool(files)


def _unread(collection: IndexCollection) -> list[Noted]:
    return _about(Note.FACTS_UNREAD, ~collection.index.store.facts.is_read, Labels(collection.index))


def tags_as_looks(query: Query, collection: IndexCollection) -> Query:
    """A photo that its owner has tagged "wedding" shows one, whatever the retriever makes of it."""
    labels = Labels(collection.index)
    phrases = dict.fromkeys(one for one in lang.phrases(query.plan) if one not in {*query.counted, *query.taught})
    each = ((one, labels.tagged_as(thing_in(one), or_folder=is_definite(one, query))) for one in phrases)
    people, is_a_noun = {one: labels.of_person(thing_in(one)) for one in phrases}, collection.readers.backbone.is_a_noun
    named = [
        selected(one, ways)
        for one, ways in people.items()
        if ways and (is_capitalised(thing_in(one), query) or not is_a_noun(one))
    ]
    own = (selected(one, ways) for one, ways in each if ways)
    return replace(query, tagged=(*(replace(one, is_all=True) for one in named), *own))


def fact_values(query: Query, collection: IndexCollection) -> Query:
    """What is asked of each image may be in its file or its record. If none has it, it may not."""
    labels, plan = Labels(collection.index), query.plan
    value = getattr(plan, "value", None)
    fields = {stems(name): name for name in collection.index.store.facts.fields.names}
    asked = value.name if isinstance(value, lang.Property) else query.asks_for if isinstance(value, lang.Read) else None
    if plan is not None and asked and stems(asked) in fields:
        return _of_all(replace(query, plan=replace(plan, value=lang.Fact(fields[stems(asked)]))), collection)  # type: ignore[call-arg]
    if plan is None or not isinstance(value, lang.Location | lang.Fact | lang.Date):
        return query
    if (
        isinstance(plan, Tally) and value == lang.Fact("person") and plan.gives == "commonest"
    ):  # "who is most with Anna?"
        given = [folded(one.words) for one in query.filters if isinstance(one, Selected) and not one.negated]
        named = (
            one
            for one in collection.index.store.lookup.values("person")
            if any(holds(folded(str(one)), name) for name in given)
        )
        query = replace(query, plan=replace(plan, value=lang.Fact("person", tuple(named))))
    if isinstance(value, lang.Date) or labels.has(value.name if isinstance(value, lang.Fact) else "place"):
        return _of_all(query, collection)
    if (
        isinstance(value, lang.Fact)
        and (len(collection) == 1 or value.name == "person")
        and isinstance(plan, lang.Best)
    ):
        return replace(query, plan=replace(plan, value=lang.Read(query.prompt, "name")))
    if isinstance(plan, lang.SideBySide):
        return query
    if isinstance(value, lang.Fact) and value.name == "person" and picked(plan):
        return for_the_reader(query)
    words, fact = (WHERE_TAKEN, "position") if isinstance(value, lang.Location) else (f"the {value.name}", value.name)
    query = replace(query, plan=lang.List(picked(plan)), unchecked=(*query.unchecked, words))
    return query.noting(*_unread(collection) or [Note.NO_SUCH_FACT(fact=fact)])


def _of_all(query: Query, collection: IndexCollection) -> Query:
    """With nothing to look for, no image is the best: "When was I in Lisbon?" is asked of them all."""
    plan = query.plan
    if not isinstance(plan, lang.Best) or plan.where is not None or len(collection) == 1 or query.of_text:
        return query
    if isinstance(value := plan.value, lang.Date):
        masks = [one.entries != one.negated for one in query.filters if isinstance(one, Selected)]
        if not masks:
            return query
        days = collection.days[np.all(masks, axis=0)[collection.index.entries]].astype("datetime64[D]")
        value = lang.Date("month") if len(np.unique(days)) > _FEW_DAYS else value
    assert isinstance(value, lang.Value)
    return replace(query, plan=Tally(None, value, "commonest" if isinstance(value, lang.Date) else "all"))
