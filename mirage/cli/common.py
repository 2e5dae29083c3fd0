"""What several commands share."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mirage.errors import InputError
from mirage.index.catalogue import is_index
from mirage.index.dates import period
from mirage.media.inputs import Inputs, absolute, gather
from mirage.media.skipped import left_out_lines
from mirage.results import Answer, Match
from mirage.results.answer import place_of
from mirage.runtime.console import one_line, plural, printable

if TYPE_CHECKING:
    from mirage.index.view import Index
    from mirage.model import MirageModel

MODEL_OPTIONS = ("revision", "device", "dtype", "quantize", "encoder", "llm", "planner", "vlm")
_LISTED_MATCHES, _LISTED_COPIES = 20, 3
_FILTERS = ("folder", "since", "until", "place", "keyword", "person")


def load_model(args: Namespace) -> MirageModel:
    from mirage.model import MirageModel

    return MirageModel.from_pretrained(args.model, **{name: vars(args)[name] for name in MODEL_OPTIONS if name in args})


def open_collection(args: Namespace) -> Inputs | Index:
    """Refuse a bad folder or date at once, before a model loads."""
    period(args.since, args.until)
    if is_index(absolute(args.photos)):
        if args.prune:
            raise InputError("Asking never changes an index. Prune it with `mirage index PHOTOS --out INDEX --prune`.")
        from mirage.index.view import Index

        return Index.open(args.photos)
    inputs = gather(args.photos)
    from mirage.index.build import check_readable  # imports torch, which a mistyped path need not wait for

    check_readable(inputs)
    if args.folder and inputs.folder and not any(Path(at, args.folder).is_dir() for at in (inputs.folder, ".")):
        raise InputError(f"There is no folder {args.folder} in {inputs.folder}. Check --folder.")
    return inputs


def narrowed(collection: Inputs | Index, model: MirageModel, args: Namespace) -> Inputs | Index:
    filters = {name: value for name in _FILTERS if (value := getattr(args, name))}
    if not (filters or args.prune):
        return collection
    from mirage.index.build import index_to_ask

    whole = index_to_ask(collection, model.backbone, cache=args.cache, prune=args.prune)
    view = whole.filter(**filters)
    if not len(view):
        cause = f"None of the {plural(len(whole), 'image')} passes the filter. Widen --{' or --'.join(filters)}."
        raise InputError("\n".join([cause, *view.notes]))
    return view


def examples_of(args: Namespace) -> dict[str, dict[str, bool]]:
    examples: dict[str, dict[str, bool]] = {}
    spellings: dict[str, str] = {}
    for flag, fits in (("yes", True), ("no", False)):
        for phrase, *photos in getattr(args, flag):
            if not photos:
                raise InputError(f"--{flag} takes a phrase and then photos, as in --{flag} Biscuit a.jpg b.jpg.")
            own = examples.setdefault(spellings.setdefault(phrase.casefold(), phrase), {})
            if both := [photo for photo in photos if own.get(photo, fits) != fits]:
                raise InputError(f"{both[0]} is under both --yes and --no for {phrase!r}. Keep one.")
            own |= dict.fromkeys(photos, fits)
    return examples


def print_json(value: object, *, one_line: bool = False) -> None:
    print(json.dumps(value, indent=None if one_line else 2))  # ASCII escapes, which carry even a name that is not UTF-8


def print_matches(matches: Sequence[Match]) -> None:
    here = Path.cwd()
    for match in matches:
        path = match.path.relative_to(here) if match.path and match.path.is_relative_to(here) else match.path
        reply = f"  {one_line(match.reply)}" if match.reply else ""
        more = " and more" if len(match.copies) > _LISTED_COPIES else ""
        copies = (
            f"  (also {', '.join(one_line(copy) for copy in match.copies[:_LISTED_COPIES])}{more})"
            if match.copies
            else ""
        )
        print(
            f"  {match.score:.2f}  {one_line(path if match.id is None else match.id)}{place_of(match)}{copies}{reply}"
        )


def print_answer(answer: Answer, most: int | None = None) -> None:
    """A scan may cite thousands of images, which would push the reply off the screen. ``most`` are listed."""
    most = most or _LISTED_MATCHES
    confidence = "" if answer.confidence is None else f"  (confidence {answer.confidence:.0%})"
    print(printable(answer.text) + confidence)
    print_matches(answer.evidence[:most])
    if (cited := len(answer.evidence)) > most:
        print(f"  and {cited - most:,} more, which -k {cited} or --json lists")
    reading = [f"Read as: {words}"] if (words := answer.plan or answer.read_as) else []
    for line in left_out_lines(answer.skipped, [*reading, *answer.notes]):
        print(line)
