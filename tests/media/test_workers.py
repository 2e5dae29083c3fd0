"""Decoding in other processes must give what decoding here gives."""

import os
import sys
from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from mirage.index import embedding
from mirage.media import workers
from mirage.media.square import Square
from tests import tiny


def test_an_index_is_the_same_however_it_was_decoded(model, photos, monkeypatch):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime], exif[ExifTags.Base.Orientation] = "2024:06:30 18:05:00", 6
    tiny.picture(9).save(photos / "3 é\n.jpg", exif=exif)
    (photos / "2a.png").write_bytes((photos / "2.png").read_bytes()[:80])
    expected, here, real = model.index(photos), [], embedding.Embedder._decode
    monkeypatch.setattr(embedding, "_OUTRUN_DECODING", ("cpu",))
    monkeypatch.setattr(embedding, "_DECODED_IN_THREADS", 1)
    monkeypatch.setattr(embedding, "_MAX_DECODING_THREADS", 2)
    monkeypatch.setattr(embedding.Embedder, "_decode", lambda self, *job: here.append(job[1]) or real(self, *job))
    index = model.index(photos)
    assert sorted(map(os.path.basename, here)) == ["0.png", "2a.png"]
    assert (list(index.store.listing), index.skipped) == (list(expected.store.listing), expected.skipped)
    assert len(index.filter(since="2024")) == 1
    assert all(torch.equal(index.tokens(row), expected.tokens(row)) for row in range(len(index)))


def test_a_worker_pads_too_and_its_death_leaves_the_file_to_the_caller(photos):
    square, path = Square(20, 3, [1, 2, 3]), str(photos / "0.png")
    with closing(workers.Workers(square)) as pool:
        assert np.array_equal(pool.decode(path), square.resize(square.read(path)))
        (process,) = pool._by_thread.values()
        process.kill()
        process.wait()
        assert [pool.decode(path), pool.decode(path)] == [None, None]


@pytest.mark.parametrize("python", ["", "/no/where"])
def test_so_does_a_python_that_cannot_start(photos, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    with closing(workers.Workers(Square(20, 3))) as pool:
        assert pool.decode(str(photos / "0.png")) is None
