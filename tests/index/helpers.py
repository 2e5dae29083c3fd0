"""A stand-in encoder whose tokens spell out a file's content, so that a mix-up between entries shows."""

import hashlib
from pathlib import Path

import torch
from safetensors.torch import load_file

from mirage import Index
from mirage.index.embedding import Embedded, Encoding
from mirage.index.update import update_index
from mirage.media.inputs import gather
from mirage.media.part import Part


def tokens_for(picture):
    content = (
        Path(picture.path).read_bytes() + repr((picture.page, picture.time)).encode()
        if isinstance(picture, Part)
        else Path(picture).read_bytes()
    )
    return torch.tensor(list(hashlib.sha256(content).digest())).half().repeat(32, 1)


def embed(jobs):
    for position, path in jobs:
        yield Embedded(position, tokens_for(path) if isinstance(path, Part) or Path(path).stat().st_size else None)


def update(photos, folder, embed=embed, **options):
    return update_index(folder, gather(photos), Encoding(embed, "stand-in"), **options)[1]


def checked_paths(folder):
    """The index's files, once each that still exists is seen to have its own tokens."""
    index = Index.open(folder)
    for row, path in enumerate(index.paths):
        place = index.store.listing.place(index.entries[row])
        picture = path if place == (None, None) else Part(str(path), *place)
        assert not path.exists() or torch.equal(index.tokens(row), tokens_for(picture))
    return index.paths


def stored_rows(folder):
    return sum(len(load_file(file)["tokens"]) for file in (folder / "shards").iterdir())
