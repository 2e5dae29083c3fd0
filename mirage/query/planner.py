"""``Planner.load(folder).read(text)`` is the way in."""

from __future__ import annotations

import difflib
import json
import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path

import safetensors.torch
import torch

from mirage.errors import InputError, LoadError, check_text
from mirage.plans.language import Any, List, Plan, Shows, phrases
from mirage.plans.vocabulary import Vocabulary
from mirage.query.categories import categories
from mirage.query.config import FORMS, MODEL_TYPE, PlannerConfig, Tag
from mirage.query.decoding import Decoding, phrase
from mirage.query.function_words import LINKS
from mirage.query.grammar import Grammar
from mirage.query.network import Network, Pieces
from mirage.query.query import COMPARING, Kind, Query
from mirage.query.spelling import Spelling
from mirage.query.words import Word, excerpt, recognise, split
from mirage.runtime import hub

_CONFIG, _WEIGHTS, _SPELLING, _ENCODER = "config.json", "model.safetensors", "spelling.json", "encoder"
_MAX_GAP = 4
_SAME_MEANING = 0.6  # a cosine
_SAME_SPELLING = 0.85  # one letter in seven may differ


class Planner:
    """Reads questions. It is small enough to stay on the CPU, where it reads alike on every machine."""

    def __init__(self, config: PlannerConfig) -> None:
        """An untrained planner."""
        self.config = config
        self.encoder_folder = hub.fetch(config.encoder, option="planner")
        self.network = Network(config, self.encoder_folder).eval()
        with hub.loading(self.encoder_folder):
            self.pieces = Pieces(self.encoder_folder, config.lists)
        self.spelling = Spelling()

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, encoder: str | None = None) -> Planner:
        """``encoder`` is a local copy of the text encoder that the folder names."""
        folder = Path(folder)
        config = PlannerConfig.read(folder / _CONFIG)
        beside = folder / config.encoder
        planner = cls(replace(config, encoder=encoder or (str(beside) if beside.is_dir() else config.encoder)))
        with hub.loading(folder):
            tensors = safetensors.torch.load((folder / _WEIGHTS).read_bytes())
            planner.spelling = Spelling.from_dict(hub.read_json(folder / _SPELLING))
        if _shapes(tensors) != _shapes(planner.network.own_tensors()):
            raise LoadError(
                f"The planner in {folder} does not fit its config or {planner.config.encoder}. "
                "Use the files that were saved together, with the text encoder that they name."
            )
        planner.network.load_state_dict(tensors, strict=False)  # the rest is frozen, and loaded already
        return planner

    def save(self, folder: str | os.PathLike[str], *, with_encoder: bool = False) -> None:
        """``with_encoder`` copies the text encoder in, so that the folder loads without a network."""
        folder, config = Path(folder), self.config
        if (folder / _CONFIG).exists() and hub.read_json(folder / _CONFIG).get("model_type") != MODEL_TYPE:
            raise InputError(f"{folder} holds another kind of model, which saving would overwrite. Give a new folder.")
        (folder / _ENCODER if with_encoder else folder).mkdir(parents=True, exist_ok=True)
        if with_encoder:
            config = replace(config, encoder=_ENCODER)
            for file in filter(Path.is_file, self.encoder_folder.iterdir()):
                os.replace(shutil.copyfile(file, folder / "draft"), folder / _ENCODER / file.name)
        tensors = {name: tensor.to("cpu", torch.float16) for name, tensor in self.network.own_tensors().items()}
        settings = (json.dumps(config.to_dict(), indent=2) + "\n").encode()
        words = self.spelling.to_dict()
        files = {_WEIGHTS: safetensors.torch.save(tensors), _SPELLING: json.dumps(words).encode(), _CONFIG: settings}
        for name, content in files.items():
            (folder / "draft").write_bytes(content)
            os.replace(folder / "draft", folder / name)

    @torch.no_grad()
    def read(self, text: str, vocabulary: Vocabulary | None = None, *, find: str | None = None) -> Query:
        """Plans may range over the lists of ``vocabulary``, and over no others. ``find`` overrides the subject."""
        text, vocabulary = check_text(text, "question"), vocabulary or Vocabulary()
        part = excerpt(text)
        words = recognise(split(part), vocabulary)
        encoded = self.network.encode(self.pieces([words]))
        kind, granted = FORMS[int(encoded.forms.argmax())]
        tags = encoded.tags[0].argmax(-1).tolist()
        notes = [] if part == text else [f'The question is long, so what to look for was read from "{part[:600]}".']
        for position, (word, tag) in enumerate(zip(words, tags, strict=True)):
            overridden, named = find is not None and tag == Tag.FIND, word.value or word.text.capitalize() in part[1:]
            if tag != Tag.NONE and not (overridden or named) and (mended := self.spelling.mend(word.text)) != word.text:
                words[position] = Word(mended)
                notes.append(f'"{word.text}" was read as "{mended}". To search for words as they stand, give `find`.')
        subject, asked = _tagged(words, tags, Tag.FIND, Tag.JOIN), _tagged(words, tags, Tag.ASKED)
        query = Query(text, kind, subject, granted, asked=asked, notes=tuple(notes))
        if kind in (Kind.FOREIGN, Kind.OFF_TOPIC):
            query = Query(text, kind, None, True)
        elif kind is Kind.SUMMARY:
            without = _things(words, tags, Tag.OTHER)
            query = replace(query, needs_every_image=True, alternatives=self._members(subject), without=without)
        elif kind is Kind.CHOICE or kind in COMPARING:
            query = _with_alternatives(query, words, tags)
        else:
            decoding = Decoding(self.network, self.config.kinds, encoded, words)
            if decoding.wants_scan() or kind in (Kind.WHICH_IMAGES, Kind.COUNT_IMAGES):
                query = _scanned(query, decoding.plan(Grammar(vocabulary), part), tags)
            else:
                query = _retrieved(query, decoding.sighting(Grammar()), _things(words, tags, Tag.OTHER))
        if not any(word.value for word in words):  # a list's name is no phrase of its plan
            query = _owning_up(query, words, tags)
        if query.subject is None and find is None and query.kind is Kind.EXISTS:
            query = replace(query, kind=Kind.YES_NO, takes_for_granted=True)
        return query.finding(find)

    def _members(self, category: str | None) -> tuple[str, ...]:
        """Of the known category whose name is nearest in meaning, if any is near."""
        if category is None:
            return categories()[0].members
        named = {name: each.members for each in categories() for name in each.names}
        if spelt := difflib.get_close_matches(category, named, n=1, cutoff=_SAME_SPELLING):
            return named[spelt[0]]
        meanings = self.network.meanings(self.pieces([list(map(Word, split(text))) for text in (category, *named)]))
        nearness, nearest = (meanings[1:] @ meanings[0]).max(dim=0)
        return list(named.values())[nearest] if nearness > _SAME_MEANING else ()


