"""What a user would write with plain transformers, on the same weights, device and precision as the model's."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from mirage.model import MirageModel
from mirage.runtime import hub

_BATCH = 16


class PlainSiglip:
    name = "transformers"

    def __init__(self, model: MirageModel) -> None:
        encoder: Any = model.backbone.encoder
        folder = encoder.folder
        with hub.loading(folder):
            self._model = hub.load_weights(transformers.AutoModel, folder, dtype=model.backbone.encoder.dtype).to(
                model.backbone.device
            )
            self._processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        self._window = encoder.text_window

    @torch.no_grad()
    def embed(self, files: Sequence[Path]) -> torch.Tensor:
        vectors = []
        for start in range(0, len(files), _BATCH):
            inputs = self._processor(images=_opened(files[start : start + _BATCH]), return_tensors="pt")
            vectors.append(self._model.get_image_features(**inputs.to(self._model.device)).pooler_output.cpu())
        return torch.nn.functional.normalize(torch.cat(vectors).float(), dim=-1)

    @torch.no_grad()
    def search(self, vectors: torch.Tensor, words: str) -> list[int]:
        ids = self._processor.tokenizer([words], padding="max_length", max_length=self._window, return_tensors="pt")
        text = self._model.get_text_features(input_ids=ids.input_ids.to(self._model.device)).pooler_output[0]
        return (vectors @ text.to(vectors)).topk(10).indices.tolist()


class PlainSmolvlm:
    """One view of each image. By default it would cut each into up to 17, which would flatter us."""

    def __init__(self, model: MirageModel) -> None:
        folder, kind = hub.fetch(model.config.llm, option="llm"), transformers.AutoModelForImageTextToText
        with hub.loading(folder):
            self._model = hub.load_weights(kind, folder, dtype=model.backbone.encoder.dtype).to(model.backbone.device)
            self._processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        self._processor.image_processor.do_image_splitting = False

    @torch.no_grad()
    def answer(self, files: Sequence[Path], question: str, reply_tokens: int) -> str:
        content = [*({"type": "image"} for _ in files), {"type": "text", "text": question}]
        prompt = self._processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = self._processor(text=prompt, images=[_opened(files)], return_tensors="pt").to(self._model.device)
        ids = self._model.generate(**inputs, max_new_tokens=reply_tokens, do_sample=False)
        return self._processor.decode(ids[0, inputs.input_ids.shape[1] :], skip_special_tokens=True)


def _opened(files: Sequence[Path]) -> list[Image.Image]:
    return [Image.open(file).convert("RGB") for file in files]
