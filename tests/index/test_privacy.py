"""What an index holds is its owner's alone, and goes when its file does."""

import os
import random
import shutil
import stat
from pathlib import Path

import pytest

from mirage import Index, MirageError
from mirage.cli import main
from mirage.index import drives
from mirage.index.cache import cached_indexes
from tests.documents import FILLER, write_pdf
from tests.index.helpers import update
from tests.tiny import picture

SECRET = "Zanzibar"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def open_to_others(folder):
    return [path for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]


def holding(folder, word=SECRET):
    return [path.name for path in folder.rglob("*") if path.is_file() and word.encode() in path.read_bytes()]


def receipt(path, shop=SECRET):
    path.parent.mkdir(exist_ok=True)
    return write_pdf(path, [f"{shop} receipt {path.stem}\n{FILLER}"])


def test_nothing_that_is_made_of_private_photos_is_open_to_others(tiny_folder, photos, tmp_path, own_cache):
    receipt(photos / "r.pdf")
    (tmp_path / "empty").mkdir()
    (tmp_path / "old.html").touch()
    model = ["--model", str(tiny_folder)]
    for out in ("new", "empty"):
        assert main(["index", str(photos), "--out", str(tmp_path / out), *model]) == 0
        assert holding(tmp_path / out)
        assert not open_to_others(tmp_path / out)
    for page in (tmp_path / "new.html", tmp_path / "old.html"):
        assert main(["ask", str(photos), "Is there a dog?", "--html", str(page), *model]) == 0
        assert not open_to_others(page)
    assert holding(own_cache)
    assert not open_to_others(own_cache / "indexes")


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_releases_index_is_closed_by_its_next_update(tmp_path, version):
    home = shutil.copytree(Path(__file__).parent / "formats" / f"v{version}", tmp_path / "home")
    (home / "index").chmod(0o755)
    update(home / "photos", home / "index")
    assert not open_to_others(home / "index")


def test_a_question_closes_the_cache_that_an_earlier_release_left_open(model, photos, own_cache):
    (own_cache / "indexes" / "of-another-folder").mkdir(parents=True)
    model.search(photos, "cat")
    assert stat.S_IMODE((own_cache / "indexes").stat().st_mode) == 0o700


def test_an_index_that_its_owner_has_shared_stays_shared(photos, tmp_path):
    update(photos, folder := tmp_path / "index")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o750 if path.is_dir() else 0o640)
    picture(9).save(photos / "new.png")
    os.umask(0o077)
    update(photos, folder)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {0o750, 0o640}


@pytest.mark.parametrize("seed", range(3))
def test_no_byte_of_a_deleted_files_text_or_name_is_left(tmp_path, seed):
    """Among enough others that SQLite splits and merges its pages, which leaves copies of rows behind."""
    draw, photos, folder = random.Random(seed), tmp_path / "photos", tmp_path / "index"
    files = [receipt(photos / f"name{n:03}x.pdf", f"Shop{n:03}x " + "item " * draw.randrange(60)) for n in range(150)]
    update(photos, folder)
    for file in (deleted := draw.sample(files, 60)):
        file.unlink()
    update(photos, folder)
    content = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert {file for file in files if file.stem[4:].encode() not in content} >= set(deleted)
    assert all(file.stem.encode() in content for file in set(files) - set(deleted))


def test_a_file_that_is_removed_from_an_unfinished_index_is_gone(model, photos, tmp_path):
    def stop(done, _):
        raise KeyboardInterrupt

    secret, folder = receipt(photos / "r.pdf"), tmp_path / "index"
    model.index(photos, folder)
    for number in range(10, 20):
        picture(number).save(photos / f"{number}.png")
    with pytest.raises(KeyboardInterrupt):
        model.index(photos, folder, progress=stop)
    assert "unfinished" in model.index(secret, folder, remove=True).notes[0]
    assert not holding(folder)


@pytest.mark.parametrize("how", ["files", "their folder"])
def test_deleting_most_files_leaves_none_of_their_text_in_the_cache(model, photos, own_cache, how):
    files = [receipt(photos / "private" / f"{number}.pdf") for number in range(9)]
    receipt(photos / "private" / "kept.pdf", "Corner Shop")
    model.search(photos, "cat")
    assert holding(own_cache)
    for file in files:
        file.unlink()
    if how == "their folder":
        shutil.rmtree(photos / "private")
    model.search(photos, "cat")
    assert not holding(own_cache)


