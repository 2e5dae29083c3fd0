"""Any transformers chat model as a reader: image-text, or text alone."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from mirage.backbones.weights import fingerprint
from mirage.errors import ContextOverflow, InputError
from mirage.readers.chat import Chat, ChatReader, Completion, open_picture, spell
from mirage.runtime import hub
from mirage.runtime.devices import choose_device, choose_dtype
from mirage.runtime.remote_code import import_peft

_TRIAL_IMAGES = 8


class TransformersReader(ChatReader):
    """``options`` go to the image processor, as in ``do_image_splitting=False``."""

    def __init__(self, model: Any, folder: Path, options: Mapping[str, Any] | None = None) -> None:
        """``folder`` holds the model's processor or tokenizer."""
        self.model, self.options, config = model, dict(options or {}), model.config
        self._sees = _sees(config)
        if self.options and not self._sees:
            raise InputError("--option goes to an image processor, and this model reads text alone. Leave it out.")
        with hub.loading(folder):
            processor_class = transformers.AutoProcessor if self._sees else transformers.AutoTokenizer
            self.processor = processor_class.from_pretrained(folder, trust_remote_code=False)
        self._context = getattr(config.get_text_config(), "max_position_embeddings", None)  # Mamba has no limit
        self._tokenizer = tokenizer = self.processor.tokenizer if self._sees else self.processor
        tokenizer.padding_side = "left"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        stops = model.generation_config.eos_token_id
        stops = [*(stops if isinstance(stops, list) else [stops]), tokenizer.eos_token_id]
        self._stops = [token for token in dict.fromkeys(stops) if token is not None]
        control = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._control = re.compile("|".join(map(re.escape, control)) or "(?!)")

    @classmethod
    def load(
        cls,
        name: str,
        *,
        device: Any = None,
        dtype: Any = None,
        adapter: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> TransformersReader:
        place, folder = choose_device(device), hub.fetch(name, option="model")
        with hub.loading(folder):
            sees = _sees(transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False))
            model_class = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
            model = hub.load_weights(model_class, folder, dtype=choose_dtype(dtype, place), trust_remote_code=False)
        if adapter:
            with hub.loading(adapter):
                tuned = import_peft().PeftModel.from_pretrained(model, os.path.expanduser(adapter), torch_device="cpu")
            model = tuned.merge_and_unload()
        return cls(model.to(place).eval(), folder, options)

    @classmethod
    def for_images(cls, vlm: Any, *, device: Any = None, dtype: Any = None) -> TransformersReader:
        """``vlm`` is a folder, a Hub id, or a model loaded from one. One that reads text alone is refused."""
        named = isinstance(vlm, str | os.PathLike)
        name = os.fspath(vlm) if named else vlm.name_or_path
        folder = hub.fetch(name, option="vlm")
        with hub.loading(folder):
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if not _sees(config):
            raise InputError(
                f"{name} is a {config.model_type!r} model, which cannot answer about images. "
                "Give `vlm` an image-text model, such as HuggingFaceTB/SmolVLM-256M-Instruct."
            )
        reader = cls.load(str(folder), device=device, dtype=dtype) if named else cls(vlm, folder)
        if reader.model.device.type == "cpu" and hasattr(reader.processor.image_processor, "do_image_splitting"):
            reader.options["do_image_splitting"] = False  # up to 17 views of each photo would take minutes
        return reader

    @property
    def cache_key(self) -> str:
        return fingerprint(self.model.parameters(), self.options)

    def complete(self, chat: Chat) -> Completion:
        return self._completion(self._generate([chat])[0][0])

    def complete_all(self, chats: Sequence[Chat]) -> list[Completion]:
        # A sampled reply must depend on its own seed alone, and `generate` takes one length for all.
        kinds = {(chat.max_new_tokens, bool(chat.images)) for chat in chats}
        if any(chat.temperature for chat in chats) or len(kinds) > 1:
            return list(map(self.complete, chats))
        return list(map(self._completion, self._generate(chats)[0]))

    def choose(self, images: Sequence[Image.Image], prompt: str, choices: Sequence[str]) -> list[float]:
        """Decodes greedily among the choices' spellings. Those that branch off at one token share its probability."""
        owners = {text: place for place, one in enumerate(choices) for text in (one, one[0].upper() + one[1:])}
        # A choice that begins another ends with a full stop far more often than with the end of the turn.
        begins = (text for text in owners if any(other != text and other.startswith(text) for other in owners))
        owners = {f"{text}.": owners[text] for text in begins} | owners
        alive = [(owners[text], ids) for text in owners for ids in self._spellings(text)]
        chat = Chat(prompt, images, choices=list(owners), max_new_tokens=max(len(ids) for _, ids in alive) + 1)
        (path,), logits = self._generate([chat], output_logits=True)
        probs, mass = [0.0] * len(choices), 1.0
        for step, token in enumerate(path):
            branches = defaultdict(list)
            for place, ids in alive:
                for first in ids[step : step + 1] or self._stops:
                    branches[first].append((place, ids))
            shares = logits[step][0, list(branches)].double().softmax(dim=0).tolist()
            for (first, spellings), share in zip(branches.items(), shares, strict=True):
                if first != token or token in self._stops:
                    for place, _ in spellings:
                        probs[place] += mass * share / len(spellings)
            mass *= 0 if token in self._stops else shares[list(branches).index(token)]
            alive = branches[token]
        return probs

    @torch.inference_mode()
    def _generate(self, chats: Sequence[Chat], **more: Any) -> tuple[list[list[int]], Any]:
        """Each reply's ids and, if asked for, the logits on the CPU, [steps, replies, vocabulary]."""
        first = chats[0]
        self._refuse_the_hopeless(first)
        inputs = self._encode(chats)
        length = inputs["input_ids"].shape[1]
        if self._context and length >= self._context:
            raise ContextOverflow(f"The prompt has {length:,} tokens, and the model holds {self._context:,}.")
        settings: dict[str, Any] = {"do_sample": False}
        if first.temperature:
            torch.manual_seed(first.seed)
            settings = {"do_sample": True, "temperature": first.temperature}
        if any(chat.choices for chat in chats):
            settings["prefix_allowed_tokens_fn"] = self._held_to_choices(chats, length)
        inputs = {key: self._placed(value) for key, value in inputs.items() if self._sees or key != "token_type_ids"}
        output = self.model.generate(
            **inputs,
            **settings,
            **more,
            return_dict_in_generate=True,
            num_beams=1,
            max_new_tokens=min(first.max_new_tokens, self._context - length) if self._context else first.max_new_tokens,
            eos_token_id=self._stops,
            pad_token_id=self._tokenizer.pad_token_id,
        )
        return output.sequences[:, length:].tolist(), output.logits and torch.stack(output.logits).cpu()

    def _placed(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return value.to(self.model.device, self.model.dtype if value.is_floating_point() else None)

    def _completion(self, ids: list[int]) -> Completion:
        end = next((place for place, token in enumerate(ids) if token in self._stops), None)
        text = self._tokenizer.decode(ids[:end], skip_special_tokens=True).strip()
        return Completion(text, details={"truncated": True} if end is None else {})

    def _refuse_the_hopeless(self, chat: Chat) -> None:
        """Spare decoding thousands of photos when a few show that they are far too many."""
        if self._context and len(chat.images) > 4 * _TRIAL_IMAGES:
            trial = replace(chat, prompt="", system=None, images=[chat.images[i] for i in range(_TRIAL_IMAGES)])
            tokens = self._encode([trial])["input_ids"].shape[1] * len(chat.images) // _TRIAL_IMAGES
            if tokens > 2 * self._context:
                raise ContextOverflow(f"The images take about {tokens:,} tokens; the model holds {self._context:,}.")

    def _encode(self, chats: Sequence[Chat]) -> Any:
        if not self._sees and any(chat.images for chat in chats):
            raise InputError("This model reads text alone. Use an image-text model, or a --baseline without images.")
        texts = [self._render(chat) for chat in chats]
        # A chat template has written the special tokens already, except that some leave the first to the tokenizer.
        has_start = texts[0].startswith(self._tokenizer.bos_token or "")
        templated = self.processor.chat_template and (has_start or not self._sees)
        settings = {"padding": True, "return_tensors": "pt", "add_special_tokens": not templated}
        if not chats[0].images:
            return self._tokenizer(texts, **settings)
        images = [[open_picture(image) for image in chat.images] for chat in chats]
        return self.processor(text=texts, images=images, **settings, **self.options)

    def _render(self, chat: Chat) -> str:
        turns = [("system", chat.system)] if chat.system else []
        # A zero-width space inside a control token's name leaves it as text.
        turns = [
            (role, self._control.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text))
            for role, text in [*turns, ("user", chat.prompt)]
        ]
        if not self.processor.chat_template:
            marks = getattr(self.processor, "image_token", "") * len(chat.images)
            return marks + "\n\n".join(text for _, text in turns) + "\n"
        messages: list[dict[str, Any]] = [{"role": role, "content": text} for role, text in turns]
        if self._sees:
            for message in messages:
                images = [{"type": "image"}] * len(chat.images) if message["role"] == "user" else []
                message["content"] = [*images, {"type": "text", "text": message["content"]}]
        return self.processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)

    def _held_to_choices(self, chats: Sequence[Chat], start: int) -> Callable[[int, torch.Tensor], list[int]]:
        """The tokens that may come next: those that go on spelling one of the allowed replies."""
        allowed = [
            [ids for choice in chat.choices or () for ids in self._spellings(spell(choice, chat.json_key))]
            for chat in chats
        ]

        def next_tokens(row: int, ids: torch.Tensor) -> list[int]:
            if not allowed[row]:
                return list(range(len(self._tokenizer)))
            said = ids[start:].tolist()
            rests = [reply[len(said) :] for reply in allowed[row] if reply[: len(said)] == said]
            return [token for rest in rests for token in rest[:1] or self._stops] or self._stops

        return next_tokens

    def _spellings(self, text: str) -> list[list[int]]:
        return self._tokenizer([text, f" {text}"], add_special_tokens=False, split_special_tokens=True)["input_ids"]


def _sees(config: Any) -> bool:
    return type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
