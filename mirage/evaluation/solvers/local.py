"""Any transformers chat model as a solver: image-text, or text alone."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
import transformers

from mirage import hub
from mirage.devices import choose_device, choose_dtype
from mirage.errors import InputError
from mirage.evaluation.solver import ContextOverflow, Query, Reply, Solver
from mirage.evaluation.solvers.pictures import open_picture

_TRIAL_IMAGES = 8


class TransformersSolver(Solver):
    """``options`` go to the image processor, as in ``do_image_splitting=False``."""

    def __init__(
        self,
        name: str,
        *,
        device: str | None = None,
        dtype: str | None = None,
        adapter: str | None = None,
        batch_size: int = 1,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._name, self.batch_size, self._options = name, batch_size, dict(options or {})
        place = choose_device(device)
        folder = hub.fetch(name, option="model")
        with hub.loading(folder):
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            self._sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
            if self._options and not self._sees:
                raise InputError(f"--option goes to an image processor, and {name} reads text alone. Leave it out.")
            model_class = transformers.AutoModelForImageTextToText if self._sees else transformers.AutoModelForCausalLM
            processor_class = transformers.AutoProcessor if self._sees else transformers.AutoTokenizer
            self._processor = processor_class.from_pretrained(folder, trust_remote_code=False)
            model = hub.load_weights(model_class, folder, dtype=choose_dtype(dtype, place), trust_remote_code=False)
        if adapter:
            import peft

            with hub.loading(adapter):
                tuned = peft.PeftModel.from_pretrained(model, os.path.expanduser(adapter), torch_device="cpu")
            model = tuned.merge_and_unload()
        self._model = model.to(place).eval()
        self._context = getattr(config.get_text_config(), "max_position_embeddings", None)  # Mamba has no limit
        self._tokenizer = tokenizer = self._processor.tokenizer if self._sees else self._processor
        tokenizer.padding_side = "left"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        stops = model.generation_config.eos_token_id
        stops = [*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id]
        self._stops = [token for token in dict.fromkeys(stops) if token is not None]
        control = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._control = re.compile("|".join(map(re.escape, control)) or "(?!)")

    def solve(self, query: Query) -> Reply:
        return self._generate([query])[0]

    def solve_batch(self, queries: Sequence[Query]) -> Sequence[Reply | str | Exception]:
        # A sampled reply must depend on its own seed alone, and `generate` takes one length for all.
        kinds = {(query.max_new_tokens, bool(query.images)) for query in queries}
        if any(query.temperature for query in queries) or len(kinds) > 1:
            return super().solve_batch(queries)
        return self._generate(queries)

    @torch.inference_mode()
    def _generate(self, queries: Sequence[Query]) -> list[Reply]:
        first = queries[0]
        self._refuse_the_hopeless(first)
        inputs = self._encode(queries)
        length = inputs["input_ids"].shape[1]
        if self._context and length >= self._context:
            raise ContextOverflow(f"The prompt has {length:,} tokens, and the model holds {self._context:,}.")
        settings: dict[str, Any] = {"do_sample": False}
        if first.temperature:
            torch.manual_seed(first.seed)
            settings = {"do_sample": True, "temperature": first.temperature}
        if any(query.choices for query in queries):
            settings["prefix_allowed_tokens_fn"] = self._held_to_choices(queries, length)
        inputs = {key: self._placed(value) for key, value in inputs.items() if self._sees or key != "token_type_ids"}
        output = self._model.generate(
            **inputs,
            **settings,
            num_beams=1,
            max_new_tokens=min(first.max_new_tokens, self._context - length) if self._context else first.max_new_tokens,
            eos_token_id=self._stops,
            pad_token_id=self._tokenizer.pad_token_id,
        )
        return [self._reply(ids) for ids in output[:, length:].tolist()]

    def _placed(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return value.to(self._model.device, self._model.dtype if value.is_floating_point() else None)

    def _reply(self, ids: list[int]) -> Reply:
        end = next((place for place, token in enumerate(ids) if token in self._stops), None)
        text = self._tokenizer.decode(ids[:end], skip_special_tokens=True).strip()
        return Reply(text, details={"truncated": True} if end is None else {})

    def _refuse_the_hopeless(self, query: Query) -> None:
        """Spare decoding thousands of photos when a few show that they are far too many."""
        if self._context and len(query.images) > 4 * _TRIAL_IMAGES:
            trial = replace(query, prompt="", system=None, images=[query.images[i] for i in range(_TRIAL_IMAGES)])
            tokens = self._encode([trial])["input_ids"].shape[1] * len(query.images) // _TRIAL_IMAGES
            if tokens > 2 * self._context:
                raise ContextOverflow(f"The images take about {tokens:,} tokens; the model holds {self._context:,}.")

    def _encode(self, queries: Sequence[Query]) -> Any:
        if not self._sees and any(query.images for query in queries):
            raise InputError(f"{self._name} reads text alone. Use an image-text model, or a --baseline without images.")
        texts = [self._chat(query) for query in queries]
        # A chat template has written the special tokens already, except that some leave the first to the tokenizer.
        has_start = texts[0].startswith(self._tokenizer.bos_token or "")
        templated = self._processor.chat_template and (has_start or not self._sees)
        settings = {"padding": True, "return_tensors": "pt", "add_special_tokens": not templated}
        if not queries[0].images:
            return self._tokenizer(texts, **settings)
        images = [[open_picture(image) for image in query.images] for query in queries]
        return self._processor(text=texts, images=images, **settings, **self._options)

    def _chat(self, query: Query) -> str:
        turns = [("system", query.system)] if query.system else []
        # A zero-width space inside a control token's name leaves it as text.
        turns = [
            (role, self._control.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text))
            for role, text in [*turns, ("user", query.prompt)]
        ]
        if not self._processor.chat_template:
            marks = getattr(self._processor, "image_token", "") * len(query.images)
            return marks + "\n\n".join(text for _, text in turns) + "\n"
        messages: list[dict[str, Any]] = [{"role": role, "content": text} for role, text in turns]
        if self._sees:
            for message in messages:
                images = [{"type": "image"}] * len(query.images) if message["role"] == "user" else []
                message["content"] = [*images, {"type": "text", "text": message["content"]}]
        return self._processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)

    def _held_to_choices(self, queries: Sequence[Query], start: int) -> Callable[[int, torch.Tensor], list[int]]:
        """The tokens that may come next: those that go on spelling one of the allowed replies."""
        allowed = []
        for query in queries:
            texts = [lead + query.spell(choice) for choice in query.choices or () for lead in ("", " ")]
            allowed.append(self._tokenizer(texts, add_special_tokens=False)["input_ids"] if texts else [])

        def next_tokens(row: int, ids: torch.Tensor) -> list[int]:
            if not allowed[row]:
                return list(range(len(self._tokenizer)))
            said = ids[start:].tolist()
            rests = [reply[len(said) :] for reply in allowed[row] if reply[: len(said)] == said]
            return [token for rest in rests for token in rest[:1] or self._stops] or self._stops

        return next_tokens
