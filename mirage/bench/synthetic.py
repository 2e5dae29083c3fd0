"""Indexes of sizes that would take days to encode. Each image is two real ones' tokens, mixed and perturbed."""

from __future__ import annotations

import hashlib
import os
import shutil
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

from mirage.backbones import packing
from mirage.backbones.backbone import Backbone
from mirage.index.facts import FactRow
from mirage.index.files import FileRecord
from mirage.index.listing import About
from mirage.index.view import Index
from mirage.index.writer import open_writer
from mirage.runtime.console import progress

_SECOND_SHARE = 0.4  # at most
_NOISE = 0.1  # against a token's own length
_BATCH, _DRAWN = 32, 251


def write(folder: Path, size: int, real: Index, backbone: Backbone) -> Path:
    """Through the real writer. Each image's path leads to a copy of the photo that it is mostly made of."""
    tokens, rng = torch.stack([real.tokens(row).float() for row in range(len(real))]), np.random.default_rng(0)
    noise = normalize(torch.randn(_DRAWN, *tokens.shape[1:], generator=torch.Generator().manual_seed(0)), dim=-1)
    (folder / "photos").mkdir(parents=True)
    for row, path in enumerate(real.paths):
        shutil.copyfile(path or "", folder / "photos" / str(row))
    with open_writer(folder / "index", backbone.fingerprint, pack=backbone.packs_tokens) as writer:
        with writer.beginning(size):
            writer.catalogue.set_root(str(folder / "photos"))
        with progress("Mixing", size) as bar:
            for start in range(0, size, _BATCH):
                positions = np.arange(start, min(start + _BATCH, size))
                shares = torch.from_numpy(rng.random((len(positions), 1, 1), np.float32)) * _SECOND_SHARE
                mixed = tokens[positions % len(real)].lerp_(tokens[rng.choice(len(real), len(positions))], shares)
                mixed = mixed.add_(noise[start % (_DRAWN - _BATCH) :][: len(mixed)], alpha=_NOISE)
                mixed /= mixed.norm(dim=-1, keepdim=True)
                for position, stored in zip(
                    positions.tolist(), packing.pack(mixed) if backbone.packs_tokens else mixed.half(), strict=True
                ):
                    name = "./{}/../{}".format(*divmod(position, len(real)))
                    sha256 = hashlib.sha256(name.encode()).digest()
                    writer.add_content(sha256, stored, About())
                    writer.add_file(FileRecord(os.fsencode(name), position, sha256, 0, 0, 0), FactRow(tags="{}"))
                bar.update(len(positions))
        writer.commit()
        writer.finish()
    return folder / "index"


def open_index(folder: Path) -> Index:
    """Without its made-up hashes, so that the originals pass for unchanged, and are reranked as real ones would be."""
    index = Index.open(folder)
    index.store.listing.sha256[:] = 0
    return index
