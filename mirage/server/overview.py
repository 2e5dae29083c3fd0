"""The collection as a whole: how ready it is, what it lacks, and what it can be filtered by."""

import os
from pathlib import Path

import numpy as np

from mirage.media.skipped import left_out_lines
from mirage.server import contents, schemas
from mirage.server.library import Library

_MOST_CHOICES = 1000


def status(library: Library) -> schemas.Status:
    state, index = library.state, library.current()
    whole = index if state == "ready" else None
    return schemas.Status(
        state=state,
        source=library.source,
        images=len(index or ()),
        done=library.done,
        total=library.total,
        holds=contents.in_words(index) if index else "",
        version=contents.version(whole) if whole else "",
        answers_early=library.answers_early,
        skipped=len(whole.skipped) if whole else 0,
        has_model=library.has_model,
        doing=library.step and library.step.doing,
        error=library.error,
        notes=left_out_lines(whole.skipped, whole.notes) if whole else [],
    )


def left_out(library: Library) -> list[str]:
    """Every file that could not be read, with the reason, and whatever else the index lacks."""
    index = library.index()
    return [*(line for file in index.skipped for line in left_out_lines([file])), *left_out_lines([], index.notes)]


def folders(library: Library) -> list[str]:
    """The shallowest first."""
    index = library.index()
    root, found = os.path.join(index.store.root or "", ""), set()
    paths, codes = index.store.lookup.folders
    for folder in map(paths.__getitem__, np.unique(codes[index.entries]).tolist()):
        inner = Path(folder.removeprefix(root)) if folder.startswith(root) else Path()
        found |= {one.as_posix() for one in (inner, *inner.parents) if one.name}
    return sorted(found, key=lambda name: (name.count("/"), name))


def choices(library: Library) -> schemas.Choices:
    lookup = library.index().store.lookup
    kinds = {name: [name] for name in schemas.Choices.model_fields}
    kinds |= {} if lookup.is_a_field("place") else {"place": ["country", "region", "town"]}
    named = {
        name: [one for kind in own for one in lookup.commonest(kind, _MOST_CHOICES)] for name, own in kinds.items()
    }
    return schemas.Choices(**{name: list(dict.fromkeys(map(str, own))) for name, own in named.items()})
