"""``mirage report``"""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mirage.cli.flags import add_output
from mirage.errors import InputError
from mirage.evaluation import report
from mirage.evaluation.log import read_run
from mirage.evaluation.sections import Section
from mirage.runtime.console import say


def add_flags(parser: ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's folder, or a folder of runs")
    parser.add_argument(
        "--scoring",
        choices=["strict", "lenient"],
        default="strict",
        help="for Visual Haystacks; lenient is the authors'",
    )
    parser.add_argument("--coco", metavar="DIR", help="where Visual Haystacks' photos are now, if a run was elsewhere")
    parser.add_argument("--out", metavar="FOLDER", help="also write report.html, CSV tables, and PNG and SVG plots")


def run(args: Namespace) -> None:
    folders = {folder.resolve(): folder for name in args.runs for folder in _run_folders(Path(name).expanduser())}
    runs = [read_run(folder) for folder in folders.values()]
    for empty in (one for one in runs if not one.records):
        say(f"Left out {empty.folder}, which has no replies yet.")
    if not any(one.records for one in runs):
        raise InputError("There are no replies to report. Run `mirage eval` again to get them.")
    choices = {"scoring": args.scoring, "coco_now": args.coco and os.path.expanduser(args.coco)}
    scored = [replace(one, settings=one.settings | choices) for one in runs if one.records]
    sections = report.build_sections(scored)
    print_sections(sections, as_json=args.json)
    if args.out:
        report.write_report(sections, Path(args.out).expanduser())
        say(f"Wrote {Path(args.out, report.PAGE)}, with its tables and plots beside it.")


def print_sections(sections: Sequence[Section], *, as_json: bool) -> None:
    print(json.dumps(report.as_json(sections), indent=2) if as_json else report.as_text(sections))


def _run_folders(folder: Path) -> list[Path]:
    return [header.parent for pattern in ("run.json", "*/run.json") for header in sorted(folder.glob(pattern))] or [
        folder
    ]
