import errno
import os
import random
import shutil
from dataclasses import astuple
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from mirage import Index, MirageError, MirageModel
from mirage.index import files, shards, writer
from mirage.index.schema import FORMAT_VERSION
from mirage.media import decode
from tests import tiny
from tests.index.helpers import checked_paths, embed, stored_rows, update
from tests.tiny import picture


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "index"


def test_only_new_content_is_encoded(photos, folder):
    assert astuple(update(photos, folder)) == (6, 0, 0)
    assert astuple(update(photos, folder)) == (0, 6, 0)
    (photos / "0.png").rename(photos / "renamed.png")
    shutil.copy(photos / "1.png", photos / "copy.png")
    (photos / "2.png").touch()
    assert astuple(update(photos, folder)) == (0, 7, 0)
    picture(30).save(photos / "3.png")
    picture(31).save(photos / "new.png")
    picture(31).save(photos / "new twin.png")
    (photos / "4.png").unlink()
    (photos / "5.png").write_bytes(b"")
    assert astuple(update(photos, folder)) == (2, 5, 2)
    assert len(checked_paths(folder)) == 7
    assert stored_rows(folder) == 5
    assert [file.path.name for file in Index.open(folder).skipped] == ["5.png"]


def test_an_edit_that_keeps_size_and_time_is_seen(photos, folder):
    file = photos / "a.bmp"
    picture(10).save(file)
    update(photos, folder)
    before = file.stat()
    picture(11).save(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert update(photos, folder).encoded == 1


def test_a_file_that_changes_while_it_is_encoded_is_left_for_the_next_run(photos, folder):
    def meddling(jobs):
        for job in jobs:
            if job[0] == 2:
                picture(50, (9, 9)).save(job[1])
            yield from embed([job])

    update(photos, folder, meddling)
    assert "changed while" in Index.open(folder).skipped[0].reason
    assert update(photos, folder).encoded == 1


@pytest.mark.parametrize("seed", range(4))
def test_after_any_edits_the_index_mirrors_the_folder(photos, folder, monkeypatch, seed):
    monkeypatch.setattr(shards, "MAX_ROWS", 4)
    monkeypatch.setattr(writer, "_COMMITS_PER_MERGE", 2)
    rng, known = random.Random(seed), set()
    for _ in range(10):
        for _ in range(rng.randrange(8)):
            old, new = rng.choice(sorted(photos.iterdir())), photos / f"{rng.randrange(10, 40)}.png"
            action = rng.choice(["write", "write", "copy", "move", "delete"])
            if action == "write":
                picture(rng.randrange(25)).save(new)
            elif action == "delete" and len(os.listdir(photos)) > 1:
                old.unlink()
            elif old != new:
                (shutil.copy if action == "copy" else os.replace)(old, new)
        present = sorted(photos.iterdir(), key=lambda file: int(file.stem))
        contents = {file.read_bytes() for file in present}
        assert update(photos, folder, prune=True).encoded == len(contents - known)
        assert checked_paths(folder) == present
        assert stored_rows(folder) == len(contents)
        known = contents


def test_small_commits_are_merged(photos, folder, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    update(photos, folder)
    assert len(os.listdir(folder / "shards")) == 1


@pytest.mark.parametrize("left", [None, 0, 2])
def test_an_unplugged_drive_removes_nothing_without_the_flag(model, photos, folder, left):
    model.index(photos, folder)
    for file in sorted(photos.iterdir())[left:]:
        file.unlink()
    if left is None:
        photos.rmdir()
    with pytest.raises(MirageError, match="--prune"):
        model.index(photos, folder)
    with pytest.raises(FileNotFoundError):
        model.index(photos.with_name("typo"), folder, prune=True)
    assert len(Index.open(folder)) == 6
    assert len(model.index(photos, folder, prune=True)) == stored_rows(folder) == (left or 0)


def test_another_folder_with_the_same_names_is_not_taken_for_this_one(photos, folder, tmp_path):
    update(photos, folder)
    (tmp_path / "other").mkdir()
    for number in range(6):
        picture(number + 10).save(tmp_path / "other" / f"{number}.png")
    with pytest.raises(MirageError, match="6 of the 6"):
        update(tmp_path / "other", folder)


def test_a_subfolder_given_by_mistake_removes_nothing(photos, folder):
    (photos / "most").mkdir()
    for number in range(5):
        (photos / f"{number}.png").rename(photos / "most" / f"{number}.png")
    update(photos, folder)
    with pytest.raises(MirageError, match="1 of the 6"):
        update(photos / "most", folder)
    assert astuple(update(photos / "most", folder, prune=True)) == (0, 5, 1)


def test_files_behind_a_dangling_link_wait_for_their_drive(photos, folder, tmp_path):
    (tmp_path / "drive").mkdir()
    picture(9).save(tmp_path / "drive" / "9.png")
    (photos / "2024.06").symlink_to(tmp_path / "drive")
    update(photos, folder)
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    assert astuple(update(photos, folder)) == (0, 6, 0)
    assert "Left out 1 indexed image" in Index.open(folder).notes[0]
    (tmp_path / "unplugged").rename(tmp_path / "drive")
    assert astuple(update(photos, folder)) == (0, 7, 0)


def test_files_that_cannot_be_opened_for_now_keep_their_tokens(photos, folder, monkeypatch):
    update(photos, folder)
    for file in photos.iterdir():
        file.touch()
    with monkeypatch.context() as patch:
        patch.setattr(files, "open", Mock(side_effect=OSError(errno.EIO, "Input/output error")), raising=False)
        assert astuple(update(photos, folder)) == (0, 0, 0)
    monkeypatch.setattr(decode, "_FORMATS", ("BMP",))  # as on a machine that lacks the codec
    assert astuple(update(photos, folder)) == (0, 6, 0)


def test_reorganising_everything_is_no_loss(photos, folder):
    update(photos, folder)
    photos.rename(photos.with_name("moving"))
    photos.mkdir()
    photos.with_name("moving").rename(photos / "2024")
    assert astuple(update(photos, folder)) == (0, 6, 0)


@pytest.mark.parametrize("place", ["index", "photos/index"])
@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_photos_and_index_move_together(photos, tmp_path, tmp_path_factory, place, carry):
    update(photos, tmp_path / place)
    home = tmp_path_factory.mktemp("elsewhere") / "deeper"
    carry(tmp_path, home)
    assert checked_paths(home / place) == sorted((home / "photos").glob("*.png"))
    assert astuple(update(home / "photos", home / place)) == (0, 6, 0)


def test_either_may_move_alone(photos, folder, tmp_path):
    update(photos, folder)
    (tmp_path / "deep").mkdir()
    folder = folder.rename(tmp_path / "deep" / "index")
    assert checked_paths(folder) == sorted(photos.iterdir())
    photos = photos.rename(tmp_path / "renamed")
    assert astuple(update(photos, folder)) == (0, 6, 0)
    assert checked_paths(folder) == sorted(photos.iterdir())


def test_a_list_keeps_its_order_and_may_grow_elsewhere(photos, folder, tmp_path):
    listed = sorted(photos.iterdir(), reverse=True)
    update(listed, folder)
    picture(9).save(tmp_path / "outside.png")
    listed.insert(2, tmp_path / "outside.png")
    assert astuple(update(listed, folder)) == (1, 6, 0)
    assert checked_paths(folder) == listed


def test_odd_names_round_trip(model, tmp_path):
    names = [
        "a b.png",
        "é猫.png",
        "[1].png",
        "<b>.png",
        "new\nline.png",
        "\udcff.png",
        "it's;--.png",
        "back\\slash.png",
    ]
    photos, folder = tmp_path / "?#%\udcfe", tmp_path / "?#%\udcfe" / "index"
    photos.mkdir()
    for seed, name in enumerate(names):
        picture(seed).save(photos / name)
    model.index(photos, folder)
    assert {match.path for match in model.search(folder, "cat")} == {photos / name for name in names}


def test_other_weights_are_refused_with_the_way_to_rebuild(model, tiny_folder, photos, folder, tmp_path, encoded):
    index = model.index(photos, folder)
    tiny.save_encoder(tmp_path / "other", seed=1)
    model.backbone.qformer.query_offsets.data += 0.01
    for other in (model, MirageModel.from_pretrained(tiny_folder, encoder=tmp_path / "other")):
        with pytest.raises(MirageError, match="--rebuild"):
            other.search(index, "cat")
        with pytest.raises(MirageError, match="--rebuild"):
            other.index(photos, folder)
    assert len(model.search(model.index(photos, folder, rebuild=True), "cat")) == stored_rows(folder) == 6
    assert len(encoded) == 12


def test_what_cannot_become_an_index_is_left_alone(model, photos, folder):
    before = sorted(photos.iterdir())
    for place in (photos, photos / "0.png"):
        with pytest.raises(MirageError, match="not an index"):
            model.index(photos, place)
    with pytest.raises(MirageError, match="in memory"):
        model.index([picture(0)], folder)
    assert sorted(photos.iterdir()) == before
    assert not folder.exists()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_opens_whole(tmp_path, version):
    home = shutil.copytree(Path(__file__).parent / "formats" / f"v{version}", tmp_path / "home")
    index = Index.open(home / "index")
    names = ["a.png", "copy.png", "trip/b.jpg", *["two.pdf"] * 2 * (version > 1)]
    assert checked_paths(home / "index") == [home / "photos" / name for name in names]
    assert index.filter(since="2024-06-30").paths == index.paths[2:3]
    assert [file.path.name for file in index.skipped] == ["broken.jpg"]
    assert [index.text(row)[:8] for row in range(3, len(index))] == ["Page one", "Page two"] * (version > 1)
    assert astuple(update(home / "photos", home / "index")) == (0, len(set(names)), 0)


def test_on_windows_a_stamp_holds_when_the_file_changed_and_not_when_it_was_made(photos, monkeypatch):
    def describe(_handle, _kind, info, _size):
        info[:4] = [1, 2, 3, 4]  # made, read, written, changed

    kernel = Mock(CreateFileW=lambda *_: 7, GetFileInformationByHandleEx=describe)
    monkeypatch.setattr(files, "_kernel32", lambda: kernel)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    assert files.stamp_of(str(photos / "0.png")).changed_ns == 400
    assert kernel.CloseHandle.call_args.args[0].value == 7
