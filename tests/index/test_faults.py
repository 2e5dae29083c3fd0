import errno
import io
import itertools
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from mirage import Index, MirageError
from mirage.index import shards, writer
from mirage.index.catalogue import Catalogue
from mirage.media.folders import CATALOGUE_NAME
from tests.index.helpers import checked_paths, embed, stored_rows, tokens_for, update
from tests.tiny import picture


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(shards, "MAX_ROWS", 3)
    return tmp_path / "index"


@contextmanager
def before_each_write(hook):
    """Call ``hook`` ahead of every step that changes the disk, and halfway through writing a shard."""
    transaction = Catalogue.transaction

    def hooked(function):
        return lambda *args, **options: (hook(), function(*args, **options))[1]

    @contextmanager
    def hooked_transaction(self, *, write=True):
        with transaction(self, write=write) as db:
            yield db
            if write:
                hook()

    class HalvedFile(io.FileIO):
        def write(self, content):
            super().write(content[: len(content) // 2])
            hook()
            super().write(content[len(content) // 2 :])

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in ((os, "fsync"), (os, "replace"), (Path, "unlink")):
            patch.setattr(owner, name, hooked(getattr(owner, name)))
        patch.setattr(shards, "open", HalvedFile, raising=False)
        patch.setattr(Catalogue, "transaction", hooked_transaction)
        yield


def edit(photos):
    """Adds, renames and deletes, so that an update has every kind of write to make. Returns the untouched files."""
    (photos / "0.png").unlink()
    (photos / "1.png").rename(photos / "9.png")
    for number in (6, 7):
        picture(number).save(photos / f"{number}.png")
    return {photos / f"{number}.png" for number in range(2, 6)}


def assert_recovers(photos, folder, kept):
    if kept or (folder / CATALOGUE_NAME).exists():
        assert kept <= set(checked_paths(folder))
    assert update(photos, folder).encoded <= (2 if kept else 6)
    assert checked_paths(folder) == sorted(photos.iterdir())
    assert stored_rows(folder) == len(os.listdir(photos))


@pytest.mark.parametrize("existing", [False, True])
def test_failing_or_dying_at_each_write_loses_nothing_stored(photos, folder, tmp_path, existing):
    kept = set()
    if existing:
        update(photos, folder)
        kept = edit(photos)
    for step in itertools.count():
        failed, killed = tmp_path / f"failed{step}", tmp_path / f"killed{step}"
        if existing:
            shutil.copytree(folder, failed)
        calls = itertools.count()

        def fail(calls=calls, step=step, failed=failed, killed=killed):
            if next(calls) == step:
                shutil.copytree(failed, killed)  # what a kill at this instant would leave
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with before_each_write(fail):
                update(photos, failed)
        except MirageError as error:
            message = str(error)
        else:
            if not killed.exists():
                break
            continue  # the lock library absorbs a failure to tidy its own file
        assert "No space left" in message
        assert_recovers(photos, failed, kept)
        assert_recovers(photos, killed, kept)
    assert step > 15


def test_a_shard_and_its_folder_are_synced_before_the_catalogue_names_it(photos, folder, monkeypatch):
    events, fsync, transaction = [], os.fsync, Catalogue.transaction
    monkeypatch.setattr(os, "fsync", lambda file: (events.append(os.fstat(file).st_ino), fsync(file)))

    @contextmanager
    def checking(self, **options):
        with transaction(self, **options) as db:
            yield db
            for row in db.execute("SELECT * FROM shards").fetchall():
                synced = events.index(shards.Shard(*row).file(folder).stat().st_ino)
                assert (folder / "shards").stat().st_ino in events[synced:]

    monkeypatch.setattr(Catalogue, "transaction", checking)
    assert update(photos, folder).encoded == 6


SLOW_WRITER = """
import sys, time
from pathlib import Path
from types import SimpleNamespace
from mirage.index import shards, writer
from tests.index.helpers import embed, update

def slowly(jobs):
    for count, result in enumerate(embed(jobs)):
        print(count, flush=True)
        time.sleep(0.002)
        yield result
    time.sleep(60)

writer.COMMIT_SECONDS, writer._COMMITS_PER_MERGE, shards.MAX_ROWS = 0, 3, 8
update(Path(sys.argv[1]), Path(sys.argv[2]), slowly)
"""


def test_real_kills(photos, folder):
    for number in range(100, 300):
        picture(number).save(photos / f"{number}.png")
    rng, stored = random.Random(0), 0
    for _ in range(3):
        command = [sys.executable, "-c", SLOW_WRITER, photos, folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as child:
            finished = [int(child.stdout.readline()) for _ in range(rng.randrange(5, 20))][-1]
            with pytest.raises(MirageError, match="another process is writing"):
                update(photos, folder)
            time.sleep(rng.random() / 50)
            child.kill()
        assert len(checked_paths(folder)) >= stored + finished
        stored = len(checked_paths(folder))
    assert update(photos, folder).encoded == 206 - stored
    assert stored_rows(folder) == len(checked_paths(folder)) == 206


def test_work_is_committed_by_the_clock(photos, tmp_path, monkeypatch):
    now, seen = [0.0], []
    monkeypatch.setattr(writer, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def three_seconds_each(jobs):
        for result in embed(jobs):
            seen.append(len(Index.open(tmp_path / "index")))
            now[0] += 3
            yield result

    update(photos, tmp_path / "index", three_seconds_each)
    assert seen == [0, 0, 2, 2, 4, 4]


def test_ctrl_c_keeps_what_was_encoded(photos, tmp_path):
    def interrupted(jobs):
        yield from itertools.islice(embed(jobs), 4)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        update(photos, tmp_path / "index", interrupted)
    assert len(checked_paths(tmp_path / "index")) == 4


def test_a_full_catalogue_is_a_clear_error(photos, folder, monkeypatch):
    update(photos, folder)
    for number in range(100, 300):
        picture(number).save(photos / f"{number}.png")

    def connect(*args, connect=sqlite3.connect, **options):
        db = connect(*args, **options)
        db.execute("PRAGMA max_page_count = 1")  # that is, no more than it has
        return db

    monkeypatch.setattr(sqlite3, "connect", connect)
    with pytest.raises(MirageError, match=r"disk is full.*free space"):
        update(photos, folder)
    assert 6 <= len(checked_paths(folder)) < 206


DAMAGE = {
    "cut": lambda content: content[:-10],
    "emptied": lambda content: b"",
    "altered tokens": lambda content: content[:-1] + bytes([content[-1] ^ 1]),
    "altered header": lambda content: content.replace(b"shape", b"shapo"),
    "altered type": lambda content: content.replace(b"F16", b"I16"),
    "missing": None,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_shard_is_named_and_only_its_images_are_encoded_again(photos, folder, damage):
    update(photos, folder)
    file = min((folder / "shards").iterdir())
    content = file.read_bytes()
    file.unlink()
    if DAMAGE[damage]:
        file.write_bytes(DAMAGE[damage](content))
    with pytest.raises(MirageError, match=rf"{file.name} is damaged.*mirage index"):
        checked_paths(folder)
    assert update(photos, folder).encoded == 3
    assert len(checked_paths(folder)) == 6


def test_a_shard_cut_while_open_is_an_error_not_a_crash(photos, folder):
    update(photos, folder)
    index = Index.open(folder)
    for file in (folder / "shards").iterdir():
        os.truncate(file, 0)
    with pytest.raises(MirageError, match="0 bytes"):
        index.tokens(0)


def test_an_open_index_outlives_compaction(photos, folder):
    update(photos, folder)
    index, expected = Index.open(folder), [tokens_for(file) for file in sorted(photos.iterdir())]
    for name in ("0.png", "5.png"):
        (photos / name).unlink()
    update(photos, folder)
    torch.testing.assert_close([index.tokens(row) for row in range(6)], expected)


def test_readers_work_throughout_a_write(photos, folder, monkeypatch):
    monkeypatch.setattr(writer, "_COMMITS_PER_MERGE", 2)
    update(photos, folder)
    for number in range(100, 140):
        picture(number).save(photos / f"{number}.png")
    sizes = []
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(update, photos, folder)
        while not writing.done():
            sizes.append(len(checked_paths(folder)))
    assert writing.result().encoded == 40
    assert sizes == sorted(sizes)
    assert any(6 < size < 46 for size in sizes)


def test_an_unfinished_index_says_how_much_it_lacks(model, photos, tmp_path, monkeypatch):
    folder, write = tmp_path / "index", shards.write_shard
    model.index(sorted(photos.iterdir())[:2], folder)
    monkeypatch.setattr(shards, "write_shard", full_disk)
    with pytest.raises(MirageError, match="free space"):
        model.index(photos, folder)
    stopped = Index.open(folder)
    for view in (stopped, stopped.filter(folder=photos)):
        assert "unfinished: it lacks 4 files" in model.answer(view, "How many photos show a dog?").notes[0]
    monkeypatch.setattr(shards, "write_shard", write)
    assert (model.index(photos, folder).notes, Index.open(folder).notes) == ([], [])


def test_a_photo_is_added_when_there_is_room_for_it_but_not_for_a_merge(model, photos, tmp_path, monkeypatch):
    folder, write = tmp_path / "index", shards.write_shard
    model.index(photos, folder)
    picture(77).save(photos / "new.png")
    monkeypatch.setattr(
        shards, "write_shard", lambda at, rows, basis: (write if len(rows) == 1 else full_disk)(at, rows, basis)
    )
    assert len(model.index(photos, folder)) == len(model.search(Index.open(folder), "dog")) == 7


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")
