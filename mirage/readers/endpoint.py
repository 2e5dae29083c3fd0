"""Any server that speaks OpenAI's chat completions as a reader."""

from __future__ import annotations

import base64
import io
import math
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import openai
from PIL import Image

from mirage.errors import ContextOverflow, InputError, ReaderError
from mirage.readers.chat import Chat, ChatReader, Completion, open_picture

# OpenAI has a code for this. vLLM, llama.cpp and Gemini say it only in words.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum model length|too many images|at most \d+ image|input token count", re.I
)
# A 429 that no wait can mend: the one request is over the account's tokens a minute.
_TOO_LARGE = re.compile(r"request (is )?too large", re.I)
# Settings that some servers and models reject, each with the name to try next. None leaves it out.
_OPTIONAL = {"max_tokens": "max_completion_tokens", "temperature": None, "seed": None}
_UNSUPPORTED = re.compile(r"unsupported|not support|unknown|unrecognized|not (allowed|permitted)|extra_forbidden", re.I)
_MAX_PNG_PIXELS = 1024 * 1024  # a larger photo would take many megabytes


class EndpointReader(ChatReader):
    """The client retries time-outs, rate limits and server errors, with back-off that heeds Retry-After.

    ``options`` are added to each request's body, and one that is ``None`` takes that field out.
    """

    def __init__(
        self,
        url: str,
        model: str,
        *,
        key_variable: str = "OPENAI_API_KEY",
        timeout: float = 600,
        retries: int = 5,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        check_url(url, key_variable)
        self._url, self._model, self._options = url, model, dict(options or {})
        self._key_variable = key_variable
        self._key = os.environ.get(key_variable, "").strip()
        if not self._key.isascii() or not self._key.isprintable():
            raise InputError(f"The key in {key_variable} holds characters that no key has. Set it again.")
        # The client insists on a key, which a local server ignores.
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=retries,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [_give_up_if_too_large]}),
        )
        self._rejected: set[str] = set()
        self._image_tokens: dict[tuple[int, int], int] = {}

    def complete_all(self, chats: Sequence[Chat]) -> Sequence[Completion | Exception]:
        with ThreadPoolExecutor(len(chats)) as pool:
            futures = [pool.submit(self.complete, chat) for chat in chats]
        return [error if isinstance(error := one.exception(), Exception) else one.result() for one in futures]

    def complete(self, chat: Chat) -> Completion:
        settings = self._settings(chat)
        try:
            response = self._client.chat.completions.create(
                model=self._model, messages=_messages(chat), extra_body=settings
            )
        except openai.APIError as error:
            if self._learn_from(error, settings):
                return self.complete(chat)
            raise self._failure(error) from None
        if not getattr(response, "choices", None):
            raise ReaderError(f"The reply from {self._url} is not a chat completion. The URL usually ends in /v1.")
        if getattr(response, "system_fingerprint", None) == "fp_ollama" and response.usage and len(chat.images) > 1:
            self._check_none_dropped(chat, response.usage.prompt_tokens)
        choice = response.choices[0]
        reasoning = getattr(choice.message, "reasoning_content", None) or getattr(choice.message, "reasoning", None)
        details = {
            "truncated": choice.finish_reason == "length",
            "reasoning": reasoning and self._without_key(str(reasoning)),
            "tokens": response.usage and response.usage.total_tokens,
        }
        text = self._without_key(choice.message.content or choice.message.refusal or "")
        if details["truncated"] and not text.strip():
            raise ReaderError(
                f"{self._model} spent all {chat.max_new_tokens:,} tokens before it replied, as a reasoning model can. "
                "Raise --max-new-tokens (max_new_tokens), to several thousand."
            )
        if self._rejected:
            details["rejected_settings"] = sorted(self._rejected)
        return Completion(text, details={name: value for name, value in details.items() if value})

    def _check_none_dropped(self, chat: Chat, counted: int) -> None:
        """Past its context, Ollama drops images and says nothing. Two short requests tell what one image costs."""
        smallest = min(chat.images, key=lambda image: math.prod(open_picture(image).size))
        if (size := open_picture(smallest).size) not in self._image_tokens:
            create, probes = self._client.chat.completions.create, (Chat("?", [smallest] * n) for n in (0, 1))
            try:
                usages = [create(model=self._model, messages=_messages(one), max_tokens=1).usage for one in probes]
            except openai.APIError as error:
                raise self._failure(error) from None
            without, with_it = (usage.prompt_tokens if usage else 0 for usage in usages)
            self._image_tokens[size] = with_it - without
        if counted < (needed := len(chat.images) * self._image_tokens[size]):
            raise ContextOverflow(f"Ollama read {counted:,} tokens, and the images take {needed:,}. Raise its num_ctx.")

    def _learn_from(self, error: openai.APIError, sent: Mapping[str, Any]) -> bool:
        """Whether it rejects a setting that we chose, and can do without. The caller's own options stand."""
        if getattr(error, "status_code", None) not in (400, 422) or not _UNSUPPORTED.search(str(error)):
            return False
        ours = (_OPTIONAL.keys() & sent.keys()) - self._options.keys()
        self._rejected = self._rejected | (named := {name for name in ours if re.search(rf"\b{name}\b", str(error))})
        return bool(named)

    def _failure(self, error: openai.APIError) -> Exception:
        cause, status = self._without_key(f"{type(error).__name__}: {error}"), getattr(error, "status_code", None)
        if status == 413 or (status == 400 and _TOO_LONG.search(f"{error.code} {cause}")):
            return ContextOverflow(cause)
        if status == 429 and _TOO_LARGE.search(cause):
            return ContextOverflow(f"The request is over the account's limit, however long it waits. {cause}")
        if status is None:
            return ReaderError(f"Cannot reach {self._url}. {cause} Check the URL, and that the server is running.")
        if status in (401, 403):
            return ReaderError(f"{self._url} refused the key. {cause}\nPut a valid one in {self._key_variable}.")
        return ReaderError(
            f"{self._url} failed. {cause}\nCheck that it serves {self._model!r}, and that this takes images."
        )

    def _settings(self, chat: Chat) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "max_tokens": chat.max_new_tokens,
            "temperature": chat.temperature,
            "seed": chat.seed if chat.temperature else None,
        }
        for name in self._rejected:
            value = settings.pop(name)
            if other := _OPTIONAL[name]:
                settings[other] = value
        if chat.choices and chat.json_key:
            numbers = all(isinstance(choice, int) for choice in chat.choices)
            schema = {
                "type": "object",
                "properties": {
                    chat.json_key: {"type": "integer"} if numbers else {"type": "string", "enum": list(chat.choices)}
                },
                "required": [chat.json_key],
                "additionalProperties": False,
            }
            settings["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": schema},
            }
        return {name: value for name, value in (settings | self._options).items() if value is not None}

    def _without_key(self, text: str) -> str:
        """Servers quote a key that they reject. A stand-in such as "x" is no secret, and would match ordinary words."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _give_up_if_too_large(response: Any) -> None:
    if response.status_code == 429 and _TOO_LARGE.search(response.read().decode(errors="replace")):
        response.headers["x-should-retry"] = "false"  # which the client heeds


def check_url(url: str, key_variable: str = "OPENAI_API_KEY") -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # a port that is no number, or a stray bracket
        usable = False
    if not usable:
        raise InputError("An endpoint needs a URL (--url or --vlm) such as http://localhost:8000/v1.")
    if parts.username or parts.password or parts.query:
        raise InputError(
            f"A URL is shown and logged, so it may hold no password or query. Put a key in {key_variable}."
        )


def _messages(chat: Chat) -> list[Any]:
    addresses = [_file_address(image) if isinstance(image, str) else _picture_address(image) for image in chat.images]
    images = [{"type": "image_url", "image_url": {"url": address}} for address in addresses]
    content = [*images, {"type": "text", "text": chat.prompt}] if images else chat.prompt
    system = [{"role": "system", "content": chat.system}] if chat.system else []
    return [*system, {"role": "user", "content": content}]


@lru_cache(maxsize=2048)
def _file_address(path: str) -> str:
    return _address(path, "jpeg" if path.lower().endswith((".jpg", ".jpeg")) else "png")


def _picture_address(image: Image.Image) -> str:
    return _address(image, "png" if image.width * image.height <= _MAX_PNG_PIXELS else "jpeg")


def _address(image: str | Image.Image, kind: str) -> str:
    """Encoded afresh: upright, and without the place and time that a photo's file may hold."""
    open_picture(image).save(buffer := io.BytesIO(), kind, quality=95)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
