import warnings
from argparse import Namespace

from mirage.training.cli import train


def run(args: Namespace) -> None:
    warnings.filterwarnings("ignore", "LightningCLI's args parameter")  # they are the command line's, less "train"
    train(args.arguments)
