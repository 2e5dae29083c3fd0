"""How an endpoint is reached: with which credentials, and by which route."""

from __future__ import annotations

import ipaddress
import os
import re
import socket
import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import openai

from mirage.errors import InputError

_OPENAI_KEY, _OPENAI_URL = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_OPENAI_HOST = re.compile(r"([\w-]+\.)?api\.openai\.com")  # with its regions
# The client adds more from the environment, such as an organisation's ids, which are for OpenAI's key alone.
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}


class Connection:
    """A key goes only where the user sent it: ``key_variable``'s to ``url``, and OpenAI's to its own server."""

    def __init__(self, url: str, key_variable: str | None = None) -> None:
        _check_url(url)
        self.url, self._has_openai_key = url, key_variable in (None, _OPENAI_KEY) and _takes_openai_key(url)
        self._variable = _OPENAI_KEY if self._has_openai_key else key_variable
        self._key = os.environ.get(self._variable, "").strip() if self._variable else ""
        if key_variable and not self._key:
            raise InputError(f"{key_variable} holds no key. Set it, or leave out --key-variable.")
        if not self._key.isascii() or not self._key.isprintable():
            raise InputError(f"The key in {self._variable} holds characters that no key has. Set it again.")

    def client(self, *, timeout: float, retries: int, on_response: Callable[[Any], None]) -> openai.OpenAI:
        route: dict[str, Any] = {}
        if _is_this_machine(self.url):  # without the environment's proxies, but still with its certificates
            route = {"trust_env": False, "verify": ssl.create_default_context()}
        try:
            http_client = openai.DefaultHttpxClient(
                follow_redirects=False,  # or the photos would go to a server that the user never named
                event_hooks={"request": [self._drop_other_credentials], "response": [on_response]},
                **route,
            )
        except (ImportError, ValueError) as error:
            raise InputError(f"Cannot use the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY: {error}") from error
        # The client insists on a key, which a local server ignores.
        key = self._key or "none"
        return openai.OpenAI(
            base_url=self.url, api_key=key, timeout=timeout, max_retries=retries, http_client=http_client
        )

    @property
    def advice_on_key(self) -> str:
        if self._variable:
            return f"Put a valid key in {self._variable}."
        return (
            f"No key was sent. To send it the one in {_OPENAI_KEY}, set {_OPENAI_URL}={self.url}. "
            "`mirage eval` also takes --key-variable."
        )

    def without_key(self, text: str) -> str:
        """Servers quote a key that they reject. A stand-in such as "x" is no secret, and would match ordinary words."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _drop_other_credentials(self, request: Any) -> None:
        if not self._has_openai_key:
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
            request.headers["Authorization"] = f"Bearer {self._key or 'none'}"


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # a port that is no number, or a stray bracket
        usable = False
    if not usable:
        raise InputError("An endpoint needs a URL (--url or --vlm) such as http://localhost:8000/v1.")
    if parts.username or parts.password or parts.query:
        raise InputError(
            f"A URL is shown and logged, so it may hold no password or query. Put a key in {_OPENAI_KEY}, and the URL "
            f"in {_OPENAI_URL}."
        )


def _takes_openai_key(url: str) -> bool:
    """As for OpenAI's own client, the key is of the server in OPENAI_BASE_URL, or else of OpenAI."""
    scheme, host, port = _origin(url)
    if not (home := os.environ.get(_OPENAI_URL, "").strip()):
        return (scheme, port) == ("https", 443) and bool(_OPENAI_HOST.fullmatch(host))
    try:
        return _origin(home) == (scheme, host, port)
    except ValueError as error:
        raise InputError(f"{_OPENAI_URL} is not a URL: {error}. Set it again, or unset it.") from None


def _origin(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def _is_this_machine(url: str) -> bool:
    """By any of its names. Servers print 0.0.0.0 as their address, which leads here too."""
    _, host, port = _origin(url)
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return True
    try:
        addresses = [ipaddress.ip_address(found[4][0]) for found in socket.getaddrinfo(host, port)]
    except (OSError, UnicodeError):  # a name that only a proxy can resolve
        return False
    addresses = [getattr(address, "ipv4_mapped", None) or address for address in addresses]
    return all(address.is_loopback or address.is_unspecified for address in addresses)
