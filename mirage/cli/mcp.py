"""``mirage mcp``"""

import asyncio
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from mirage.cli.serve import add_library, library_of
from mirage.errors import MissingExtraError, needs_extra


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = "An MCP client starts this command, and speaks to it on standard input and output."
    add_library(parser)


def run(args: Namespace) -> None:
    if not all(map(find_spec, ("mcp", "watchfiles"))):
        raise MissingExtraError(needs_extra("mirage mcp", "mcp"))
    library = library_of(args)
    from mirage.server.agent.app import serve

    asyncio.run(serve(library))
