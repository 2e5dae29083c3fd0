"""``mirage serve``"""

from __future__ import annotations

import ipaddress
import os
import re
import secrets
import socket
import sys
import threading
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mirage.cli import common
from mirage.cli.flags import add_model, whole
from mirage.errors import InputError, MissingExtraError, NotFoundError, needs_extra
from mirage.media.inputs import absolute

if TYPE_CHECKING:
    from mirage.server.library import Library

_BROWSER_SECONDS = 60  # within which it has started


def add_library(parser: ArgumentParser) -> None:
    parser.add_argument("photos", metavar="PHOTOS_OR_INDEX", help="a folder of images, or an index")
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="keep no index of the folder")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress or notices")
    add_model(parser, reads=True)


def library_of(args: Namespace) -> Library:
    """Not yet started. It follows its folder."""
    if not args.photos or not os.path.exists(source := absolute(args.photos)):
        raise NotFoundError(f"{args.photos} does not exist. Check the path, and that its drive is connected.")
    from mirage.server.library import Library

    return Library(source, partial(common.load_model, args), cache=args.cache, watch=True)


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=whole, default=8765, help="or 0 for any that is free (default: %(default)s)")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.epilog = "Every request needs a token: MIRAGE_TOKEN, or else a random one in the address that is printed."
    parser.add_argument("--no-browser", dest="browser", action="store_false", help="only print the page's address")
    add_library(parser)


def run(args: Namespace) -> None:
    if not all(map(find_spec, ("fastapi", "uvicorn", "watchfiles"))):
        raise MissingExtraError(needs_extra("mirage serve", "serve"))
    import uvicorn

    from mirage.server.app import create_app

    library = library_of(args)
    with closing(_listen(args.host, args.port)) as listener:
        address, port = listener.getsockname()[:2]
        chosen, ip = _chosen_token(), ipaddress.ip_address(address)
        token = chosen or secrets.token_urlsafe(24)
        host = socket.gethostname() if ip.is_unspecified else f"[{address}]" if ip.version == 6 else address
        url = f"http://{host}:{port}/?token={token}"
        app = create_app(library, token=token, host=host if ip.is_loopback and not chosen else None)
        print(f"Serving at {url}  (Ctrl-C stops it)", flush=True)
        if args.browser and sys.stdout.isatty() and (sys.platform != "linux" or os.environ.get("DISPLAY")):
            _open_browser(url)
        library.start()
        try:  # with no log of requests, which would hold questions and the token
            config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2, ws="none")
            uvicorn.Server(config).run([listener])
        finally:
            library.stop()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from error


def _chosen_token() -> str | None:
    token = os.environ.get("MIRAGE_TOKEN")
    if token and not re.fullmatch(r"[\w.~-]{8,}", token, re.ASCII):
        raise InputError("MIRAGE_TOKEN must be at least 8 letters, digits, dots or dashes. Set another, or none.")
    return token


def _open_browser(url: str) -> None:
    """Through a file, since every account can read a browser's command line, and so would see the token."""
    folder = TemporaryDirectory(prefix="mirage-")
    (removal := threading.Timer(_BROWSER_SECONDS, folder.cleanup)).daemon = True
    removal.start()
    page = Path(folder.name, "open.html")
    page.write_text(f'<meta http-equiv="refresh" content="0; url={url}">', encoding="utf-8")
    webbrowser.open(page.as_uri())
