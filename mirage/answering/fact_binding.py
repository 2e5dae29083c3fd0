"""The part of ``bind`` that settles names, places and fields by what the files say. The rest of them are unchecked."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mirage.answering.collection import IndexCollection
from mirage.answering.labels import Labels, Ways, selected
from mirage.answering.options import for_the_reader
from mirage.media.names import stems
from mirage.media.places import areas_named
from mirage.plans import language as lang
from mirage.plans.aggregates import Tally
from mirage.plans.editing import picked
from mirage.plans.filters import Field, Filter, Labelled, Says, Selected
from mirage.query.names import is_capitalised, is_definite, name_within, spoken_of, thing_in, with_whole_name
from mirage.query.query import Query
from mirage.results.notes import Note, Noted

WHERE_TAKEN = "where it was taken"
# Where no camera has one of these names, none was used. Other words, such as "flash", may be a fact that is not read.
_MAKERS = """apple canon dji fuji fujifilm gopro hasselblad huawei ipad iphone kodak leica motorola nikon nokia olympus
    oneplus panasonic pentax pixel ricoh samsung sony xiaomi""".split()  # noqa: SIM905
_FEW_DAYS, _FEW_WORDS = 14, 3


def whole_names(query: Query, collection: IndexCollection) -> Query:
    """Where the question has a name that the files know, it is that name, however the planner cut it."""
    labels, is_a_noun = Labels(collection.index), collection.readers.backbone.is_a_noun
    known = labels.proper_names()
    if labels.has("place"):
        things = map(thing_in, lang.phrases(query.plan) if query.plan else query.prompt.split()[:_FEW_WORDS])
        known |= {one: ("place", one) for one in things if collection.index.store.lookup.in_place(one)}
    for name in spoken_of(query, known.keys() - {thing_in(one) for one in query.taught}):
        kind, typed = known[name]
        is_named, is_common = is_capitalised(name, query), is_a_noun(name)
        is_proper = (is_named or not is_common) if kind in ("person", "place") else is_named and not is_common
        label = Labelled("place" if kind == "place" else "name", typed, names=(typed,))
        query = with_whole_name(query, label, is_proper=is_proper)
    return query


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
    labels, filters, sides = Labels(collection.index), list[Filter](), list[Selected]()
    unchecked, notes = list(query.unchecked), list[Noted]()
    compared = query.plan.values if isinstance(query.plan, lang.Rank) else ()
    for one in query.filters:
        if isinstance(one, Labelled) and set(one.names) & set(compared):
            each = [_settled(replace(one, words=name, names=(name,)), labels, unchecked, notes) for name in one.names]
            sides += filter(None, each)
        elif isinstance(one, Labelled):
            filters += filter(None, [_settled(one, labels, unchecked, notes)])
        elif isinstance(one, Field) and (found := labels.field(one)) is None:
            unchecked.append("not " * (one.negated and one.least is not None) + one.words)
            notes.append(Note.NO_SUCH_FACT(fact=one.name))
        else:
            filters.append(found if isinstance(one, Field) and found else one)
    if len(unchecked) > len(query.unchecked) and isinstance(query.plan, lang.Rank) and len(sides) < len(compared):
        query = replace(query, plan=lang.List(query.plan.where)) if set(unchecked) & set(compared) else query
    if filters != list(query.filters):
        notes = _unread(collection) or notes
    return replace(query, filters=(*filters,), sides=(*sides,), unchecked=(*unchecked,)).noting(*notes)


def _settled(one: Labelled, labels: Labels, unchecked: list[str], notes: list[Noted]) -> Selected | None:
    """None if it cannot be checked at all. Its names that cannot are added to ``unchecked``."""
    ways: Ways = {}
    nowhere = np.zeros(len(labels.index.store.listing), bool)
    for name in one.names:
        own, is_a_place = labels.named(one, name)
        inner = None if own or is_a_place or one.kind == "field" else name_within(name)  # "miss Biscuit"
        if inner and (own := labels.named(one, inner[0])[0]):
            unchecked.append(inner[1])
        if is_a_place and (own or labels.has("place")):
            ways |= own or {f"in {_greatest(name)}": nowhere}
            doubtful = ~labels.with_any("place") & ~np.any([nowhere, *own.values()], axis=0)
            notes += _about(Note.LACKING, doubtful, labels, fact="position")
        elif own:
            ways |= own
        elif one.kind == "field" and name.split()[0] in _MAKERS and labels.has("camera"):
            ways[f'taken with "{name}"'] = nowhere
            notes += _about(Note.LACKING, ~labels.with_any("camera"), labels, fact="camera")
        elif one.kind != "field" and one.within and labels.has(one.within[0]):
            ways[f'with the {one.within[0]} "{name}"'] = nowhere
        else:
            unchecked.append(str(one) if len(one.names) == 1 else "not " * one.negated + name)
            cause = Note.NO_SUCH_FACT(fact="position") if is_a_place else Note.NOT_TAGGED(words=[name])
            notes += [cause] * (one.kind != "field")
    if not one.names:
        unchecked.append(str(one))
    if not ways:
        return None
    found = selected(one.words, ways, negated=one.negated)
    if (
        one.negated and one.kind != "field" and any(note.note is Note.LACKING for note in notes[-1:])
    ):  # those may have been taken there
        found = replace(found, entries=found.entries | ~labels.with_any("place"))
    return found


def _greatest(name: str) -> str:
    """The place that it was taken for, in case that is the wrong one."""
    areas = areas_named(name)
    return str(max(areas, key=lambda area: (area.level[:6] in ("countr", "region"), area.reach))) if areas else name


def _about(note: Note, entries: np.ndarray, labels: Labels, **facts: str) -> list[Noted]:
    files = labels.index.rows(np.flatnonzero(entries[labels.index.entries])).files
    return [note(files=files, **facts)] * bool(files)


def _unread(collection: IndexCollection) -> list[Noted]:
    return _about(Note.FACTS_UNREAD, ~collection.index.store.facts.is_read, Labels(collection.index))


def tags_as_looks(query: Query, collection: IndexCollection) -> Query:
    """A photo that its owner has tagged "wedding" shows one, whatever the retriever makes of it."""
    labels = Labels(collection.index)
    phrases = dict.fromkeys(one for one in lang.phrases(query.plan) if one not in query.counted)
    each = ((one, labels.tagged_as(thing_in(one), or_folder=is_definite(one, query))) for one in phrases)
    return replace(query, tagged=tuple(selected(one, ways) for one, ways in each if ways))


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
