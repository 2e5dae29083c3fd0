"""``mirage train``"""

import warnings
from argparse import ArgumentParser, Namespace

from mirage.training.cli import train


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("arguments", nargs="*")
    parser.set_defaults(quiet=False)


def run(args: Namespace) -> None:
    warnings.filterwarnings("ignore", "LightningCLI's args parameter")  # they are the command line's, less "train"
    train(args.arguments)
