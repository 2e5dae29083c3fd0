"""Indexing, searching and answering, each timed in turn with a peer that does the same work."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle, islice, product
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mirage.backbones.vision import int8
from mirage.backbones.vision.encoder_hub import SiglipEncoder
from mirage.bench import synthetic
from mirage.bench.onnx_peer import OnnxSiglip
from mirage.bench.peers import PlainSiglip, PlainSmolvlm
from mirage.bench.photos import PHONE_SIZE, write_jpegs
from mirage.bench.timing import Work, alternating, median_seconds
from mirage.errors import InputError
from mirage.index.view import Index
from mirage.model import MirageModel
from mirage.readers.llama import BRIEF_HINT

_INDEXED, _NEW, _FEW, _READ = 16, 20, 10, 50  # images
_SEARCHED = 1000, 10_000
# Each is searched for once, so that nothing about it is remembered.
_THINGS = """
    dog car cup bench kite boat lamp horse bicycle umbrella bottle chair bird train flower clock tent shoe bus cake
    door hat sofa truck book fence bag guitar vase tractor plate coat ball tower rope candle bowl ladder towel van
    mug scarf bucket pillow
"""
_COLOURS = "red", "blue", "white", "green"
_SEARCHES = 11  # for one median
_YES_NO = "For the image with a cat, is there a dog?"
_OPEN = "What color is the cat?"
_COLUMN = "What is the main subject?"
_REPLY_TOKENS = 16
_MATRIX_SIDE = {"cpu": 1536}
_GPU_MATRIX_SIDE = 8192


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    seconds: float
    peer_seconds: float
    target: float
    """The least ``speed`` that we aim for."""

    @property
    def speed(self) -> float:
        return self.peer_seconds / self.seconds


@dataclass(frozen=True)
class ProcessorUse:
    indexing_gflops: float
    peak_gflops: dict[str, float]
    """By precision."""


def measure_speed(
    model: MirageModel, runs: int, folder: str | None = None, flags: Sequence[str] = (), real: Index | None = None
) -> Iterator[Row]:
    """The first row is indexing. Models are loaded and warm, and no text embedding is remembered between runs.

    ``flags`` load the same model in another process. The searched indexes mix ``real``, or else ten photos.
    """
    encoder = model.backbone.encoder
    if not isinstance(encoder, SiglipEncoder) or model.backbone.load_llm().detail is None:
        raise InputError("The peers are a SigLIP and a SmolVLM, so the model must be too. Try `mirage bench paper`.")

    def row(work: str, ours: Work, peer: str, theirs: Work, target: float, runs: int = runs) -> Row:
        seconds, peer_seconds = alternating([ours, theirs], runs, before=encoder.forget_phrases)
        return Row(work, peer, seconds, peer_seconds, target)

    with tempfile.TemporaryDirectory(prefix="mirage-bench-", dir=folder) as scratch:
        places = (Path(scratch, str(number)) for number in count())
        photos, large = write_jpegs(next(places), _READ), write_jpegs(next(places), _INDEXED, PHONE_SIZE)
        siglip = OnnxSiglip(encoder) if encoder.device.type == "cpu" else PlainSiglip(model)
        read, vector = model.index(photos), siglip.embed(photos[:1])
        few = read.subset(range(_FEW))

        def index(files: list[Path]) -> None:
            model.index(files, next(places))

        for kind, files in (("COCO-sized", photos[:_INDEXED]), ("12-megapixel", large)):
            work = f"Index {len(files)} {kind} JPEGs"
            yield row(work, partial(index, files), f"SigLIP in {siglip.name}", partial(siglip.embed, files), 1.7)

        things, peer = iter(_THINGS.split()), f"its text in {siglip.name}, then one vector each"
        for size in _SEARCHED:
            many = synthetic.open_index(stored := synthetic.write(next(places), size, real or few, model.backbone))
            vectors = vector.repeat(size, 1).to(encoder.device)
            searches: list[Callable[[str], object]] = [partial(model.search, many), partial(siglip.search, vectors)]
            for search, words in product(searches, ("cat", "a black cat", "rocket", "a cup of coffee")):
                search(words)
            plain = [*islice(things, _SEARCHES)]
            coloured = [*map("a {} {}".format, cycle(_COLOURS), islice(things, _SEARCHES))]
            for phrases in (plain, coloured):
                ours, theirs = (_on_each(search, phrases) for search in searches)
                yield row(f'Search {size:,}, as for "{phrases[0]}"', ours, peer, theirs, 1, runs=len(phrases))
        command = partial(_python, "-m", "mirage", "search", stored, "a red kite", *flags)
        yield row(
            "`mirage search`, from a cold start", command, "import torch", partial(_python, "-c", "import torch"), 0.4
        )
        del siglip, searches, ours, theirs

        smolvlm, ask = PlainSmolvlm(model), partial(model.answer, abstain=False, max_new_tokens=_REPLY_TOKENS)
        kept = [match.path for match in ask(few, _OPEN).evidence if match.path]
        read_kept = partial(smolvlm.answer, kept, f"{_OPEN}\n{BRIEF_HINT}", _REPLY_TOKENS)
        read_kept()
        read_all = partial(smolvlm.answer, photos[:_NEW], f"{_YES_NO} Answer yes or no.", 1)
        work = f"Yes/no, {_NEW} new images (timed once)"  # the peer is too slow to repeat
        yield row(work, partial(ask, photos[:_NEW], _YES_NO), "SmolVLM on all of them", read_all, 5, runs=1)
        at_many, at_few = (partial(ask, one, _YES_NO) for one in (many, few))
        yield row(f"Yes/no, {len(many):,} indexed", at_many, f"ours at {_FEW}", at_few, 0.5)
        yield row("Open question, indexed", partial(ask, few, _OPEN), "SmolVLM on the kept images", read_kept, 1.3)

        def read_each() -> None:
            for photo in photos:
                smolvlm.answer([photo], _COLUMN, _REPLY_TOKENS)

        table = partial(model.table, read, [_COLUMN], max_new_tokens=_REPLY_TOKENS)
        work = f"A value from each of {_READ} (timed once)"  # its replies are then kept
        yield row(work, table, "SmolVLM's generate on each", read_each, 2, runs=1)


def _on_each(search: Callable[[str], object], phrases: Sequence[str]) -> Work:
    """Each call takes the next phrase."""
    return partial(next, map(search, phrases))


@torch.no_grad()
def processor_use(model: MirageModel, indexing_seconds: float) -> ProcessorUse:
    """The arithmetic of the plain model over our time, beside the best that one large product reaches."""
    encoder: Any = model.backbone.encoder
    side = _MATRIX_SIDE.get(model.backbone.device.type, _GPU_MATRIX_SIDE)
    fast, encoder.fast = encoder.fast, False
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):  # it cannot see into fused kernels
        pixels = torch.zeros(1, encoder.preprocessing.side, encoder.preprocessing.side, 3, dtype=torch.uint8)
        model.backbone.qformer(encoder(pixels))
    encoder.fast = fast
    layer = torch.nn.Linear(side, side, device=model.backbone.device, dtype=encoder.dtype)
    products: dict[str, Work] = {str(encoder.dtype).removeprefix("torch."): lambda: float(layer(layer.weight)[0, 0])}
    if fast and encoder.int8.usable:
        products["int8"] = partial(int8.Int8Linear.of(layer).multiply, torch.ones(side, side, dtype=torch.uint8))
    peaks = {kind: 2e-9 * side**3 / min(median_seconds(work, 1) for _ in range(8)) for kind, work in products.items()}
    return ProcessorUse(1e-9 * counter.get_total_flops() * _INDEXED / indexing_seconds, peaks)


def _python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
