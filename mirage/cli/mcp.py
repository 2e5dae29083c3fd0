"""``mirage mcp``"""

import asyncio
import os
from argparse import ArgumentParser, Namespace
from functools import partial
from importlib.util import find_spec

from mirage.cli import common
from mirage.cli.flags import add_model
from mirage.errors import MissingExtraError, NotFoundError, needs_extra
from mirage.media.inputs import absolute


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("photos", metavar="PHOTOS_OR_INDEX", help="a folder of images, or an index")
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="keep no index of the folder")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress or notices")
    parser.epilog = "An MCP client starts this command, and speaks to it on standard input and output."
    add_model(parser, reads=True)


def run(args: Namespace) -> None:
    if not find_spec("mcp"):
        raise MissingExtraError(needs_extra("mirage mcp", "mcp"))
    if not args.photos or not os.path.exists(source := absolute(args.photos)):
        raise NotFoundError(f"{args.photos} does not exist. Check the path, and that its drive is connected.")
    from mirage.server.agent.app import serve
    from mirage.server.library import Library

    asyncio.run(serve(Library(source, partial(common.load_model, args), cache=args.cache)))
