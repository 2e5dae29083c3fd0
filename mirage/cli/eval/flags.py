"""Flags that every benchmark shares: where the run goes, and what answers."""

import argparse
import json
from typing import Any

from mirage.cli.flags import add_model, positive, whole


def add_run(parser: argparse.ArgumentParser) -> None:
    run = parser.add_argument_group("run")
    run.add_argument("--out", required=True, metavar="RUN", help="the run's folder; the same command resumes it")
    run.add_argument("--name", help="what reports call it (default: the solver and model)")
    split = run.add_mutually_exclusive_group()
    split.add_argument("--jobs", type=positive, default=1, metavar="N", help="processes; --device may list several")
    split.add_argument("--shard", type=shard, default=(1, 1), metavar="I/N", help="answer only the Ith of N shares")
    run.add_argument("--cache", metavar="FOLDER", help="keeps the work done on each photo (default: RUN/cache)")
    run.add_argument("--index", metavar="FOLDER", help="MIRAGE's index, to use and extend (default: in the cache)")

    solver = parser.add_argument_group("solver")
    solver.add_argument(
        "--solver",
        default="mirage",
        help="mirage (the default), transformers, endpoint, detector, or your own as MODULE:CLASS or FILE.py:CLASS",
    )
    solver.add_argument(
        "--baseline",
        choices=["language", "captions", "clip", "matches"],
        help="show the solver no images, their captions, or the -k that CLIP or MIRAGE (matches) retrieves",
    )
    solver.add_argument("-k", type=positive, help="most images that MIRAGE reads or a baseline retrieves")
    solver.add_argument(
        "--option",
        type=option,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a keyword of MIRAGE's `answer` (strategy=all), of the image processor, of the request, or of your class",
    )
    solver.add_argument("--batch-size", type=positive, default=1, metavar="N", help="questions asked at once")
    solver.add_argument("--adapter", metavar="FOLDER", help="a LoRA adapter for a transformers model")
    solver.add_argument("--retriever", metavar="MODEL", help="what retrieves for clip or matches (default: MIRAGE's)")
    solver.add_argument(
        "--by-phrase", action="store_true", help="CLIP gets the planner's phrase, as MIRAGE does, and not the question"
    )
    solver.add_argument("--captioner", metavar="MODEL", help="the image-text model that captions (default: --model)")
    solver.add_argument("--captions", metavar="FOLDER", help="ready captions: a tree of .txt files like the images'")
    add_model(parser, reads=True)

    endpoint = parser.add_argument_group("endpoint")
    endpoint.add_argument("--url", help="an OpenAI-compatible server, such as http://localhost:8000/v1")
    endpoint.add_argument(
        "--key-variable",
        metavar="NAME",
        help="holds its key (default: none, but OPENAI_API_KEY for OpenAI, or for the server in OPENAI_BASE_URL)",
    )
    endpoint.add_argument("--timeout", type=positive, default=600, metavar="SECONDS", help="per request (default: 600)")
    endpoint.add_argument("--retries", type=whole, default=5, metavar="N", help="per request (default: 5)")


def shard(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
        raise argparse.ArgumentTypeError(f"must be like 2/8, counted from 1, not {text!r}")
    return int(number), int(count)


def option(text: str) -> tuple[str, Any]:
    """The value is JSON where it can be, and otherwise text."""
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"must be like strategy=all, not {text!r}")
    try:
        return key, json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
    except ValueError:
        return key, value
