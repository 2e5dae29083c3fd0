"""A catalogue or manifest with a bit flipped gives the right results or an error, and the next update mends it."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from mirage import Index, MirageError
from mirage.media.folders import CATALOGUE_NAME
from tests.index.helpers import checked_paths, update


def flip(file, draw):
    content = bytearray(file.read_bytes())
    content[draw.choice([at for at, byte in enumerate(content) if byte])] ^= 1 << draw.randrange(8)  # most are unused
    file.write_bytes(content)


@pytest.mark.parametrize(("name", "tries"), [(CATALOGUE_NAME, 200), ("manifest-*", 30)])
def test_a_flipped_bit_never_changes_a_result(photos, tmp_path, monkeypatch, name, tries):
    monkeypatch.setattr("os.fsync", lambda _: None)
    (photos / "broken.jpg").write_bytes(b"no image")
    update(photos, tmp_path / "whole")
    whole, draw = Index.open(tmp_path / "whole"), random.Random(0)
    for _ in range(tries):
        shutil.rmtree(folder := tmp_path / "index", ignore_errors=True)
        flip(next(shutil.copytree(tmp_path / "whole", folder).glob(name)), draw)
        try:
            index = Index.open(folder)
        except MirageError as error:
            if "Upgrade" in str(error):
                assert update(photos, folder, rebuild=True).encoded == 6
        else:
            assert (checked_paths(folder), index.skipped, index.notes) == (whole.paths, whole.skipped, [])
        assert update(photos, folder).encoded == 0
        assert checked_paths(folder) == whole.paths


@pytest.mark.parametrize("content", [b"not a database" * 99, b""])
def test_a_ruined_catalogue_is_restored_without_encoding(photos, tmp_path, content):
    update(photos, folder := tmp_path / "index")
    (folder / CATALOGUE_NAME).write_bytes(content)
    with pytest.raises(MirageError, match=r"damaged.*mirage index"):
        Index.open(folder)
    assert update(photos, folder).encoded == 0
    assert checked_paths(folder) == sorted(photos.iterdir())


def test_a_newer_index_is_left_alone_unless_it_is_to_be_rebuilt(photos, tmp_path):
    with pytest.raises(FileNotFoundError, match="no index"):
        Index.open(photos)
    update(photos, folder := tmp_path / "index")
    with closing(sqlite3.connect(folder / CATALOGUE_NAME)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(MirageError, match=r"format 99.*Upgrade"):
        update(photos, folder)
    assert update(photos, folder, rebuild=True).encoded == 6
