"""``MirageModel``: the public verbs.

once per image      file -> encoder -> Q-Former, 32 tokens -> index
once per question   words -> Query -> bind -> execute -> Result -> render -> Answer
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, overload

import pyarrow as pa
import torch
from torch import nn

from mirage.answering.examples import Examples, checked
from mirage.answering.pipeline import Pipeline
from mirage.answering.request import Request
from mirage.answering.searching import search
from mirage.answering.tabulating import Columns, Table
from mirage.backbones import checkpoint, loading, weights
from mirage.backbones.loading import Architecture, PathLike
from mirage.config import MirageConfig
from mirage.errors import InputError, check_positive, check_text
from mirage.formats import tables
from mirage.index import build
from mirage.index.embedding import Encoding
from mirage.index.memory import index_in_memory
from mirage.index.transcription import Ocr
from mirage.index.view import Index
from mirage.losses import objective
from mirage.losses.batch import Batch
from mirage.losses.inputs import as_batch, read_pixels
from mirage.media.inputs import Images, absolute, gather
from mirage.plans.language import Plan
from mirage.query.planner import StoredPlanner
from mirage.query.query import Query, with_plan
from mirage.readers.vlm import load_vlm
from mirage.results import Answer, Match
from mirage.retrieval.scoring import score_tokens
from mirage.runtime.console import Progress
from mirage.runtime.devices import Batcher
from mirage.runtime.threads import Lock


class MirageModel(nn.Module):
    """Answers questions about many images. Threads may share one: their calls take turns."""

    def __init__(
        self,
        config: MirageConfig | Architecture,
        *,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        quantize: Literal["4bit", "8bit"] | None = None,
    ) -> None:
        """An untrained model around the encoder and language model that ``config`` names. See ``from_pretrained``."""
        super().__init__()
        if not isinstance(config, MirageConfig | Architecture):
            raise InputError(f"MirageModel takes a MirageConfig, not {config!r}. To load one, use `from_pretrained`.")
        self.backbone = loading.afresh(config, device, dtype, quantize) if isinstance(config, MirageConfig) else config
        planner = StoredPlanner(checkpoint.planner_of(None)) if self.backbone.has_planner else None
        self.pipeline = Pipeline(self.backbone, planner)
        self._lock = Lock()
        self.eval()

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike = checkpoint.DEFAULT_MODEL,
        *,
        revision: str | None = None,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        quantize: Literal["4bit", "8bit"] | None = None,
        encoder: PathLike | None = None,
        llm: PathLike | None = None,
        planner: PathLike | None = None,
        vlm: Any = None,
    ) -> MirageModel:
        """Load a shipped model by name; by folder or Hub id, the paper's or a saved one; or a run's ``.ckpt``.

        Args:
            revision: a branch, tag or commit, for a model on the Hub.
            device: by default CUDA, then MPS, then the CPU.
            dtype: of the encoder and Llama. By default half precision on a GPU, and on a CPU float32 with fewer
                bits where they pay. ``"float32"`` is the plain path.
            quantize: hold Llama's weights in 4 or 8 bits, through bitsandbytes.
            encoder: a local copy of the encoder, or another CLIP or SigLIP model to start from.
            llm: a local copy of the language model, or another SmolVLM.
            planner: a local copy of the text encoder that reads questions, or a planner that you have trained.
            vlm: reads the retrieved images in Llama's place: a transformers image-text model or its name, an
                OpenAI-compatible endpoint as ``"URL#MODEL"``, or a ``Reader``.
        """
        reader = None if vlm is None else load_vlm(vlm, device=device, dtype=dtype)
        backbone, folder = loading.load(
            os.fspath(name), device, dtype, quantize, revision=revision, encoder=encoder, llm=llm
        )
        model = cls(backbone)
        model.pipeline.vlm = reader
        if model.pipeline.planner is not None:
            own = StoredPlanner(checkpoint.planner_of(folder))
            model.pipeline.planner = own if planner is None else own.replaced_by(os.fspath(planner))
        return model

    def save_pretrained(self, folder: PathLike) -> None:
        """Write the whole model, encoder and Llama included, to a folder that loads without a network."""
        with self._lock:
            save(self, folder, whole=True)

    @overload
    def answer(self, images: Images | Index, q: str, **options: Any) -> Answer: ...

    @overload
    def answer(self, images: Images | Index, q: list[str] | tuple[str, ...], **options: Any) -> list[Answer]: ...

    def answer(  # type: ignore[misc]  # the overloads say only what comes back
        self,
        images: Images | Index,
        q: str | list[str] | tuple[str, ...],
        *,
        after: Answer | Mapping[str, Any] | None = None,
        examples: Examples | None = None,
        k: int | None = None,
        find: str | None = None,
        reader: Literal["auto", "detail", "compressed"] = "auto",
        strategy: Literal["auto", "retrieve", "scan", "all"] = "auto",
        abstain: bool = True,
        choices: Sequence[str] | None = None,
        plan: Plan | None = None,
        second_look: bool = False,
        prior: Literal["natural", "even"] = "natural",
        max_new_tokens: int = 128,
        cache: bool = True,
    ) -> Answer | list[Answer]:
        """Answer the question ``q``, or each of a list, and cite the images that the answer rests on.

        Args:
            images: a folder, a file, an iterable of paths, bytes, PIL images, arrays, tensors or records, or an index.
            after: an earlier answer, or its ``to_dict()``, which ``q`` may follow up: "and in 2019?".
            examples: for a phrase or a name, images marked True or False, as paths, positions or matches.
            k: the most images to read. By default the retriever decides.
            find: what to look for, instead of reading that from the question.
            reader: ``"detail"`` reads the kept originals again; ``"compressed"`` reads their 32 tokens.
            strategy: ``"retrieve"`` reads the images that match; ``"scan"`` scores every image and combines the
                scores; ``"all"`` reads as many as the reader can hold.
            abstain: when nothing fits, or the question is not understood, say so. If false, give a best guess.
            choices: the allowed replies.
            plan: what a scan is to work out, from ``mirage.plans``, instead of reading that from the question.
            second_look: rerank doubtful images by their pixels before a Yes, a No or a count. Seconds each on a CPU.
            prior: whether a thing is as likely to be there as it usually is, or at ``"even"`` odds, as in a benchmark.
            max_new_tokens: the longest reply.
            cache: keep a folder's index in the user's cache folder.
        """
        given = build.as_given(images)
        if not isinstance(given, Index):
            build.check_readable(given)
        if plan is not None and find is not None:
            raise InputError("A plan says for itself what to look for. Leave out `find`, or the plan.")
        questions, before = q if isinstance(q, list | tuple) else [q], _query_of(after)
        examples = checked(examples, given)
        with self._inference():
            queries = (
                self.pipeline.parse(one, find, before, examples) if plan is None else with_plan(one, plan)
                for one in questions
            )
            options = k, strategy, abstain, choices, max_new_tokens, reader, second_look, prior
            requests = [Request(query, *options) for query in queries]
            answers = self.pipeline.answer(given, questions, requests, examples, cache=cache) if requests else []
        return answers if isinstance(q, list | tuple) else answers[0]

    def search(
        self,
        images: Images | Index,
        query: Images,
        k: int = 10,
        *,
        examples: Examples | None = None,
        cache: bool = True,
    ) -> list[Match]:
        """The ``k`` best matches, whatever their scores.

        ``query`` is words, which are read as ``answer`` reads them,
        or an example image as a ``Path``, PIL image, array or tensor. Against an example, the
        score is the cosine of the closest token, not a probability.
        """
        check_positive("k", k)
        given = build.as_given(images)
        with self._inference():
            return search(self.pipeline, given, query, k, checked(examples, given), cache=cache)

    def table(
        self,
        images: Images | Index,
        columns: Columns,
        *,
        where: str | None = None,
        examples: Examples | None = None,
        reader: Literal["auto", "detail", "compressed"] = "auto",
        max_new_tokens: int = 128,
        cache: bool = True,
    ) -> pa.Table:
        """A row for each image, and a typed column for each phrase or question, with its probability.

        What a reader says is kept with the index, so a table that was stopped goes on where it was.

        Args:
            columns: such as ``["dog", "What colour is the bus?"]``, or a dict from names to those.
            where: words that pick the rows, read as ``answer`` reads them. No other image is read.
        """
        given, options = build.as_given(images), {"reader": reader, "max_new_tokens": max_new_tokens}
        with self._inference():
            table = Table(self.pipeline, columns, where, checked(examples, given), given, **options)
            return pa.Table.from_batches(table.batches(cache=cache), table.schema).combine_chunks()

    def index(
        self,
        images: Images,
        path: PathLike | None = None,
        *,
        add: bool = False,
        remove: bool = False,
        prune: bool = False,
        rebuild: bool = False,
        ocr: Ocr = "auto",
        progress: Progress | None = None,
    ) -> Index:
        """Encode ``images`` once, into an index in the folder ``path`` or, without one, in memory.

        An index that exists is brought up to date: only new content is encoded, and deleted files are removed.
        ``images`` may be records, such as ``{"image": data, "id": "sku-1", "shop": "Leeds"}``, or a data set of them.

        Args:
            add: take these images in, or replace the records of these ids, and leave the rest as they are.
            remove: take these files, folders or ids out, and leave the rest as they are.
            prune: remove missing files even if they are most of the index, which usually means an unplugged drive.
            rebuild: encode everything again, as an index made with other weights requires.
            ocr: whether to read the text in pictures, with the ``ocr`` extra. ``"auto"`` reads those that look as if
                they hold some. Text is added to an index without encoding anything again.
            progress: called with how many of the new and changed files are done, and of how many.
        """
        if progress is not None and not callable(progress):
            raise InputError(f"progress must be a function of (done, total), not {progress!r}.")
        with self._inference():
            encoding = partial(Encoding.by, self.backbone, ocr=ocr)
            if path is not None:
                change = build.Change.of(images, path, add=add, remove=remove, prune=prune, rebuild=rebuild)
                return change.apply(encoding, progress)[0]
            if add or remove:
                raise InputError("add and remove change an index on disk. Give its folder as `path`.")
            return index_in_memory(gather(images), encoding(), on_progress=progress)

    def encode(self, images: Images) -> torch.Tensor:
        """Each image's tokens, [images, 32, width]. Gradients reach the Q-Former; the encoder is always frozen."""
        backbone, batcher = self.backbone, Batcher.for_images(self.backbone.device)
        with self._lock:
            pixels = read_pixels(images, backbone.encoder.preprocessing)
            batches = map(torch.stack, iter(lambda: list(islice(pixels, batcher.size)), []))
            return torch.cat([backbone.compress(batcher.run(backbone.features, batch)) for batch in batches])

    def score(self, tokens: torch.Tensor, phrases: Sequence[str]) -> torch.Tensor:
        """The logits that each image shows each phrase, [images, phrases]. Gradients flow."""
        if not isinstance(phrases, list | tuple) or not phrases:
            raise InputError(f"phrases must be a list of one or more, such as ['dog', 'cat'], not {phrases!r}.")
        with self._lock:
            return score_tokens(self.pipeline.judges(), tokens, [check_text(phrase, "phrase") for phrase in phrases])

    def forward(
        self,
        images: Sequence[Images] | Batch,
        questions: Sequence[str] | None = None,
        answers: Sequence[str] | None = None,
        relevant: Sequence[Sequence[int]] | torch.Tensor | None = None,
        *,
        find: Sequence[str] | None = None,
    ) -> objective.Output:
        """The paper's training pass. Returns ``loss``, Llama's ``logits`` and the retriever's, as ``relevance``.

        Args:
            images: for each question, its images.
            answers: without them Llama does not run, and the loss is the retriever's alone.
            relevant: a 0 or a 1 for each image of each question. Llama reads those marked 1. Without it, Llama reads
                them all, and the loss is its alone.
            find: for each question, what the retriever looks for. By default, what ``answer`` would.
        """
        with self._lock:
            if not isinstance(images, Batch):  # the training stages bring their own
                preprocessing, parse = self.backbone.encoder.preprocessing, self.pipeline.parse
                images = as_batch(images, questions, answers, relevant, find, preprocessing, lambda q: parse(q).subject)
            return objective.run(self.backbone, images)

    @property
    def config(self) -> MirageConfig:
        self.backbone.note_training()
        return self.backbone.config

    @config.setter
    def config(self, config: MirageConfig) -> None:
        self.backbone.configure(config)

    # Llama is loaded when it is first needed. An optimiser or a saved state needs it, or would miss its weights.

    def named_parameters(self, *args: Any, **options: Any) -> Iterator[tuple[str, nn.Parameter]]:
        self.backbone.load_llm()
        return super().named_parameters(*args, **options)

    def state_dict(self, *args: Any, **options: Any) -> Any:
        if options.get("destination") is None:  # else this is a part of another module's, such as a training stage
            self.backbone.load_llm()
        return super().state_dict(*args, **options)

    def load_state_dict(self, *args: Any, **options: Any) -> Any:
        self.backbone.load_llm()
        return super().load_state_dict(*args, **options)

    @contextmanager
    def _inference(self) -> Iterator[None]:
        """One call at a time, and without dropout, even in the midst of training."""
        with self._lock, torch.no_grad(), weights.steady():
            self.backbone.note_training()
            training = [module for module in self.modules() if module.training]
            for module in training:
                module.training = False
            try:
                yield
            finally:
                for module in training:
                    module.training = True


