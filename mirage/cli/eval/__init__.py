import importlib
from argparse import Namespace


def run(args: Namespace) -> None:
    importlib.import_module(f"{__name__}.{args.benchmark}").run(args)