def test_deleted_photos_do_not_wait_as_if_their_drive_were_unplugged(model, photos):
    model.search(photos, "cat")
    for file in sorted(photos.iterdir())[1:]:
        file.unlink()
    assert model.answer(photos, "Is there a cat?").notes[0] == "Erased 5 indexed files now gone from the folder."
    assert [index.images for index in cached_indexes()] == [1]


@pytest.mark.parametrize("change", [Path.unlink, lambda file: receipt(file, "Redacted")], ids=["deleted", "redacted"])
def test_a_file_also_leaves_the_indexes_of_other_folders_and_models(model, photos, own_cache, change):
    secret, _ = receipt(photos / "trip" / "r.pdf"), receipt(photos / "trip" / "other.pdf", "Corner Shop")
    model.search(photos, "cat")
    model.search(photos / "trip", "cat")
    model.backbone.name = "another"
    model.search(photos / "trip", "cat")
    change(secret)
    model.search(photos / "trip", "cat")
    assert len(cached_indexes()) == 3
    assert not holding(own_cache)
    assert holding(own_cache, "Corner Shop")


@pytest.mark.parametrize("asked", ["trip/day", "."], ids=["a subfolder's", "a parent's"])
def test_clearing_a_folder_clears_it_from_every_index(model, photos, own_cache, asked, capsys):
    (photos / "trip").mkdir()
    receipt(photos / "trip" / "day" / "r.pdf")
    receipt(photos / "trip-2" / "r.pdf", "Corner Shop")
    model.search(photos / asked, "cat")
    model.search(photos / "trip-2", "cat")
    shutil.rmtree(photos / "trip")
    assert main(["cache", "clear", str(photos / "trip")]) == 0
    assert not holding(own_cache)
    assert sorted(len(Index.open(index.path)) for index in cached_indexes()) == ([1, 7] if asked == "." else [1])
    assert ("1 file from other indexes" in capsys.readouterr().out) == (asked == ".")


def test_a_folder_that_has_been_emptied_is_forgotten(tiny_folder, tmp_path, own_cache, capsys):
    secret = receipt(tmp_path / "photos" / "r.pdf")
    line = ["search", str(secret.parent), "cat", "--model", str(tiny_folder)]
    assert main(line) == 0
    secret.unlink()
    assert main(line) == 1
    assert "No readable image" in capsys.readouterr().err
    assert not holding(own_cache)


def test_a_first_question_about_a_subfolder_erases_what_its_parent_still_holds(model, photos, own_cache):
    secret, _ = receipt(photos / "trip" / "r.pdf"), receipt(photos / "trip" / "other.pdf", "Corner Shop")
    model.search(photos, "cat")
    secret.unlink()
    model.search(photos / "trip", "cat")
    assert not holding(own_cache)


@pytest.mark.parametrize("damaged", [False, True])
def test_clearing_a_folder_takes_its_links_and_its_skipped_files(model, photos, tmp_path, own_cache, damaged):
    (photos / "trip").mkdir()
    (photos / "trip" / "link.pdf").symlink_to(receipt(tmp_path / "elsewhere" / "r.pdf"))
    (photos / "trip" / f"{SECRET}.jpg").write_bytes(b"no image")
    model.search(photos, "cat")
    if damaged:
        next(own_cache.rglob("*.safetensors")).write_bytes(b"junk")
    assert main(["cache", "clear", str(photos / "trip")]) == 0
    assert not holding(own_cache)
    assert len(cached_indexes()) == (not damaged)


@pytest.mark.parametrize("documents", [2, 9], ids=["a few", "most"])
def test_an_unplugged_drive_loses_nothing_not_even_text(model, photos, tmp_path, monkeypatch, encoded, documents):
    drive, away, real = photos / "drive", tmp_path / "away", drives._device
    monkeypatch.setattr(drives, "_device", lambda at: -1 if at == str(drive) and not away.exists() else real(at))
    for number in range(documents):
        receipt(drive / f"{number}.pdf")
    for folder in (drive, photos):
        model.search(folder, "cat")
    drive.rename(away)
    drive.mkdir()
    for _ in range(2):
        assert f"Left out {documents} indexed images" in model.answer(photos, "Is there a cat?").notes[0]
        with pytest.raises(MirageError, match="No readable image"):
            model.search(drive, "cat")
    assert sorted(index.images for index in cached_indexes()) == [documents, 6 + documents]
    away.replace(drive)
    assert model.answer(photos, f'"{SECRET}"').value == documents
    assert len(encoded) == 6 + documents
