"""``mirage recipes``"""

import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from mirage.errors import InputError
from mirage.media.inputs import absolute

_PACKAGE = Path(__file__).parents[1]
# The wheel carries them inside the package; a checkout keeps them beside it.
_HOME = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent
_FOLDERS = ("train", "eval")


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="receives train/ and eval/; run the manual's commands in it")
    parser.set_defaults(quiet=False)


def run(args: Namespace) -> None:
    folder = Path(absolute(args.folder))
    if taken := [folder / name for name in _FOLDERS if (folder / name).exists()]:
        raise InputError(f"{taken[0]} exists, and is left alone. Give another folder.")
    for name in _FOLDERS:
        shutil.copytree(_HOME / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    print(f"Wrote the recipes to {folder}. To tune the model on your own images, start from train/finetune.yaml.")
