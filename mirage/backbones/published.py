"""The authors' checkpoint, ``tsunghanwu/mirage-llama3.1-8.3B``, read as it is. Its tensors' names live only here."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from mirage.config import MirageConfig, PaperSizes
from mirage.errors import LoadError
from mirage.runtime import hub

MODEL_TYPE = "llava_llama"
# Their prefix, and ours. What is under none of these is Llama's.
_PREFIXES = {
    "model.qformer.query_tokens.weight.weight": "qformer.queries",
    "model.qformer.qformer.": "qformer.blocks.",
    "model.mm_projector.": "projector.",
    "model.retriever.pos_encoder.positional_encoding": "retriever.positions",
    "model.retriever.transformer_encoder.": "retriever.blocks.",
    "model.retriever.": "retriever.",
}
# The layer that their retriever's layers were copied from, and a float16 copy of CLIP that their own loader ignores.
_UNUSED = ("model.retriever.encoder_layer.", "model.vision_tower.")
# What the authors' code can vary and their release does not.
_FIXED = {
    "mm_vision_select_layer": -2,
    "mm_vision_select_feature": "patch",
    "mm_projector_type": "mlp2x_gelu",
    "image_aspect_ratio": "pad",
}
_LLAMA_SETTINGS = (
    *("num_attention_heads", "num_key_value_heads", "head_dim", "hidden_act", "rms_norm_eps", "attention_bias"),
    *("mlp_bias", "max_position_embeddings", "rope_theta", "rope_scaling", "rope_parameters", "tie_word_embeddings"),
    *("bos_token_id", "eos_token_id"),
)


def is_published(folder: Path) -> bool:
    return hub.read_json(folder / "config.json").get("model_type") == MODEL_TYPE


def their_name(name: str) -> str:
    return next(theirs + name.removeprefix(ours) for theirs, ours in _PREFIXES.items() if name.startswith(ours))


class Published:
    """The checkpoint in ``folder``. Its shards are memory-mapped, so a tensor is read only when it is copied out."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settings = hub.read_json(folder / "config.json")
        index = folder / "model.safetensors.index.json"
        with hub.loading(folder):
            listed = hub.read_json(index)["weight_map"] if index.exists() else {}
            shards = sorted({Path(file).name for file in listed.values()}) or ["model.safetensors"]
            found = {name: tensor for shard in shards for name, tensor in hub.map_tensors(folder / shard).items()}
        self._tensors = {name: tensor for name, tensor in found.items() if not name.startswith(_UNUSED)}
        for name in listed:
            if not name.startswith(_UNUSED):
                self._shape(name)

    def config(self) -> MirageConfig:
        """Sizes come from the tensors: the settings omit the retriever, and their head count was never used."""
        for name, value in _FIXED.items():
            if self._settings.get(name, value) != value:
                raise LoadError(
                    f"{self._folder} has {name} = {self._settings[name]!r}, and only the published model's "
                    f"{value!r} is supported. Give that model's folder."
                )
        queries, width = self._shape("model.qformer.query_tokens.weight.weight")
        qformer, retriever = "model.qformer.qformer.encoder.layer", "model.retriever.transformer_encoder.layers"
        sizes = PaperSizes(
            queries=queries,
            qformer_width=width,
            qformer_layers=self._count(qformer),
            qformer_feed_forward=self._shape(f"{qformer}.0.intermediate_query.dense.weight")[0],
            retriever_layers=self._count(retriever),
            retriever_feed_forward=self._shape(f"{retriever}.0.linear1.weight")[0],
            retriever_positions=self._shape("model.retriever.pos_encoder.positional_encoding")[0],
            context=self._settings.get("tokenizer_model_max_length") or PaperSizes.context,
        )
        encoder = str(self._settings.get("mm_vision_tower", ""))
        nearby = (base / encoder for base in (self._folder, self._folder.parent) if encoder)
        return MirageConfig(
            encoder=str(next((place for place in nearby if place.is_dir()), encoder)),
            llm=str(self._folder),
            llm_width=self._shape("model.embed_tokens.weight")[1],
            architecture="paper",
            paper=sizes,
            calibrated=True,
            compressed_trained=True,
        )

    def llama_config(self) -> Any:
        import transformers

        vocabulary, width = self._shape("model.embed_tokens.weight")
        return transformers.LlamaConfig(
            vocab_size=vocabulary,
            hidden_size=width,
            intermediate_size=self._shape("model.layers.0.mlp.up_proj.weight")[0],
            num_hidden_layers=self._count("model.layers"),
            **{name: self._settings[name] for name in _LLAMA_SETTINGS if name in self._settings},
        )

    def own_tensors(self, expected: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """The counterparts of ``expected``, under our names. Llama's are checked too, though they load later."""
        import transformers

        with hub.loading(self._folder), torch.device("meta"):
            llama = dict(transformers.LlamaForCausalLM(self.llama_config()).named_parameters())
        wanted = llama | {their_name(name): tensor for name, tensor in expected.items()}
        for name, tensor in wanted.items():
            if self._shape(name) != tuple(tensor.shape):
                raise self._unfit(f"has {name} of shape {self._shape(name)}, where the rest need {tuple(tensor.shape)}")
        if unexpected := sorted(self._tensors.keys() - wanted.keys()):
            raise self._unfit(f"has the unexpected tensor {unexpected[0]}")
        return {name: self._tensors[their_name(name)] for name in expected}

    def _shape(self, name: str) -> tuple[int, ...]:
        if name not in self._tensors:
            raise self._unfit(f"lacks the tensor {name}")
        return tuple(self._tensors[name].shape)

    def _count(self, stack: str) -> int:
        numbers = (re.match(rf"{re.escape(stack)}\.(\d+)\.", name) for name in self._tensors)
        return 1 + max((int(found[1]) for found in numbers if found), default=0)

    def _unfit(self, problem: str) -> LoadError:
        return LoadError(
            f"The checkpoint in {self._folder} {problem}. Download it again, and check that `encoder` is its own CLIP."
        )