def _query_of(answer: object) -> Query | None:
    if answer is None:
        return None
    if not isinstance(answer, Answer) and not (isinstance(answer, Mapping) and "query" in answer):
        raise InputError(f"`after` must be an earlier answer, or its to_dict(), not {type(answer).__name__}.")
    stored = answer.query if isinstance(answer, Answer) else answer["query"]
    return None if stored is None else Query.from_dict(stored)


def write_table(
    model: MirageModel, images: Images | Index, columns: Columns, path: Path | None, *, cache: bool, **options: Any
) -> int:
    """What ``table`` gives, a few rows at a time. Returns how many there were."""
    given = build.as_given(images)
    with model._inference():  # noqa: SLF001
        table = Table(model.pipeline, columns, examples=checked(options.pop("examples"), given), given=given, **options)
        return tables.write_table(table.batches(cache=cache), table.schema, path)


def save(model: MirageModel, folder: PathLike, *, whole: bool, dtype: torch.dtype | None = None) -> None:
    """Unless ``whole``, frozen models and the default planner are only named. Matrices are stored in ``dtype``."""
    folder, stored = Path(absolute(folder)), model.pipeline.planner
    # Loaded before anything is written: it may need a download, and a folder without it would pass for whole.
    planner = stored.loaded if stored and (whole or stored.folder != checkpoint.planner_of(None)) else None
    loading.save(model.backbone, folder, whole=whole, dtype=dtype)
    if planner is not None:
        planner.save(folder / checkpoint.PLANNER, with_encoder=whole)
