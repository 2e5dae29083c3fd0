"""The one step that reads a question's words. ``Planner.load(folder).read(text)`` is the way in."""

from __future__ import annotations

import difflib
import json
import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import safetensors.torch
import torch
import xxhash

from mirage.backbones.checkpoint import planner_of
from mirage.errors import InputError, LoadError, check_text
from mirage.plans.vocabulary import Vocabulary
from mirage.query import assembling
from mirage.query.categories import categories
from mirage.query.config import FORMS, MODEL_TYPE, Kind, PlannerConfig, Tag
from mirage.query.decoding import Decoding
from mirage.query.filtering import mark_dates
from mirage.query.grammar import Grammar
from mirage.query.marking import mark_names
from mirage.query.network import Encoded, Network, Pieces
from mirage.query.query import Query
from mirage.query.spelling import Spelling
from mirage.query.tagged import Tagged
from mirage.query.words import Word, excerpt, places, recognise, split
from mirage.results.notes import Note, Noted
from mirage.runtime import hub

_CONFIG, _WEIGHTS, _SPELLING, _ENCODER = "config.json", "model.safetensors", "spelling.json", "encoder"
_SAME_MEANING = 0.6  # a cosine
_SAME_SPELLING = 0.85  # one letter in seven may differ
_QUALIFIERS = [Tag.PLACE, Tag.NAME, Tag.FIELD, Tag.UNCHECKED]
_QUALIFIER_FROM = 0.07  # their joint probability. Missing one costs a wrong Yes, and imagining one only a caveat
# A saved model holds a copy of the default planner of its day, for which today's stands in. Hashes of their weights:
_EARLIER_DEFAULTS = {"42a689be8acc8641", "f1268abaffe9cd30"}


class Planner:
    """Reads questions. It is small enough to stay on the CPU, where it reads alike on every machine."""

    def __init__(self, config: PlannerConfig) -> None:
        """An untrained planner."""
        self.config = config
        self.encoder_folder = hub.fetch(config.encoder, option="planner")
        self.network = Network(config, self.encoder_folder).eval()
        with hub.naming(self.encoder_folder):
            self.pieces = Pieces(self.encoder_folder, config.lists)
        self.spelling = Spelling()

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, encoder: str | None = None) -> Planner:
        """``encoder`` is a local copy of the text encoder that the folder names."""
        folder = Path(folder)
        config = PlannerConfig.read(folder / _CONFIG)
        beside = folder / config.encoder
        encoder = encoder or (str(beside) if beside.is_dir() else config.encoder)
        with hub.naming(folder):
            weights = (folder / _WEIGHTS).read_bytes()
        if xxhash.xxh64_hexdigest(weights) in _EARLIER_DEFAULTS:
            return cls.load(planner_of(None), encoder=encoder)
        planner = cls(replace(config, encoder=encoder))
        with hub.naming(folder):
            tensors = safetensors.torch.load(weights)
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
    def read(
        self, text: str, vocabulary: Vocabulary | None = None, *, find: str | None = None, after: Query | None = None
    ) -> Query:
        """Plans may range over the lists of ``vocabulary``, and over no others. ``find`` overrides the subject."""
        text, vocabulary = check_text(text, "question"), vocabulary or Vocabulary()
        part = excerpt(text)
        words = recognise(split(part), vocabulary)
        encoded = self.network.encode(self.pieces([words]))
        tagged = Tagged(part, words, places(part, words), _tags(encoded))
        tagged.close_gaps()
        mark_dates(tagged, anywhere=self.config.tags <= Tag.DATE)
        mark_names(tagged)
        notes = [Note.EXCERPT(part=part[:600])] * (part != text) + self._mend(tagged, subject=find is None)
        decoding = Decoding(self.network, self.config.kinds, encoded, tagged)
        kind, granted = FORMS[int(encoded.forms.argmax())]
        needs_one = decoding.has_a_plan or kind in (Kind.WHICH_IMAGES, Kind.COUNT_IMAGES)
        plan = decoding.plan(Grammar(vocabulary), text) if needs_one else None
        reading = assembling.Reading(text, kind, granted, tagged, decoding.has_a_plan, plan, self.members)
        return assembling.assemble(reading, after).noting(*notes).finding(find)

    def _mend(self, tagged: Tagged, *, subject: bool) -> list[Noted]:
        """Mends slips in the phrases, though not in names."""
        notes, phrases = [], [Tag.FIND] * subject + [Tag.ASKED, Tag.OTHER]
        for at, (word, tag) in enumerate(zip(tagged.words, tagged.tags, strict=True)):
            named = word.value or word.text.capitalize() in tagged.text[1:]
            if tag in phrases and not named and (mended := self.spelling.mend(word.text)) != word.text:
                tagged.words[at] = Word(mended)
                notes.append(Note.MENDED(typed=word.text, mended=mended))
        return notes

    def members(self, category: str | None) -> tuple[str, ...]:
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


def _tags(encoded: Encoded) -> list[Tag]:
    """Qualifying words that stand together are one qualifier, of the kind that is likeliest for them all."""
    probs = encoded.tags[0].softmax(-1)  # [words, tags]
    tags = probs.argmax(-1).tolist()
    if probs.shape[1] > max(_QUALIFIERS):
        qualifies = (probs[:, _QUALIFIERS].sum(-1) > _QUALIFIER_FROM).tolist()
        for run in (list(run) for is_one, run in groupby(range(len(tags)), qualifies.__getitem__) if is_one):
            around = tags[max(run[0] - 1, 0) : run[-1] + 2]
            if len(around) == len(run) + 2 and set(around) == {Tag.FIND}:  # "St Paul's cathedral" is one phrase
                continue
            tags[run[0] : run[-1] + 1] = [_QUALIFIERS[probs[run][:, _QUALIFIERS].sum(0).argmax()]] * len(run)
    return list(map(Tag, tags))


def _shapes(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
