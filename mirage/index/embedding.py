"""Images in, tokens out, as a stream: only a few batches of pixels exist at any moment."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from itertools import islice

import torch

from mirage.backbones import packing
from mirage.backbones.backbone import Backbone
from mirage.errors import InputError
from mirage.index.transcription import Ocr, Transcriber, Turn
from mirage.media.inputs import Input
from mirage.media.square import Square, digest
from mirage.media.unreadable import UnreadableImage
from mirage.media.workers import Workers
from mirage.runtime import heap, onednn
from mirage.runtime.devices import Batcher
from mirage.runtime.threads import ahead, side_by_side

_MAX_DECODING_THREADS = 16
_OUTRUN_DECODING = ("cuda",)  # devices that threads alone cannot keep busy
_DECODED_IN_THREADS = 64  # fewer images than this are not worth starting processes for

Job = tuple[int, Input]  # a number by which the caller will know the result, and the picture


@dataclass(frozen=True)
class Embedded:
    position: int
    values: torch.Tensor | None
    """[tokens, width], which may be packed, or None if the image cannot be read."""
    digest: int | None = None
    """Of the pixels that they were made from."""
    reason: str = ""


Embed = Callable[[Iterable[Job]], Iterator[Embedded]]


@dataclass(frozen=True)
class Encoding:
    """What an index needs of a model."""

    embed: Embed
    fingerprint: str
    pack: bool = False
    transcriber: Transcriber | None = None
    square: Square | None = None

    @property
    def pads(self) -> bool:
        """Whether pictures are prepared as the paper's are."""
        return self.square is not None and self.square.padding is not None

    @classmethod
    def by(
        cls, backbone: Backbone, embed: Embed | None = None, *, ocr: Ocr = False, turn: Turn = nullcontext
    ) -> Encoding:
        transcriber = Transcriber.of(backbone, ocr, turn)
        square = backbone.encoder.preprocessing.square
        with turn():
            embed = embed or Embedder(backbone, turn)
            return cls(embed, backbone.fingerprint, backbone.packs_tokens, transcriber, square)


class Embedder:
    """The encoder and Q-Former behind a pool of decoding threads."""

    def __init__(self, backbone: Backbone, turn: Turn = nullcontext) -> None:
        self._backbone, self.encoder, self._turn = backbone, backbone.encoder, turn
        self.batcher = Batcher.for_images(backbone.device)

    def __call__(self, jobs: Iterable[Job]) -> Iterator[Embedded]:
        """One result per job, in order."""
        # Closed here, or the traceback of an error would keep their threads and processes alive.
        with closing(self._decode_ahead(jobs)) as decoded:
            batches = iter(lambda: list(islice(decoded, self.batcher.size)), [])
            with closing(self._encode_all(batches)) as encoded:
                for results in encoded:
                    yield from results

    def _encode_all(self, batches: Iterable[list[Embedded]]) -> Generator[list[Embedded], None, None]:
        if self.encoder.device.type in _OUTRUN_DECODING:
            # The GPU has batches waiting while this thread stores earlier ones, and hashes the files of later ones.
            yield from ahead(self._encode, batches, threads=1, depth=2)
        elif self.encoder.device.type == "cpu":
            yield from side_by_side(self._encode_and_pack, batches)
            heap.trim()
        else:
            yield from map(self._encode, batches)

    def _encode(self, batch: list[Embedded]) -> list[Embedded]:
        pixels = [image.values for image in batch if image.values is not None]
        if not pixels:
            return batch
        pinned = self.encoder.device.type == "cuda"
        stacked = torch.empty(len(pixels), *pixels[0].shape, dtype=torch.uint8, pin_memory=pinned)
        with self._turn():
            tokens = iter(self.batcher.run(self.tokens, torch.stack(pixels, out=stacked)))
        return [image if image.values is None else replace(image, values=next(tokens)) for image in batch]

    def _encode_and_pack(self, batch: list[Embedded]) -> list[Embedded]:
        """Packing in the caller's thread would wake torch's other threads, which then spin on the encoder's cores."""
        batch = self._encode(batch)
        if not self._backbone.packs_tokens:
            return batch
        return [one if one.values is None else replace(one, values=packing.pack(one.values)) for one in batch]

    @torch.no_grad()
    def tokens(self, pixels: torch.Tensor) -> torch.Tensor:
        backbone = self._backbone
        features = backbone.features(pixels)
        with onednn.Products():
            tokens = backbone.compress(features).to(backbone.token_dtype).contiguous().cpu()
        if not tokens.isfinite().all():
            raise InputError("The encoder overflowed in this precision. Load the model with dtype='float32'.")
        return tokens

    def _decode_ahead(self, jobs: Iterable[Job]) -> Generator[Embedded, None, None]:
        """Decode the next batch while the model works on this one. Here ``values`` still holds pixels."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        outrun = self.encoder.device.type in _OUTRUN_DECODING

        def decode(numbered: tuple[int, Job]) -> Embedded:
            number, (position, source) = numbered
            elsewhere = outrun and number >= _DECODED_IN_THREADS
            if elsewhere and isinstance(source, str) and (found := workers.decode(source)) is not None:
                return Embedded(position, torch.from_numpy(found), digest(found))
            return self._decode(position, source)

        with closing(Workers(self.encoder.preprocessing.square)) as workers:
            threads = min(cores, _MAX_DECODING_THREADS)
            yield from ahead(decode, enumerate(jobs), threads=threads, depth=max(threads, self.batcher.size))

    def _decode(self, position: int, source: Input) -> Embedded:
        square = self.encoder.preprocessing.square
        try:
            pixels = square.resize(square.read(source))
        except UnreadableImage as error:
            return Embedded(position, None, reason=str(error))
        return Embedded(position, torch.from_numpy(pixels), digest(pixels))
