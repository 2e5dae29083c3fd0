"""``MirageModel`` joins the parts.

images -> encoder -> Q-Former -> index                          once per image
question + index -> retriever -> kept images -> Llama -> answer    once per question
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
from torch import nn

from mirage import architectures, checkpoint, citing, hub, pretrained
from mirage.asking import ask
from mirage.config import MirageConfig
from mirage.console import say_left_out
from mirage.embedding import Embedder
from mirage.errors import InputError, check_positive
from mirage.images.decode import ImageInput
from mirage.images.folders import has_image_suffix
from mirage.images.inputs import Images, Inputs, absolute, gather
from mirage.index import build
from mirage.index.memory import index_in_memory
from mirage.index.update import update_index
from mirage.index.view import Index
from mirage.modules import lora
from mirage.modules.detail import DetailTower
from mirage.modules.encoder import VisionTower
from mirage.modules.reader import Reader
from mirage.modules.reader_files import load_reader
from mirage.planner import Planner
from mirage.question import Question, check_text
from mirage.ranking import Ranking, score_all
from mirage.request import Request, unparsed
from mirage.results import Answer, Match
from mirage.scan.language import Plan

PathLike = str | os.PathLike[str]


class MirageModel(nn.Module):
    """Answers questions about many images. Get one from ``from_pretrained``, and give it one call at a time."""

    def __init__(self, config: MirageConfig, encoder: VisionTower, name: str) -> None:
        super().__init__()
        self.config = config
        self.encoder: Any = encoder
        self.qformer: Any = architectures.compressor_for(config, encoder)
        self.retriever: Any = architectures.retriever_for(config, encoder)
        self.projector: Any = architectures.projector_for(config, encoder)
        self.reader: Reader | None = None  # loaded when first needed: indexing needs no Llama
        self._name = name
        self._quantize: str | None = None
        self._stored_lora: dict[str, torch.Tensor] | None = None  # waits here until Llama is loaded
        self._planner: Planner | None = None  # loaded by the first question
        self._planner_folder = checkpoint.planner_of(None)
        self._planner_encoder: str | None = None

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike = checkpoint.DEFAULT_MODEL,
        *,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        quantize: Literal["4bit", "8bit"] | None = None,
        encoder: PathLike | None = None,
        llm: PathLike | None = None,
        planner: PathLike | None = None,
    ) -> MirageModel:
        """Load a shipped model by name, or by folder or Hub id the paper's or what ``save_pretrained`` wrote.

        Args:
            device: by default CUDA, then MPS, then the CPU.
            dtype: of the encoder and Llama. By default half precision on a GPU, and on a CPU float32 with fewer
                bits where they pay. ``"float32"`` is the plain path.
            quantize: hold Llama's weights in 4 or 8 bits, through bitsandbytes.
            encoder: a local copy of the encoder, or another CLIP or SigLIP model to start from.
            llm: a local copy of the language model, or another SmolVLM.
            planner: a local copy of the text encoder that reads questions, or a planner that you have trained.
        """
        return pretrained.load(cls, os.fspath(name), device, dtype, quantize, encoder=encoder, llm=llm, planner=planner)

    def save_pretrained(self, folder: PathLike) -> None:
        """Write the whole model, encoder and Llama included, to a folder that loads without a network."""
        self._save(folder, whole=True)

    @torch.no_grad()
    def answer(
        self,
        images: Images | Index,
        q: str,
        *,
        k: int | None = None,
        find: str | None = None,
        reader: Literal["auto", "detail", "compressed"] = "auto",
        strategy: Literal["auto", "retrieve", "scan", "all"] = "auto",
        abstain: bool = True,
        choices: Sequence[str] | None = None,
        plan: Plan | None = None,
        second_look: bool = False,
        max_new_tokens: int = 128,
        cache: bool = True,
    ) -> Answer:
        """Answer the question ``q``, and cite the images that the answer rests on.

        Args:
            images: a folder, a file, an iterable of paths, PIL images or uint8 arrays, or an index.
            k: the most images to read. By default the retriever decides.
            find: what to look for, instead of reading that from the question.
            reader: ``"detail"`` reads the kept originals again; ``"compressed"`` reads their 32 tokens.
            strategy: ``"retrieve"`` reads the images that match; ``"scan"`` judges every image and combines the
                judgements; ``"all"`` reads as many as Llama can hold.
            abstain: when nothing fits, say so and cite nothing. If false, give a best guess.
            choices: the allowed replies.
            plan: what a scan is to work out, from ``mirage.plans``, instead of reading that from the question.
            second_look: check doubtful images in detail before a Yes, a No or a count. Seconds each on a CPU.
            max_new_tokens: the longest reply.
            cache: keep a folder's index in the user's cache folder.
        """
        given = build.as_given(images)
        if not isinstance(given, Index):
            given.check_readable()
        if plan is not None and find is not None:
            raise InputError("A plan says for itself what to look for. Leave out `find`, or the plan.")
        question = self._read(q, find) if plan is None else unparsed(q, None)
        request = Request(question, k, strategy, abstain, choices, max_new_tokens, reader, second_look, plan)
        return ask(self, given, request, cache=cache)

    @torch.no_grad()
    def search(self, images: Images | Index, query: ImageInput, k: int = 10, *, cache: bool = True) -> list[Match]:
        """The ``k`` best matches, whatever their scores.

        ``query`` is words, or an example image as a ``Path``, PIL image or array. Against an example, the score is
        the cosine of the closest token, not a probability.
        """
        check_positive("k", k)
        given = build.as_given(images)
        target = self._search_vector(query)
        index = build.index_to_ask(given, self._embedder(), self._name, cache=cache, for_reading=False)
        if isinstance(query, str):
            logits = self._logits(index, target)
        else:
            logits = score_all(index, partial(_closest_token, target), self._device).logit(1e-6)
        if index is not given:  # matches have no place for this, and the caller has no index to ask
            say_left_out(index.skipped, index._notes)
        ranking = Ranking(logits)
        rows = ranking.best(k)
        return citing.matches(index, rows, ranking.scores(rows), by_input_position=index is not given)

    def index(
        self, images: Images, path: PathLike | None = None, *, prune: bool = False, rebuild: bool = False
    ) -> Index:
        """Encode ``images`` once, into an index in the folder ``path`` or, without one, in memory.

        An index that exists is brought up to date: only new content is encoded, and deleted files are removed.

        Args:
            prune: remove missing files even if they are most of the index, which usually means an unplugged drive.
            rebuild: encode everything again, as an index made with other weights requires.
        """
        embedder = self._embedder()
        if path is None:
            return index_in_memory(gather(images), embedder, embedder.fingerprint)
        folder = Path(absolute(path))
        inputs = build.inputs_to_store(images, folder, prune=prune)
        return update_index(folder, inputs, embedder, embedder.fingerprint, prune=prune, rebuild=rebuild)[0]

    @classmethod
    def _from_config(
        cls,
        config: MirageConfig,
        *,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        quantize: str | None = None,
    ) -> MirageModel:
        """Either architecture afresh, around the pretrained encoder and Llama that ``config`` names."""
        return pretrained.afresh(cls, config, device, dtype, quantize)

    def _save(self, folder: PathLike, *, whole: bool, dtype: torch.dtype | None = None) -> None:
        """Unless ``whole``, frozen models are only named. Our matrices are stored in ``dtype``, if one is given."""
        pretrained.save(self, Path(absolute(folder)), whole=whole, dtype=dtype)

    @property
    def _device(self) -> torch.device:
        return self.encoder.device

    @property
    def _tokens_per_image(self) -> int:
        return architectures.tokens_per_image(self.config, self.encoder)

    def _embedder(self) -> Embedder:
        return Embedder(self.encoder, self.qformer, self.config)

    def _queries(self, texts: Sequence[str]) -> Any:
        """``texts`` in the form that the retriever takes, one item each."""
        if not self.config.is_paper:
            return self.encoder.embed_text(texts)
        reader: Any = self._load_reader()
        words = (reader.embed([reader.prompt.plain(text)])[0] for text in texts)
        return [self.retriever.query(one, self._tokens_per_image) for one in words]

    def _score(self, tokens: torch.Tensor, queries: Any) -> torch.Tensor:
        """[images, tokens, width] -> logits [images, queries]"""
        return self.retriever(self.projector(tokens) if self.config.is_paper else tokens, queries)

    def _index_to_ask(self, given: Inputs | Index, *, cache: bool, prune: bool = False) -> Index:
        return build.index_to_ask(given, self._embedder(), self._name, cache=cache, prune=prune)

    def _search_vector(self, query: ImageInput) -> Any:
        if isinstance(query, str):
            if has_image_suffix(query) and os.path.isfile(absolute(query)):
                raise InputError(
                    f"A string is searched for as words. To use {query} as an example, pass a Path (--like)."
                )
            return self._queries([check_text(query, "search phrase")])
        example = index_in_memory(gather(query), self._embedder(), "")
        if len(example) > 1:
            raise InputError(f"The example must be one image, not {len(example):,}.")
        tokens = example._tokens(0).to(self._device, torch.float32)
        first_is_whole = self.config.compressor == "qformer" and not self.config.is_paper
        return nn.functional.normalize(tokens[0] if first_is_whole else tokens.mean(dim=0), dim=0)

    def _logits(self, index: Index, text: Any) -> torch.Tensor:
        return score_all(index, lambda tokens: self._score(tokens, text)[:, 0], self._device)

    def _read(self, text: str, find: str | None) -> Question:
        if self.config.is_paper:
            return unparsed(text, find)
        return self._load_planner().read(check_text(text, "question"), self.config.vocabulary, find=find)

    def _load_planner(self) -> Planner:
        if self._planner is None:
            self._planner = Planner.load(self._planner_folder, encoder=self._planner_encoder)
        return self._planner

    def _reads_compressed(self, request: Request) -> bool:
        config, reader = self.config, request.reader
        if config.is_paper and reader == "detail":
            raise InputError("The paper's model has no detail reader. Use reader='compressed' or 'auto'.")
        if config.is_paper:
            return True
        if reader == "compressed" and not config.compressed_trained:
            raise InputError("The compressed reader of this model is untrained. Use reader='detail' or 'auto'.")
        if reader != "auto" or not config.compressed_trained:
            return reader == "compressed"
        return config.always_compressed or request.is_about_things or self._load_reader().detail is None

    def _detail_tower(self) -> DetailTower:
        if (tower := self._load_reader().detail) is None:
            raise InputError(f"{self.config.llm} has no vision tower for the detail reader. Use a SmolVLM as `llm`.")
        return tower

    def _load_reader(self) -> Reader:
        config = self.config
        if self.reader is None:
            folder = hub.fetch(config.llm, option="llm")
            dtype = self.encoder.dtype
            self.reader = load_reader(folder, dtype, self._device, quantize=self._quantize, paper=config.is_paper)
            self.reader.fast = self.encoder.fast and not config.is_paper  # its copy would take 14 GB
            if self.reader.detail is not None:
                self.reader.detail.fast = self.encoder.fast
            if config.is_paper:
                self.reader.context = min(self.reader.context, config.paper.context)
        if config.lora is not None and not lora.parameters(self.reader.llama):
            lora.attach(self.reader.llama, config.lora)
        if self._stored_lora is not None:
            parameters = lora.parameters(self.reader.llama)
            checkpoint.check_fit(parameters, self._stored_lora)
            for name, parameter in parameters.items():
                parameter.detach().copy_(self._stored_lora[name])
            self._stored_lora = None
        return self.reader


def _closest_token(example: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    return (nn.functional.normalize(tokens.to(example), dim=-1) @ example).amax(dim=1)
