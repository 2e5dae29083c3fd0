"""Any server that speaks OpenAI's chat completions as a solver."""

from __future__ import annotations

import base64
import io
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import openai
from PIL import Image

from mirage.errors import InputError, MirageError
from mirage.evaluation.solver import ContextOverflow, Query, Reply, Solver, attempt
from mirage.evaluation.solvers.pictures import open_picture

# OpenAI has a code for this. vLLM, llama.cpp and Gemini say it only in words.
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum model length|too many images|at most \d+ image|input token count", re.I
)


class EndpointSolver(Solver):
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
        batch_size: int = 1,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._model, self.batch_size, self._options = model, batch_size, dict(options or {})
        self._key = os.environ.get(key_variable, "").strip()
        if not self._key.isascii() or not self._key.isprintable():
            raise InputError(f"The key in {key_variable} holds characters that no key has. Set it again.")
        # The client insists on a key, which a local server ignores.
        self._client = openai.OpenAI(base_url=url, api_key=self._key or "none", timeout=timeout, max_retries=retries)

    def solve_batch(self, queries: Sequence[Query]) -> Sequence[Reply | str | Exception]:
        with ThreadPoolExecutor(len(queries)) as pool:
            return list(pool.map(lambda query: attempt(self, query), queries))

    def solve(self, query: Query) -> Reply:
        try:
            response = self._client.chat.completions.create(
                model=self._model, messages=_messages(query), extra_body=self._settings(query)
            )
        except openai.APIError as error:
            message = self._without_key(f"{type(error).__name__}: {error}")
            status = getattr(error, "status_code", None)
            too_long = status == 413 or (status == 400 and _TOO_LONG.search(f"{error.code} {message}"))
            raise (ContextOverflow if too_long else MirageError)(message) from None
        if not getattr(response, "choices", None):
            raise MirageError("The server's reply is not a chat completion. Check --url, which usually ends in /v1.")
        choice = response.choices[0]
        reasoning = getattr(choice.message, "reasoning_content", None) or getattr(choice.message, "reasoning", None)
        details = {
            "truncated": choice.finish_reason == "length",
            "reasoning": reasoning and self._without_key(str(reasoning)),
            "tokens": response.usage and response.usage.total_tokens,
        }
        text = self._without_key(choice.message.content or choice.message.refusal or "")
        return Reply(text, details={name: value for name, value in details.items() if value})

    def _settings(self, query: Query) -> dict[str, Any]:
        # OpenAI's newer models refuse the older name, which is the one that every other server knows.
        at_openai = urlsplit(str(self._client.base_url)).hostname == "api.openai.com"
        settings: dict[str, Any] = {
            "max_completion_tokens" if at_openai else "max_tokens": query.max_new_tokens,
            "temperature": query.temperature,
            "seed": query.seed if query.temperature else None,
        }
        if query.choices and query.json_key:
            numbers = all(isinstance(choice, int) for choice in query.choices)
            schema = {
                "type": "object",
                "properties": {
                    query.json_key: {"type": "integer"} if numbers else {"type": "string", "enum": list(query.choices)}
                },
                "required": [query.json_key],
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


def _messages(query: Query) -> list[Any]:
    addresses = [_file_address(image) if isinstance(image, str) else _address(image, "png") for image in query.images]
    images = [{"type": "image_url", "image_url": {"url": address}} for address in addresses]
    content = [*images, {"type": "text", "text": query.prompt}] if images else query.prompt
    system = [{"role": "system", "content": query.system}] if query.system else []
    return [*system, {"role": "user", "content": content}]


@lru_cache(maxsize=2048)
def _file_address(path: str) -> str:
    return _address(path, "jpeg" if path.lower().endswith((".jpg", ".jpeg")) else "png")


def _address(image: str | Image.Image, kind: str) -> str:
    """Encoded afresh: upright, and without the place and time that a photo's file may hold."""
    open_picture(image).save(buffer := io.BytesIO(), kind, quality=95)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