@dataclass
class StoredPlanner:
    """A planner that is loaded by the first question."""

    folder: Path
    encoder: str | None = None
    """A local copy of the text encoder that the folder names."""

    @cached_property
    def loaded(self) -> Planner:
        return Planner.load(self.folder, encoder=self.encoder)

    def replaced_by(self, name: str) -> StoredPlanner:
        """``name`` is another planner, or a copy of this one's text encoder."""
        given = hub.fetch(name, option="planner")
        is_planner = hub.read_json(given / _CONFIG).get("model_type") == MODEL_TYPE
        return StoredPlanner(given) if is_planner else StoredPlanner(self.folder, str(given))


def _tagged(words: list[Word], tags: list[int], *wanted: Tag) -> str | None:
    """The words with these tags. Two that are near keep what links them: "animal [is] in the water"."""
    if wanted[0] not in tags:
        return None
    kept = [position for position, tag in enumerate(tags) if tag in wanted]
    for before, after in list(pairwise(kept)):
        if after - before <= _MAX_GAP:
            kept += [position for position in range(before + 1, after) if words[position].text in LINKS]
    return phrase([words[position] for position in sorted(kept)])


def _things(words: list[Word], tags: list[int], *wanted: Tag) -> tuple[str, ...]:
    """Each run of words with one of these tags."""
    runs = groupby(range(len(words)), key=tags.__getitem__)
    named = (phrase([words[position] for position in run]) for tag, run in runs if tag in wanted)
    return tuple(dict.fromkeys(filter(None, named)))


def _owning_up(query: Query, words: list[Word], tags: list[int]) -> Query:
    """Names what the reading leaves out. Photos that are found show the fault, but a verdict would hide it."""
    if query.plan is None and not (query.needs_every_image and query.alternatives):
        return query
    overview = query.subject or "", query.asked or "", *query.alternatives, *query.without
    used = set(" ".join(overview if query.plan is None else phrases(query.plan)).split())
    lost = [thing for thing in _things(words, tags, Tag.FIND, Tag.ASKED, Tag.OTHER) if used.isdisjoint(thing.split())]
    for thing in lost:
        query = query.noting(f'"{thing}" was left out in reading the question.')
    return replace(query, asked=None, plan=None) if lost and query.kind is Kind.YES_NO else query


def _with_alternatives(query: Query, words: list[Word], tags: list[int]) -> Query:
    alternatives = _things(words, tags, Tag.OTHER)
    if query.kind is Kind.CHOICE:
        return replace(query, alternatives=alternatives) if len(alternatives) > 1 else replace(query, kind=Kind.OPEN)
    if query.subject and alternatives:  # "red or blue cars", but "dogs, indoors or outdoors"
        order = "{0} {1}" if tags.index(Tag.FIND) < tags.index(Tag.OTHER) else "{1} {0}"
        alternatives = tuple(order.format(query.subject, each) for each in alternatives)
    return replace(query, needs_every_image=True, alternatives=alternatives if len(alternatives) > 1 else ())


def _scanned(query: Query, plan: Plan | None, tags: list[int]) -> Query:
    if plan is None and query.kind is Kind.WHICH_IMAGES and Tag.OTHER not in tags:  # so no "without" is lost
        query = query if query.subject else query.searching_whole()
        plan = List(Shows(query.subject or ""))
    where = getattr(plan, "where", None)
    subject = where.phrase({}) if isinstance(where, Shows) else query.subject
    asked = query.asked if query.kind is Kind.YES_NO else None
    return replace(query, subject=subject, needs_every_image=True, asked=asked, plan=plan)


def _retrieved(query: Query, sighting: Any | None, others: tuple[str, ...]) -> Query:
    """Its plan says what is to be seen, and serves a caller who asks for a scan although the best matches would do."""
    subject, asked = (query.subject, query.asked) if query.subject else (query.asked, None)
    query = replace(query, subject=subject, asked=None)
    if subject is None:
        return query
    if query.kind is Kind.EXISTS:
        return replace(query, plan=Any(Shows(subject)))
    if query.kind is Kind.YES_NO and asked:
        return replace(query, asked=asked, plan=sighting or Any(Shows(asked), Shows(subject)))
    return replace(query, without=others)


def _shapes(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
