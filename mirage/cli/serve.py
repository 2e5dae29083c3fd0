"""``mirage serve``"""

import ipaddress
import os
import re
import secrets
import socket
import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import closing
from functools import partial
from importlib.util import find_spec

from mirage.cli import common
from mirage.cli.flags import add_model, whole
from mirage.errors import InputError, MissingExtraError, NotFoundError, needs_extra
from mirage.media.inputs import absolute


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("photos", metavar="PHOTOS_OR_INDEX", help="a folder of images, or an index")
    parser.add_argument("--port", type=whole, default=8765, help="or 0 for any that is free (default: %(default)s)")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on. Any but this machine's own needs a token: MIRAGE_TOKEN, or else a random one",
    )
    parser.add_argument("--no-browser", dest="browser", action="store_false", help="only print the page's address")
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="keep no index of the folder")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress or notices")
    add_model(parser, reads=True)


def run(args: Namespace) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise MissingExtraError(needs_extra("mirage serve", "serve"))
    import uvicorn

    from mirage.server.app import create_app
    from mirage.server.library import Library

    if not args.photos or not os.path.exists(source := absolute(args.photos)):
        raise NotFoundError(f"{args.photos} does not exist. Check the path, and that its drive is connected.")
    with closing(_listen(args.host, args.port)) as listener:
        address, port = listener.getsockname()[:2]
        token, ip = _token(address), ipaddress.ip_address(address)
        host = socket.gethostname() if ip.is_unspecified else f"[{address}]" if ip.version == 6 else address
        url = f"http://{host}:{port}/{f'?token={token}' if token else ''}"
        library = Library(source, partial(common.load_model, args), cache=args.cache)
        app = create_app(library, host=host, token=token)
        print(f"Serving at {url}  (Ctrl-C stops it)", flush=True)
        if args.browser and sys.stdout.isatty() and (sys.platform != "linux" or os.environ.get("DISPLAY")):
            webbrowser.open(url)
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


def _token(address: str) -> str | None:
    if token := os.environ.get("MIRAGE_TOKEN"):
        if not re.fullmatch(r"[\w.~-]{8,}", token, re.ASCII):
            raise InputError("MIRAGE_TOKEN must be at least 8 letters, digits, dots or dashes. Set another, or none.")
        return token
    return None if ipaddress.ip_address(address).is_loopback else secrets.token_urlsafe(24)
