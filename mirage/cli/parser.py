"""The command line's parser. A command's flags and its work are in the module of its name."""

import argparse
import importlib
from collections.abc import Container

from mirage import __version__
from mirage.cli.flags import add_parser

_COMMANDS = {
    "ask": "answer a question about photos",
    "bench": "measure speed and memory on this machine",
    "cache": "list or clear the indexes that ask and search keep",
    "calibrate": "fit a model's probabilities to labelled photos",
    "convert": "turn a data set into the conversations that `mirage train` reads",
    "demo": "answer a few questions about sample photos",
    "eval": "run a model on a benchmark",
    "haystacks": "make question sets for Visual Haystacks",
    "index": "build an index, or bring it up to date",
    "mcp": "let an assistant search and ask, over the Model Context Protocol",
    "mmred": "make and view MMReD questions, where every frame counts",
    "recipes": "copy out the training recipes and the measuring scripts",
    "report": "score and compare the runs of `mirage eval`",
    "search": "list the photos that best match some words or an example",
    "serve": "open a page and a JSON API to ask from",
    "table": "turn photos into rows of data, as CSV or Parquet",
    "train": "train by a recipe",
}
# Every flag of `train` is Lightning's, --help too. With another prefix, argparse takes none of them for its own.
_SETTINGS = {"train": {"prefix_chars": "\0", "add_help": False}}


def build_parser(chosen: Container[str] = _COMMANDS) -> argparse.ArgumentParser:
    """Only the ``chosen`` commands are imported and given their flags, so that none waits for another's imports."""
    parser = argparse.ArgumentParser(
        prog="mirage",
        description="Ask a question of thousands of images, and see the images the answer rests on.",
        epilog='example: mirage ask ~/Pictures "What is the dog in the park doing?"',
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"mirage-rag {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = add_parser(commands, name, summary, **_SETTINGS.get(name, {}))
        if name in chosen:
            module = importlib.import_module(f"mirage.cli.{name}")
            module.add_flags(command)
            command.set_defaults(run=module.run)
    return parser
