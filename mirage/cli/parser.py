"""The command line's parser. A command takes its flags from, and runs from, the modules of its own name."""

import argparse
import importlib
import pkgutil

from mirage import __version__
from mirage.cli import arguments


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mirage",
        description="Ask a question of thousands of images, and see the images the answer rests on.",
        epilog='example: mirage ask ~/Pictures "What is the dog in the park doing?"',
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mirage-rag {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(arguments.__path__):
        if module.name != "common":
            importlib.import_module(f"{arguments.__name__}.{module.name}").add(commands)
    return parser
