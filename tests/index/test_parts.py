"""Files of many pictures, and their text, in an index."""

import itertools
import shutil
from dataclasses import astuple

import pytest

from mirage import Index, MirageError
from mirage.index import transcription, writer
from mirage.media import ocr
from tests.documents import FILLER, write_pdf, write_video
from tests.index.helpers import checked_paths, embed, stored_rows, update
from tests.tiny import picture


@pytest.fixture
def mixed(tmp_path):
    (folder := tmp_path / "mixed").mkdir()
    picture(0).save(folder / "a.png")
    write_pdf(folder / "b.pdf", [f"Walrus {number}\n{FILLER}" for number in range(5)] + [""])
    write_video(folder / "c.mp4", [(picture(seed), 4) for seed in (1, 2, 3)])
    return folder


@pytest.fixture
def read(monkeypatch, with_ocr):
    """Grows by the size of each picture that OCR is given."""
    sizes = []
    monkeypatch.setattr(ocr, "read_text", lambda image, _: sizes.append(image.size) or f"Narwhal {len(sizes)}")
    return sizes


def places(index):
    return [(m.path.name, m.page, m.time) for m in index.matches(range(len(index)), [0] * len(index))]


def test_on_disk_and_in_memory_a_file_is_its_pictures(model, mixed, tmp_path):
    (mixed / "bad.pdf").write_bytes(b"%PDF")
    expected = [
        ("a.png", None, None),
        *(("b.pdf", n, None) for n in range(1, 7)),
        *(("c.mp4", None, t) for t in (0, 4, 8)),
    ]
    for index in (model.index(mixed), model.index(mixed, tmp_path / "index"), Index.open(tmp_path / "index")):
        assert (places(index), index.notes, len(index.skipped)) == (expected, [], 1)
        assert places(index.subset(["c.mp4", "a.png"])) == [*expected[7:], expected[0]]
        assert index.text(3).startswith("Walrus 2")


def test_copies_renames_and_removals_go_by_file(mixed, tmp_path):
    assert astuple(update(mixed, tmp_path / "index")) == (3, 0, 0)
    shutil.copy(mixed / "b.pdf", mixed / "d.pdf")
    (mixed / "c.mp4").rename(mixed / "e.mp4")
    assert astuple(update(mixed, tmp_path / "index")) == (0, 4, 0)
    assert (len(checked_paths(tmp_path / "index")), stored_rows(tmp_path / "index")) == (16, 10)
    (mixed / "e.mp4").unlink()
    assert astuple(update(mixed, tmp_path / "index")) == (0, 3, 1)
    assert (len(checked_paths(tmp_path / "index")), stored_rows(tmp_path / "index")) == (13, 7)


@pytest.mark.parametrize("done", range(1, 10))
def test_a_stopped_build_goes_on_within_a_file_and_never_shows_a_part_of_one(mixed, tmp_path, monkeypatch, done):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    later = []

    def stopping(jobs):
        yield from itertools.islice(embed(jobs), done)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        update(mixed, tmp_path / "index", stopping)
    assert len(checked_paths(tmp_path / "index")) in (1, 7)
    assert "unfinished" in Index.open(tmp_path / "index").notes[0]
    update(mixed, tmp_path / "index", lambda jobs: embed(later.append(job) or job for job in jobs))
    assert (len(checked_paths(tmp_path / "index")), stored_rows(tmp_path / "index")) == (10, 10)
    assert len(later) <= 10 - done + 1  # a file's first picture is stored last


def test_results_may_come_in_any_order(mixed, tmp_path):
    update(mixed, tmp_path / "index", lambda jobs: reversed(list(embed(jobs))))
    assert len(checked_paths(tmp_path / "index")) == 10


def test_a_video_that_fails_halfway_leaves_nothing(model, mixed, tmp_path):
    whole = write_video(mixed / "c.mkv", [(picture(seed), 2) for seed in range(20)]).read_bytes()
    (mixed / "c.mkv").write_bytes(whole[: len(whole) // 2])
    for index in (model.index(mixed), model.index(mixed, tmp_path / "index")):
        assert (len(index), [file.path.name for file in index.skipped]) == (10, ["c.mkv"])
    assert stored_rows(tmp_path / "index") == 10


def test_a_damaged_shard_costs_a_file_only_the_pictures_that_were_in_it(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr(writer.shards, "MAX_ROWS", 3)
    update(mixed, tmp_path / "whole")
    for shard in (tmp_path / "whole" / "shards").iterdir():
        folder = shutil.copytree(tmp_path / "whole", tmp_path / shard.stem)
        (folder / "shards" / shard.name).unlink()
        update(mixed, folder)
        assert len(checked_paths(folder)) == 10


def test_text_is_added_without_encoding_and_read_once(model, mixed, tmp_path, read, encoded, monkeypatch):
    monkeypatch.setattr(transcription, "_TEXT_LIKE", {"document": 99.0})
    model.index(mixed, tmp_path / "index", ocr=False)
    assert (len(encoded), read) == (10, [])
    index = model.index(mixed, tmp_path / "index")  # the page that has no text of its own
    assert (len(read), index.text(6), index.text(0)) == (1, "Narwhal 1", "")
    for _ in range(2):
        index = model.index(mixed, tmp_path / "index", ocr=True)
        assert (len(encoded), len(read), index.text(0), index.text(1)[:6]) == (10, 5, "Narwhal 2", "Walrus")
    (tmp_path / "index" / "mirage-index.sqlite").write_bytes(b"damaged")
    assert model.index(mixed, tmp_path / "index", ocr=True).text(0) == "Narwhal 2"
    assert (len(encoded), len(read)) == (10, 5)


def test_the_cache_lends_pages_and_text(model, mixed, encoded):
    model.search(mixed, "dog")
    (match,) = model.search(mixed.parent, '"walrus 3"', k=1)
    assert (match.page, len(encoded)) == (4, 10)


def test_ocr_that_cannot_be_done_is_refused(model, mixed):
    with pytest.raises(MirageError, match=r"\.\[ocr]"):
        model.index(mixed, ocr=True)
    with pytest.raises(MirageError, match="True, False or 'auto'"):
        model.index(mixed, ocr="yes")
