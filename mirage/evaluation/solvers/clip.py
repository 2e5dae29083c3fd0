"""The plain retrieval baseline: one vector per image, matched against the question, in front of a reader."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from mirage.errors import InputError
from mirage.evaluation.solver import Query, Solver
from mirage.evaluation.solvers.photo_cache import PhotoCache, model_identity
from mirage.evaluation.solvers.pictures import prepared
from mirage.evaluation.solvers.pipeline import Pipeline
from mirage.query.planner import Planner
from mirage.runtime import hub
from mirage.runtime.devices import choose_device, choose_dtype


class ClipRetrieval(Pipeline):
    """It uses the encoder as transformers ships it. With a ``planner`` it gets the phrase to find, as MIRAGE does."""

    def __init__(
        self,
        reader: Solver,
        name: str,
        cache: Path,
        *,
        k: int,
        planner: Planner | None = None,
        device: str | None = None,
        dtype: str | None = None,
    ) -> None:
        super().__init__(reader)
        place = choose_device(device)
        folder = hub.fetch(name, option="retriever")
        with hub.loading(folder):
            model = hub.load_weights(
                transformers.AutoModel, folder, dtype=choose_dtype(dtype, place), trust_remote_code=False
            )
            if not hasattr(model, "get_text_features"):
                raise InputError(f"{name} does not match images with text. Give --retriever a CLIP or SigLIP model.")
            self._processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        self._model, self._k, self._planner = model.to(place), k, planner
        self._vectors = PhotoCache(cache, "vectors", [model_identity(folder), model.dtype], self._stored_vectors)
        self._text_vector = lru_cache(maxsize=4096)(self._embed_text)

    def prepare(self, files: Sequence[str]) -> None:
        self._vectors.get(files)
        self.reader.prepare(files)

    def rewrite(self, query: Query) -> tuple[Query, list[int]]:
        images = list(query.images)
        if not images:
            raise InputError("This question has no images to retrieve from. Leave out --baseline clip.")
        files = [image for image in images if isinstance(image, str)]
        stored = self._vectors.get(files) if len(files) == len(images) else self._stored_vectors(images)
        vectors = np.frombuffer(b"".join(stored), np.float32).reshape(len(images), -1)
        text = query.question or query.prompt
        text = text if self._planner is None else self._planner.read(text).subject or text
        best = np.argsort(-(vectors @ self._text_vector(text)), kind="stable")[: self._k]
        return replace(query, images=[images[position] for position in sorted(best)]), best.tolist()

    @torch.inference_mode()
    def _stored_vectors(self, images: Sequence[Any]) -> list[bytes]:
        pixels = torch.stack(prepared(images, self._processor.image_processor))
        output = self._model.get_image_features(pixel_values=pixels.to(self._model.device, self._model.dtype))
        return [vector.tobytes() for vector in _unit_vectors(output)]

    @torch.inference_mode()
    def _embed_text(self, text: str) -> np.ndarray:
        # SigLIP was trained on lower case, padded to its full window and with no mask. CLIP minds none of that.
        window = self._model.config.text_config.max_position_embeddings
        settings = {"padding": "max_length", "max_length": window, "truncation": True, "split_special_tokens": True}
        ids = self._processor.tokenizer([text.lower()], return_tensors="pt", **settings)["input_ids"]
        return _unit_vectors(self._model.get_text_features(input_ids=ids.to(self._model.device)))[0]


def _unit_vectors(output: Any) -> np.ndarray:
    return torch.nn.functional.normalize(output.pooler_output.float(), dim=-1).cpu().numpy()
