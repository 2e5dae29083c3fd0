"""Flags that several commands share."""

import argparse
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"  # noqa: SLF001


def add_parser(commands: Commands, name: str, summary: str, **settings: Any) -> argparse.ArgumentParser:
    # No abbreviations, or adding a flag could break a script that shortened another.
    description = f"{summary[0].upper()}{summary[1:]}."
    return commands.add_parser(name, help=summary, description=description, allow_abbrev=False, **settings)


def add_command(commands: Commands, name: str, summary: str) -> argparse.ArgumentParser:
    add_output(command := add_parser(commands, name, summary))
    return command


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress or notices")


def add_optional(parser: argparse.ArgumentParser, name: str, metavar: str, **settings: Any) -> None:
    """A positional argument that may be left out. With ``nargs="?"``, a flag in front of it would make it empty."""
    parser.add_argument(name, metavar=f"[{metavar}]", **settings).required = False


def add_collection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", metavar="PHOTOS_OR_INDEX", help="a folder of images, one image, or an index")
    group = parser.add_argument_group("which photos")
    group.add_argument("--folder", metavar="SUBFOLDER", help="only those under this folder")
    group.add_argument("--since", metavar="DATE", help="only those taken in or after 2024, 2024-06 or 2024-06-30")
    group.add_argument("--until", metavar="DATE", help="only those taken in or before that year, month or day")
    group.add_argument("--place", metavar="NAME", help="only those taken in this town, region or country")
    group.add_argument("--keyword", metavar="WORD", help="only those that have this keyword")
    group.add_argument("--person", metavar="NAME", help="only those in which this person is tagged")
    group.add_argument("--no-cache", dest="cache", action="store_false", help="keep no index of the folder")
    group.add_argument("--prune", action="store_true", help="drop missing files from the cache even if most are gone")


def add_examples(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("examples")
    for flag, verb in (("--yes", "show"), ("--no", "do not show")):
        words = f"a phrase or a name, and photos that {verb} it. May be repeated"
        group.add_argument(flag, nargs="+", action="append", default=[], metavar=("PHRASE", "PHOTO"), help=words)


def add_reader(parser: argparse.ArgumentParser) -> None:
    readers = ["auto", "detail", "compressed"]
    parser.add_argument("--reader", choices=readers, default="auto", help="what Llama is shown")
    parser.add_argument(
        "--max-new-tokens", type=positive, default=128, metavar="N", help="longest reply (default: 128)"
    )


def add_model(parser: argparse.ArgumentParser, *, reads: bool = False) -> None:
    """``reads`` adds the flags of commands that answer questions."""
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model", default="mirage-small", help="a saved model's folder or Hub id (default: %(default)s)"
    )
    group.add_argument("--revision", help="a branch, tag or commit, for a model on the Hub")
    if reads:
        group.add_argument(
            "--vlm",
            metavar="MODEL",
            help="read the retrieved photos with this transformers model, or with an endpoint given as URL#MODEL",
        )
    group.add_argument("--encoder", metavar="FOLDER", help="a local copy of the encoder, or another CLIP or SigLIP")
    group.add_argument("--llm", metavar="FOLDER", help="a local copy of the language model, or another SmolVLM")
    group.add_argument("--planner", metavar="FOLDER", help="a local copy of the planner's encoder, or another planner")
    group.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: the best present)")
    group.add_argument("--dtype", help="float32, bfloat16 or float16 (default: by device)")
    group.add_argument("--quantize", choices=["4bit", "8bit"], help="hold Llama's weights in fewer bits")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, not {text!r}")
    return int(text)
