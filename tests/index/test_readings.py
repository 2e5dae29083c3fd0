"""What a reader has said is kept with the index, and goes when its photo does."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from mirage import Index
from mirage.cli import main
from mirage.index import drives, readings, writer
from mirage.index.cache import cached_indexes
from mirage.index.edit import remove_files
from mirage.index.readings import READINGS_FILES, READINGS_NAME, Readings
from tests.documents import FILLER, write_pdf
from tests.index.helpers import update
from tests.index.test_privacy import SECRET, holding, open_to_others
from tests.tiny import picture


@pytest.fixture
def folder(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(readings, "_BUSY_SECONDS", 0.05)
    monkeypatch.setattr(readings, "_PURGE_SECONDS", 0.05)
    update(photos, folder := tmp_path / "my index?#%20é")
    return folder


def opened(folder):
    return Readings(Index.open(folder), "vlm")


def kept(folder):
    """By file name, as another process would find them."""
    index = Index.open(folder)
    return {index.path(row).name: one for row, one in Readings(index, "vlm").get(range(len(index)), "Who?").items()}


def read_two(folder):
    opened(folder).put(0, "Who?", SECRET)
    opened(folder).put(1, "Who?", "Ada")
    assert holding(folder) == [READINGS_NAME]


def test_replies_are_kept_by_image_question_and_reader(folder):
    replies, odd = [None, False, 0, "", {"total": [1.5, "Zürich\udc80"]}], "'; DROP TABLE replies; --\0\udc80"
    assert opened(folder).get(range(6), odd) == {}
    assert not (folder / READINGS_NAME).exists()
    for row, reply in enumerate(replies):
        opened(folder).put(row, odd, "replaced")
        opened(folder).put(row, odd, reply)
    index = Index.open(folder)
    assert Readings(index, "vlm").get(np.arange(6), odd) == dict(enumerate(replies))
    assert Readings(index.subset([5, 2]), "vlm").get((0, 1), odd) == {1: 0}
    assert Readings(index, "vlm").get([], odd) == Readings(index, "vlm").get([0], "Who?") == {}
    assert Readings(index, "another").get([0], odd) == {}
    assert not open_to_others(folder)


def test_copies_and_new_names_share_replies_and_pages_do_not(photos, folder):
    write_pdf(photos / "r.pdf", [f"One\n{FILLER}", f"Two\n{FILLER}"])
    update(photos, folder)
    read_two(folder)
    opened(folder).put(7, "Who?", "page two")
    assert opened(folder).get([6, 7], "Who?") == {7: "page two"}
    shutil.copy(photos / "1.png", photos / "copy.png")
    (photos / "1.png").unlink()
    shutil.copy(photos / "0.png", photos / "twin.png")
    update(photos, folder)
    assert kept(folder) == {"0.png": SECRET, "twin.png": SECRET, "copy.png": "Ada", "r.pdf": "page two"}


def test_replies_in_memory_are_shared_by_views_and_bounded(model, monkeypatch):
    index = model.index([picture(number) for number in range(6)])
    Readings(index.subset([3]), "own").put(0, "Who?", "Ada")
    memory = Readings(index, "own")
    assert memory.get(range(6), "Who?") == {3: "Ada"}
    monkeypatch.setattr(readings, "_MEMORY_BYTES", 25_000)
    for row in range(6):
        memory.put(row, "Who?", "x" * 10_000)
    assert list(memory.get(range(6), "Who?")) == [4, 5]


@pytest.mark.parametrize("how", ["deleted", "edited", "removed", "rebuilt"])
def test_a_reply_goes_with_its_photo_and_a_stale_snapshot_cannot_put_it_back(photos, folder, how):
    read_two(folder)
    stale = opened(folder)
    if how == "removed":
        remove_files(folder, ["0.png"])
    else:
        picture(9).save(photos / "0.png") if how == "edited" else (photos / "0.png").unlink()
        update(photos, folder, rebuild=how == "rebuilt")
    assert not holding(folder)
    stale.put(0, "Who?", SECRET)
    assert not holding(folder)
    assert kept(folder) == {"1.png": "Ada"}


def test_an_update_that_was_stopped_leaves_the_erasing_to_the_next(photos, folder, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    read_two(folder)
    (photos / "0.png").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(writer, "purge_readings", stop)
        with pytest.raises(KeyboardInterrupt):
            update(photos, folder)
    update(photos, folder)
    assert not holding(folder)


def test_no_byte_is_left_among_many_replies(tmp_path):
    """Enough that SQLite splits and merges its pages, which leaves copies of rows behind."""
    draw, photos, folder = random.Random(0), tmp_path / "many", tmp_path / "index"
    photos.mkdir()
    for number in range(150):
        picture(number).save(photos / f"{number:03}.png")
    update(photos, folder)
    replies = opened(folder)
    for row in range(150):
        replies.put(row, "Who?", f"Shop{row:03}x " * draw.randrange(1, 200))
    for row in (deleted := draw.sample(range(150), 60)):
        (photos / f"{row:03}.png").unlink()
    update(photos, folder)
    assert {row for row in range(150) if not holding(folder, f"Shop{row:03}x")} == set(deleted)


def test_an_unplugged_drive_keeps_its_replies_until_it_is_pruned(photos, folder, tmp_path, monkeypatch):
    drive, away, real = photos / "drive", tmp_path / "away", drives._device
    monkeypatch.setattr(drives, "_device", lambda at: -1 if at == str(drive) and not away.exists() else real(at))
    drive.mkdir()
    picture(9).save(drive / "9.png")
    update(photos, folder)
    Readings(Index.open(folder).subset("drive/9.png"), "vlm").put(0, "Who?", SECRET)
    drive.rename(away)
    drive.mkdir()
    update(photos, folder)
    assert len(Index.open(folder)) == 6
    assert holding(folder)
    update(photos, folder, prune=True)
    assert not holding(folder)


@pytest.mark.parametrize("how", ["asked again", "clear it", "clear all"])
def test_a_reply_leaves_every_automatic_index(model, photos, own_cache, how):
    (trip := photos / "trip").mkdir()
    for number in (8, 9):
        picture(number).save(trip / f"{number}.png")
    for asked in (photos, trip):
        model.search(asked, "cat")
    before = cached_indexes()
    stale = [Readings(Index.open(one.path).subset(trip / "9.png"), "vlm") for one in before]
    for replies in stale:
        replies.put(0, "Who?", SECRET)
    assert len(holding(own_cache)) == 2
    assert all(now.size > then.size for now, then in zip(cached_indexes(), before, strict=True))
    if how == "asked again":
        (trip / "9.png").unlink()
        model.search(trip, "cat")
    else:
        assert main(["cache", "clear", *[str(trip)] * (how == "clear it")]) == 0
    for replies in stale:
        replies.put(0, "Who?", SECRET)
    assert not holding(own_cache)
    assert len(os.listdir(own_cache / "indexes")) == {"asked again": 2, "clear it": 1, "clear all": 0}[how]


def test_readings_that_are_left_alone_do_not_bar_a_new_index(photos, tmp_path):
    (folder := photos / "index").mkdir()
    for name in READINGS_FILES:
        (folder / name).write_text(SECRET)
    update(photos, folder)
    assert not holding(folder)
    read_two(folder)
    assert update(photos, folder).unchanged == 6
    assert kept(shutil.copytree(folder, tmp_path / "copy")) == {"0.png": SECRET, "1.png": "Ada"}


@pytest.mark.parametrize("fault", ["locked", "newer", "read-only", "full"])
def test_a_file_that_cannot_be_written_gives_way_to_memory_and_is_deleted_to_erase(photos, folder, monkeypatch, fault):
    def hindered(address, real=sqlite3.connect, **options):
        db = real(address, **options)
        if READINGS_NAME in str(address):
            db.execute("PRAGMA query_only = ON" if fault == "read-only" else "PRAGMA max_page_count = 1")
        return db

    read_two(folder)
    with closing(sqlite3.connect(folder / READINGS_NAME, isolation_level=None)) as other:
        if fault in ("locked", "newer"):
            other.execute("BEGIN EXCLUSIVE" if fault == "locked" else "PRAGMA user_version = 2")
        else:
            monkeypatch.setattr(sqlite3, "connect", hindered)
        replies = opened(folder)
        replies.put(2, "Who?", long := "x" * 10_000)
        assert replies.get([1, 2], "Who?") == ({2: long} if fault in ("locked", "newer") else {1: "Ada", 2: long})
        assert "2.png" not in kept(folder)
        assert (folder / READINGS_NAME).exists()
        (photos / "0.png").unlink()
        update(photos, folder)
        assert not holding(folder)


def test_damage_never_changes_a_reply(folder):
    read_two(folder)
    file, right, replies = folder / READINGS_NAME, {0: SECRET, 1: "Ada", 2: "new"}, opened(folder)
    whole = file.read_bytes()
    for at in (at for at in range(len(whole)) if whole[at] or at < 100):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ (1, 0x80)[at % 2]]) + whole[at + 1 :])
        assert replies.get(range(6), "Who?").items() <= right.items()
        replies.put(2, "Who?", "new")
    file.write_bytes(b"junk" * 100)
    replies.put(3, "Who?", "afresh")
    assert kept(folder) == {"3.png": "afresh"}


def test_a_kill_loses_nothing_while_threads_and_an_update_work_beside_it(photos, folder, monkeypatch):
    monkeypatch.setattr(readings, "_BUSY_SECONDS", 30)
    monkeypatch.setattr(readings, "_PURGE_SECONDS", 30)
    script = """
import itertools, sys
from mirage import Index
from mirage.index import readings
readings._BUSY_SECONDS = 30
replies = readings.Readings(Index.open(sys.argv[1]), "vlm")
for number in itertools.count():
    replies.put(0, "Who?", sys.argv[2])
    replies.put(5, str(number), number)
    print(number, flush=True)
    sys.stdin.readline() if number % 20 == 19 else None
"""
    line, replies = [sys.executable, "-c", script, str(folder), SECRET], opened(folder)
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child, ThreadPoolExecutor(4) as pool:
        try:
            assert child.stdout.readline()
            puts = pool.map(lambda row: replies.put(row, "Who?", row), range(1, 5))
            (photos / "0.png").unlink()
            update(photos, folder)
            list(puts)
            child.stdin.write(b"\n")
            child.stdin.flush()
            told = [int(child.stdout.readline()) for _ in range(25)]
        finally:
            child.kill()
    assert child.returncode == -signal.SIGKILL or sys.platform == "win32"
    assert not holding(folder)
    assert all(opened(folder).get([4], str(number)) == {4: number} for number in told)
    assert kept(folder) == {f"{row}.png": row for row in range(1, 5)}
