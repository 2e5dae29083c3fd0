"""``MirageModel`` joins the parts.

images -> encoder -> Q-Former -> index                          once per image
question + index -> retriever -> kept images -> Llama -> answer    once per question
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from torch import nn

from mirage import checkpoint, hub, reading
from mirage.answering import Answering
from mirage.config import MirageConfig
from mirage.console import say, say_left_out
from mirage.devices import choose_device, choose_dtype
from mirage.embedding import Embedder
from mirage.errors import InputError, LoadError, check_option, check_positive
from mirage.images.decode import ImageInput
from mirage.images.folders import has_image_suffix
from mirage.images.inputs import Images, Inputs, absolute, gather
from mirage.index import build
from mirage.index.memory import index_in_memory
from mirage.index.update import update_index
from mirage.index.view import Index
from mirage.modules.encoder import Encoder, load_encoder
from mirage.modules.projector import Projector
from mirage.modules.qformer import QFormer
from mirage.modules.reader import Reader, llm_width, load_reader
from mirage.modules.retriever import Retriever
from mirage.question import check_text, read_question
from mirage.ranking import Ranking, score_all
from mirage.request import Request
from mirage.results import Answer, Match

PathLike = str | os.PathLike[str]


class MirageModel(nn.Module):
    """Answers questions about many images. Get one from ``from_pretrained``."""

    def __init__(self, config: MirageConfig, encoder: Encoder, name: str) -> None:
        super().__init__()
        self.config = config
        self.encoder = encoder
        self.qformer = QFormer(encoder, config.grids)
        self.retriever = Retriever(encoder.text_width)
        self.projector = Projector(encoder.text_width, config.llm_width)
        self.reader: Reader | None = None  # loaded by the first question: indexing and searching need no Llama
        self._name = name

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike = checkpoint.DEFAULT_MODEL,
        *,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        encoder: PathLike | None = None,
        llm: PathLike | None = None,
    ) -> MirageModel:
        """Load ``"mirage-small"``, a folder written by ``save_pretrained``, or such a folder's Hub id.

        Args:
            device: by default CUDA, then MPS, then the CPU.
            dtype: of the encoder and Llama. By default half precision on a GPU and float32 on a CPU.
            encoder: a local copy of the encoder, or another CLIP or SigLIP model to start from.
            llm: a local copy of the language model, or another SmolVLM.
        """
        device = choose_device(device)
        dtype = choose_dtype(dtype, device)
        name = os.fspath(name)
        folder = checkpoint.locate(name)
        config = checkpoint.read_config(folder)
        if name != checkpoint.DEFAULT_MODEL:
            name = checkpoint.pinned(name, Path.cwd())
        if llm is not None:
            llm = checkpoint.pinned(os.fspath(llm), Path.cwd())
            config = replace(config, llm=llm, llm_width=llm_width(hub.fetch(llm, option="llm")))
        if encoder is not None:
            config = replace(config, encoder=checkpoint.pinned(os.fspath(encoder), Path.cwd()))
        tower = load_encoder(config.encoder)
        if tower.fingerprint == config.encoder_fingerprint:
            model = cls(config, tower, name)
            checkpoint.restore(model, config, checkpoint.read_tensors(folder))
        elif encoder is not None:
            say(f"{config.encoder} is not the encoder that {name} was fitted to. Starting afresh from its own head.")
            model = cls._untrained(config, tower, f"{name} on {config.encoder}")
        else:
            raise LoadError(f"{config.encoder} no longer has the weights that {name} was fitted to. Fetch it again.")
        model.encoder.to(dtype)  # our own parts are small, and stay in float32
        return model.to(device).eval()

    def save_pretrained(self, folder: PathLike) -> None:
        """Write the whole model, encoder and Llama included, to a folder that loads without a network."""
        bundle = {"llm": hub.fetch(self.config.llm, option="llm")}
        if self.encoder.folder is not None:
            bundle["encoder"] = self.encoder.folder
        checkpoint.save(Path(absolute(folder)), self.config, checkpoint.own_tensors(self, self.config), bundle)

    @torch.no_grad()
    def answer(
        self,
        images: Images | Index,
        q: str,
        *,
        k: int | None = None,
        find: str | None = None,
        reader: Literal["auto", "detail", "compressed"] = "auto",
        strategy: Literal["auto", "retrieve", "all"] = "auto",
        abstain: bool = True,
        choices: Sequence[str] | None = None,
        max_new_tokens: int = 128,
        cache: bool = True,
    ) -> Answer:
        """Answer the question ``q``, and cite the images that the answer rests on.

        Args:
            images: a folder, a file, an iterable of paths, PIL images or uint8 arrays, or an index.
            k: the most images to read. By default the retriever decides.
            find: what to look for, instead of reading that from the question.
            reader: ``"detail"`` reads the kept originals again; ``"compressed"`` reads their 32 tokens.
            strategy: ``"retrieve"`` reads the images that match; ``"all"`` reads as many as Llama can hold.
            abstain: when nothing fits, say so and cite nothing. If false, give a best guess.
            choices: the allowed replies.
            max_new_tokens: the longest reply.
            cache: keep a folder's index in the user's cache folder.
        """
        request = Request(read_question(q, find), k, strategy, abstain, choices, max_new_tokens)
        compressed = self._reads_compressed(reader)
        given = build.as_given(images)
        if not isinstance(given, Index):
            given.check_readable()
        # Whatever can fail does so before the images are encoded, which may take hours.
        subject = request.question.subject
        text = None if subject is None else self.encoder.embed_text([subject])
        llama = self._load_reader()
        tower = None if compressed else llama.detail
        if not compressed and tower is None:
            raise InputError(f"{self.config.llm} has no vision tower for the detail reader. Use a SmolVLM as `llm`.")
        image_tokens = len(self.qformer.query_offsets) if tower is None else tower.tokens_per_view
        room = reading.room_for_images(llama, request.prompt, max_new_tokens, image_tokens)

        index = self._index_to_ask(given, cache=cache)
        ranking = Ranking(index, self._logits(index, text), by_input_position=index is not given)
        views: reading.Views = (
            reading.CompressedViews(index, llama, self.projector)
            if tower is None
            else reading.DetailViews(index, llama, tower)
        )
        return Answering(request, ranking, llama, views, self.config, room).run()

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
            logits = score_all(index, lambda tokens: (tokens.to(target) @ target).amax(dim=1), self._device).logit(1e-6)
        if index is not given:  # matches have no place for this, and the caller has no index to ask
            say_left_out(index.skipped, index._notes)
        ranking = Ranking(index, logits, by_input_position=index is not given)
        return [ranking.match(row) for row in ranking.best(k)]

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
    def _untrained(cls, config: MirageConfig, encoder: Encoder, name: str) -> MirageModel:
        config = replace(config, encoder_fingerprint=encoder.fingerprint, calibrated=False, compressed_trained=False)
        model = cls(config, encoder, name)
        model.retriever.centre_on(encoder)
        return model

    @property
    def _device(self) -> torch.device:
        return self.retriever.bias.device

    def _embedder(self) -> Embedder:
        return Embedder(self.encoder, self.qformer)

    def _index_to_ask(self, given: Inputs | Index, *, cache: bool, prune: bool = False) -> Index:
        return build.index_to_ask(given, self._embedder(), self._name, cache=cache, prune=prune)

    def _search_vector(self, query: ImageInput) -> torch.Tensor:
        if isinstance(query, str):
            if has_image_suffix(query) and os.path.isfile(absolute(query)):
                raise InputError(
                    f"A string is searched for as words. To use {query} as an example, pass a Path (--like)."
                )
            return self.encoder.embed_text([check_text(query, "search phrase")])
        example = index_in_memory(gather(query), self._embedder(), "")
        if len(example) > 1:
            raise InputError(f"The example must be one image, not {len(example):,}.")
        return example._tokens(0)[0].to(self._device, torch.float32)  # the first token is of the whole image

    def _logits(self, index: Index, text: torch.Tensor | None) -> torch.Tensor:
        if text is None:
            return torch.zeros(len(index))
        return score_all(index, lambda tokens: self.retriever(tokens, text)[:, 0], self._device)

    def _reads_compressed(self, reader: str) -> bool:
        check_option("reader", reader, ("auto", "detail", "compressed"))
        if reader == "compressed" and not self.config.compressed_trained:
            raise InputError("The compressed reader of this model is untrained. Use reader='detail' or 'auto'.")
        return reader != "detail" and self.config.compressed_trained

    def _load_reader(self) -> Reader:
        if self.reader is None:
            dtype = next(self.encoder.parameters()).dtype
            self.reader = load_reader(hub.fetch(self.config.llm, option="llm"), dtype).to(self._device)
        return self.reader
