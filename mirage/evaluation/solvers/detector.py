"""The paper's detector oracle, which is told the anchor and the target instead of reading the question."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers

from haystacks.question import with_article
from mirage.errors import InputError
from mirage.evaluation.solver import Query, Reply, Solver
from mirage.evaluation.solvers.photo_cache import PhotoCache, model_identity
from mirage.evaluation.solvers.pictures import files_of, prepared
from mirage.evaluation.statistics import grouped
from mirage.runtime import hub
from mirage.runtime.devices import Batcher, choose_device, choose_dtype

_OPEN_VOCABULARY = ("owlv2", "owlvit")
_OPEN_THRESHOLD = 0.2  # the paper's, for OWLv2
_CLOSED_THRESHOLD = 0.5  # transformers' default for DETR
_MAX_NEEDLES = 5
# The others score each class by a sigmoid of its own.
_HAS_NO_OBJECT_CLASS = ("detr", "yolos", "table-transformer")


class DetectorOracle(Solver):
    """OWLv2, which is asked for ``classes`` by name, or a detector such as DETR that was trained on them.

    ``short_side`` is the size in pixels at which the latter sees a photo, if not its own.
    """

    oracle = True

    def __init__(
        self,
        name: str,
        classes: Sequence[str],
        cache: Path,
        *,
        threshold: float | None = None,
        short_side: int | None = None,
        device: str | None = None,
        dtype: str | None = None,
    ) -> None:
        place = choose_device(device)
        folder = hub.fetch(name, option="model")
        self._open = hub.read_json(folder / "config.json").get("model_type") in _OPEN_VOCABULARY
        self._threshold = threshold if threshold is not None else _OPEN_THRESHOLD if self._open else _CLOSED_THRESHOLD
        if short_side and self._open:
            raise InputError(f"{name} reads photos at one size only. Leave out short_side.")
        resizing = {"size": {"shortest_edge": short_side, "longest_edge": 2 * short_side}} if short_side else {}
        with hub.loading(folder):
            kind = "AutoModelForZeroShotObjectDetection" if self._open else "AutoModelForObjectDetection"
            precision = choose_dtype(dtype or "float32", place)  # half precision would tie many of the top scores
            model = hub.load_weights(getattr(transformers, kind), folder, dtype=precision, trust_remote_code=False)
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                folder, trust_remote_code=False, **resizing
            )
            if self._open:
                self._columns = {name: column for column, name in enumerate(sorted(classes))}
                self._phrases = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)(
                    [f"image of {with_article(name)}" for name in self._columns],
                    padding="max_length",
                    max_length=model.config.text_config.max_position_embeddings,
                    truncation=True,
                    return_tensors="pt",
                ).to(place)
            else:
                self._columns = {name: int(column) for column, name in model.config.id2label.items()}
        if unknown := sorted(set(classes) - set(self._columns)):
            raise InputError(f"{name} was not trained to find {unknown[0]!r}. Use OWLv2, which finds things by name.")
        self._model, self._batcher = model.to(place), Batcher(8 if place.type == "cuda" else 1)
        identity = [model_identity(folder), precision, self._columns, short_side]
        self._scores = PhotoCache(cache, "detections", identity, self._detect)

    def prepare(self, files: Sequence[str]) -> None:
        self._scores.get(files)

    def solve(self, query: Query) -> Reply:
        if not query.hints:
            raise InputError("The detector answers only questions in the benchmark's templates.")
        files = files_of(query)
        scores = np.frombuffer(b"".join(self._scores.get(files)), np.float32).reshape(len(files), -1)
        anchor, target = (scores[:, self._columns[query.hints[role]]] for role in ("anchor", "target"))
        return decide(query.hints["kind"], anchor, target, self._threshold)

    def _detect(self, files: list[str]) -> list[bytes]:
        pixels = prepared(files, self._processor)
        scores: dict[int, np.ndarray] = {}
        # Only images of one shape share a batch, since padding would make a photo's scores depend on its neighbours.
        for rows in grouped(range(len(files)), lambda row: tuple(pixels[row].shape)).values():
            found = self._batcher.run(self._best_boxes, torch.stack([pixels[row] for row in rows]))
            scores |= dict(zip(rows, found.numpy(), strict=True))
        return [scores[row].tobytes() for row in range(len(files))]

    @torch.inference_mode()
    def _best_boxes(self, pixels: torch.Tensor) -> torch.Tensor:
        """[images, classes]: the confidence of each class's best box."""
        inputs = {"pixel_values": pixels.to(self._model.device, self._model.dtype)}
        if self._open:
            inputs |= {key: self._phrases[key].repeat(len(pixels), 1) for key in ("input_ids", "attention_mask")}
        logits = self._model(**inputs).logits.float()  # [images, boxes, classes]
        chances = logits.softmax(dim=-1) if self._model.config.model_type in _HAS_NO_OBJECT_CLASS else logits.sigmoid()
        return chances.amax(dim=1).cpu()


def decide(kind: str, anchor: np.ndarray, target: np.ndarray, threshold: float) -> Reply:
    """The authors' rule, from each image's score for the anchor and for the target."""
    ranked = np.argsort(-anchor, kind="stable").tolist()
    taken = ranked[:1] if kind == "single" else [row for row in ranked[:_MAX_NEEDLES] if anchor[row] > threshold]
    yes = (target[taken] > threshold).any() if kind == "any" else (target[taken] >= threshold).all()
    return Reply("Yes" if yes else "No", retrieved=taken)
