"""Any server that speaks OpenAI's chat completions as a reader."""

from __future__ import annotations

import base64
import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import openai
from PIL import Image

from mirage.errors import ContextOverflow, ReaderError
from mirage.readers.chat import Chat, ChatReader, Completion, open_picture
from mirage.readers.connection import Connection

# OpenAI has a code for this. vLLM, llama.cpp, Gemini, Anthropic and `transformers serve` say it only in words.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|max(imum)?[ _-]model[ _-]len|too many images|at most \d+ image"
    r"|input token count|prompt is too long|prompt has [\d,]+ tokens",
    re.I,
)
# A 429 that no wait can mend: the one request is over the account's tokens a minute.
_TOO_LARGE = re.compile(r"request (is )?too large", re.I)
# Settings that some servers and models reject, each with the name to try next. None leaves it out.
_OPTIONAL = {"max_tokens": "max_completion_tokens", "temperature": None, "seed": None}
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecognized|unexpected|not (allowed|permitted)|extra_forbidden", re.I
)
_MAX_QUOTED = 2000  # characters of a server's complaint, which may echo the whole request
_MAX_PNG_PIXELS = 1024 * 1024  # a larger photo would take many megabytes


class EndpointReader(ChatReader):
    """The client retries time-outs, rate limits and server errors, with back-off that heeds Retry-After.

    ``options`` are added to each request's body, and one that is ``None`` takes that field out.
    """

    jobs = 4
    """Requests at a time, when one question is put to many images."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        key_variable: str | None = None,
        timeout: float = 600,
        retries: int = 5,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._url, self._model, self._options = url, model, dict(options or {})
        self._connection = Connection(url, key_variable)
        self._client = self._connection.client(timeout=timeout, retries=retries, on_response=_give_up_if_too_large)
        self._rejected: set[str] = set()
        self._image_tokens: dict[tuple[int, int], int] = {}

    @property
    def cache_key(self) -> str:
        return repr((self._url, self._model, self._options))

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
            raise self._not_a_completion(response)
        if getattr(response, "system_fingerprint", None) == "fp_ollama" and response.usage and len(chat.images) > 1:
            self._check_none_dropped(chat, response.usage.prompt_tokens)
        choice = response.choices[0]
        reasoning = getattr(choice.message, "reasoning_content", None) or getattr(choice.message, "reasoning", None)
        details = {
            "truncated": choice.finish_reason == "length",
            "reasoning": reasoning and self._connection.without_key(str(reasoning)),
            "tokens": response.usage and response.usage.total_tokens,
        }
        text = self._connection.without_key(choice.message.content or choice.message.refusal or "")
        if details["truncated"] and not text.strip():
            raise ReaderError(
                f"{self._model} spent all {chat.max_new_tokens:,} tokens before it replied, as a reasoning model can. "
                "Raise --max-new-tokens (max_new_tokens), to several thousand."
            )
        details["rejected_settings"] = sorted(self._rejected)
        details = {name: value for name, value in details.items() if value}
        if chat.choices and chat.json_key and not _fits_schema(text, chat, cut="truncated" in details):
            details["constrained"] = False  # some servers take a schema, and then ignore it
        return Completion(text, details)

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
        if not isinstance(error, openai.APIStatusError) or error.status_code not in (400, 422):
            return False
        if not _UNSUPPORTED.search(reason := error.response.text):
            return False
        ours = (_OPTIONAL.keys() & sent.keys()) - self._options.keys()
        self._rejected = self._rejected | (named := {name for name in ours if re.search(rf"\b{name}\b", reason)})
        return bool(named)

    def _failure(self, error: openai.APIError) -> Exception:
        status, cause = getattr(error, "status_code", None), f"{type(error).__name__}: {error}"
        if isinstance(error, openai.APIStatusError):  # whose own message may leave out the server's reason
            cause = f"Status {status}: {error.response.text}"
        cause = self._connection.without_key(cause)[:_MAX_QUOTED]
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(cause)):
            return ContextOverflow(cause)
        if status == 429 and _TOO_LARGE.search(cause):
            return ContextOverflow(f"The request is over the account's limit, however long it waits. {cause}")
        if status is None:
            return ReaderError(f"Cannot reach {self._url}. {cause} Check the URL, and that the server is running.")
        if status in (401, 403):
            return ReaderError(f"{self._url} refused the request. {cause}\n{self._connection.advice_on_key}")
        if isinstance(error, openai.APIStatusError) and (elsewhere := error.response.headers.get("location")):
            elsewhere = self._connection.without_key(elsewhere)
            return ReaderError(f"{self._url} redirects to {elsewhere}. If you trust that server, name it instead.")
        return ReaderError(
            f"{self._url} failed. {cause}\nCheck that it serves {self._model!r}, and that this takes images."
        )

    def _not_a_completion(self, response: object) -> Exception:
        """Some servers report a failure with the status of a success."""
        body = self._connection.without_key(str(getattr(response, "model_extra", response)))[:_MAX_QUOTED]
        if _TOO_LONG.search(body):
            return ContextOverflow(body)
        return ReaderError(f"The reply from {self._url} is not a chat completion: {body}\nThe URL usually ends in /v1.")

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
            value = {"type": "integer"} if _takes_numbers(chat) else {"type": "string", "enum": list(chat.choices)}
            schema = {
                "type": "object",
                "properties": {chat.json_key: value},
                "required": [chat.json_key],
                "additionalProperties": False,
            }
            settings["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": schema},
            }
        return {name: value for name, value in (settings | self._options).items() if value is not None}


def _give_up_if_too_large(response: Any) -> None:
    if response.status_code == 429 and _TOO_LARGE.search(response.read().decode(errors="replace")):
        response.headers["x-should-retry"] = "false"  # which the client heeds


def _fits_schema(text: str, chat: Chat, *, cut: bool) -> bool:
    """A reply that was ``cut`` short is judged by how it begins."""
    try:
        reply = json.loads(text)
    except ValueError:
        opening = f'{{"{chat.json_key}":'
        return cut and opening.startswith("".join(text.split())[: len(opening)])
    if not isinstance(reply, dict) or list(reply) != [chat.json_key]:
        return False
    return type(reply[chat.json_key]) is int if _takes_numbers(chat) else reply[chat.json_key] in (chat.choices or ())


def _takes_numbers(chat: Chat) -> bool:
    return all(isinstance(choice, int) for choice in chat.choices or ())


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
